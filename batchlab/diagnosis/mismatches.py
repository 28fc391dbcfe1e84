"""Facts that follow from outlines alone: in this field, this differs between these samples."""

from collections.abc import Callable, Iterator
from typing import Any

from batchlab.diagnosis.facts import FieldFact, Kind
from batchlab.diagnosis.field import Field, commonest, has_majority, odd_ones, outliers
from batchlab.diagnosis.scan.outline import Outline
from batchlab.errors import shapes
from batchlab.errors.text import first_few


def mismatches(at: Field, leaves: list[Field]) -> Iterator[FieldFact]:
    """What would go wrong in `default_collate`, but for sizes, which `size_facts` finds.

    Each field that has no fields inside it is added to `leaves`.
    """
    yield from _refusals(at)
    accepted = at.where(lambda outline: outline.kind not in ("none", "image", "other"))
    if not accepted.outlines:
        images = at.where(lambda outline: outline.kind == "image")
        leaves.append(images if images.outlines else at)
        return

    yield from _if_it_differs("types differ", accepted, lambda outline: outline.kind)
    kind = commonest(accepted.grouped(lambda outline: outline.kind))
    at = accepted.where(lambda outline: outline.kind == kind)
    if kind == "dict" or (kind == "list" and _is_record(at)):
        parts = list(at.parts())
        yield from _missing_keys(at, parts)
        for part in parts:
            yield from mismatches(part, leaves)
    elif kind == "list":
        leaves.append(at)
        yield from _list_mismatches(at)
    else:
        yield from _axis_mismatches(at, leaves)
        yield from _if_it_differs("dtypes differ", at, lambda outline: outline.dtype)
        boxes = at.where(lambda outline: outline.box_format)
        yield from _if_it_differs("box formats differ", boxes, lambda outline: outline.box_format)


def _if_it_differs(kind: Kind, at: Field, key: Callable[[Outline], Any]) -> list[FieldFact]:
    groups = at.grouped(key)
    return [FieldFact(kind, outliers(groups), at=at, groups=groups)] if len(groups) > 1 else []


def _refusals(at: Field) -> Iterator[FieldFact]:
    by_reason = at.grouped(lambda outline: outline.refusal)
    accepted = by_reason.pop("", None)
    for reason, places in by_reason.items():
        groups = {"": accepted, reason: places} if accepted else {}
        yield FieldFact("refused", sorted(places), reason, at=at, groups=groups)


def _missing_keys(holder: Field, parts: list[Field]) -> Iterator[FieldFact]:
    """One fact for them all, at the first key that some sample lacks."""
    groups = holder.grouped(lambda outline: frozenset(key for key, _ in outline.parts))
    if len(groups) > 1:
        optional = [part for part in parts if len(part.shapes) < len(holder.shapes)]
        odd = outliers(groups) if len(groups) == 2 else odd_ones(groups)
        others = first_few([repr(part.path[-1]) for part in optional[1:]], 3)
        yield FieldFact("keys differ", odd, others, at=optional[0], groups=groups)


def _is_record(at: Field) -> bool:
    """Whether each position of a list means its own thing, as in (image, label)."""
    if not at.is_ragged:
        return all(outline.parts for outline in at.outlines)
    if at.path:  # inside a sample, a list whose length varies holds objects or steps
        return False
    kinds = {part.kind for _, part in at.usual.parts}
    is_tuple_of_data = at.usual.type != "list" and bool(kinds - {"number"})
    return len(kinds) > 1 or is_tuple_of_data


def _list_mismatches(at: Field) -> list[FieldFact]:
    def contents(outline: Outline) -> str:
        kinds = {part.kind for _, part in outline.parts} - {"number"}
        inside = " and ".join(sorted(kinds)) or ("text" if outline.dtype == "text" else "numbers")
        return f"a list of {inside}"

    if at.is_ragged:
        return []
    if mixed := _if_it_differs("types differ", at, contents):
        return mixed
    return [FieldFact("plain list", sorted(at.shapes), at=at)] if at.usual.dtype else []


def _axis_mismatches(at: Field, leaves: list[Field]) -> Iterator[FieldFact]:
    """Samples of another rank or order are set aside, so that they hide no other difference."""
    by_rank = at.grouped(lambda outline: len(outline.shape))
    if len(by_rank) > 1:
        has_lost_rows = shapes.has_lost_rows(at.distinct_shapes)
        rank = max(by_rank) if has_lost_rows else commonest(by_rank)
        rows = {shape[1:] for shape in at.distinct_shapes if len(shape) == rank}
        can_restore = has_lost_rows and len(rows) == 1 and rank > 1
        detail = "lost rows" if can_restore else ""
        yield FieldFact("ranks differ", outliers(by_rank, rank), detail, at=at, groups=by_rank)
        at = _with_rows(at, *rows) if can_restore else at.where(lambda o: len(o.shape) == rank)

    if shapes.is_reordered(at.distinct_shapes):
        yield from _if_it_differs("axes reordered", at, lambda o: shapes.shortest_axis(o.shape))
        usual = commonest(at.grouped(lambda outline: shapes.shortest_axis(outline.shape)))
        at = at.where(lambda outline: shapes.shortest_axis(outline.shape) == usual)
    leaves.append(at)


def _with_rows(at: Field, row: shapes.Shape) -> Field:
    """The field as it would be after `reshape(-1, *row)`."""
    restored = {(0,): (0, *row), row: (1, *row)}
    return Field(at.grouped(lambda o: o._replace(shape=restored.get(o.shape, o.shape))), at.path)


def size_facts(at: Field, axes: tuple[str, ...]) -> Iterator[FieldFact]:
    """How a leaf differs along its axes, given what each stands for."""
    if not at.is_ragged:
        return
    if at.usual.kind == "list":  # an empty one has no other axes, and so may have another rank
        groups = at.grouped(lambda outline: outline.shape)
        is_table = len({shape[1:] for shape in groups if all(shape)}) == 1
        differing = (0,) if is_table else tuple(range(at.rank))
        yield FieldFact("sizes differ", odd_ones(groups), at=at, groups=groups, axes=differing)
        return

    along = shapes.sizes_along(at.distinct_shapes)
    differing = tuple(axis for axis, sizes in enumerate(along) if len(sizes) > 1)
    for axis in (axis for axis in differing if axes[axis] == "channels"):
        by_count = at.grouped(lambda outline: outline.shape[axis])  # noqa: B023 (called at once)
        usual = 3 if 3 in by_count and not has_majority(by_count) else None
        odd = outliers(by_count, usual)
        yield FieldFact("channels differ", odd, at=at, groups=by_count, axes=(axis,))
    if others := tuple(axis for axis in differing if axes[axis] != "channels"):
        groups = at.grouped(lambda outline: tuple(outline.shape[axis] for axis in others))
        yield FieldFact("sizes differ", odd_ones(groups), at=at, groups=groups, axes=others)
