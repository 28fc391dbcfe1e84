"""What the lessons use for drawing, loading their data and checking answers.

Learners' own copies of the lessons import these names, so one that a lesson uses is never renamed.
"""

from batchlab import restart
from batchlab.teaching import temporary_modules
from batchlab.teaching.activations import saved_megabytes
from batchlab.teaching.answers import show_answers, show_reading
from batchlab.teaching.charts import show_bars, show_curves, show_intervals, show_sizes
from batchlab.teaching.data import (
    data_path,
    load_coin_boxes,
    load_coins,
    load_garments,
    load_listener,
    load_photos,
    load_receipts,
    load_recordings,
    load_retinas,
    load_scenes,
)
from batchlab.teaching.detector import small_detector
from batchlab.teaching.diagrams import show_diagram
from batchlab.teaching.errors import expect_error
from batchlab.teaching.examples import write_coin_crops, write_examples, write_snapshots
from batchlab.teaching.exercises import check, yours_or_ours
from batchlab.teaching.grids import show_graphs, show_seen, show_tokens, show_words
from batchlab.teaching.instances import load_coin_instances, small_mask_rcnn
from batchlab.teaching.libraries import install_missing
from batchlab.teaching.overviews import show_failing_stack, show_fixes
from batchlab.teaching.pictures import show, show_padded, unnormalised
from batchlab.teaching.pretrained import load_resnet18
from batchlab.teaching.processes import (
    on_two_ranks,
    run_two_ranks,
    scratch_folder,
    unpickle_in_new_python,
)
from batchlab.teaching.reader import LineReader, encode
from batchlab.teaching.readiness import check_setup
from batchlab.teaching.receipts import draw_lines, write_receipts
from batchlab.teaching.sliders import explore
from batchlab.teaching.strips import show_batches, show_lines, show_sequences
from batchlab.teaching.tiny_models import tiny_model, tiny_tokenizer
from batchlab.teaching.trainer_step import trainer_gradient

__all__ = [
    "LineReader",
    "check",
    "check_setup",
    "data_path",
    "draw_lines",
    "encode",
    "expect_error",
    "explore",
    "install_missing",
    "load_coin_boxes",
    "load_coin_instances",
    "load_coins",
    "load_garments",
    "load_listener",
    "load_photos",
    "load_receipts",
    "load_recordings",
    "load_resnet18",
    "load_retinas",
    "load_scenes",
    "on_two_ranks",
    "run_two_ranks",
    "saved_megabytes",
    "scratch_folder",
    "show",
    "show_answers",
    "show_bars",
    "show_batches",
    "show_curves",
    "show_diagram",
    "show_failing_stack",
    "show_fixes",
    "show_graphs",
    "show_intervals",
    "show_lines",
    "show_padded",
    "show_reading",
    "show_seen",
    "show_sequences",
    "show_sizes",
    "show_tokens",
    "show_words",
    "small_detector",
    "small_mask_rcnn",
    "tiny_model",
    "tiny_tokenizer",
    "trainer_gradient",
    "unnormalised",
    "unpickle_in_new_python",
    "write_coin_crops",
    "write_examples",
    "write_receipts",
    "write_snapshots",
    "yours_or_ours",
]

restart.watch()
temporary_modules.register()
