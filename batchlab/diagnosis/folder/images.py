"""List the image files below a folder, and decode each."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from batchlab.batching.headers import Header, read_header
from batchlab.errors.text import plural

SUFFIXES = {
    ".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpeg", ".jpg", ".pbm", ".pgm",
    ".png", ".ppm", ".tif", ".tiff", ".webp",
}  # fmt: skip


class Listing(NamedTuple):
    files: list[Path]  # relative to the folder, and sorted
    hidden: list[Path]
    skipped: Counter[str]  # how many files have each other suffix

    @property
    def others(self) -> str:
        kinds = ", ".join(f"{count:,} {suffix}" for suffix, count in self.skipped.most_common(5))
        return f"{plural(self.skipped.total(), 'other file')} ({kinds})"


class Picture(NamedTuple):
    header: Header
    is_transparent: bool
    is_deep: bool  # it has more than 8 bits for each channel
    value_range: tuple[float, float] | None  # if Pillow keeps those bits
    is_black_and_white: bool = False  # it has one channel, which holds only 0 and 255


def list_images(folder: Path) -> Listing:
    if not folder.exists():
        raise FileNotFoundError(f"there is no folder {str(folder)!r}")
    if not folder.is_dir():
        raise NotADirectoryError(f"{str(folder)!r} is a file: give the folder that holds it")

    def refuse(error: OSError) -> None:
        raise error

    files, hidden, skipped = [], [], Counter[str]()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(parent)
        inside = here.relative_to(folder)
        above = {place.resolve() for place in [here, *here.parents]}  # a link there would never end
        hidden += [inside / name for name in folders if name == ".ipynb_checkpoints"]
        folders[:] = [f for f in folders if f[0] != "." and (here / f).resolve() not in above]
        for name in names:
            suffix = Path(name).suffix.lower()
            if name[0] == ".":
                hidden += [inside / name] if suffix in SUFFIXES else []
            elif suffix not in SUFFIXES:
                skipped[suffix or "no suffix"] += 1
            elif (here / name).is_file() or not (here / name).exists():
                files.append(inside / name)
    listing = Listing(sorted(files), sorted(hidden), skipped)
    if not files:
        others = f", only {listing.others}" if skipped else ""
        raise ValueError(f"{str(folder)!r} holds no image files{others}")
    return listing


def read_picture(path: Path) -> Picture:
    """It decodes the pixels, since no header shows that a file is cut short."""
    header = read_header(path)
    with Image.open(path) as image:
        # Pillow opens a color file of 16 bits as RGB, and only its raw mode shows the depth.
        has_deep_colors = bool(re.search(r";16[BLN]", str(image.tile)))
        image.draft(None, (1, 1))  # a JPEG is still read to its end, but sooner
        image.load()
        if image.mode[0] not in "IF":
            is_binary = image.mode == "L" and not any(image.histogram()[1:255])
            return Picture(header, image.has_transparency_data, has_deep_colors, None, is_binary)
        values = np.nan_to_num(np.asarray(image), posinf=0, neginf=0)
        return Picture(header, False, True, (values.min().item(), values.max().item()))
