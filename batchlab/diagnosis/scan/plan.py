"""Which batches to read, so that every sample is seen, and so is what any epoch could meet."""

import operator
import random
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch.utils import data

from batchlab.batching.sampler import BucketBatchSampler
from batchlab.diagnosis.scan.pickling import private_copy
from batchlab.diagnosis.scan.reader import Job
from batchlab.diagnosis.scan.source import BARE_BATCH, Batching, Source, length_of
from batchlab.errors.text import describe

Batch = list[Any]  # indices

ENDLESS = 100_000  # samples of a stream, or batches of a sampler, that gives no length
EPOCHS_TRIED = 5  # of a batch sampler of the user's own
FEWEST_BATCHES = 16  # for the user's collate function. With fewer, one order may just be lucky.


class Plan(NamedTuple):
    jobs: list[Job]
    batches: list[Batch]  # those that the loader could make
    sampler_error: str = ""


def make_plan(source: Source) -> Plan:
    if source.is_stream:
        return Plan([], [])
    for sampler in (source.batch_sampler, source.sampler):
        if isinstance(sampler, Iterator):
            raise ValueError(f"the sampler {sampler!r} can be read only once: make it a list")
    is_own = source.batching is Batching.PLANNED or not source.has_stock_sampler
    try:
        first, later = _from_own_sampler(source) if is_own else _from_stock_sampler(source)
    except _NoLength:
        raise TypeError(
            f"{type(source.dataset).__name__} has no __len__: pass a DataLoader"
        ) from None
    except Exception as error:
        return Plan(_undrawn(source, set()), [], describe(error))

    # A later batch is read only if it has a new sample, or there have been few.
    jobs: list[Any] = []
    seen: set[str] = set()
    for number, batch in enumerate(first + later):
        is_wanted = source.has_own_collate and len(jobs) < FEWEST_BATCHES
        if number < len(first) or is_wanted or not seen.issuperset(map(repr, batch)):
            is_short = source.batching is Batching.ANY and len(batch) < source.batch_size
            jobs.append(Job(batch, collate=not (is_short and source.drop_last)))
            seen.update(map(repr, batch))
    everything = range(source.length or 0)
    if all(type(index) is int and index in everything for batch in first for index in batch):
        jobs += _undrawn(source, seen)
    return Plan(jobs, first + later)


class _NoLength(Exception):
    """Neither the dataset nor its sampler says how many samples there are."""


def _undrawn(source: Source, seen: set[str]) -> list[Job]:
    """Jobs for the samples that the sampler never yields."""
    rest = [index for index in range(source.length or 0) if repr(index) not in seen]
    return [Job(batch, collate=False, is_drawn=False) for batch in _cut(rest, BARE_BATCH)]


def _cut(indices: Batch, size: int) -> list[Batch]:
    return [indices[start : start + size] for start in range(0, len(indices), size)]


def _from_stock_sampler(source: Source) -> tuple[list[Batch], list[Batch]]:
    """One epoch that holds all that it may yield, and any more that are worth reading."""
    if isinstance(source.sampler, data.WeightedRandomSampler):
        next(iter(private_copy(source.sampler)), None)  # it raises if the weights are unusable
    indices, size = _drawable(source), source.batch_size
    if source.batching is not Batching.ANY or not indices:
        return _cut(indices, size), []

    # `default_collate` does not mind the order, but the user's function may.
    rng = random.Random(0)
    later: list[Any] = []
    is_shuffled = source.shuffles and source.has_own_collate
    first = _cut(rng.sample(indices, len(indices)) if is_shuffled else indices, size)
    # The last batch gets the size that it really has. Its samples are in full batches at times.
    if source.shuffles and len(first[-1]) != source.last_batch_size and len(first) > 1:
        first[-1] += first[0][: size - len(first[-1])]
    if len(first[-1]) > source.last_batch_size:
        first.append(first[-1][-source.last_batch_size :])
    while is_shuffled and len(first) + len(later) < FEWEST_BATCHES:
        later.append(rng.sample(indices, min(size, len(indices))))
    return first, later


def _drawable(source: Source) -> Batch:
    """What a stock sampler may yield. One rank's or one epoch's share counts as the whole."""
    sampler = source.sampler
    if isinstance(sampler, data.WeightedRandomSampler):
        return sampler.weights.nonzero().flatten().tolist()
    if hasattr(listed := getattr(sampler, "indices", sampler), "__getitem__"):
        return [_plain(index) for index in listed]
    for owner in (
        getattr(sampler, "data_source", None),
        getattr(sampler, "dataset", None),
        source.dataset,
    ):
        if (length := length_of(owner)) is not None:
            return list(range(length))
    raise _NoLength


def _from_own_sampler(source: Source) -> tuple[list[Batch], list[Batch]]:
    """The batches of its next epoch, and those of some later ones."""
    users = source.batch_sampler, source.sampler
    try:
        batch_sampler, sampler = private_copy(users, but_for=source.dataset)
    except Exception:  # the user's own is asked for no more than an epoch would ask
        return _one_epoch(*users, source), []
    if isinstance(ours := getattr(batch_sampler, "sampler", None), BucketBatchSampler):
        ours.set_epoch(ours.epoch, start=0)  # it may have been resumed
    samplers = {id(one): one for one in (batch_sampler, sampler) if hasattr(one, "set_epoch")}
    starts = [(one, getattr(one, "epoch", 0)) for one in samplers.values()]
    first, later = _one_epoch(batch_sampler, sampler, source), []
    for ahead in range(1, EPOCHS_TRIED if source.batching is Batching.PLANNED else 1):
        for one, epoch in starts:
            one.set_epoch(epoch + ahead)
        later += _one_epoch(batch_sampler, sampler, source)
    return first, later


def _one_epoch(batch_sampler: Any, sampler: Any, source: Source) -> list[Batch]:
    batches = zip(sampler) if batch_sampler is None else batch_sampler
    length = length_of(sampler if batch_sampler is None else batch_sampler)
    most = min(length or source.length or ENDLESS, max(source.length or 0, ENDLESS))
    # One more is asked for, in case it raises at its very end.
    return [[_plain(index) for index in batch] for batch in islice(batches, most + 1)]


def _plain(index: Any) -> Any:
    """A Python int, in place of one of NumPy's or torch's."""
    is_many = isinstance(index, torch.Tensor) and index.ndim > 0
    with suppress(TypeError):
        return index if is_many else operator.index(index)
    return index
