"""Find all that would go wrong if any samples could meet in `default_collate`."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from batchlab.diagnosis import values
from batchlab.diagnosis.axes import is_table
from batchlab.diagnosis.faults import SPATIAL, Fault
from batchlab.diagnosis.fields import Field, commonest
from batchlab.diagnosis.outline import Outline
from batchlab.diagnosis.pairs import Pair, find_pairs, mismatch
from batchlab.diagnosis.shapes import Hints, ragged, shape_faults


@dataclass
class Survey:
    faults: list[Fault] = field(default_factory=list)
    leaves: list[Field] = field(default_factory=list)  # every field that has a shape


def survey(sample: Field, resized_to: frozenset[int]) -> Survey:
    found = Survey()
    found.faults += _walk(sample, found.leaves)
    arrays = [leaf for leaf in found.leaves if leaf.usual.is_array]
    pairs = list(find_pairs(arrays))
    masks = {pair.target.path for pair in pairs if pair.is_mask}
    tables = [leaf for leaf in found.leaves if _has_rows(leaf)]
    positions = [leaf for leaf in found.leaves if _holds_positions(leaf)]
    for array in arrays:
        counted = any(_same_rows(array, table) for table in tables if table is not array)
        beside_boxes = any(leaf is not array for leaf in positions)
        hints = Hints(array.path in masks, counted, beside_boxes, resized_to)
        found.faults += shape_faults(array, hints)
        found.faults += values.mixed_box_formats(array)
    for pair in pairs:
        if pair.mismatched:
            found.faults = _with_mismatch(found.faults, pair)
    order = {leaf.path: place for place, leaf in enumerate(found.leaves)}
    found.faults.sort(key=lambda fault: order.get(fault.field.path, -1) if fault.field else -1)
    return found


def _walk(field: Field, leaves: list[Field]) -> Iterator[Fault]:
    yield from values.flaws(field)
    joinable = field.where(lambda outline: outline.kind != "none" and outline.flaw != "unreadable")
    if any(outline.kind != "other" for outline in joinable.outlines):
        joinable = joinable.where(lambda outline: outline.kind != "other" or not outline.flaw)
    if not joinable.outlines:
        return
    yield from values.mixed_kinds(joinable)
    kind = commonest(joinable.grouped(lambda outline: outline.kind))
    field = joinable.where(lambda outline: outline.kind == kind)
    if any(outline.shape for outline in field.outlines) or field.usual.is_array:
        leaves.append(field)
    if kind in ("tensor", "array", "number"):
        yield from values.mixed_dtypes(field)
    elif kind == "list" and not _is_record(field):
        if len(field.grouped(lambda outline: outline.shape)) > 1:
            yield ragged(field, [0])
        elif len(contents := field.grouped(_contents)) > 1:
            yield values.mixed_contents(field, contents)
        elif field.usual.dtype:
            yield values.transposed(field)
    else:
        for part in field.parts():
            yield from values.missing_key(field, part)
            yield from _walk(part, leaves)


def _contents(outline: Outline) -> str:
    kinds = {part.kind for _, part in outline.parts} - {"number"}
    return " and ".join(sorted(kinds)) or ("text" if outline.dtype == "text" else "numbers")


def _is_record(field: Field) -> bool:
    """Whether each position of a list means its own thing, as in (image, label)."""
    if len(field.grouped(lambda outline: outline.shape)) == 1:
        return all(outline.parts for outline in field.outlines)
    kinds = {part.kind for _, part in field.usual.parts}
    is_mixed = len(kinds) > 1 or (field.usual.type != "list" and kinds - {"number"})
    return not field.path and bool(is_mixed)


def _has_rows(field: Field) -> bool:
    return len(field.usual.shape) == 1 or is_table(field.usual.shape)


def _holds_positions(field: Field) -> bool:
    """Whether the field looks like boxes, points or a list of annotations."""
    has_records = any(part.kind == "dict" for _, part in field.usual.parts[:1])
    is_positions = field.is_named("box|point") or has_records or is_table(field.usual.shape)
    return bool(field.path) and is_positions


def _same_rows(first: Field, second: Field) -> bool:
    rows = {place: shape[:1] for place, shape in first.shapes.items()}
    return all(rows.get(place, shape[:1]) == shape[:1] for place, shape in second.shapes.items())


def _with_mismatch(faults: list[Fault], pair: Pair) -> list[Fault]:
    """Add a mismatched pair. If that is also why the masks are ragged, say it only once."""
    ragged = {fault.field.path: fault for fault in faults if fault.field and fault.cause in SPATIAL}
    if pair.is_mask and pair.image.path not in ragged:
        faults = [fault for fault in faults if fault is not ragged.get(pair.target.path)]
    return [*faults, mismatch(pair)]
