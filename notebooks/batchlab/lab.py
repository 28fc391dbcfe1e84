"""Open a folder of lessons in JupyterLab."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

FIRST_LESSON = "00_start_here.ipynb"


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
