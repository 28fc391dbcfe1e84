"""The first code cell, which all lessons share."""

import json

from tools import ROOT, links, pins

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
        raise ImportError("Use this lesson's standalone file, or upload the batchlab wheel.")
    command = [sys.executable, "-m", "pip", "install", "--no-deps", source]  # torch stays as it is
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise ImportError(f"Could not install {{source}}:\\n{{result.stderr}}")
    importlib.invalidate_caches()"""

STANDALONE_CELL = '''\
# @title Set up (run this cell first)
import base64
import importlib.util
import io
import os
import subprocess
import sys
import tempfile
import zipfile

# A zip file of the course's helpers, this lesson's data, and their licences.
PACKED = """
{payload}
"""

if "batchlab" not in sys.modules:
    helpers = tempfile.mkdtemp(prefix="batchlab-")
    zipfile.ZipFile(io.BytesIO(base64.b64decode(PACKED))).extractall(helpers)
    sys.path.insert(0, helpers)
    paths = [helpers, os.environ.get("PYTHONPATH")]  # for the scripts that a lesson starts
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))'''

WATCH = '\n\nimportlib.import_module("batchlab.restart").watch()'

# What a lesson needs beyond torch and torchvision, by its number.
LIBRARIES = {
    "13": ["transformers", "datasets", "accelerate"],
    "14": ["lightning", "accelerate", "torchdata"],
    "15": ["transformers", "datasets"],
    "18": ["transformers", "accelerate"],
    "19": ["transformers", "accelerate"],
}
INSTALL_LIBRARIES = """

oldest = {oldest}
metadata = importlib.import_module("importlib.metadata")
Version = importlib.import_module("packaging.version").Version
missing = [
    name
    for name, version in oldest.items()
    if not importlib.util.find_spec(name) or Version(metadata.version(name)) < Version(version)
]
if missing:
    print("Installing", *missing)
    kept = [f"{{name}}=={{metadata.version(name)}}" for name in ("torch", "torchvision", "numpy")]
    wanted = [f"{{name}}>={{version}}" for name, version in oldest.items()]  # so that all still fit
    command = [sys.executable, "-m", "pip", "install", *wanted, *kept]
    if "BATCHLAB_PINS" in os.environ:  # run.py names the versions that made the stored outputs
        command += ["--constraint", os.environ["BATCHLAB_PINS"]]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise ImportError(f"Could not install {{missing}}:\\n{{result.stderr}}")
    importlib.invalidate_caches()"""


def setup_source(number: str) -> str:
    """The text of the first code cell of the lesson with this number."""
    settings = links.settings(ROOT)
    published = settings["repository"] and "git+{repository}@{ref}".format_map(settings)
    return SETUP_CELL.format(published=published) + _ending(number)


def standalone_source(number: str, payload: str) -> str:
    return STANDALONE_CELL.format(payload=payload) + _ending(number)


def _ending(number: str) -> str:
    oldest = {name: pins.oldest_frameworks()[name] for name in LIBRARIES.get(number, [])}
    return (INSTALL_LIBRARIES.format(oldest=json.dumps(oldest)) if oldest else "") + WATCH
