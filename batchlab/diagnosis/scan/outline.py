"""Reduce a sample to what batching depends on, so that the sample itself can be let go."""

from collections.abc import Hashable, Mapping
from functools import cache
from os import PathLike
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset, default_collate

from batchlab.batching.collate import is_sequence
from batchlab.errors.shapes import Shape

DEEPEST = 50  # levels of nesting. Real samples have up to about five.
MOST_PARTS = 200_000  # a list of plain numbers counts as one
LONGEST_RECORD = 4  # a tuple of this many numbers, such as (height, width), is read part by part

Refusal = Literal[
    "",
    "none",
    "image",
    "dataset",
    "graph",
    "objects",
    "path",
    "strides",
    "byte order",
    "grad",
    "other",
]
_SCALARS = {bool: "bool", int: "int64", float: "float64", str: "text"}


class Outline(NamedTuple):
    """One value of a sample. A list of plain numbers has a shape and a dtype, and no parts."""

    kind: str  # tensor, array, number, text, none, image, dict, list or other
    type: str
    shape: Shape = ()
    dtype: str = ""  # for a Pillow image, its mode
    refusal: Refusal = ""  # why `default_collate` would not take it
    parts: tuple[tuple[Hashable, "Outline"], ...] = ()
    box_format: str = ""  # of torchvision's BoundingBoxes
    canvas: Shape = ()  # the size of the image that those belong to


class PastALimit(Exception):
    """A sample is too large to outline."""


class Outliner:
    def __init__(self) -> None:
        self._refused: dict[tuple[type, Any], bool] = {}
        self._scalars = {kind: self._leaf(kind()) for kind in _SCALARS}  # a table has millions
        self._room = 0

    def __call__(self, sample: Any) -> Outline:
        self._room = MOST_PARTS
        return self._walk(sample, ())

    def _walk(self, value: Any, around: tuple[int, ...]) -> Outline:
        if type(value) in self._scalars:
            return self._scalars[type(value)]
        if isinstance(value, Tensor):
            return _of_tensor(value)
        if isinstance(value, np.ndarray):
            return self._array(value)
        if not (isinstance(value, Mapping) or is_sequence(value)):
            return self._leaf(value)
        if id(value) in around:
            raise PastALimit("contains itself")
        if len(around) >= DEEPEST:
            raise PastALimit(f"nests more than {DEEPEST} levels deep")
        inside = (*around, id(value))
        return (
            self._dict(value, inside) if isinstance(value, Mapping) else self._list(value, inside)
        )

    def _make_room(self, count: int) -> None:
        self._room -= count
        if self._room < 0:
            raise PastALimit(f"has more than {MOST_PARTS:,} parts")

    def _dict(self, value: Mapping[Any, Any], inside: tuple[int, ...]) -> Outline:
        self._make_room(len(value))
        keys = (str(key) if isinstance(key, np.str_) else key for key in value)
        inner = [self._walk(part, inside) for part in value.values()]
        name = "dict" if isinstance(value, dict) else type(value).__name__
        return Outline("dict", name, parts=tuple(zip(keys, inner)))

    def _list(self, value: Any, inside: tuple[int, ...]) -> Outline:
        names = getattr(value, "_fields", ())
        name = "named tuple" if names else "list" if isinstance(value, list) else "tuple"
        is_record = len(inside) == 1 or name != "list"
        if not names and not (is_record and len(value) <= LONGEST_RECORD):
            dtypes = {_scalar_dtype(kind) for kind in set(map(type, value))}
            if "" not in dtypes and ("text" not in dtypes or len(dtypes) == 1):
                return Outline("list", name, (len(value),), _common_dtype(dtypes))
        self._make_room(len(value))
        inner = [self._walk(part, inside) for part in value]
        if not is_record and _are_rows(inner):
            dtype = _common_dtype({part.dtype for part in inner})
            return Outline("list", name, (len(inner), *inner[0].shape), dtype)
        keys = names or range(len(value))
        return Outline("list", name, (len(inner),), parts=tuple(zip(keys, inner)))

    def _array(self, value: np.ndarray) -> Outline:
        dtype = dtype_name(value.dtype)
        if self._refuses(np.zeros(1, value.dtype), value.dtype):
            refusal: Refusal = "objects" if value.dtype.isnative else "byte order"
            return Outline("other", f"array of {dtype}", value.shape, dtype, refusal)
        is_flipped = any(step < 0 or step % value.itemsize for step in value.strides)
        return Outline("array", "ndarray", value.shape, dtype, "strides" if is_flipped else "")

    def _leaf(self, value: Any) -> Outline:
        name = type(value).__name__
        if value is None:
            return Outline("none", "None", refusal="none")
        if isinstance(value, str | bytes):
            return Outline("text", "str")
        if not self._refuses(value):
            dtype = _scalar_dtype(value.__class__)
            return Outline("number" if dtype else "other", name, dtype=dtype)
        if isinstance(value, Image.Image):
            shape = len(value.getbands()), value.height, value.width
            return Outline("image", "Pillow image", shape, value.mode, "image")
        return Outline("other", name, refusal=_why_refused(value))

    def _refuses(self, value: Any, variant: Hashable = None) -> bool:
        """Ask torch itself, once for each type, since users can teach it new ones."""
        key = type(value), variant
        if key not in self._refused:
            try:
                default_collate([value])
                self._refused[key] = False
            except Exception:
                self._refused[key] = True
        return self._refused[key]


def _of_tensor(value: Tensor) -> Outline:
    if value.is_nested or value.layout != torch.strided:
        return Outline("other", f"tensor of layout {value.layout}", refusal="other")
    refusal: Refusal = "grad" if value.requires_grad else ""
    name, shape = type(value).__name__, tuple(value.shape)
    outline = Outline("tensor", name, shape, dtype_name(value.dtype), refusal)
    if canvas := getattr(value, "canvas_size", None):
        box_format = getattr(getattr(value, "format", None), "name", "")
        return outline._replace(box_format=box_format, canvas=tuple(canvas))
    return outline


def _why_refused(value: Any) -> Refusal:
    if isinstance(value, PathLike):
        return "path"
    if type(value).__module__.startswith("torch_geometric"):
        return "graph"
    if isinstance(value, Dataset) or hasattr(value, "column_names"):
        return "dataset"
    is_a_row_of_a_table = hasattr(value, "iloc")
    return "objects" if is_a_row_of_a_table else "other"


def _are_rows(parts: list[Outline]) -> bool:
    """Whether they are lists of plain numbers, of one shape."""
    are_plain = all(part.kind == "list" and not part.parts for part in parts)
    return are_plain and len({part.shape for part in parts}) == 1


@cache
def dtype_name(dtype: Hashable) -> str:
    return str(dtype).removeprefix("torch.")


@cache
def _scalar_dtype(kind: type) -> str:
    if issubclass(kind, np.number | np.bool_):
        return np.dtype(kind).name
    return next((dtype for base, dtype in _SCALARS.items() if issubclass(kind, base)), "")


def _common_dtype(dtypes: set[str]) -> str:
    return max(sorted(dtypes), key=lambda dtype: "float" in dtype, default="")
