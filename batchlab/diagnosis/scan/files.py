"""Learn which files a sample came from, by watching what is opened while it loads."""

import io
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch.overrides import TorchFunctionMode

from batchlab.batching.headers import Header, read_header
from batchlab.errors.shapes import Shape

MOST_FILES = 8  # for each sample. A clip opens more, and its first few name it well enough.
FIELDS_SEARCHED = 20  # for a file's name
_FILE_NAME = re.compile(r"\.[A-Za-z][A-Za-z0-9]{1,4}\Z")
_CODE = (".py", ".pyc", ".so")
_watching = threading.local()


@cache
def _install_hook() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        files = getattr(_watching, "files", None) if event == "open" else None
        if files is not None and isinstance(arguments[0], str | os.PathLike):
            file = os.fsdecode(arguments[0])
            if len(files) < MOST_FILES and file not in files and not file.endswith(_CODE):
                files.append(file)

    sys.addaudithook(note)


@contextmanager
def opened() -> Iterator[list[str]]:
    """The files that Python opens in this block. OpenCV and other C code go unseen."""
    _install_hook()
    _watching.files = []
    try:
        yield _watching.files
    finally:
        _watching.files = None


class TorchvisionReads(TorchFunctionMode):
    """Notes the files that torchvision's `read_image` and `decode_image` read, which is in C++."""

    def __init__(self) -> None:
        super().__init__()
        self.files: list[str] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is getattr(torch.ops.image, "read_file", None):
            self.files.append(args[0])
        return func(*args, **(kwargs or {}))


def named_in(sample: Any) -> list[str]:
    """The files that a sample names itself."""
    if not isinstance(sample, dict | tuple):
        return []
    values = islice(sample.values() if isinstance(sample, dict) else sample, FIELDS_SEARCHED)
    names = [os.fspath(value) for value in values if isinstance(value, str | os.PathLike)]
    return [name for name in names if isinstance(name, str) and _FILE_NAME.search(name)]


def header_of(file: str) -> Header | None:
    with suppress(Exception):
        return read_header(file)
    return None


def is_broken_image(file: str) -> bool:
    if Path(file).suffix.lower() not in Image.registered_extensions():
        return False
    with suppress(Exception), Image.open(file) as image:
        image.load()
        return False
    return True


def upright_size(file: str) -> Shape:
    """For a JPEG with an EXIF rotation, and else (). Parsing all headers would slow a scan."""
    if file.lower().endswith((".jpg", ".jpeg", ".jfif")):
        with suppress(Exception), io.FileIO(file) as stream:
            if b"Exif" in stream.read(2**13) and (header := read_header(file)).orientation > 1:
                return header.upright_size
    return ()
