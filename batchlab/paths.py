"""Where the lessons and their data are: inside an installed package, or around it in a clone."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_INSTALLED = (_PACKAGE / "_data").is_dir()

LESSONS = _PACKAGE / "_lessons" if _INSTALLED else _PACKAGE.parent / "notebooks"
RECIPES = _PACKAGE / "_recipes" if _INSTALLED else _PACKAGE.parent / "recipes"
DATA = _PACKAGE / "_data" if _INSTALLED else _PACKAGE.parent / "data"
