"""What a pass over some samples found. Each is known by its place in the pass."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any

from tqdm.auto import tqdm

from batchlab.batching.collate import FieldPath
from batchlab.diagnosis.field import Places
from batchlab.diagnosis.scan.collate_probe import Behaviour, describe
from batchlab.diagnosis.scan.loader import ENDLESS, Source
from batchlab.diagnosis.scan.outline import Outline, Range
from batchlab.diagnosis.scan.reader import Job, Observation, Reader, Result

# A bar appears only once a scan has turned out to be long.
progress_bar = partial(tqdm, desc="Checking", unit=" samples", delay=1, leave=False)


class Scan:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.indices: list[Any] = []
        self.samples: list[Observation] = []
        self.errors: dict[int, str] = {}
        self.ranges: dict[FieldPath, dict[str, Range]] = {}  # by field, then by dtype
        self.collated: list[tuple[Places, Behaviour]] = []
        self.failures: list[tuple[Places, str]] = []  # of the collate function
        self.planned: list[Places] = []  # the batches that the loader could make
        self.undrawn: set[int] = set()  # read, though the sampler never yields them
        self.is_random = False
        self.stopped = self.crash = ""  # why it did not reach the end, and what ended the workers
        self._places: dict[str, int] = {}  # by the index's repr, since an index can be a list
        self._known: dict[Outline | None, Outline | None] = {}

    def places(self, indices: Iterable[Any]) -> Places:
        """The places of those of these samples that have been read."""
        return [self._places[key] for key in map(repr, indices) if key in self._places]

    def add(self, result: Result, room: float = float("inf")) -> None:
        batch, start = [], len(self.indices)
        indices = result.job.indices or range(start, start + len(result.samples))
        for index, seen in zip(indices, result.samples):
            if repr(index) not in self._places:
                if len(self.indices) >= room:
                    return
                # Equal outlines are one object, so that little is stored for each sample.
                seen.outline = self._known.setdefault(seen.outline, seen.outline)
                self._places[repr(index)] = len(self.indices)
                self.samples.append(seen)
                self.indices.append(index)
            batch += self.places([index])
            if seen.error:
                self.errors[batch[-1]] = seen.error
        for (path, dtype), found in result.ranges:
            known = self.ranges.setdefault(path, {})
            known[dtype] = known.get(dtype, found) | found
        self.is_random = self.is_random or result.is_random
        if not result.job.is_drawn:
            self.undrawn.update(batch)
        if result.job.collate:
            self.collated.append((batch, result.behaviour))
        if result.behaviour.error:
            self.failures.append((batch, result.behaviour.error))

    def can_reload(self, place: int) -> bool:
        return not self.source.is_stream or bool(self.samples[place].kept)

    def reload(self, places: Places, **options: Any) -> Result:
        """Load and collate these samples again. Of a stream, only some were kept."""
        job = Job([self.indices[place] for place in places], study=True, **options)
        if not self.source.is_stream:
            return next(self.source.pool.run([job]))
        kept = {self.indices[place]: self.samples[place].kept[0] for place in places}
        return Reader(kept, self.source.collate)[job]

    @cached_property
    def files(self) -> list[list[str]]:
        """Each sample's files, less archives and tables, which many samples open."""
        uses = Counter(file for seen in self.samples for file in seen.files)
        most = max(len(self.samples) // 4, 1) if all(seen.files for seen in self.samples) else 1
        return [[f for f in seen.files if uses[f] <= most] or seen.named for seen in self.samples]


def read_all(
    source: Source, limit: int | None, progress: bool, announce: Callable[[Scan], None]
) -> Scan:
    """Read all, or `limit` samples. A long scan calls `announce` at its first error."""
    scan, count, has_announced = Scan(source), source.length, not progress
    jobs, batches = ([], []) if source.is_stream else source.plan()
    room = limit or (max(ENDLESS, count or 0) if source.is_stream else float("inf"))
    try:
        with progress_bar(total=min(count, room) if count else limit, disable=not progress) as bar:
            for result in source.pool.run(jobs):
                before = len(scan.indices)
                scan.add(result, room)
                bar.update((done := len(scan.indices)) - before)
                is_due = not has_announced and (scan.failures or scan.errors)
                if is_due and bar.format_dict["elapsed"] * max(count or 0, done) > done:
                    announce(scan)  # it has taken a second, or looks as if it will
                    has_announced = True
                is_cut = done - before < len(result.samples) and source.is_stream
                if done >= room and (is_cut or room < (count or 0) or not count):
                    scan.stopped = f"it reached the limit of {room:,}"
                    break
    except KeyboardInterrupt:
        scan.stopped = "it was interrupted"
    except Exception as error:  # a worker died, or could not start
        scan.stopped, scan.crash = "a worker failed", describe(error)
    del scan.samples[len(scan.indices) :]
    if source.is_stream and len(scan.indices) - 1 in scan.errors and not scan.stopped:
        scan.stopped = "the stream ended at an error"
    scan.planned = [scan.places(batch) for batch in batches]
    return scan
