"""Give a learner a folder of lessons, and open it in JupyterLab."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from batchlab.paths import LESSONS

FIRST_LESSON = "00_start_here.ipynb"


def copy_lessons(folder: Path) -> tuple[list[str], list[str]]:
    """Copy each lesson that the folder lacks. Return the names copied, and those left alone."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{str(folder)!r} is a file: give a folder for the lessons")
    folder.mkdir(parents=True, exist_ok=True)
    copied: list[str] = []
    kept: list[str] = []
    for lesson in sorted(LESSONS.glob("[0-9][0-9]_*.ipynb")):
        (copied if _copy_if_absent(lesson, folder) else kept).append(lesson.name)
    _copy_if_absent(LESSONS / "rise.css", folder)  # the look of the slides
    return copied, kept


def _copy_if_absent(source: Path, folder: Path) -> bool:
    content = source.read_bytes()
    try:
        with (folder / source.name).open("xb") as file:
            file.write(content)
    except FileExistsError:
        return False
    return True


def open_lab(folder: Path, options: Sequence[str] = ()) -> None:
    """Serve `folder` until stopped. JupyterLab's defaults keep it on loopback, with a token."""
    from jupyterlab.labapp import LabApp

    os.chdir(folder)
    arguments = [f"--LabApp.default_url=/lab/tree/{FIRST_LESSON}", *options]
    if hasattr(os, "geteuid") and os.geteuid() == 0 and "--allow-root" not in options:
        arguments.append("--allow-root")
    LabApp.launch_instance(arguments)


if __name__ == "__main__":
    open_lab(Path(sys.argv[1]), sys.argv[2:])
