"""What `run.py` does. Until there is an environment, it has the standard library alone."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NOTEBOOKS = ROOT / "notebooks"
COURSE = sorted(NOTEBOOKS.glob("[0-9][0-9]_*.ipynb"))
GUIDES = sorted(NOTEBOOKS.glob("guides/*.ipynb"))
LESSONS = COURSE + GUIDES
RECIPES = sorted(ROOT.glob("recipes/*.py"))


def name_of(lesson: Path) -> str:
    """As links and reports give it: 03_resize.ipynb, or guides/predictions.ipynb."""
    return lesson.relative_to(NOTEBOOKS).as_posix()
