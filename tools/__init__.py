"""What `run.py` does. `commands` and `environment` use the standard library alone."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
