"""What the lessons use for drawing, loading their data and checking answers.

Learners' own copies of the lessons import these names, so each must keep working.
"""

from batchlab.teaching.charts import show_bars, show_curves
from batchlab.teaching.data import data_path, load_garments, load_photos, load_recordings
from batchlab.teaching.diagrams import show_diagram
from batchlab.teaching.errors import expect_error
from batchlab.teaching.exercises import check
from batchlab.teaching.pictures import show
from batchlab.teaching.sliders import explore
from batchlab.teaching.strips import show_batches, show_sequences

__all__ = [
    "check",
    "data_path",
    "expect_error",
    "explore",
    "load_garments",
    "load_photos",
    "load_recordings",
    "show",
    "show_bars",
    "show_batches",
    "show_curves",
    "show_diagram",
    "show_sequences",
]
