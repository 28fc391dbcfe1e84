"""One pass over the data. Each sample is known by its place in the pass."""

import copy
import math
import pickle
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, NamedTuple

from torch.utils.data import DataLoader
from tqdm.auto import tqdm

from batchlab.diagnosis.field import Places
from batchlab.diagnosis.scan.outline import Outline
from batchlab.diagnosis.scan.plan import ENDLESS, make_plan
from batchlab.diagnosis.scan.reader import Job, Observation, Reader, Result, StreamReader
from batchlab.diagnosis.scan.source import Source
from batchlab.errors.text import describe, wrap

# A bar appears only once a scan has turned out to be long.
progress_bar = partial(tqdm, desc="Checking", unit=" samples", delay=1, leave=False)
PATIENCE = 120  # seconds to wait for a worker's batch, if the loader sets no timeout


class Batch(NamedTuple):
    places: Places
    error: str  # of the collate function
    elements: int


class Scan:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.indices: list[Any] = []
        self.samples: list[Observation] = []
        self.kept: dict[int, Any] = {}  # a few of the samples themselves
        self.errors: dict[int, str] = {}
        self.collated: list[Batch] = []
        self.failures: list[Batch] = []
        self.planned: list[Places] = []  # the batches that the loader could make
        self.undrawn: set[int] = set()  # read, though the sampler never yields them
        self.is_random = False
        self.stopped = ""  # why it did not reach the end
        self.worker_error = self.sampler_error = ""
        self._places: dict[str, int] = {}  # by the index's repr, since an index can be a list
        self._known: dict[Outline | None, Outline | None] = {}

    def places(self, indices: Iterable[Any]) -> Places:
        """The places of those of these samples that have been read."""
        return [self._places[key] for key in map(repr, indices) if key in self._places]

    def add(self, result: Result, room: float, is_pickled: bool) -> None:
        batch, start = [], len(self.indices)
        indices = result.job.indices or range(start, start + len(result.samples))
        for position, (index, seen) in enumerate(zip(indices, result.samples)):
            key = repr(index)
            if key not in self._places:
                place = len(self.indices)
                if place >= room:
                    return
                # Equal outlines are one object, so that little is stored for each sample.
                seen.outline = self._known.setdefault(seen.outline, seen.outline)
                self.samples.append(seen)
                self.indices.append(index)
                self._places[key] = place
                if seen.error:  # not on a second reading, which a dataset may not be built for
                    self.errors[place] = seen.error
                if position in result.kept:
                    sample = result.kept[position]
                    self.kept[place] = pickle.loads(sample) if is_pickled else sample
            if seen.past_a_limit:
                self.stopped = "a sample is past a limit"
                return
            batch.append(self._places[key])
        self.is_random = self.is_random or result.is_random
        if not result.job.is_drawn:
            self.undrawn.update(batch)
        if result.job.collate and self.errors.keys().isdisjoint(batch):
            self.collated.append(Batch(batch, result.error, result.elements))
            self.failures += self.collated[-1:] if result.error else []

    @cached_property
    def files(self) -> list[list[str]]:
        """Each sample's files, less archives and tables, which many samples open."""
        uses = Counter(file for seen in self.samples for file in seen.files)
        most = max(len(self.samples) // 4, 1) if all(seen.files for seen in self.samples) else 1
        return [[f for f in seen.files if uses[f] <= most] or seen.named for seen in self.samples]


def read_all(source: Source, limit: int | None, progress: bool, isolate: bool) -> Scan:
    scan, plan = Scan(source), make_plan(source)
    scan.sampler_error = plan.sampler_error
    has_workers = bool(source.workers) and not (source.spawns and source.spawn_errors)
    reader = (StreamReader if source.is_stream else Reader)(
        source.to_read(isolate), source, has_workers
    )
    try:
        with _results(reader, plan.jobs, source) as results:
            _read(scan, results, has_workers, limit, progress)
    except KeyboardInterrupt:
        scan.stopped = "it was interrupted"
    except Exception as error:
        if not has_workers:
            raise
        scan.stopped, scan.worker_error = "a worker failed", describe(error)
    del scan.samples[len(scan.indices) :]  # an interrupt may have come between the two
    if source.is_stream and len(scan.indices) - 1 in scan.errors and not scan.stopped:
        scan.stopped = "the stream ended at an error"
    scan.planned = [scan.places(batch) for batch in plan.batches]
    return scan


@contextmanager
def _results(reader: Reader, jobs: list[Job], source: Source) -> Iterator[Iterator[Result]]:
    """Do the jobs in workers like the loader's own, or in this process if it has none."""
    workers: dict[str, Any] = {}
    if reader.has_workers:
        workers = {
            "num_workers": source.workers,
            "worker_init_fn": reader.start_worker,
            "timeout": getattr(source.loader, "timeout", 0) or PATIENCE,
            "multiprocessing_context": "spawn" if source.spawns else "fork",
        }
    sampler = None if source.is_stream else jobs
    # The default collate function would turn a result's arrays into tensors.
    results = iter(DataLoader(reader, None, sampler=sampler, collate_fn=copy.copy, **workers))
    try:
        yield results
    finally:
        if stop := getattr(results, "_shutdown_workers", None):
            stop()


def _read(
    scan: Scan, results: Iterator[Result], is_pickled: bool, limit: int | None, progress: bool
) -> None:
    source, length = scan.source, scan.source.length
    most = limit or (max(ENDLESS, length or 0) if source.is_stream else math.inf)
    total = int(min(length, most)) if length else limit
    started, may_announce = time.monotonic(), progress
    with progress_bar(total=total, disable=not progress) as bar:
        for result in results:
            before = len(scan.indices)
            scan.add(result, most, is_pickled)
            done = len(scan.indices)
            bar.update(done - before)
            expected_seconds = (time.monotonic() - started) * max(total or 0, done) / max(done, 1)
            if may_announce and (scan.failures or scan.errors) and expected_seconds > 1:
                tqdm.write(_first_error(scan), file=sys.stderr)
                may_announce = False
            left_some_out = source.is_stream and done - before < len(result.samples)
            may_have_more = not length or most < length or left_some_out
            if done >= most and may_have_more and not scan.stopped:
                scan.stopped = f"it reached the limit of {most:,}"
            if scan.stopped:
                return


def _first_error(scan: Scan) -> str:
    """To print while a long scan goes on."""
    if scan.failures:
        places, error, _ = scan.failures[0]
    else:
        place, error = next(iter(scan.errors.items()))
        places = [place]
    indices = [scan.indices[place] for place in places[:8]]
    return wrap(f"First error, among samples {indices}: {error}. Interrupt to get a report now.")
