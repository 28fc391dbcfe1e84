"""The first code cell, which all lessons share."""

import json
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

# What a lesson needs beyond torch and torchvision, by its number.
LIBRARIES = {
    "13": ["transformers", "datasets", "accelerate"],
    "14": ["lightning", "accelerate", "torchdata"],
    "15": ["transformers", "datasets"],
}
INSTALL_LIBRARIES = """

needed = {names}
if missing := [name for name in needed if not importlib.util.find_spec(name)]:
    print("Installing", *missing)
    version = importlib.import_module("importlib.metadata").version
    kept = [f"{{name}}=={{version(name)}}" for name in ("torch", "torchvision", "numpy")]
    command = [sys.executable, "-m", "pip", "install", *missing, *kept]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise ImportError(f"Could not install {{missing}}:\\n{{result.stderr}}")
    importlib.invalidate_caches()"""


def address() -> tuple[str, str]:
    """The published repository and ref, both empty until the course is published."""
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    published = settings["tool"]["batchlab"]
    return published["repository"], published["ref"]


def setup_source(number: str) -> str:
    """The text of the first code cell of the lesson with this number."""
    repository, ref = address()
    source = SETUP_CELL.format(published=f"git+{repository}@{ref}" if repository else "")
    if number in LIBRARIES:
        source += INSTALL_LIBRARIES.format(names=json.dumps(LIBRARIES[number]))
    return source
