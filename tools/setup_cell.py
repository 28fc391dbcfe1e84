"""The first code cell, which all lessons share."""

import tomllib

from tools import ROOT

SETUP_CELL = """\
# @title Set up (run this cell first)
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

PUBLISHED = "{published}"

# In Colab only this file arrives, so fetch the course's helpers and data.
if not getattr(importlib.util.find_spec("batchlab"), "origin", None):
    wheel = max(Path().glob("batchlab-*.whl"), key=os.path.getmtime, default=None)
    source = os.environ.get("BATCHLAB_SOURCE") or wheel or PUBLISHED
    if not source:
        raise ImportError("Upload the batchlab wheel (.whl) beside this notebook, then run again.")
    command = [sys.executable, "-m", "pip", "install", "--no-deps", source]  # torch stays as it is
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise ImportError(f"Could not install {{source}}:\\n{{result.stderr}}")
    importlib.invalidate_caches()"""


def address() -> tuple[str, str]:
    """The published repository and ref, both empty until the course is published."""
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    published = settings["tool"]["batchlab"]
    return published["repository"], published["ref"]


def setup_source() -> str:
    """The text of every lesson's first code cell."""
    repository, ref = address()
    return SETUP_CELL.format(published=f"git+{repository}@{ref}" if repository else "")
