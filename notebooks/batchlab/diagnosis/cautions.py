"""Warnings about the loader's set-up, which may be intended."""

import io
import pickle
import sys
from collections.abc import Iterator
from math import prod
from types import FunctionType
from typing import Any

import numpy as np
from torch import Tensor

from batchlab.batching.sampler import BucketBatchSampler
from batchlab.diagnosis.faults import Fault
from batchlab.diagnosis.fields import Field
from batchlab.diagnosis.outline import Shape
from batchlab.diagnosis.scan import Scan
from batchlab.diagnosis.trials import describe_error

IMPORTABLE = """\
# Move it into a file, such as my_data.py, and use partial in place of a lambda:
from my_data import MyDataset, my_collate"""


def cautions(scan: Scan, leaves: list[Field]) -> Iterator[Fault]:
    yield from unrotated(scan.rotation.ignored(scan.outlines), "The dataset does not apply it.")
    yield from _unloadable(scan)
    if isinstance(scan.source.batch_sampler, BucketBatchSampler):
        yield from _wrong_sizes(scan, scan.source.batch_sampler, leaves)


def unrotated(places: list[int], who: str) -> Iterator[Fault]:
    if places:
        message = f"These photos have an EXIF tag that tells viewers to turn or flip them. {who}"
        advice = "image = ImageOps.exif_transpose(Image.open(path))"
        yield Fault("orientation", None, places, message, advice=advice, may_be_intended=True)


def _unloadable(scan: Scan) -> Iterator[Fault]:
    loader = scan.source.loader
    if loader is None:
        return
    parts = [
        ("load-error", "dataset", loader.dataset),
        ("collate-fn", "collate function", loader.collate_fn),
    ]
    for cause, name, thing in parts:
        try:
            _Rehearsal(has_workers=loader.num_workers > 0).dump(thing)
        except Exception as error:
            yield Fault(
                cause,
                None,
                [],
                f"If workers are spawned, as on Windows and macOS, they cannot load the {name}: "
                f"{describe_error(error)}.",
                advice=IMPORTABLE,
                lesson="10_workers_and_devices.ipynb#Fork-and-spawn",
                may_be_intended=True,
            )


class _Nowhere(io.RawIOBase):
    def write(self, data: Any) -> int:
        return len(data)


class _Rehearsal(pickle.Pickler):
    """Pickles as spawning would, but for the bulk of the data."""

    def __init__(self, has_workers: bool) -> None:
        super().__init__(_Nowhere())
        # Without workers, every class in every notebook would be warned about.
        self._is_in_a_cell = has_workers and not hasattr(sys.modules["__main__"], "__file__")

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, type | FunctionType):
            if self._is_in_a_cell and thing.__module__ == "__main__":
                raise pickle.PicklingError(f"{thing.__qualname__} is defined in a cell")
            if "<" in thing.__qualname__:
                raise pickle.PicklingError(f"{thing.__qualname__} cannot be imported")
        # Locks and queues pickle only while a worker is really being started.
        elif isinstance(thing, Tensor | np.ndarray) or "multiprocessing" in type(thing).__module__:
            return int, ()
        return NotImplemented


def _wrong_sizes(scan: Scan, sampler: BucketBatchSampler, leaves: list[Field]) -> Iterator[Fault]:
    count, planned = scan.source.count(), sampler.sizes[scan.indices].tolist()
    wrong = [
        ([p for p, shape in leaf.shapes.items() if not _has_size(shape, planned[p])], leaf)
        for leaf in leaves
        if leaf.usual.kind != "list" or leaf.path or not leaf.usual.parts
    ]
    places, leaf = min(wrong, key=lambda pair: len(pair[0]), default=([], None))
    if count != len(sampler.sizes):
        message = f"The sampler has {len(sampler.sizes):,} sizes, for a dataset of {count}."
    elif leaf and places:
        first = min(places)
        message = (
            f"The sampler's sizes are not those of the samples: it has {planned[first]} "
            f"where {leaf.code} is {list(leaf.shapes[first])}."
        )
    else:
        return
    cut = "[-2:]" if sampler.sizes.shape[1] == 2 else f"[:{sampler.sizes.shape[1]}]"
    advice = (
        "# Take the sizes after transforms, from the dataset that the loader gets.\n"
        "samples = (dataset[index] for index in range(len(dataset)))\n"
        f"sizes = [np.shape({leaf.code if leaf else 'sample'}){cut} for sample in samples]"
    )
    lesson = "07_bucketing.ipynb#Three-quiet-mistakes"
    yield Fault(
        "size", None, sorted(places), message, advice=advice, lesson=lesson, may_be_intended=True
    )


def _has_size(shape: Shape, size: list[int]) -> bool:
    """Whether some of the shape's sides are this size, or multiply to it."""
    runs = [shape[start:end] for end in range(len(shape) + 1) for start in range(end)]
    return any(list(run) == size or [prod(run)] == size for run in runs)
