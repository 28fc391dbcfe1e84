"""Read each sample once, and keep only its outline."""

from collections.abc import Hashable, Sequence
from itertools import chain, pairwise
from typing import Any

from tqdm.auto import tqdm

from batchlab.diagnosis.datasets import file_in, file_namer
from batchlab.diagnosis.outline import Outline, Outliner
from batchlab.diagnosis.rotation import RotationWatch
from batchlab.diagnosis.samples import spare
from batchlab.diagnosis.source import ENDLESS, Batching, Source
from batchlab.diagnosis.trials import CollateTrials, Loaded, describe_error


def progress_bar(total: int | None, progress: bool) -> tqdm:
    """A bar that appears only once a scan has turned out to be long."""
    return tqdm(
        total=total, desc="Checking", unit=" samples", delay=1, leave=False, disable=not progress
    )


class Scan:
    """What one pass found. Samples are known by their place in it."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.indices: list[Any] = []
        self.outlines: list[Outline | None] = []
        self.files: dict[int, str] = {}
        self.errors: dict[str, list[int]] = {}
        self.batches: list[list[int]] = []  # only where the user's sampler plans them
        self.stopped = ""  # why, if it did not reach the end
        self.rotation = RotationWatch()
        collate, self._batching = source.own_collate, source.batching
        if callable(collate) and self._batching is Batching.NONE:
            self.trials: CollateTrials | None = CollateTrials(lambda batch: collate(batch[0]))
        else:
            self.trials = CollateTrials(collate) if callable(collate) else None
        self._outline = Outliner()
        self._places: dict[Hashable, int] = {}
        self._carried: Loaded | None = None

    def run(self, limit: int | None, progress: bool) -> None:
        count = self.source.count()
        is_open_ended = self.source.is_stream or count is None
        self._limit = limit or (max(ENDLESS, count or 0) if is_open_ended else None)
        total = min(count, limit or count) if count else limit
        try:
            with progress_bar(total, progress) as self._bar:
                if self.source.is_stream:
                    self._read_stream(count)
                else:
                    self._read_indices(count)
        except KeyboardInterrupt:
            self.stopped = "it was interrupted"
            del self.indices[len(self.outlines) :]
        self._carried = None

    @property
    def is_one_at_a_time(self) -> bool:
        return self._batching is Batching.SINGLE or {len(batch) for batch in self.batches} == {1}

    def places(self, indices: Sequence[Any]) -> list[int]:
        """The places of those of these samples that have been read."""
        known = (self._places.get(i) for i in indices if isinstance(i, Hashable))
        return [place for place in known if place is not None]

    def _read_indices(self, count: int | None) -> None:
        name = file_namer(self.source.dataset)
        for number, indices in enumerate(self.source.batches()):
            batch = []
            for index in indices:
                is_known = bool(self.places([index]))
                if self._is_at_limit() and not is_known:
                    return
                if self.trials or not is_known:
                    batch += self._load(index, name(index), self.source.load, index)
            if self._batching is Batching.PLANNED:
                self.batches.append(self.places(indices))
            self._collate(batch, is_whole=len(batch) == len(indices))
            # A sampler that repeats itself for ever has shown all that it has.
            if number >= self.source.most_batches:
                is_seen = len(self.outlines) >= (count or ENDLESS)
                self.stopped = "" if is_seen else "the sampler does not seem to end"
                return

    def _read_stream(self, count: int | None) -> None:
        # Unlike a generator, a chain carries on after an error, and it starts the stream lazily.
        stream = chain(self.source.dataset)
        size, last_error = self.source.batch_size, -2
        while True:
            batch: list[Loaded] = []
            for _ in range(size):
                place = len(self.outlines)
                if place != count and self._is_at_limit():
                    return
                if place == count == self._limit:
                    return self._collate(batch, is_whole=True)
                try:
                    batch += self._load(place, None, next, stream)
                except StopIteration:
                    if place == last_error + 1:
                        self.stopped = "the stream ended at an error"
                    return self._collate(batch, is_whole=True)
                last_error = place if self.outlines[-1] is None else last_error
            self._collate(batch, is_whole=len(batch) == size)

    def _is_at_limit(self) -> bool:
        if self._limit is None or len(self.outlines) < self._limit:
            return False
        self.stopped = f"it reached the limit of {self._limit:,}"
        return True

    def _load(self, index: Any, file: str | None, load: Any, argument: Any) -> list[Loaded]:
        """The sample, or nothing if it raised or nobody needs it again."""
        [place] = self.places([index]) or [len(self.outlines)]
        is_new, sample, outline = place == len(self.outlines), None, None
        try:
            with self.rotation.loading(place, file if is_new else None):
                sample = load(argument)
            outline = self._outline(sample)
        except Exception as error:
            if isinstance(error, StopIteration) and load is next:
                raise
            if is_new:
                self.errors.setdefault(describe_error(error), []).append(place)
        if is_new:
            self._record(index, outline, file or _named_in(sample))
        is_needed = self.trials and outline is not None and outline.flaw != "unreadable"
        return [Loaded(place, sample, outline)] if is_needed and outline is not None else []

    def _record(self, index: Any, outline: Outline | None, file: str | None) -> None:
        place = len(self.outlines)
        self.indices.append(index)
        self.outlines.append(outline)
        if isinstance(index, Hashable):
            self._places[index] = place
        if file:
            self.files[place] = file
        self._bar.update()

    def _collate(self, batch: list[Loaded], is_whole: bool) -> None:
        if not (self.trials and batch):
            return
        size = self.source.batch_size
        neighbours = [self._carried, *batch] if self._carried else batch
        for first, second in pairwise(neighbours):
            self.trials.compare(first, second, max(size, len(batch)))
        if self._batching is Batching.ANY:
            self._carried = batch[-1]._replace(sample=spare(batch[-1].sample))
        is_dropped = len(batch) < size and getattr(self.source.batch_sampler, "drop_last", False)
        if is_whole and not (is_dropped and self._batching is Batching.ANY):
            self.trials.run(batch)


def _named_in(sample: Any) -> str | None:
    return file_in(sample) if isinstance(sample, dict | tuple) else None
