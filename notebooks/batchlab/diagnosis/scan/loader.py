"""How a loader or a dataset would be batched, and what one pass over it shows."""

import multiprocessing
import operator
from collections.abc import Iterable, Iterator, Sequence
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
        self.dataset, self.loader = dataset, loader
        self.is_stream = isinstance(dataset, IterableDataset) or not hasattr(dataset, "__getitem__")
        self.batch_sampler = _attribute(loader, "batch_sampler")
        self.length = _length(dataset)
        is_batched = loader is None or self.batch_sampler is not None
        collate = getattr(loader, "collate_fn", default_collate)
        is_fixed = isinstance(collate, FixedCollate)
        self.collate: FixedCollate = collate if is_fixed else FixedCollate(collate, (), is_batched)  # type: ignore[assignment]
        self.skipped = {i for s in applied(loader) if isinstance(s, Skip) for i in s.indices}
        size = BARE_BATCH if loader is None else getattr(self.batch_sampler, "batch_size", None)
        self.batch_size = int(size or 1)
        self.drop_last = getattr(self.batch_sampler, "drop_last", False) is True
        is_plain = type(self.batch_sampler) is BatchSampler
        self.sampler: Any = (
            self.batch_sampler.sampler if is_plain else _attribute(loader, "sampler")
        )
        if not is_batched:
            self.batching = Batching.NONE
        elif is_plain and size == 1:
            self.batching = Batching.SINGLE
        elif loader is None or self.is_stream or (is_plain and _is_stock(self.sampler)):
            self.batching = Batching.ANY
        else:
            self.batching = Batching.PLANNED
        self.workers: int = getattr(loader, "num_workers", 0)
        context = getattr(loader, "multiprocessing_context", None) or multiprocessing
        method = context.get_start_method(True) or multiprocessing.get_all_start_methods()[0]
        self.spawns = bool(self.workers) and method != "fork"

    def spawn_errors(self) -> dict[str, str]:
        parts = {"dataset": self.dataset, "collate function": self.collate}
        errors = {name: spawn_error(part, bool(self.workers)) for name, part in parts.items()}
        return {name: error for name, error in errors.items() if error and self.loader is not None}

    def pool(self) -> Pool:
        kind = StreamReader if self.is_stream else Reader
        reader = kind(self.dataset, self.collate, getattr(self.loader, "worker_init_fn", None))
        vars(reader).update(batch_size=self.batch_size, drop_last=self.drop_last)
        if self.workers and not (self.spawns and self.spawn_errors()):
            return Pool(reader, self.workers, self.loader)
        can_fork = "fork" in multiprocessing.get_all_start_methods()
        return Pool(reader, int(can_fork and holds_iterator(self.dataset)))

    def plan(self) -> tuple[list[Job], list[list[Any]]]:
        """Jobs that read every sample once, and the batches that the loader could make."""
        if self.batching is Batching.PLANNED or not _is_stock(self.sampler):
            batches = self._sampled(0)
            later = [b for epoch in range(1, EPOCHS_TRIED) for b in self._sampled(epoch)]
        else:  # where the order is down to chance, take the dataset's
            batches, later = list(BatchSampler(self._drawn(), self.batch_size, False)), []
        jobs, seen = [], set[int | str](self.skipped)
        for number, batch in enumerate(batches + later):
            is_new = not all(isinstance(index, int | str) and index in seen for index in batch)
            if is_new or number < len(batches):
                is_dropped = self.drop_last and self.batching is Batching.ANY
                jobs.append(Job(batch, collate=not (is_dropped and len(batch) < self.batch_size)))
                seen.update(index for index in batch if isinstance(index, int | str))
        everything = range(self.length or 0)
        if all(type(i) is int and i in everything for batch in batches for i in batch):
            rest = [index for index in everything if index not in seen]
            parts = BatchSampler(rest, self.batch_size, drop_last=False)
            jobs += [Job(part, collate=False, is_drawn=False) for part in parts]
        return jobs, batches + later

    def _drawn(self) -> Sequence[Any]:
        """What a stock sampler may yield. One rank's or one epoch's share counts as the whole."""
        listed = _attribute(self.sampler, "indices", self.sampler)
        if hasattr(listed, "__getitem__"):
            return [_plain(index) for index in listed]
        for name in ("data_source", "dataset", "weights"):
            if (length := _length(getattr(self.sampler, name, None))) is not None:
                return range(length)
        if self.length is None:
            raise TypeError(f"{type(self.dataset).__name__} has no __len__: pass a DataLoader")
        return range(self.length)

    def _sampled(self, later: int) -> list[list[Any]]:
        sampler: Any = self.sampler if self.batch_sampler is None else self.batch_sampler
        if isinstance(sampler, Iterator) or isinstance(self.sampler, Iterator):
            raise ValueError(f"the sampler {sampler!r} can be read only once: make it a list")
        if later and self.batching is not Batching.PLANNED:
            return []
        for owner in {id(x): x for x in (sampler, self.sampler)}.values():
            if later and hasattr(owner, "set_epoch"):
                owner.set_epoch(getattr(owner, "epoch", 0) + 1)
        drawn: Iterable[Any] = sampler if self.batch_sampler is not None else zip(sampler)
        most = min(_length(sampler) or self.length or ENDLESS, max(self.length or 0, ENDLESS))
        return [[_plain(index) for index in batch] for batch in islice(drawn, most)]


def _attribute(owner: Any, name: str, default: Any = None) -> Any:
    return getattr(owner, name, default)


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
