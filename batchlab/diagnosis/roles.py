"""What a field is, where that is certain. No role follows from a field's name or its values."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from torch.utils.data import Subset

from batchlab.batching.collate import FieldPath, spell
from batchlab.diagnosis.field import Field


class Role(NamedTuple):
    family: str  # "image" has sides, "time" has steps, and "rows" has a row for each thing
    description: str
    lesson: str


_PADDING = "05_padding.ipynb#Dynamic-padding"
_LENGTHS = "08_sequences.ipynb#Pad-with-pad_sequence"
_BOXES = "06_custom_collate.ipynb#Three-layouts-for-boxes"
_BEYOND = "guides/beyond_photos.ipynb#"

ROLES = {
    "photo": Role("image", "a color photo", "03_resize.ipynb#Squash-or-letterbox"),
    "picture": Role("image", "an image to pad", _PADDING),
    "volume": Role("image", "a 3D scan", _BEYOND + "Volumes"),
    "mask": Role(
        "image",
        "a class for each pixel",
        "05_padding.ipynb#Pad-segmentation-masks-and-use-ignore_index",
    ),
    "latent": Role("image", "an encoder's output for an image", _BEYOND + "Cached-latents"),
    "video": Role("time", "the frames of a clip", _BEYOND + "Video"),
    "audio": Role("time", "sound", _LENGTHS),
    "sequence": Role("time", "steps in time", _LENGTHS),
    "tokens": Role("time", "token ids", "08_sequences.ipynb#The-attention-mask"),
    "labels": Role("time", "a target for each step", _LENGTHS),
    "other": Role("time", "data that does not depend on an image's size", _LENGTHS),
    "boxes": Role("rows", "boxes", _BOXES),
    "points": Role("rows", "points", _BOXES),
    "objects": Role("rows", "one row for each object", _BOXES),
    "edges": Role("rows", "a graph's edges", _BEYOND + "Graphs"),
}
TOKENIZER_KEYS = ("input_ids", "attention_mask", "token_type_ids")
_TV_TENSORS = {"Mask": "mask", "BoundingBoxes": "boxes", "KeyPoints": "points", "Video": "video"}
_PHOTO_MODES = {"RGB", "RGBA", "L", "LA", "P", "1", "CMYK", "YCbCr"}  # 8 bits, or fewer


def checked_roles(roles: Mapping[Any, str] | None) -> dict[FieldPath, str]:
    if roles is not None and not isinstance(roles, Mapping):
        raise TypeError(f"roles takes a dict from fields to roles, but got {roles!r}")
    for role in (roles or {}).values():
        if not isinstance(role, str) or role not in ROLES:
            raise ValueError(f"{role!r} is not a role. They are {', '.join(ROLES)}")
    return {key if isinstance(key, tuple) else (key,): role for key, role in (roles or {}).items()}


def certain_roles(
    leaves: Mapping[FieldPath, Field], given: Mapping[FieldPath, str], dataset: Any
) -> dict[FieldPath, str]:
    for path in given:
        if leaves and path not in leaves:
            known = ", ".join(map(spell, list(leaves)[:20]))
            raise ValueError(f"roles names {spell(path)}, but the fields are {known}")

    roles = {path: role for path, at in leaves.items() if (role := _by_type(at, leaves))}
    arrays = [at for at in leaves.values() if at.is_array or at.usual.parts]
    is_alone = len(arrays) == 1
    is_an_image_folders = _is_image_folder(dataset) and bool(arrays) and arrays[0].path == (0,)
    if (is_alone or is_an_image_folders) and color_axis(arrays[0]) is not None:
        roles.setdefault(arrays[0].path, "photo")
    if is_an_image_folders:
        roles |= {at.path: "other" for at in arrays[1:]}  # its class, perhaps one-hot
    return roles | dict(given)


def color_axis(at: Field) -> int | None:
    """Where it has three channels, with perhaps some grayscale and RGBA images among them."""
    if at.rank != 3 or at.usual.kind == "list":
        return None
    # Images are bytes until their channels are moved first. Floats of (n, 68, 3) may be anything.
    for axis in (0, 2) if at.usual.dtype == "uint8" else (0,):
        counts = {shape[axis] for shape in at.distinct_shapes}
        if 3 in counts and counts <= {1, 3, 4}:
            return axis
    return None


def _by_type(at: Field, leaves: Mapping[FieldPath, Field]) -> str:
    key = at.path[-1] if at.path else None
    if at.usual.kind == "image":
        modes = {outline.dtype for outline in at.outlines}
        return "photo" if "RGB" in modes and modes <= _PHOTO_MODES else ""
    if at.usual.type == "Image":
        return "picture" if color_axis(at) is None else "photo"
    if at.is_array and (at.is_integer or at.usual.dtype == "bool"):
        if key in TOKENIZER_KEYS:
            return "tokens"
        if key == "labels" and (*at.path[:-1], "input_ids") in leaves:
            return "labels"
    return _TV_TENSORS.get(at.usual.type, "")


def _is_image_folder(dataset: Any) -> bool:
    while isinstance(dataset, Subset):
        dataset = dataset.dataset
    kind = type(dataset)
    return kind.__name__ == "ImageFolder" and kind.__module__.startswith("torchvision")
