"""Load and collate samples where the loader would: in its workers, if it has any."""

import pickle
import random
import signal
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import Dataset, IterableDataset, get_worker_info

from batchlab.diagnosis.scan import files
from batchlab.diagnosis.scan.examples import Novelty
from batchlab.diagnosis.scan.outline import Outline, Outliner, PastALimit
from batchlab.diagnosis.scan.pickling import pickling_error
from batchlab.diagnosis.scan.samples import arrays_in, copied, count_elements, have_equal_arrays
from batchlab.diagnosis.scan.source import Batching, Source, has_own_getitems
from batchlab.errors.shapes import Shape
from batchlab.errors.text import describe


class Job(NamedTuple):
    """One batch to load."""

    indices: list[Any]
    collate: bool = True
    is_drawn: bool = True  # by the loader's sampler


@dataclass(slots=True)
class Observation:
    """What loading one sample showed."""

    outline: Outline | None = None
    error: str = ""
    past_a_limit: str = ""
    files: list[str] = field(default_factory=list)  # that were opened
    named: list[str] = field(default_factory=list)  # files that the sample itself names
    upright_size: Shape = ()  # of a file of its that has an EXIF rotation


class Result(NamedTuple):
    job: Job
    samples: list[Observation]
    kept: dict[int, Any]  # a few of the samples themselves, by position. From a worker, pickled.
    is_random: bool
    error: str = ""  # of the collate function
    elements: int = 0  # in the batch


Loaded = list[tuple[Any, Observation]]


class Reader(Dataset[Result]):
    """A dataset whose indices are jobs, so that a loader's workers can do them."""

    def __init__(self, dataset: Any, source: Source, has_workers: bool) -> None:
        self.dataset, self.collate, self.has_workers = dataset, source.collate, has_workers
        self.batch_size, self.drop_last = source.batch_size, source.drop_last
        self.worker_init_fn = getattr(source.loader, "worker_init_fn", None)
        # Without workers, the dataset may be holding the very objects that the function edits.
        self._must_copy = source.has_own_collate and not has_workers
        self._edits_values: bool | None = None  # the first two samples tell
        self._is_batched = source.batching is not Batching.NONE
        self._has_getitems = self._is_batched and has_own_getitems(dataset)
        self._outliner, self._novelty = Outliner(), Novelty()
        self._has_collated = False
        # It slows every torch call, so it is dropped as soon as a sample loads without it.
        self._torchvision: files.TorchvisionReads | None = files.TorchvisionReads()

    def start_worker(self, number: int) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # or Ctrl-C would end it before the report
        object.__setattr__(get_worker_info(), "dataset", self.dataset)  # as its own code expects
        if self.worker_init_fn:
            self.worker_init_fn(number)

    def __getitem__(self, job: Job) -> Result:
        before = self._random_state()
        loaded: Loaded = []
        if self._has_getitems:
            batch, seen = self._load(self.dataset.__getitems__, job.indices)
            if isinstance(batch, list) and len(batch) == len(job.indices):
                loaded = [(sample, Observation(named=files.named_in(sample))) for sample in batch]
            elif not seen.error:  # the dataset has joined them, so there are no samples to see
                unseen = Result(job, [Observation() for _ in job.indices], {}, is_random=False)
                return self._collated(unseen, batch)
        # After an error, one at a time shows which sample it was.
        loaded = loaded or [self._load(self._load_one, index) for index in job.indices]
        return self._result(job, loaded, before != self._random_state())

    def _load_one(self, index: Any) -> Any:
        return self.dataset.__getitems__([index])[0] if self._has_getitems else self.dataset[index]

    def _load(self, load: Any, argument: Any) -> tuple[Any, Observation]:
        sample, error = None, ""
        with files.opened() as opened, self._torchvision or nullcontext():
            try:
                sample = load(argument)
            except Exception as raised:
                if isinstance(raised, StopIteration) and load is next:
                    raise
                error = describe(raised)
        if self._torchvision:
            read = self._torchvision.files[: files.MOST_FILES]
            opened = list(dict.fromkeys(opened + read))
            self._torchvision = files.TorchvisionReads() if read or error else None
        return sample, Observation(
            error=error,
            files=opened,
            named=files.named_in(sample),
            upright_size=next(filter(None, map(files.upright_size, opened)), ()),
        )

    def _result(self, job: Job, loaded: Loaded, is_random: bool) -> Result:
        kept: dict[int, Any] = {}
        for position, (sample, seen) in enumerate(loaded):
            if seen.error:
                continue
            try:
                seen.outline = self._outliner(sample)
            except PastALimit as reason:
                seen.past_a_limit = str(reason)
                break
            if self._novelty.is_worth_keeping(sample, seen.outline):
                # As tensors, each would hold a file open. What cannot be pickled is not kept.
                with suppress(Exception):
                    copy = copied(sample)
                    kept[position] = pickle.dumps(copy) if self.has_workers else copy
        result = Result(job, [seen for _, seen in loaded], kept, is_random)
        if job.collate and callable(self.collate) and all(seen.outline for _, seen in loaded):
            samples = [sample for sample, _ in loaded]
            return self._collated(result, samples if self._is_batched else samples[0])
        return result

    def _collated(self, result: Result, samples: Any) -> Result:
        try:
            batch = self._collate_copies(samples) if self._must_copy else self.collate(samples)
        except Exception as error:
            return result._replace(error=describe(error))
        # Held until the next one is made, as in a training loop. If all were freed between
        # batches, the system would take the memory back each time, which slows a scan by a fifth.
        self._last_batch = batch
        is_first, self._has_collated = not self._has_collated, True
        cannot_be_sent = pickling_error(batch) if self.has_workers and is_first else ""
        return result._replace(error=cannot_be_sent, elements=count_elements(batch))

    def _collate_copies(self, samples: Any) -> Any:
        if self._edits_values is None:
            is_a_batch = self._is_batched and isinstance(samples, list)
            self._edits_values = self._is_seen_to_edit(samples[:2] if is_a_batch else samples)
        return self.collate(copied(samples, shares_values=not self._edits_values))

    def _is_seen_to_edit(self, samples: Any) -> bool:
        copies = copied(samples)
        given = list(arrays_in(copies))
        try:
            self.collate(copies)
        except Exception:  # so it may
            return True
        return not have_equal_arrays(given, arrays_in(samples))

    def _random_state(self) -> Any:
        """It differs after any number has been drawn. One whole batch is enough to tell."""
        if self._has_collated:
            return None
        numpy_position = np.random.get_state(legacy=False)["state"]["pos"]
        return random.getstate(), numpy_position, torch.get_rng_state().numpy().tobytes()


class StreamReader(Reader, IterableDataset[Result]):
    def __iter__(self) -> Iterator[Result]:
        stream = chain(self.dataset)  # unlike a generator, it carries on after an error
        has_ended = False
        while not has_ended:
            before = self._random_state()
            loaded: Loaded = []
            try:
                while len(loaded) < self.batch_size:
                    loaded.append(self._load(next, stream))
            except StopIteration:
                has_ended = True
            if loaded:
                job = Job([], collate=not (has_ended and self.drop_last))
                yield self._result(job, loaded, before != self._random_state())
