"""Open a folder of lessons in JupyterLab."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Thread

from batchlab.paths import LESSONS
from batchlab.teaching.copies import fresh_copy, lesson_names
from batchlab.teaching.pretrained import fetch_if_possible

FIRST_LESSON = "00_start_here.ipynb"


def _trust_unchanged_lessons(folder: Path) -> None:
    """Sign the course's own outputs, as running them would, so that their sliders work."""
    import nbformat
    from nbformat.sign import NotebookNotary

    notary = NotebookNotary()
    for name in lesson_names():
        copy = folder / name
        ours = (fresh_copy(name), (LESSONS / name).read_bytes())
        if copy.is_file() and copy.read_bytes() in ours:
            with suppress(ValueError):  # JupyterLab itself will say that the file is damaged
                notary.sign(nbformat.read(copy, as_version=4))
    notary.store.close()


def _extend_the_decks() -> None:
    """jupyterlab-rise has no setting for a script of one's own, so its page is added to."""
    from jupyterlab_rise.app import RiseHandler

    script, render = Path(__file__).with_name("deck.js"), RiseHandler.render_template
    ending = f"<script>{script.read_text(encoding='utf-8')}</script></body>"
    RiseHandler.render_template = lambda *a, **k: render(*a, **k).replace("</body>", ending)


def open_lab(folder: Path, options: Sequence[str] = (), lessons: Path = Path()) -> None:
    """Serve `folder` until stopped. JupyterLab's defaults keep it on loopback, with a token.

    `lessons` is where they are inside it.
    """
    from jupyterlab.labapp import LabApp

    Thread(target=fetch_if_possible, daemon=True).start()  # lessons 00 to 02 need not wait
    _trust_unchanged_lessons(folder / lessons)
    _extend_the_decks()
    os.environ.setdefault("PYTHONSTARTUP", str(Path(__file__).with_name("kernel_start.py")))
    os.chdir(folder)
    arguments = [f"--LabApp.default_url=/lab/tree/{(lessons / FIRST_LESSON).as_posix()}", *options]
    if hasattr(os, "geteuid") and os.geteuid() == 0 and "--allow-root" not in options:
        arguments.append("--allow-root")
    LabApp.launch_instance(arguments)


if __name__ == "__main__":
    # A whole clone is served, since its lessons link to recipes/.
    open_lab(Path.cwd(), sys.argv[2:], lessons=Path(sys.argv[1]))
