"""What can be learnt about a dataset without loading a sample."""

import os
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sized
from contextlib import suppress
from typing import Any

from torch.utils.data import ConcatDataset, Subset

DEEPEST = 20
_FILE_NAME = re.compile(r"\.[A-Za-z][A-Za-z0-9]{1,4}\Z")
_ONE_NUMBER_RESIZE = re.compile(r"\bResize\(size=\[?(\d+)\]?,")

Namer = Callable[[Any], str | None]


def attributes(thing: Any) -> dict[str, Any]:
    return getattr(thing, "__dict__", {})


def layers(dataset: Any, depth: int = DEEPEST) -> Iterator[Any]:
    """The dataset, and those that it wraps."""
    yield dataset
    own = attributes(dataset)
    wrapped = dataset.datasets if isinstance(dataset, ConcatDataset) else [own.get("dataset")]
    for inner in wrapped if depth else []:
        if inner is not None:
            yield from layers(inner, depth - 1)


def one_number_resizes(dataset: Any) -> frozenset[int]:
    """Each n for which the dataset holds a torchvision `Resize(n)`."""
    held = (value for layer in layers(dataset) for value in attributes(layer).values())
    transforms = [
        repr(value) for value in held if type(value).__module__.startswith("torchvision.t")
    ]
    return frozenset(map(int, _ONE_NUMBER_RESIZE.findall(" ".join(transforms))))


def file_in(record: Any) -> str | None:
    """The file that a record is, or the first that it names."""
    parts = record.values() if isinstance(record, Mapping) else record
    for part in parts if isinstance(record, Mapping | tuple) or _is_short(record) else [record]:
        if isinstance(part, os.PathLike) or (isinstance(part, str) and _FILE_NAME.search(part)):
            return os.fsdecode(part)
    return None


def _is_short(record: Any) -> bool:
    return isinstance(record, list) and len(record) <= 8


def file_namer(dataset: Any, depth: int = DEEPEST) -> Namer:
    """A function from an index to its file, for datasets that keep a list of files."""
    namer = _find_namer(dataset, depth) if depth and isinstance(dataset, Sized) else None

    def name(index: Any) -> str | None:
        with suppress(LookupError, TypeError):  # a sampler may yield anything
            return namer(index) if namer else None
        return None

    return name


def _find_namer(dataset: Any, depth: int) -> Namer | None:
    if isinstance(dataset, Subset):
        whole = file_namer(dataset.dataset, depth - 1)
        return lambda index: whole(int(dataset.indices[index]))
    if isinstance(dataset, ConcatDataset):
        namers = [file_namer(part, depth - 1) for part in dataset.datasets]
        starts = [0, *dataset.cumulative_sizes]
        return lambda i: namers[(part := bisect_right(starts, i) - 1)](i - starts[part])
    own = attributes(dataset)
    if "coco" in own and "ids" in own:  # torchvision's COCO datasets
        root = own.get("root", "")
        return lambda i: f"{root}{os.sep}{own['coco'].imgs[own['ids'][i]]['file_name']}"
    for _, value in sorted(own.items(), key=lambda item: bool(re.search("mask|lab|ann", item[0]))):
        rows = value.to_numpy().tolist() if hasattr(value, "iloc") else value  # a pandas table
        is_list = isinstance(rows, list | tuple) or getattr(rows, "ndim", 0) == 1
        if is_list and len(rows) == len(dataset) > 0 and file_in(rows[0]):
            return lambda index: file_in(rows[index])
    inner = own.get("dataset")
    same_length = isinstance(inner, Sized) and len(inner) == len(dataset)
    return file_namer(inner, depth - 1) if same_length else None
