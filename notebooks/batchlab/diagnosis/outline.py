"""Reduce a sample to what batching depends on, so that the sample itself can be let go."""

import dataclasses
from collections.abc import Hashable, Iterator, Mapping
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from torch import Tensor
from torch.utils.data import default_collate

from batchlab.batching.collate import FieldPath, is_sequence

DEEPEST = 50
MOST_PARTS = 1_000_000
LONGEST_RECORD = 4  # a tuple of this many numbers, such as (height, width), is read part by part

Shape = tuple[int, ...]
Aspect = tuple[FieldPath, int | str]  # a field, and an axis or another way in which it may differ

_SCALARS = {bool: "bool", int: "int64", float: "float64", str: "text"}


class Outline(NamedTuple):
    """One value of a sample. A list of plain numbers has a shape and a dtype, and no parts."""

    kind: str  # tensor, array, number, text, none, dict, list or other
    type: str
    shape: Shape = ()
    dtype: str = ""
    flaw: str = ""  # why `default_collate` would refuse it
    parts: tuple[tuple[Hashable, "Outline"], ...] = ()

    @property
    def is_array(self) -> bool:
        return self.kind in ("tensor", "array")


class Unreadable(Exception):
    """A sample that cannot be walked through."""


class Outliner:
    """Makes outlines. Equal ones are one object, so that a scan stores little for each sample."""

    def __init__(self) -> None:
        self._known: dict[Outline, Outline] = {}
        self._refused: dict[tuple[type, Any], bool] = {}
        self._room = 0

    def __call__(self, sample: Any) -> Outline:
        self._room = MOST_PARTS
        try:
            outline = self._walk(sample, ())
        except Unreadable as reason:
            outline = Outline("other", f"a sample that {reason}", flaw="unreadable")
        return self._known.setdefault(outline, outline)

    def _walk(self, value: Any, around: tuple[int, ...]) -> Outline:
        self._room -= 1
        if self._room < 0:
            raise Unreadable(f"has more than {MOST_PARTS:,} parts")
        if isinstance(value, Tensor | np.ndarray):
            return self._array(value)
        if not (isinstance(value, Mapping) or is_sequence(value)):
            return self._leaf(value)
        if id(value) in around:
            raise Unreadable("contains itself")
        if len(around) >= DEEPEST:
            raise Unreadable(f"nests more than {DEEPEST} levels deep")
        inside = (*around, id(value))
        if isinstance(value, Mapping):
            parts = tuple((key, self._walk(part, inside)) for key, part in value.items())
            return Outline("dict", "dict", parts=parts)
        return self._sequence(value, inside)

    def _sequence(self, value: Any, inside: tuple[int, ...]) -> Outline:
        names = getattr(value, "_fields", ())
        name = "named tuple" if names else "list" if isinstance(value, list) else "tuple"
        is_record = len(inside) == 1 or name != "list"
        if not names and not (is_record and len(value) <= LONGEST_RECORD):
            dtypes = {_scalar_dtype(kind) for kind in set(map(type, value))}
            if "" not in dtypes and ("text" not in dtypes or len(dtypes) == 1):
                return Outline("list", name, (len(value),), _common_dtype(dtypes))
        parts = [self._walk(part, inside) for part in value]
        rows = {(part.kind, part.shape, bool(part.parts)) for part in parts}
        if not is_record and rows == {("list", parts[0].shape, False)}:
            dtype = _common_dtype({part.dtype for part in parts})
            return Outline("list", name, (len(parts), *parts[0].shape), dtype)
        keyed = tuple(zip(names or range(len(parts)), parts))
        return Outline("list", name, (len(parts),), parts=keyed)

    def _array(self, value: Tensor | np.ndarray) -> Outline:
        name, shape, dtype = type(value).__name__, tuple(value.shape), dtype_name(value)
        if isinstance(value, Tensor):
            flaw = "object" if self._refuses(value, value.layout) else ""
            box_format = getattr(getattr(value, "format", None), "name", "")
            name = f"{name} in {box_format}" if box_format else name
            return Outline("tensor", name, shape, dtype, "grad" if value.requires_grad else flaw)
        if self._refuses(np.zeros(1, value.dtype), value.dtype):
            flaw = "object" if value.dtype.isnative else "byte order"
            return Outline("other", f"array of {value.dtype}", shape, dtype, flaw)
        strided = any(step < 0 or step % value.itemsize for step in value.strides)
        return Outline("array", name, shape, dtype, "strides" if strided else "")

    def _leaf(self, value: Any) -> Outline:
        name = type(value).__name__
        if value is None:
            return Outline("none", "None", flaw="none")
        if isinstance(value, str | bytes):
            return Outline("text", "str")
        if isinstance(value, Image.Image):
            flaw = "image" if self._refuses(value) else ""
            return Outline("other", "Pillow image", (value.height, value.width), flaw=flaw)
        if self._refuses(value):
            record = dataclasses.is_dataclass(value) and hasattr(value, "__dict__")
            flaw = "path" if isinstance(value, PathLike) else "record" if record else "object"
            return Outline("other", name, flaw=flaw)
        dtype = _scalar_dtype(type(value))
        return Outline("number" if dtype else "other", name, dtype=dtype)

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


def dtype_name(value: Tensor | np.ndarray) -> str:
    return str(value.dtype).removeprefix("torch.")


def _scalar_dtype(kind: type) -> str:
    if issubclass(kind, np.number | np.bool_):
        return np.dtype(kind).name
    return next((dtype for base, dtype in _SCALARS.items() if issubclass(kind, base)), "")


def _common_dtype(dtypes: set[str]) -> str:
    return max(sorted(dtypes), key=lambda dtype: "float" in dtype, default="")


def differences(first: Outline, second: Outline, path: FieldPath = ()) -> Iterator[Aspect]:
    """Each way in which two samples disagree."""
    if first == second:
        return
    if first.kind != second.kind or first.flaw != second.flaw:
        yield path, "kind"
    elif len(first.shape) != len(second.shape):
        yield path, "rank"
    elif first.kind == "list" and first.shape != second.shape:
        yield path, 0
    else:
        yield from ((path, axis) for axis, n in enumerate(first.shape) if n != second.shape[axis])
        ours, theirs = dict(first.parts), dict(second.parts)
        for key in ours | theirs:
            if key in ours and key in theirs:
                yield from differences(ours[key], theirs[key], (*path, key))
            else:
                yield (*path, key), "key"
    if first.kind == second.kind and first.dtype != second.dtype:
        yield path, "dtype"
