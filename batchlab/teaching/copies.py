"""Give a learner a folder of lessons and recipes. Nothing that is there is ever changed."""

import json
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from batchlab.paths import LESSONS, RECIPES

_SCRATCH = ".batchlab-copying-"


def lesson_names() -> list[Path]:
    """Each lesson and guide, relative to the lessons' folder."""
    found = sorted(LESSONS.glob("[0-9][0-9]_*.ipynb")) + sorted(LESSONS.glob("guides/*.ipynb"))
    return [path.relative_to(LESSONS) for path in found]


def fresh_copy(name: Path) -> bytes:
    """A learner's recipes are inside the lessons' folder, so links to them go up one level less."""
    if name.parent.name == "recipes":
        return (RECIPES / name.name).read_bytes()
    return (LESSONS / name).read_bytes().replace(b"../recipes/", b"recipes/")


def default_folder() -> Path:
    """Inside a folder of lessons it is that folder, since a second copy would hide the edits."""
    here = Path.cwd()
    candidates = [here, here.parent] if here.name in ("guides", "recipes") else [here]
    for folder in candidates:
        if any((folder / name).exists() for name in lesson_names()):
            return folder
    return Path("batchlab-lessons")


def holds_older_lessons(folder: Path) -> bool:
    """Whether the folder has lessons of an earlier edition, whose links and exercises differ."""
    for name in lesson_names():
        theirs, ours = _edition(folder / name), _edition(LESSONS / name)
        if theirs and ours and theirs < ours:
            return True
    return False


def _edition(lesson: Path) -> int | None:
    """None if there is no notebook to ask. The first edition did not give its number."""
    try:
        return int(json.loads(lesson.read_bytes())["metadata"].get("batchlab_edition", 1))
    except (OSError, ValueError, LookupError, TypeError):
        return None


def copy_lessons(folder: Path) -> tuple[list[Path], list[Path]]:
    """Copy each file that the folder lacks. Return the lessons copied, and those left alone."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{str(folder)!r} is a file: give a folder for the lessons")
    for leftover in folder.glob(f"{_SCRATCH}*"):  # of a copy that was killed, and could not tidy up
        shutil.rmtree(leftover)
    lessons = lesson_names()
    styles = [Path("rise.css"), Path("guides/rise.css")]  # slides look for it beside the notebook
    recipes = [Path("recipes", path.name) for path in sorted(RECIPES.glob("*.py"))]
    absent = [name for name in lessons + styles + recipes if not os.path.lexists(folder / name)]
    _copy_all_or_none(absent, folder)
    copied = [name for name in lessons if name in absent]
    return copied, [name for name in lessons if name not in absent]


def _copy_all_or_none(names: list[Path], folder: Path) -> None:
    """A copy gets its name only once it is whole, so half of one is never kept as an edit."""
    subfolders = [folder / "guides", folder / "recipes"]
    new_folders = [path for path in [*subfolders, folder, *folder.parents] if not path.exists()]
    try:
        for subfolder in subfolders:
            subfolder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder, prefix=_SCRATCH) as scratch:
            for name in names:
                whole = Path(scratch, name.name)
                whole.write_bytes(fresh_copy(name))
                whole.rename(folder / name)
    except BaseException:
        for name in names:
            if (folder / name).is_file():
                (folder / name).unlink()
        for path in filter(Path.is_dir, new_folders):
            path.rmdir()
        raise
