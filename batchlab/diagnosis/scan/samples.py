"""Reach into a sample, and build a changed one, leaving the sample itself as it is."""

import copy
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from contextlib import suppress
from typing import Any

import numpy as np
from torch import Tensor

from batchlab.batching.collate import FieldPath, is_sequence

ABSENT = object()


def parts(value: Any) -> dict[Any, Any]:
    if isinstance(value, Mapping):
        return dict(value.items())
    if is_sequence(value):
        return dict(zip(getattr(value, "_fields", range(len(value))), value))
    return {}


def get(value: Any, path: FieldPath) -> Any:
    for key in path:
        value = parts(value).get(key, ABSENT)
    return value


def put(value: Any, path: FieldPath, part: Any) -> Any:
    """The value with `part` at the path. `ABSENT` removes what is there."""
    if not path:
        return part
    old = parts(value)
    return _like(value, old | {path[0]: put(old.get(path[0]), path[1:], part)})


def copied(value: Any, shares_values: bool = False) -> Any:
    """The value with containers and arrays of its own, which a collate function may then edit.

    With `shares_values` the arrays are only views, which is far quicker.
    """
    if type(value) in (int, float, str):  # this and the next are only for speed
        return value
    if type(value) is tuple:
        return tuple([copied(part, shares_values) for part in value])
    if isinstance(value, Tensor):
        return value.detach() if shares_values and not value.requires_grad else value.clone()
    if isinstance(value, np.ndarray):
        is_flipped = min(value.strides, default=0) < 0  # a copy would hide that fault
        return value.view() if shares_values or is_flipped else value.copy()
    if _is_plain_list(value):
        return copy.copy(value)
    if isinstance(value, MutableMapping | list | tuple):
        return _like(value, {k: copied(part, shares_values) for k, part in parts(value).items()})
    return value


def arrays_in(value: Any, depth: int = 4) -> Iterator[Tensor | np.ndarray]:
    """`depth` reaches a detector's boxes, and stops at an object that holds itself."""
    if isinstance(value, Tensor | np.ndarray):
        yield value
    elif depth and type(value) not in (int, float, str) and not _is_plain_list(value):
        for part in (parts(value) or getattr(value, "__dict__", {})).values():
            yield from arrays_in(part, depth - 1)


def have_equal_arrays(these: Iterable[Any], those: Iterable[Any]) -> bool:
    with suppress(Exception):  # a sparse tensor, for one, cannot be compared
        pairs = zip(these, those, strict=True)
        return all(a.equal(b) if isinstance(a, Tensor) else np.array_equal(a, b) for a, b in pairs)
    return False


def count_elements(value: Any) -> int:
    return sum(x.numel() if isinstance(x, Tensor) else x.size for x in arrays_in(value))


def _is_plain_list(value: Any) -> bool:
    return isinstance(value, list) and set(map(type, value)) <= {int, float, str}


def _like(container: Any, content: dict[Any, Any]) -> Any:
    """A new container of the same type, with this content."""
    kept = {key: part for key, part in content.items() if part is not ABSENT}
    if isinstance(container, MutableMapping):
        clone = copy.copy(container)  # a collator may rely on its type
        for key in content.keys() - kept.keys():
            clone.pop(key, None)
        clone.update(kept)
        return clone
    if isinstance(container, Mapping):
        return kept
    make = getattr(container, "_make", tuple if isinstance(container, tuple) else list)
    return make(kept.values())
