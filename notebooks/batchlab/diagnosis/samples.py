"""Copy a real sample, or reach into one, leaving the sample itself as it is."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from torch import Tensor

from batchlab.batching.collate import FieldPath, is_sequence

_ABSENT = object()


def spare(sample: Any) -> Any:
    """A copy that shares no tensor or array with the sample."""

    def copy_leaf(leaf: Any) -> Any:
        if isinstance(leaf, Tensor):
            return leaf.clone()
        is_flipped = isinstance(leaf, np.ndarray) and min(leaf.strides, default=0) < 0
        return leaf.copy() if isinstance(leaf, np.ndarray) and not is_flipped else leaf

    return rebuilt(sample, copy_leaf)


def rebuilt(value: Any, leaf: Callable[[Any], Any]) -> Any:
    """The value in new containers, with `leaf` applied to all that is not one."""
    if isinstance(value, list | dict) or (
        hasattr(value, "__setitem__") and isinstance(value, Mapping)
    ):
        clone: Any = copy.copy(value)
        for key, part in value.items() if isinstance(value, Mapping) else enumerate(value):
            clone[key] = rebuilt(part, leaf)
        return clone
    if type(value) is tuple or hasattr(value, "_make"):
        return getattr(value, "_make", tuple)(rebuilt(part, leaf) for part in value)
    return leaf(value)


def part_at(value: Any, path: FieldPath) -> Any:
    for key in path:
        if key in getattr(value, "_fields", ()):
            value = getattr(value, str(key))
        elif isinstance(value, Mapping):
            value = value.get(key, _ABSENT)
        else:
            is_there = is_sequence(value) and isinstance(key, int) and key < len(value)
            value = value[key] if is_there else _ABSENT
    return value


def swapped(value: Any, path: FieldPath, part: Any) -> Any:
    """The value with `part` in place of what is at `path`."""
    if not path:
        return part
    key, inner = path[0], swapped(part_at(value, path[:1]), path[1:], part)
    if isinstance(value, Mapping):
        return {k: v for k, v in {**value, key: inner}.items() if v is not _ABSENT}
    keys = getattr(value, "_fields", range(len(value)))
    parts = [inner if name == key else old for name, old in zip(keys, value)]
    return getattr(value, "_make", list if isinstance(value, list) else tuple)(parts)
