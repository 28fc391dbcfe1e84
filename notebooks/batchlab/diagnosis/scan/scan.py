"""What a pass over some samples found. Each is known by its place in the pass."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

from tqdm.auto import tqdm

from batchlab.batching.collate import FieldPath
from batchlab.diagnosis.scan.collate_probe import Behaviour, describe
from batchlab.diagnosis.scan.loader import ENDLESS, Source
from batchlab.diagnosis.scan.outline import Outline, Range
from batchlab.diagnosis.scan.reader import Pool, Result

Places = list[int]


@dataclass
class Scan:
    indices: list[Any] = field(default_factory=list)
    outlines: list[Outline | None] = field(default_factory=list)
    errors: dict[int, str] = field(default_factory=dict)
    files: dict[int, list[str]] = field(default_factory=dict)
    named: dict[int, list[str]] = field(default_factory=dict)
    rotated: Places = field(default_factory=list)
    ranges: dict[tuple[FieldPath, str], Range] = field(default_factory=dict)
    collated: list[tuple[Places, Behaviour]] = field(default_factory=list)
    planned: list[Places] = field(default_factory=list)  # the batches that the loader could make
    kept: dict[int, Any] = field(default_factory=dict)  # some samples of a stream
    undrawn: set[int] = field(default_factory=set)  # read, though the sampler never yields them
    is_random: bool = False
    stopped: str = ""  # why, if it did not reach the end
    crash: str = ""  # what ended the workers, if something did
    _places: dict[Hashable, int] = field(default_factory=dict)
    _known: dict[Outline | None, Outline | None] = field(default_factory=dict)

    def places(self, indices: Iterable[Any]) -> Places:
        """The places of those of these samples that have been read."""
        known = (self._places.get(i) for i in indices if isinstance(i, int | str))
        return [place for place in known if place is not None]

    def add(self, result: Result, room: float = float("inf")) -> None:
        batch, start = [], len(self.indices)
        indices = result.job.indices or range(start, start + len(result.samples))
        for index, seen in zip(indices, result.samples):
            [place] = self.places([index]) or [len(self.indices)]
            batch.append(place)
            if place == len(self.indices):
                if place >= room:
                    return
                # Equal outlines are one object, so that little is stored for each sample.
                self.outlines.append(self._known.setdefault(seen.outline, seen.outline))
                self.indices.append(index)
                self._places |= {index: place} if isinstance(index, int | str) else {}
                self.rotated += [place] * seen.is_rotated
                self.files |= {place: seen.files} if seen.files else {}
                self.named |= {place: seen.named} if seen.named else {}
                self.kept |= {place: seen.sample[0]} if seen.sample else {}
            self.errors |= {place: seen.error} if seen.error else {}
        for key, found in result.ranges:
            self.ranges[key] = self.ranges.get(key, found) | found
        self.undrawn |= set() if result.job.is_drawn else {*batch}
        self.is_random |= result.is_random
        if result.job.collate:
            self.collated.append((batch, result.behaviour))

    def own_files(self) -> dict[int, list[str]]:
        """Each sample's files, less archives and tables, which many samples open."""
        uses = Counter(file for files in self.files.values() for file in files)
        most = max(len(self.files) // 4, 1) if len(self.files) == len(self.indices) else 1
        own = {p: [f for f in files if uses[f] <= most] for p, files in self.files.items()}
        return self.named | {place: files for place, files in own.items() if files}


def progress_bar(total: int | None, progress: bool) -> tqdm:
    """A bar that appears only once a scan has turned out to be long."""
    return tqdm(
        total=total, desc="Checking", unit=" samples", delay=1, leave=False, disable=not progress
    )


def read_all(
    source: Source, pool: Pool, limit: int | None, progress: bool, announce: Callable[[Scan], None]
) -> Scan:
    """Read all, or `limit` samples. A long scan calls `announce` at its first error."""
    scan, count = Scan(), source.length
    jobs, batches = ([], []) if source.is_stream else source.plan()
    room = limit or (max(ENDLESS, count or 0) if source.is_stream else float("inf"))
    has_failed, has_announced = False, not progress
    try:
        with progress_bar(min(count, limit or count) if count else limit, progress) as bar:
            for result in pool.run(jobs):
                before = len(scan.indices)
                scan.add(result, room)
                bar.update(len(scan.indices) - before)
                has_failed = has_failed or bool(result.behaviour.error or scan.errors)
                if has_failed and not has_announced and _is_long(bar, len(scan.indices), count):
                    announce(scan)
                    has_announced = True
                is_cut = len(scan.indices) - before < len(result.samples) and source.is_stream
                if len(scan.indices) >= room and (is_cut or room < (count or 0) or not count):
                    scan.stopped = f"it reached the limit of {room:,}"
                    break
    except KeyboardInterrupt:
        scan.stopped = "it was interrupted"
    except Exception as error:  # a worker died, or could not start
        scan.stopped, scan.crash = "a worker failed", describe(error)
    del scan.outlines[len(scan.indices) :]
    if source.is_stream and len(scan.indices) - 1 in scan.errors and not scan.stopped:
        scan.stopped = "the stream ended at an error"
    scan.planned = [scan.places(batch) for batch in batches]
    return scan


def _is_long(bar: tqdm, done: int, count: int | None) -> bool:
    """Whether it has taken a second, or looks as if it will."""
    return bool(bar.format_dict["elapsed"] * max(count or done, done) / done > 1)
