"""A dataset, and how its loader would batch it."""

import multiprocessing
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from torch.utils import data
from torch.utils.data import BatchSampler, DataLoader, IterableDataset, default_collate

from batchlab.diagnosis.scan.pickling import private_copy, spawn_error
from batchlab.errors.text import describe

BARE_BATCH = 4  # for a dataset that comes without a loader


class Batching(Enum):
    ANY = auto()  # any samples may come to share a batch
    PLANNED = auto()  # a sampler of the user's own decides which do
    SINGLE = auto()  # batch_size=1
    NONE = auto()  # batch_size=None


class Source:
    """A dataset, and the loader that it came in if any."""

    def __init__(self, dataset: Any, loader: DataLoader[Any] | None) -> None:
        self.dataset, self.length = dataset, length_of(dataset)
        self.is_stream = isinstance(dataset, IterableDataset) or not hasattr(dataset, "__getitem__")
        self.given_loader = loader
        self.loader = getattr(loader, "base_dataloader", loader)  # accelerate wraps the real one
        self.workers: int = getattr(self.loader, "num_workers", 0)
        self.collate: Any = getattr(self.loader, "collate_fn", default_collate)
        self.has_own_collate = self.collate not in (default_collate, data.default_convert)

        self.batch_sampler: Any = getattr(self.loader, "batch_sampler", None)
        is_plain = type(self.batch_sampler) is BatchSampler
        owner = self.batch_sampler if is_plain else self.loader
        self.sampler: Any = getattr(owner, "sampler", None)
        size = BARE_BATCH if loader is None else getattr(self.batch_sampler, "batch_size", None)
        self.batch_size = int(size or 1)
        self.drop_last = getattr(self.batch_sampler, "drop_last", False) is True
        if loader is not None and self.batch_sampler is None:
            self.batching = Batching.NONE
        elif is_plain and size == 1:
            self.batching = Batching.SINGLE
        elif loader is None or self.is_stream or (is_plain and self.has_stock_sampler):
            self.batching = Batching.ANY
        else:
            self.batching = Batching.PLANNED

        sent = {"dataset": dataset, "collate_fn": self.collate} if self.workers else {}
        self.spawn_errors = {name: error for name in sent if (error := spawn_error(sent[name]))}

    @property
    def has_stock_sampler(self) -> bool:
        """Whether the order owes nothing to the samples' shapes."""
        kind = type(self.sampler)
        is_torchs = kind.__module__.startswith("torch.utils.data") and kind is not BatchSampler
        return self.sampler is None or hasattr(self.sampler, "__getitem__") or is_torchs

    @property
    def shuffles(self) -> bool:
        """Whether a stock sampler makes other batches in each epoch."""
        if isinstance(self.sampler, data.DistributedSampler):
            return self.sampler.shuffle
        random = data.RandomSampler | data.SubsetRandomSampler | data.WeightedRandomSampler
        return self.batching is Batching.ANY and isinstance(self.sampler, random)

    @property
    def last_batch_size(self) -> int:
        """It goes by the sampler's length, which on several ranks is not the dataset's."""
        left_over = (length_of(self.sampler) or 0) % self.batch_size
        return left_over if left_over and not self.drop_last else self.batch_size

    @property
    def spawns(self) -> bool:
        context = getattr(self.loader, "multiprocessing_context", None) or multiprocessing
        method = context.get_start_method(True) or multiprocessing.get_all_start_methods()[0]
        return bool(self.workers) and method != "fork"

    def to_read(self, isolate: bool) -> Any:
        """The dataset itself, or for a stream a copy, so that the user's is not used up."""
        if not self.is_stream:
            return self.dataset
        refusal = (
            f"diagnose might use up this {type(self.dataset).__name__}, since {{}}. Diagnose a "
            "list of its samples, or open its files and start its generators inside __iter__"
        )
        if isolate:
            try:
                return private_copy(self.dataset)
            except Exception as error:
                reason = f"it cannot be copied ({describe(error)})"
                hint = ". If every epoch starts it afresh, pass isolate=False"
                raise ValueError(refusal.format(reason) + hint) from None
        held = [self.dataset, *getattr(self.dataset, "__dict__", {}).values()]
        if any(isinstance(thing, Iterator) for thing in held):
            raise ValueError(refusal.format("it reads from an iterator or an open file"))
        return self.dataset


def length_of(thing: Any) -> int | None:
    with suppress(TypeError, NotImplementedError):
        return len(thing)
    return None


def has_own_getitems(dataset: Any) -> bool:
    """Whether samples that are loaded together may differ from those loaded alone."""
    load = getattr(dataset, "__getitems__", None)
    is_torchs = getattr(load, "__module__", "").startswith("torch.")  # a Subset passes the call on
    return has_own_getitems(getattr(dataset, "dataset", None)) if is_torchs else bool(load)
