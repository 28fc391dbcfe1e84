"""The entry point, which puts the steps of a diagnosis in order."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from torch.utils.data import DataLoader

from batchlab.batching.arguments import whole_number
from batchlab.diagnosis.axes import is_table, space, varying
from batchlab.diagnosis.cautions import cautions
from batchlab.diagnosis.datasets import layers, one_number_resizes
from batchlab.diagnosis.faults import RAGGED, SPATIAL, Fault
from batchlab.diagnosis.fields import Field
from batchlab.diagnosis.findings import Writer
from batchlab.diagnosis.folders import diagnose_folder
from batchlab.diagnosis.judging import judge
from batchlab.diagnosis.randomness import preserved_randomness
from batchlab.diagnosis.report import Report, Spread
from batchlab.diagnosis.samples import part_at
from batchlab.diagnosis.scan import Scan
from batchlab.diagnosis.source import Source
from batchlab.diagnosis.survey import survey


def diagnose(source: Any, *, limit: int | None = None, progress: bool = True) -> Report:
    """Find which samples break batching, why, and what to change.

    Each sample is loaded once, in this process. An interrupt returns what was found so far.

    Args:
        source: A `DataLoader`, judged as it is configured; a dataset, judged as if it were batched
            by default; or a folder of images, of which only the headers are read.
        limit: The most samples to read. A stream with no length stops at 100,000 by default.
        progress: Whether a long scan shows a progress bar.
    """
    limit = None if limit is None else whole_number("limit", limit)
    if isinstance(source, str | PathLike):
        return diagnose_folder(Path(source).expanduser(), limit, progress)
    if isinstance(source, DataLoader):
        data = Source(source.dataset, source)
    elif (hasattr(source, "__getitem__") or isinstance(source, Iterable)) and not isinstance(
        source, type | bytes
    ):
        data = Source(source)
    else:
        raise TypeError(f"diagnose takes a DataLoader, a dataset or a folder, but got {source!r}")

    with preserved_randomness([data.loader, data.own_collate, *layers(data.dataset)]):
        scan = Scan(data)
        scan.run(limit, progress)
        if not scan.outlines and not scan.stopped:
            raise ValueError(f"there is nothing to check: this {type(source).__name__} is empty")
        found = survey(Field.of(scan.outlines), one_number_resizes(data.dataset))
        faults = [*judge(scan, found.faults), *cautions(scan, found.leaves)]

    # A new collate function must also do what the user's own one did.
    named = {(fault.field.path, fault.cause) for fault in faults if fault.field}
    dealt_with = [
        fault
        for fault in found.faults
        if scan.trials and fault.field and fault.cause in SPATIAL + RAGGED
        if (fault.field.path, fault.cause) not in named
    ]
    writer = Writer(scan.indices, scan.files, data.is_stream)
    return Report(
        writer.write([fault for fault in faults if not fault.may_be_intended], dealt_with),
        writer.write([fault for fault in faults if fault.may_be_intended], dealt_with),
        len(scan.outlines),
        scan.stopped,
        _spread=_spread(scan, found.leaves, faults),
    )


def _spread(scan: Scan, leaves: list[Field], faults: list[Fault]) -> Spread | None:
    """The sizes of the field that is most at fault, or else of the first that has any."""
    sized = [leaf for leaf in leaves if leaf.usual.shape and (leaf.path or not leaf.usual.parts)]
    if not sized:
        return None
    worst = [f.field.path for f in sorted(faults, key=lambda f: f.seriousness) if f.field]
    field = min(
        sized, key=lambda leaf: worst.index(leaf.path) if leaf.path in worst else len(worst)
    )
    usual, source = field.usual.shape, scan.source
    is_ragged = any(f.field and f.field.path == field.path and f.cause in RAGGED for f in faults)
    is_plane = len(space(usual)) >= 2 and not is_table(usual) and not is_ragged
    axis = next(iter(varying([o.shape for o in field.outlines if len(o.shape) == len(usual)])), 0)
    sizes = {
        scan.indices[place]: space(shape)[-2:] if is_plane else shape[axis : axis + 1]
        for place, shape in field.shapes.items()
        if isinstance(scan.indices[place], int) and len(shape) > (1 if is_plane else axis)
    }

    def preview(index: int) -> Any:
        if source.is_stream or (field is sized[0] and not is_plane):
            return None
        with preserved_randomness(layers(source.dataset)):
            sample = source.load(index)
        return part_at(sample, field.path if is_plane else sized[0].path)

    return Spread(f"Sizes of {field.code}", sizes, preview) if sizes else None
