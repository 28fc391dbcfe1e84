"""Facts about loading and about the loader's set-up, which no outline shows."""

from collections import defaultdict
from collections.abc import Iterator
from math import prod

from batchlab.batching.sampler import BucketBatchSampler
from batchlab.diagnosis.mismatches import Fact
from batchlab.diagnosis.scan import state
from batchlab.diagnosis.scan.loader import Source
from batchlab.diagnosis.scan.outline import Shape
from batchlab.diagnosis.scan.scan import Scan
from batchlab.diagnosis.survey import Survey
from batchlab.errors.explain import explain

TURNING = {"exif", "imread"}  # OpenCV's imread turns a photo unless it is told not to


def load_errors(source: Source, scan: Scan, places: set[int]) -> Iterator[Fact]:
    """One fact for each kind of error, with its first message."""
    kinds = defaultdict(list)
    for place, error in sorted(scan.errors.items()):
        if place in places:
            index, known = scan.indices[place], explain(error)
            family = known.family if known else ""
            is_outside = type(index) is int and source.length is not None and index >= source.length
            if isinstance(index, list) and source.batch_sampler is not None:
                kinds["batches as samples", ""].append(place)
            elif source.is_stream:
                kinds[
                    "stream" if family in ("stack-size", "list-length") else "load", family
                ].append(place)
            else:
                kinds["sampler" if is_outside else "load", family].append(place)
    for (what, _), odd in kinds.items():
        others = len({scan.errors[place].partition(":")[0] for place in odd}) - 1
        yield Fact(what, odd=odd, detail=scan.errors[odd[0]] + ", and other errors" * bool(others))
    if scan.crash:
        yield Fact("crash", detail=scan.crash)


def set_up(source: Source, survey: Survey, spawn_errors: dict[str, str]) -> Iterator[Fact]:
    if survey.scan.rotated and not state.vocabulary(source.dataset) & TURNING:
        yield Fact("rotated", odd=survey.scan.rotated, is_warning=True)
    for part, error in spawn_errors.items():
        what = "spawn" if part == "dataset" else "spawn collate"
        yield Fact(what, detail=error, is_warning=not source.spawns)
    if isinstance(source.batch_sampler, BucketBatchSampler):
        yield from _wrong_sizes(source, source.batch_sampler.sizes.tolist(), survey)


def _wrong_sizes(source: Source, sizes: list[list[int]], survey: Survey) -> Iterator[Fact]:
    if source.length != len(sizes):
        detail = f"it has {len(sizes):,}, for a dataset of {source.length}"
        yield Fact("sizes", detail=detail, is_warning=True)
        return
    planned = [sizes[index] for index in survey.scan.indices]
    wrong = [
        ([p for p, shape in leaf.shapes.items() if not _has_size(shape, planned[p])], leaf)
        for leaf in survey.leaves.values()
        if leaf.usual.shape
    ]
    places, leaf = min(wrong, key=lambda pair: len(pair[0]), default=([], None))
    if leaf and places:
        detail = f"it has {planned[places[0]]} where {leaf} is {list(leaf.shapes[places[0]])}"
        yield Fact("sizes", odd=sorted(places), detail=detail, is_warning=True)


def _has_size(shape: Shape, size: list[int]) -> bool:
    """Whether some of the shape's sides are this size, or multiply to it."""
    runs = [shape[start:end] for end in range(len(shape) + 1) for start in range(end)]
    return any(list(run) == size or [prod(run)] == size for run in runs)


def is_already_batched(survey: Survey) -> bool:
    """Whether a bare stream's fields differ only in a shorter first axis at its very end."""
    last = len(survey.scan.indices) - 1
    short = [fact for fact in survey.facts if fact.what == "axis" and not fact.axis]
    is_last_only = all(
        last in fact.groups[min(fact.groups)]
        and len(fact.groups[min(fact.groups)]) == 1
        and len(fact.groups) == 2
        for fact in short
    )
    return (
        bool(short)
        and is_last_only
        and all(f in short or f.what == "plain list" for f in survey.facts)
    )
