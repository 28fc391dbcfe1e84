"""The cell magic `%%writefile_temp`, which cannot overwrite a file of the learner's."""

import importlib
import sys

from IPython.core.getipython import get_ipython

from batchlab.teaching.processes import scratch_folder


def writefile_temp(line: str, cell: str) -> None:
    """Like `%%writefile NAME.py`, but in a temporary folder that `import` looks in."""
    file = line.strip()
    module = file.removesuffix(".py")
    if module == file or not module.isidentifier():
        raise ValueError(f"%%writefile_temp takes a name such as squares.py, but got {file!r}")
    (scratch_folder() / file).write_text(cell, encoding="utf-8")
    if str(scratch_folder()) not in sys.path:
        sys.path.insert(0, str(scratch_folder()))
    importlib.invalidate_caches()
    if module in sys.modules:  # or else an edit would reach other processes, and not this one
        importlib.reload(sys.modules[module])
    print("Writing", file)


def register() -> None:
    if shell := get_ipython():
        shell.register_magic_function(writefile_temp, "cell")
