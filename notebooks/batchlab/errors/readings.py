"""What the two shapes in a stack error suggest. `explain.js` follows `classify` line by line."""

from typing import NamedTuple

Shape = list[int]
MOST_CHANNELS = 4


class Reading(NamedTuple):
    meaning: str
    lesson: str


_RESIZE, _BEYOND = "03_resize.ipynb#", "15_beyond_photos.ipynb#"
_LENGTHS = "08_sequences.ipynb#Return-the-lengths-and-a-mask"
_BOXES = "06_custom_collate.ipynb#Three-layouts-for-boxes"

READINGS = {
    "empty": Reading(
        "One is empty. Find the slice, crop or failed read that made it: padding would only hide "
        "it. If the rows are objects, none is a fair number, and they need a collate function.",
        _BEYOND + "An-empty-sample-is-a-bug"),
    "no-objects": Reading(
        "One has lost an axis, as an empty list of boxes does. Reshape it to (-1, 4), and keep "
        "the boxes in a list.", "06_custom_collate.ipynb#A-complete-target-builder"),
    "rank": Reading(
        "One has lost an axis, as a squeezed box or a grey image does.",
        "06_custom_collate.ipynb#A-complete-target-builder"),
    "layout": Reading(
        "The same axes are in another order, as with channels first against channels last. "
        "Send every sample through the same ToTensor or permute.",
        _RESIZE + "Width-first-or-height-first"),
    "channels": Reading(
        'Grey or RGBA files are probably among RGB ones. Open each with .convert("RGB").',
        _RESIZE + "A-resize-cannot-mend-channels"),
    "stereo": Reading(
        "If these are recordings, stereo is among mono: take the mean over the channels. If the "
        "rows are objects, keep them in a list.", _LENGTHS),
    "orientation": Reading(
        "One image is upright and the other wide. Resize with two numbers.",
        _RESIZE + "Upright-photos-and-EXIF-rotation"),
    "short-edge": Reading(
        "The shorter sides agree, as after Resize with one number. Give it two.",
        _RESIZE + "One-number-sets-only-the-shorter-side"),
    "size": Reading(
        "The images differ in size: resize, crop or pad them.", _RESIZE + "Squash-or-letterbox"),
    "latent": Reading(
        "If these are RGBA photos, convert and resize them. If they are latents, never resize: "
        "batch equal shapes together.", _BEYOND + "Cached-latents"),
    "spectrogram": Reading(
        "If these are spectrograms, that axis is time: pad it, and keep the lengths. If they are "
        "images, resize them with two numbers.", _BEYOND + "Spectrograms-and-transcripts"),
    "volume": Reading(
        "These are probably volumes of different depths or sizes. Cut patches of one size, or pad.",
        _BEYOND + "Volumes"),
    "video": Reading(
        "These are probably clips with different numbers of frames. Pick equally many, or pad.",
        _BEYOND + "Video"),
    "edges": Reading(
        "If these are a graph's edges, concatenate them and shift the node numbers. If they are "
        "stereo recordings, pad their lengths.", _BEYOND + "Graphs"),
    "count": Reading(
        "These are probably different numbers of objects, such as boxes or points. They need a "
        "collate function, and no resize will help.", _BOXES),
    "length": Reading(
        "These are probably sequences of different lengths, which need padding, or labels for "
        "different numbers of objects, which need a list.", _LENGTHS),
    "short-batch": Reading(
        "The stack is not in a loader. If you are joining each batch's results, the last batch is "
        "short: use torch.cat.", "01_reproduce_the_errors.ipynb#The-last-batch-is-short"),
}  # fmt: skip
OR_SHORT_BATCH = "If you are stacking each batch's predictions, the last is short: use torch.cat."


def channel_axis(a: Shape, b: Shape) -> int:
    """As in [3, 24, 32] or [24, 32, 3]. It is -1 if the two shapes share none."""
    few = [axis for axis in (0, 2) if len(a) == 3 and max(a[axis], b[axis]) <= MOST_CHANNELS]
    return few[0] if few else -1


def classify(a: Shape, b: Shape) -> tuple[str, list[str]]:
    """The key of the likeliest reading, and a name for each axis, which may be empty."""
    if len(a) != len(b):
        return "no-objects" if [0] in (a, b) else "rank", []
    axes, rank = [axis for axis in range(len(a)) if a[axis] != b[axis]], len(a)
    channels = channel_axis(a, b)
    if rank >= 2 and axes == [rank - 2] and a[-1] <= 6 and (rank == 2 or a[0] == 1):
        return "count", ["rows" if axis in axes else "" for axis in range(rank)]
    if 0 in a + b:
        return "empty", []
    if rank >= 3 and sorted(a) == sorted(b) and a.index(min(a)) != b.index(min(b)) and channels < 0:
        return "layout", []
    if channels >= 0:
        names = ["height", "width"]
        names.insert(channels, "channels")
        sides_a, sides_b = (shape[:channels] + shape[channels + 1 :] for shape in (a, b))
        if channels in axes:
            return "channels", names
        if a[0] == 4 and channels == 0:
            return "latent", names
        if a[0] == 1 and axes == [2]:
            return "spectrogram", []
        if sides_a == sides_b[::-1]:
            return "orientation", names
        return "short-edge" if min(sides_a) == min(sides_b) else "size", names
    if rank == 4 and (axes == [0] or (axes == [1] and a[0] == 3)) and 3 in (a[0], a[1], a[3]):
        return "video", ["frames" if axis in axes else "" for axis in range(rank)]
    if rank == 4 and a[1] == b[1] == 3:
        return "size", ["frames", "channels", "height", "width"]
    if rank >= 3:
        return "volume", ["depth" if axes == [axis] else "" for axis in range(rank)]
    if rank == 2 and axes == [0] and a[0] + b[0] == 3:
        return "stereo", []
    if rank == 2 and axes == [1] and a[0] == 2:
        return "edges", []
    return "size" if len(axes) == 2 else "length", []
