"""How a folder is laid out: its splits, its classes and its masks."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from batchlab.diagnosis.folder.images import Picture

SPLIT = re.compile(
    r"(train(ing)?|val(id|idation)?|test(ing)?|dev|eval)([-_ ]?(set|data|\d+))?", re.I
)
MASK_MODES = ("P", "L", "1", "I;16", "I")


class Layout(NamedTuple):
    """A level is a place in a file's path, counted from the folder."""

    files: list[Path]  # the images to load
    strays: list[Path]  # outside the splits or the classes, or with no mask that fits
    split_level: int | None
    class_level: int | None
    masks: list[Path]
    mask_pattern: str  # for `Path.match`
    shared_levels: list[int]  # at which an image and its mask are in folders of one name

    @property
    def splits(self) -> list[str]:
        level = self.split_level
        return [] if level is None else sorted({file.parts[level] for file in self.files})


def layout_of(pictures: Mapping[Path, Picture]) -> Layout:
    pattern = _mask_pattern(pictures)
    masks = [file for file in pictures if pattern and file.match(pattern)]
    images = [file for file in pictures if not pattern or not file.match(pattern)]

    split_level = next((level for level in (0, 1) if _are_splits(images, level)), None)
    files = _below(images, split_level)
    levels = range(max(len(file.parts) for file in files) - 1)
    class_level, shared = None, []
    if masks:
        shared = [n for n in levels if len(_names(files, n) & _names(masks, n)) > 1]
        masks = _below(masks, max(shared, default=None))
        files = _with_a_mask(_below(files, max(shared, default=None)), masks, shared, pictures)
    else:
        class_level = next((n for n in levels if n != split_level and _are_classes(files, n)), None)
        files = _below(files, class_level)
    strays = sorted(set(images) - set(files))
    return Layout(files, strays, split_level, class_level, masks, pattern, shared)


def _with_a_mask(
    files: list[Path], masks: list[Path], levels: list[int], pictures: Mapping[Path, Picture]
) -> list[Path]:
    """Those with exactly one mask of their name, which is of their size."""

    def name(file: Path) -> tuple[str, ...]:
        return *(file.parts[level] for level in levels), file.stem.removesuffix("_mask")

    sizes = defaultdict(list)
    for mask in masks:
        sizes[name(mask)].append(pictures[mask].header.upright_size)
    return [file for file in files if sizes[name(file)] == [pictures[file].header.upright_size]]


def _below(files: list[Path], level: int | None) -> list[Path]:
    """Those that are in a folder at this level."""
    return [file for file in files if level is None or len(file.parts) > level + 1]


def _names(files: list[Path], level: int) -> set[str]:
    """The folders at this level, if most of the files are in one."""
    inside = _below(files, level)
    return {file.parts[level] for file in inside} if 2 * len(inside) > len(files) else set()


def _are_splits(files: list[Path], level: int) -> bool:
    names = _names(files, level)
    return bool(names) and all(map(SPLIT.fullmatch, names))


def _are_classes(files: list[Path], level: int) -> bool:
    return len(_names(files, level)) > 1


def _mask_pattern(pictures: Mapping[Path, Picture]) -> str:
    """For PNG files of one channel, if most of the other images have one of their own name."""
    single = [f for f in pictures if f.suffix == ".png" and pictures[f].header.mode in MASK_MODES]
    if not single:
        return ""
    *folders, _ = single[len(single) // 2].parts
    in_a_folder = [f"{name}/{'*/' * depth}*.png" for depth, name in enumerate(reversed(folders))]
    for pattern in ["*_mask.png", *in_a_folder, "*.png"]:
        masks = {file for file in pictures if file.match(pattern)}
        photos = [file for file in pictures if file not in masks]
        # Classes of grayscale images, each numbered from 1, also have their names in common.
        has_color = any(pictures[file].header.mode == "RGB" for file in photos)
        stems = {mask.stem.removesuffix("_mask") for mask in masks}
        paired = sum(file.stem in stems for file in photos)
        is_one_each = 2 * paired > max(len(photos), len(masks))
        if is_one_each and masks <= set(single) and (has_color or pattern == "*_mask.png"):
            return pattern
    return ""
