"""How a loader or a dataset would be batched, and in which order to read it."""

import copy
import operator
from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import islice
from typing import Any

import torch
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    Dataset,
    IterableDataset,
    SubsetRandomSampler,
    default_collate,
    default_convert,
)

from batchlab.diagnosis.datasets import layers

ENDLESS = 100_000  # samples of a stream, or batches of a sampler, that gives no length
EPOCHS_TRIED = 5


class Batching(Enum):
    ANY = auto()  # any samples may come to share a batch
    PLANNED = auto()  # a sampler of the user's own decides which do
    SINGLE = auto()  # batch_size=1
    NONE = auto()  # batch_size=None


@dataclass(frozen=True)
class Source:
    """A dataset, and the loader that it came in, if any."""

    dataset: Any
    loader: DataLoader[Any] | None = None

    @property
    def is_stream(self) -> bool:
        return isinstance(self.dataset, IterableDataset) or not hasattr(self.dataset, "__getitem__")

    @property
    def own_collate(self) -> Any:
        """The `collate_fn`, or None if it is torch's."""
        collate = self.loader.collate_fn if self.loader is not None else None
        return None if collate is default_collate or collate is default_convert else collate

    @property
    def batch_sampler(self) -> Any:
        return self.loader.batch_sampler if self.loader is not None else None

    @property
    def batch_size(self) -> int:
        return int(getattr(self.batch_sampler, "batch_size", None) or 1)

    @property
    def batching(self) -> Batching:
        if self.loader is None:
            return Batching.ANY
        if self.batch_sampler is None:
            return Batching.NONE
        if type(self.batch_sampler) is not BatchSampler:
            return Batching.PLANNED
        if self.batch_size == 1:
            return Batching.SINGLE
        return Batching.ANY if self._is_stock(self.batch_sampler.sampler) else Batching.PLANNED

    def load(self, index: Any) -> Any:
        lacks_getitem = type(self.dataset).__getitem__ is Dataset.__getitem__
        if lacks_getitem and hasattr(self.dataset, "__getitems__"):
            return self.dataset.__getitems__([index])[0]
        return self.dataset[index]

    def count(self) -> int | None:
        """How many samples there are to read, if that is known."""
        if not self.is_stream and (indices := self._stock_indices()) is not None:
            return len(indices)
        try:
            return len(self.dataset)
        except (TypeError, NotImplementedError):
            return None

    def batches(self, epoch: int = 0) -> Iterable[Sequence[Any]]:
        """The indices to read, in batches. Where order is down to chance, it is the dataset's."""
        indices = self._stock_indices()
        if indices is not None:
            return BatchSampler(indices, self.batch_size, drop_last=False)
        if self.loader is None:
            raise TypeError(f"{type(self.dataset).__name__} has no __len__: pass a DataLoader")
        is_batched = self.batch_sampler is not None
        sampler = self._spare(self.batch_sampler if is_batched else self.loader.sampler)
        if epoch and hasattr(sampler, "set_epoch"):
            sampler.set_epoch(getattr(sampler, "epoch", 0) + epoch)
        drawn = sampler if is_batched else ([index] for index in sampler)
        return ([_plain(index) for index in batch] for batch in drawn)

    @cached_property
    def most_batches(self) -> int:
        """Where to stop reading a sampler that gives no length, and may never end."""
        with suppress(TypeError, NotImplementedError):
            return min(len(self.batch_sampler), max(self.count() or 0, ENDLESS))
        return self.count() or ENDLESS

    def later_batches(self) -> Iterator[Sequence[Any]]:
        """What the sampler plans for a few more epochs."""
        for epoch in range(1, EPOCHS_TRIED):
            yield from islice(self.batches(epoch), self.most_batches)

    def _stock_indices(self) -> Sequence[Any] | None:
        sampler: Any = self.loader.sampler if self.loader is not None else ()
        if self.batch_sampler is not None:
            is_plain = type(self.batch_sampler) is BatchSampler
            sampler = self.batch_sampler.sampler if is_plain else None
        if sampler is None or not self._is_stock(sampler):
            return None
        chosen = sampler.indices if isinstance(sampler, SubsetRandomSampler) else sampler
        if self.loader is not None and hasattr(chosen, "__getitem__"):
            return [_plain(index) for index in chosen]
        everything = getattr(sampler, "data_source", self.dataset)
        return range(len(everything)) if isinstance(everything, Sized) else None

    @staticmethod
    def _is_stock(sampler: Any) -> bool:
        """Whether the order owes nothing to the samples' shapes."""
        is_torch = type(sampler).__module__.startswith("torch.utils.data")
        return hasattr(sampler, "__getitem__") or (is_torch and type(sampler) is not BatchSampler)

    def _spare(self, sampler: Any) -> Any:
        """A copy, so that reading it does not move the user's sampler on by an epoch."""
        if isinstance(sampler, Iterator):
            raise ValueError(f"the sampler {sampler!r} can be read only once: make it a list")
        try:
            return copy.deepcopy(sampler, {id(layer): layer for layer in layers(self.dataset)})
        except TypeError:  # it holds something like an open file
            return copy.copy(sampler)


def _plain(index: Any) -> Any:
    is_many = isinstance(index, torch.Tensor) and index.ndim > 0
    try:
        return index if is_many else operator.index(index)
    except TypeError:
        return index
