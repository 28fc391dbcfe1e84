"""Notice photos whose EXIF rotation the dataset does not apply."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import Any

from batchlab.batching.headers import Header, read_header
from batchlab.diagnosis.axes import space
from batchlab.diagnosis.outline import Outline

TAGGED_KINDS = (".jpg", ".jpeg", ".jfif", ".png", ".webp")


class RotationWatch:
    """After a square resize no shape shows the rotation, so the first tagged load is watched."""

    def __init__(self) -> None:
        self._tagged: dict[int, Header] = {}
        self._is_applied = False

    @contextmanager
    def loading(self, place: int, file: str | None) -> Iterator[None]:
        header = _header(file) if file and not self._is_applied else None
        is_first = header is not None and not self._tagged and sys.getprofile() is None
        if header is not None:
            self._tagged[place] = header
        if is_first:
            sys.setprofile(self._notice)
        try:
            yield
        finally:
            if is_first:
                sys.setprofile(None)

    def ignored(self, outlines: list[Outline | None]) -> list[int]:
        tagged = {place: h for place, h in self._tagged.items() if place < len(outlines)}
        is_upright = any(_is_turned(outlines[place], h) for place, h in tagged.items())
        return [] if self._is_applied or is_upright else list(tagged)

    def _notice(self, frame: FrameType, event: str, function: Any) -> None:
        name = getattr(function, "__name__", "") if event == "c_call" else frame.f_code.co_name
        asks = name.startswith(("decode_", "read_")) and frame.f_locals.get(
            "apply_exif_orientation"
        )
        # OpenCV's imread turns a photo unless it is told not to.
        if asks or name in ("exif_transpose", "imread"):
            self._is_applied = True


def _header(file: str) -> Header | None:
    """The file's header, if it asks for a rotation."""
    with suppress(Exception):  # a broken file is reported when the dataset loads it
        if file.lower().endswith(TAGGED_KINDS) and not _is_jpeg_without_exif(file):
            with warnings.catch_warnings(action="ignore"):
                header = read_header(file)
            return header if header.orientation > 1 else None
    return None


def _is_jpeg_without_exif(file: str) -> bool:
    """Parsing every header would add a seventh to the time of a scan."""
    with Path(file).open("rb") as stream:
        start = stream.read(2**17)
    return start.startswith(b"\xff\xd8") and b"Exif" not in start


def _is_turned(outline: Outline | None, header: Header) -> bool:
    """Whether the sample has the upright photo's proportions, and not the stored one's."""
    if outline is None or header.orientation < 5 or header.height == header.width:
        return False
    sides = space(outline.shape)
    if len(sides) == 2 and all(sides):
        return abs(sides[0] / sides[1] * header.height / header.width - 1) < 0.02
    return any(_is_turned(part, header) for _, part in outline.parts)
