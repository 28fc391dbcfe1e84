"""Learn what a collate function of the user's own copes with, by trying it.

It gets the loader's batches. And whenever two neighbouring samples differ in a new way, it gets
those two in both orders, so that no fault depends on the luck of an epoch. If they fail together
but not apart, one field at a time is swapped between them to find the one at fault.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor
from torch.overrides import TorchFunctionMode

from batchlab.batching.collate import FieldPath, is_sequence
from batchlab.diagnosis.datasets import attributes
from batchlab.diagnosis.outline import Aspect, Outline, Shape, differences, dtype_name
from batchlab.diagnosis.samples import part_at, rebuilt, spare, swapped

MOST_PAIRS = 200
MOST_SWAPS = 20
MOST_FAILURES_STUDIED = 50
PAIR_BATCH = 4


class Loaded(NamedTuple):
    place: int
    sample: Any
    outline: Outline


class CollateTrials:
    """Evidence on one collate function. Each set holds ways in which samples differed."""

    def __init__(self, collate: Callable[[list[Any]], Any]) -> None:
        self._collate = collate
        self._tried: set[frozenset[Aspect]] = set()
        self._failed: set[Aspect] = set()
        self._coped: set[Aspect] = set()
        self.passed_on: set[Aspect] = set()  # left as they were, or joined without being settled
        self.error = ""  # from the first batch that failed
        self.failing: list[int] = []  # the samples of batches that failed
        self.failing_alone: list[int] = []
        self.transposed: set[FieldPath] = set()
        self.misshapen = ""  # what is plainly wrong with a result that raised nothing
        self._has_passed = False

    @property
    def blamed(self) -> set[Aspect]:
        return self._failed - self._coped

    def run(self, batch: Sequence[Loaded]) -> None:
        """Try one of the loader's batches."""
        samples = [rebuilt(loaded.sample, lambda leaf: leaf) for loaded in batch]
        try:
            result = self._collate(list(samples))
        except Exception as error:
            self.error = self.error or describe_error(error)
            if len(self.failing) < MOST_FAILURES_STUDIED * len(batch):
                size = min(len(batch), PAIR_BATCH)
                self.failing_alone += [x.place for x in batch if self._try([x.sample] * size)[1]]
            self.failing += [loaded.place for loaded in batch]
            return
        if not self._has_passed and all(sample is not None for sample in samples):
            self._has_passed = True
            self.misshapen = _misshapen(self._collate, result, samples)
            self.transposed = set(_transposed(batch[0].outline, result, len(batch)))

    def compare(self, first: Loaded, second: Loaded, batch_size: int) -> None:
        """Try two samples together, unless two that differ in the same ways have been."""
        aspects = frozenset(differences(first.outline, second.outline))
        if not aspects or aspects in self._tried or len(self._tried) >= MOST_PAIRS:
            return
        self._tried.add(aspects)
        size = min(batch_size, PAIR_BATCH)
        with _MixedJoins() as joins:
            result, error = self._together(first.sample, second.sample, size)
        if not error:
            self._coped |= aspects
            left = set(_arrays(result))
            for path, aspect in aspects:
                pair = [part_at(loaded.sample, path) for loaded in (first, second)]
                both = set(
                    _arrays([value for value in pair if isinstance(value, Tensor | np.ndarray)])
                )
                is_joined = aspect == "dtype" and {dtype for _, dtype in both} <= joins.dtypes
                if len(both) == 2 and (both <= left or is_joined):
                    self.passed_on.add((path, aspect))
            return
        for sound, other in (first, second), (second, first):
            if not self._try([sound.sample] * size)[1]:
                self._find_culprits(sound.sample, other.sample, aspects, size)
                return

    def _find_culprits(self, sound: Any, other: Any, aspects: frozenset[Aspect], size: int) -> None:
        errors = {_gist(self._try(order)[1]) for order in _both_orders(sound, other, size)}
        for path in sorted({path for path, _ in aspects}, key=repr)[:MOST_SWAPS]:
            _, error = self._together(sound, swapped(sound, path, part_at(other, path)), size)
            here = {aspect for aspect in aspects if aspect[0] == path}
            if not error:
                self._coped |= here
            elif _gist(error) in errors:  # any other error comes from the swap itself
                self._failed |= here

    def _together(self, first: Any, second: Any, size: int) -> tuple[Any, str]:
        for order in _both_orders(first, second, size):
            result, error = self._try(order)
            if error:
                break
        return result, error

    def _try(self, samples: list[Any]) -> tuple[Any, str]:
        """The result or the error. It works on copies, since it may change what it is given."""
        try:
            return self._collate([spare(sample) for sample in samples]), ""
        except Exception as error:
            return None, describe_error(error)


def describe_error(error: BaseException) -> str:
    text = " ".join(str(error).split()).rstrip(".")
    return f"{type(error).__name__}: {text if len(text) <= 300 else text[:300] + '…'}"


def _both_orders(first: Any, second: Any, size: int) -> list[list[Any]]:
    return [([first, second] * size)[:size], ([second, first] * size)[:size]]


def _gist(error: str) -> str:
    return re.sub(r"[-\d\[\](), ]+", "", error)


def _arrays(value: Any, depth: int = 6) -> Iterator[tuple[Shape, str]]:
    """The shape and dtype of each array in a result."""
    if isinstance(value, Tensor | np.ndarray):
        with suppress(RuntimeError, TypeError):  # a nested tensor has no plain shape
            yield tuple(map(int, value.shape)), dtype_name(value)
    elif depth:
        holder = value if isinstance(value, Mapping) else attributes(value)
        for part in value if is_sequence(value) else holder.values():
            yield from _arrays(part, depth - 1)


def _transposed(
    outline: Outline, result: Any, size: int, path: FieldPath = ()
) -> Iterator[FieldPath]:
    """The plain lists that came back with one tensor for each position."""
    for key, part in outline.parts:
        yield from _transposed(part, result, size, (*path, key))
    found = part_at(result, path)
    if outline.kind == "list" and outline.dtype and isinstance(found, list):
        is_columns = all(isinstance(part, Tensor) and part.shape == (size,) for part in found)
        if is_columns and len(found) == outline.shape[0] != size:
            yield path


def _misshapen(collate: Any, result: Any, samples: list[Any]) -> str:
    if result is None:
        return "returns None. Is a `return` missing?"
    if isinstance(collate, type) and callable(result):
        return "is a class. Pass an instance of it: collate_fn=MyCollate()."
    if isinstance(result, list | tuple) and len(result) == len(samples) > 1:
        wrapped = (type(x) is tuple and len(x) == 1 and x[0] is s for x, s in zip(result, samples))
        if all(wrapped):
            return "wraps each sample in a tuple of one. It needs zip(*batch), with the star."
    return ""


class _MixedJoins(TorchFunctionMode):
    """Notes the dtypes in any list of unlike tensors that is given to torch, as in a stack."""

    def __init__(self) -> None:
        super().__init__()
        self.dtypes: set[str] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if args and isinstance(args[0], list | tuple):
            dtypes = {dtype_name(part) for part in args[0] if isinstance(part, Tensor)}
            self.dtypes |= dtypes if len(dtypes) > 1 else set()
        return func(*args, **(kwargs or {}))
