"""What unequal shapes suggest, for `explain` and `diagnose`.

The site's `shapes.js` follows `reading_of`.
"""

from collections.abc import Sequence
from typing import NamedTuple

from batchlab.errors import shapes
from batchlab.errors.shapes import Shape


class Reading(NamedTuple):
    meaning: str
    lesson: str
    snippet: str  # the code that goes with it, in `snippets/`
    cause: str = ""  # what `diagnose` calls a difference in size that is read in this way
    roles: tuple[str, ...] = ()  # and the roles that it offers


_RESIZE, _BEYOND = "03_resize.ipynb#", "guides/beyond_photos.ipynb#"
_LENGTHS = "08_sequences.ipynb#Pad-with-pad_sequence"
_BOXES = "06_custom_collate.ipynb#Three-layouts-for-boxes"
_TARGET = "06_custom_collate.ipynb#Build-a-detection-target"
_TO_RGB = _RESIZE + "Convert-grayscale-and-RGBA-images-to-RGB"
_IMAGES = ("photo", "picture")

READINGS = {
    "empty": Reading(
        "One is empty. Find the slice, crop or failed read that made it: padding would only hide "
        "it. If the rows are objects, a sample with none is valid, and you need a collate "
        "function.",
        _BEYOND + "An-empty-sample-is-a-bug", "count_shapes"),
    "no-objects": Reading(
        "One has lost an axis, as an empty list of boxes does. Reshape it to (-1, 4), and keep "
        "the boxes in a list.", _TARGET, "restore_rows"),
    "rank": Reading(
        "One has lost an axis, as a single box does after squeeze().", _TARGET, "restore_rows"),
    "grayscale": Reading(
        'A grayscale image, which has no channel axis, is probably among color ones. Open each '
        'file with .convert("RGB").', _TO_RGB, "resize"),
    "layout": Reading(
        "The same axes are in another order, as with channels first against channels last. "
        "Send every sample through the same ToTensor or permute.",
        "guides/forum_questions.ipynb#Width-first-or-height-first", "count_shapes"),
    "channels": Reading(
        'Grayscale or RGBA files are probably among RGB ones. Open each with .convert("RGB").',
        _TO_RGB, "resize"),
    "stereo": Reading(
        "If these are recordings, stereo is among mono: take the mean over the channels. If the "
        "rows are objects, keep them in a list.", _LENGTHS, "mix_down"),
    "orientation": Reading(
        "One image is portrait and the other landscape. Resize with two numbers.",
        _RESIZE + "Apply-the-EXIF-rotation", "resize", "orientation", _IMAGES),
    "short-edge": Reading(
        "The shorter sides are equal, as after Resize with one number. Give it two numbers.",
        _RESIZE + "One-number-sets-only-the-shorter-side", "resize", "short-edge", _IMAGES),
    "size": Reading(
        "The images differ in size: resize, crop or pad them.",
        _RESIZE + "Squash-or-letterbox", "resize", "size", _IMAGES),
    "latent": Reading(
        "If these are RGBA photos, convert and resize them. If they are latents, never resize: "
        "batch equal shapes together.",
        _BEYOND + "Cached-latents", "keep_a_list", "size", ("latent", "picture")),
    "spectrogram": Reading(
        "If these are spectrograms, that axis is time: pad it, and keep the lengths. If they are "
        "images, resize them with two numbers.",
        _BEYOND + "Spectrograms-and-transcripts", "pad_one_axis", "length",
        ("sequence", "picture")),
    "volume": Reading(
        "These are probably volumes of different depths or sizes. Cut patches of one size, or pad.",
        _BEYOND + "Volumes", "pad_every_axis", "size", ("volume", "sequence", "objects")),
    "video": Reading(
        "These are probably clips with different numbers of frames. Pick the same number from "
        "each, or pad.",
        _BEYOND + "Video", "pad_one_axis", "length", ("video", "objects")),
    "edges": Reading(
        "If these are a graph's edges, concatenate them and shift the node numbers. If they are "
        "stereo recordings, pad their lengths.",
        _BEYOND + "Graphs", "keep_a_list", "length", ("edges", "audio")),
    "count": Reading(
        "These are probably different numbers of objects, such as boxes or points. They need a "
        "collate function, and no resize will help.",
        _BOXES, "keep_a_list", "count", ("objects", "sequence")),
    "few": Reading(
        "These are probably labels for different numbers of objects, which need a list. If they "
        "are short sequences, pad them.",
        _BOXES, "keep_a_list", "count", ("objects", "sequence", "labels")),
    "length": Reading(
        "These are probably sequences of different lengths, which need padding, or labels for "
        "different numbers of objects, which need a list.",
        _LENGTHS, "pad_one_axis", "length", ("sequence", "labels", "objects")),
    "short-batch": Reading(
        "The stack is not in a loader. If you are joining each batch's results, the last batch is "
        "short: use torch.cat.", "guides/forum_questions.ipynb#The-last-batch-is-short", ""),
}  # fmt: skip
OR_SHORT_BATCH = "If you are stacking each batch's predictions, the last is short: use torch.cat."


def reading_of(
    found: Sequence[Shape], dtype: str = "", has_majority: bool = False
) -> tuple[str, list[str]]:
    """The key of the likeliest reading of distinct shapes, and a name for each axis, or no names.

    An error gives two shapes, and neither their dtype nor which is the commoner.
    """
    if len(set(map(len, found))) > 1:
        return _of_a_lost_axis(min(found, key=len), max(found, key=len)), []
    along = shapes.sizes_along(found)
    differing = [axis for axis, sizes in enumerate(along) if len(sizes) > 1]

    def named(name: str) -> list[str]:
        return [name if axis in differing else "" for axis in range(len(along))]

    kind = shapes.kind_of(found, dtype)
    if kind in ("boxes", "points"):
        return "count", named("rows")
    if any(0 in sizes for sizes in along):
        return "empty", []
    if shapes.is_reordered(found):
        return "layout", []
    axes = shapes.axes_of(kind, found)
    if kind == "video" and all(axes[axis] == "time" for axis in differing):
        return "video", named("frames")
    if kind in ("photo", "picture", "video"):
        return _of_pictures(found, axes, has_majority)
    if kind == "volume":
        return "volume", named("depth") if len(differing) == 1 else []
    if kind == "audio":
        return "stereo", []
    if len(along) == 2 and along[0] == {2}:
        return "edges", []
    return "few" if kind == "objects" else "length", []


def _of_a_lost_axis(fewer: Shape, more: Shape) -> str:
    if (0,) in (fewer, more):
        return "no-objects"
    is_image = len(fewer) == 2 and min(fewer) >= shapes.SMALLEST_SIDE
    has_colors = len(more) == 3 and shapes.kind_of([more], dtype="") in ("photo", "picture")
    return "grayscale" if is_image and has_colors else "rank"


def _of_pictures(
    found: Sequence[Shape], axes: tuple[str, ...], has_majority: bool
) -> tuple[str, list[str]]:
    along = shapes.sizes_along(found)
    sides = iter(["height", "width"])
    names = [next(sides) if axis == "side" else axis.replace("time", "frames") for axis in axes]
    if any(axis == "channels" and len(sizes) > 1 for axis, sizes in zip(axes, along)):
        return "channels", names
    if axes[0] == "channels" and along[0] == {shapes.MOST_CHANNELS}:
        return "latent", names
    if shapes.is_spectrogram(found):
        return "spectrogram", []
    sizes = [tuple(n for n, axis in zip(shape, axes) if axis == "side") for shape in found]
    return shapes.size_cause(sizes, has_majority), names
