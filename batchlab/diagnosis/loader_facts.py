"""Facts about loading and about the loader's set-up, which no outline shows."""

from collections.abc import Iterator
from math import prod
from statistics import median_low
from typing import Any

from torch.utils.data import BatchSampler

from batchlab.batching.sampler import BucketBatchSampler
from batchlab.diagnosis.facts import Fact
from batchlab.diagnosis.field import Places, grouped
from batchlab.diagnosis.pairs import holds
from batchlab.diagnosis.scan.files import header_of
from batchlab.diagnosis.scan.outline import Outline
from batchlab.diagnosis.scan.scan import Scan
from batchlab.diagnosis.survey import Survey
from batchlab.errors.explain import explain
from batchlab.errors.shapes import Shape

HUGE = 20  # times the usual batch. Ordinary text, with its long tail, stays under 10.


def load_errors(scan: Scan, places: Places) -> Iterator[Fact]:
    """One fact for each kind of error, with its first message."""
    families: dict[str, str] = {}

    def kind(place: int) -> Any:
        index, error = scan.indices[place], scan.errors[place]
        if is_outside(index, scan):
            return "outside"
        if error not in families:
            families[error] = known.family if (known := explain(error)) else ""
        return families[error] or is_file_error(error)

    for odd in grouped((place, kind(place)) for place in places if place in scan.errors).values():
        types = {scan.errors[place].partition(":")[0] for place in odd}
        others = ", and other errors" if len(types) > 1 else ""
        yield Fact("load error", odd, scan.errors[odd[0]] + others)


def is_outside(index: Any, scan: Scan) -> bool:
    length = scan.source.length
    return not scan.source.is_stream and type(index) is int and index >= (length or index + 1)


def is_file_error(error: str) -> bool:
    kinds = "OSError", "FileNotFound", "Unidentified", "EOFError", "DecompressionBomb", "BadZip"
    return error.startswith(kinds)


def set_up(survey: Survey) -> Iterator[Fact]:
    scan, source = survey.scan, survey.source
    if scan.samples and (reason := scan.samples[-1].past_a_limit):
        yield Fact("past a limit", [len(scan.samples) - 1], reason)
    if scan.worker_error:
        yield Fact("worker error", detail=scan.worker_error)
    if scan.sampler_error:
        yield Fact("sampler error", detail=scan.sampler_error)
    is_batched_twice = isinstance(source.sampler, BatchSampler) and source.batch_sampler is not None
    if is_batched_twice and not source.has_own_collate and not scan.errors:
        yield Fact("batches as indices")
    yield from _huge_batch(scan)
    yield from _rotation(survey)
    if error := source.spawn_errors.get("dataset"):
        yield Fact("dataset cannot be spawned", detail=error, is_warning=not source.spawns)
    if error := source.spawn_errors.get("collate_fn"):
        yield Fact("collate_fn cannot be spawned", detail=error, is_warning=not source.spawns)
    if isinstance(source.batch_sampler, BucketBatchSampler):
        yield from _wrong_sizes(source.batch_sampler.sizes.tolist(), survey)


def _huge_batch(scan: Scan) -> Iterator[Fact]:
    if batches := [batch for batch in scan.collated if batch.elements]:
        largest = max(batches, key=lambda batch: batch.elements)
        times = largest.elements / median_low(batch.elements for batch in batches)
        if times >= HUGE:
            place = max(largest.places, key=lambda place: _elements(scan.samples[place].outline))
            yield Fact("huge batch", [place], f"{times:.0f}", is_warning=True)


def _elements(outline: Outline | None) -> int:
    if outline is None:
        return 0
    return sum(_elements(part) for _, part in outline.parts) or prod(outline.shape)


def _rotation(survey: Survey) -> Iterator[Fact]:
    """Unless a sample that has its upright size shows that the dataset applies the rotation."""
    upright = {p: size for p in survey.places if (size := survey.scan.samples[p].upright_size)}

    def shows_it(place: int) -> bool:
        size, files = upright[place], survey.scan.samples[place].files
        stored = {header.size for file in files if (header := header_of(file))}
        is_turned = size not in stored
        return is_turned and any(holds(at.shapes.get(place, ()), size) for at in survey.arrays)

    if upright and not any(map(shows_it, list(upright)[:20])):
        yield Fact("exif rotation", list(upright), is_warning=True)


def _wrong_sizes(sizes: list[list[int]], survey: Survey) -> Iterator[Fact]:
    """Unless some field has the sizes that the sampler was given, name the nearest."""
    if survey.source.length != len(sizes):
        problem = f"it has {len(sizes):,}, for a dataset of {survey.source.length}"
        yield Fact("wrong sampler sizes", detail=problem, is_warning=True)
        return
    planned = [sizes[index] for index in survey.scan.indices]
    misses = []
    for leaf in survey.arrays:
        wrong = [p for p, shape in leaf.shapes.items() if not _has_size(shape, planned[p])]
        if not wrong:
            return
        misses.append((wrong, leaf))
    if misses:
        wrong, leaf = min(misses, key=lambda miss: len(miss[0]))
        problem = f"it has {planned[wrong[0]]} where {leaf} is {list(leaf.shapes[wrong[0]])}"
        yield Fact("wrong sampler sizes", sorted(wrong), problem, is_warning=True)


def _has_size(shape: Shape, size: list[int]) -> bool:
    """Whether some of the shape's sides are this size, or multiply to it."""
    runs = [shape[start:end] for end in range(len(shape) + 1) for start in range(end)]
    return any(list(run) == size or [prod(run)] == size for run in runs)
