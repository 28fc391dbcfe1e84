"""How a loader or a dataset would be batched, and the jobs that read all of it."""

import multiprocessing
import operator
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto
from itertools import islice
from typing import Any

import torch
from torch.utils.data import BatchSampler, DataLoader, IterableDataset, default_collate

from batchlab.diagnosis.scan.collate_probe import spawn_error
from batchlab.diagnosis.scan.reader import Job, Pool, Reader, StreamReader
from batchlab.diagnosis.scan.state import holds_iterator
from batchlab.fixes.joins import FixedCollate
from batchlab.fixes.loader import Skip, applied

ENDLESS = 100_000  # samples of a stream, or batches of a sampler, that gives no length
EPOCHS_TRIED = 5
BARE_BATCH = 4  # for a dataset that comes without a loader


class Batching(Enum):
    ANY = auto()  # any samples may come to share a batch
    PLANNED = auto()  # a sampler of the user's own decides which do
    SINGLE = auto()  # batch_size=1
    NONE = auto()  # batch_size=None


class Source:
    """A dataset, and the loader that it came in, if any."""

    def __init__(self, dataset: Any, loader: DataLoader[Any] | None = None) -> None:
        self.dataset, self.loader, self.length = dataset, loader, _length(dataset)
        self.is_stream = isinstance(dataset, IterableDataset) or not hasattr(dataset, "__getitem__")
        self.batch_sampler: Any = getattr(loader, "batch_sampler", None)
        is_plain = type(self.batch_sampler) is BatchSampler
        self.sampler: Any = getattr(self.batch_sampler if is_plain else loader, "sampler", None)
        size = BARE_BATCH if loader is None else getattr(self.batch_sampler, "batch_size", None)
        self.batch_size = int(size or 1)
        self.drop_last = getattr(self.batch_sampler, "drop_last", False) is True
        if loader is not None and self.batch_sampler is None:
            self.batching = Batching.NONE
        elif is_plain and size == 1:
            self.batching = Batching.SINGLE
        elif loader is None or self.is_stream or (is_plain and _is_stock(self.sampler)):
            self.batching = Batching.ANY
        else:
            self.batching = Batching.PLANNED
        collate = getattr(loader, "collate_fn", default_collate)
        wrapped = FixedCollate(collate, (), self.batching is not Batching.NONE)
        self.collate = collate if isinstance(collate, FixedCollate) else wrapped
        self.workers: int = getattr(loader, "num_workers", 0)
        context = getattr(loader, "multiprocessing_context", None) or multiprocessing
        method = context.get_start_method(True) or multiprocessing.get_all_start_methods()[0]
        self.spawns = bool(self.workers) and method != "fork"
        parts = {} if loader is None else {"dataset": dataset, "collate_fn": self.collate}
        errors = {what: spawn_error(part, bool(self.workers)) for what, part in parts.items()}
        self.spawn_errors = {what: error for what, error in errors.items() if error}

    def start(self) -> Pool:
        """Start workers like the loader's own, or one that keeps an iterator from being used up."""
        reader = (StreamReader if self.is_stream else Reader)(self.dataset, self.collate)
        reader.worker_init_fn = getattr(self.loader, "worker_init_fn", None)
        reader.batch_size, reader.drop_last = self.batch_size, self.drop_last
        if self.workers and not (self.spawns and self.spawn_errors):
            self.pool = Pool(reader, self.workers, self.loader)
        else:
            can_fork = "fork" in multiprocessing.get_all_start_methods()
            self.pool = Pool(reader, int(can_fork and holds_iterator(self.dataset)))
        return self.pool

    def plan(self) -> tuple[list[Job], list[list[Any]]]:
        """Jobs that read every sample once, and the batches that the loader could make."""
        if self.batching is Batching.PLANNED or not _is_stock(self.sampler):
            epochs = range(EPOCHS_TRIED if self.batching is Batching.PLANNED else 1)
            batches, *others = (self._sampled(is_later=epoch > 0) for epoch in epochs)
        else:  # where the order is down to chance, take the dataset's
            batches, others = list(BatchSampler(self._drawn(), self.batch_size, False)), []
        seen = {repr(i) for s in applied(self.loader) if isinstance(s, Skip) for i in s.indices}
        jobs, planned = [], [batch for epoch in (batches, *others) for batch in epoch]
        for number, batch in enumerate(planned):
            if number < len(batches) or not seen.issuperset(map(repr, batch)):
                is_dropped = self.drop_last and self.batching is Batching.ANY
                jobs.append(Job(batch, collate=not (is_dropped and len(batch) < self.batch_size)))
                seen.update(map(repr, batch))
        everything = range(self.length or 0)
        if all(type(i) is int and i in everything for batch in batches for i in batch):
            rest = BatchSampler([i for i in everything if repr(i) not in seen], BARE_BATCH, False)
            jobs += [Job(part, collate=False, is_drawn=False) for part in rest]
        return jobs, planned

    def _drawn(self) -> Sequence[Any]:
        """What a stock sampler may yield. One rank's or one epoch's share counts as the whole."""
        if hasattr(listed := getattr(self.sampler, "indices", self.sampler), "__getitem__"):
            return [_plain(index) for index in listed]
        owners = [getattr(self.sampler, n, None) for n in ("data_source", "dataset", "weights")]
        for length in map(_length, [*owners, self.dataset]):
            if length is not None:
                return range(length)
        raise TypeError(f"{type(self.dataset).__name__} has no __len__: pass a DataLoader")

    def _sampled(self, is_later: bool) -> list[list[Any]]:
        sampler: Any = self.sampler if self.batch_sampler is None else self.batch_sampler
        if isinstance(sampler, Iterator) or isinstance(self.sampler, Iterator):
            raise ValueError(f"the sampler {sampler!r} can be read only once: make it a list")
        for owner in {id(x): x for x in (sampler, self.sampler)}.values():
            if is_later and hasattr(owner, "set_epoch"):
                owner.set_epoch(getattr(owner, "epoch", 0) + 1)
        drawn = sampler if self.batch_sampler is not None else zip(sampler)
        most = min(_length(sampler) or self.length or ENDLESS, max(self.length or 0, ENDLESS))
        return [[_plain(index) for index in batch] for batch in islice(drawn, most)]


def _length(thing: Any) -> int | None:
    with suppress(TypeError, NotImplementedError):
        return len(thing)
    return None


def _is_stock(sampler: Any) -> bool:
    """Whether its order owes nothing to the samples' shapes."""
    is_torch = type(sampler).__module__.startswith("torch.utils.data")
    is_listed = sampler is None or hasattr(sampler, "__getitem__")
    return is_listed or (is_torch and type(sampler) is not BatchSampler)


def _plain(index: Any) -> Any:
    is_many = isinstance(index, torch.Tensor) and index.ndim > 0
    with suppress(TypeError):
        return index if is_many else operator.index(index)
    return index
