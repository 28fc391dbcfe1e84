"""The fields of the samples that a scan read, their roles, and the facts about them."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from batchlab.batching.collate import FieldPath
from batchlab.diagnosis.facts import FieldFact
from batchlab.diagnosis.field import Field, Places, grouped
from batchlab.diagnosis.mismatches import mismatches, size_facts
from batchlab.diagnosis.roles import ROLES, certain_roles, color_axis
from batchlab.diagnosis.scan.scan import Scan
from batchlab.errors import shapes
from batchlab.errors.shapes import Shape


class Survey:
    def __init__(self, scan: Scan, places: Places, roles: Mapping[FieldPath, str]) -> None:
        self.scan, self.source, self.places = scan, scan.source, places
        outlines = ((place, scan.samples[place].outline) for place in places)
        self.whole = Field(grouped((place, o) for place, o in outlines if o), ())
        leaves: list[Field] = []
        self.facts = list(mismatches(self.whole, leaves)) if self.whole.outlines else []
        self.leaves = {leaf.path: leaf for leaf in leaves}
        self.roles = certain_roles(self.leaves, roles, self.source.dataset)
        self._axes: dict[FieldPath, tuple[str, ...]] = {}

        for leaf in leaves:
            self.facts += self._shape_facts(leaf)

    @cached_property
    def arrays(self) -> list[Field]:
        return [leaf for leaf in self.leaves.values() if leaf.is_array]

    def role(self, at: Field) -> str:
        """Its role, or "" if that is unknown."""
        return self.roles.get(at.path, "")

    def family(self, at: Field) -> str:
        return ROLES[role].family if (role := self.role(at)) else ""

    def axes(self, at: Field) -> tuple[str, ...]:
        """What each axis stands for. With no role, that is only good for naming a cause."""
        if at.path not in self._axes:
            leaf = self.leaves.get(at.path, at)
            alike = {shape for shape in leaf.distinct_shapes if len(shape) == leaf.rank}
            if leaf.usual.kind == "image" or (self.role(leaf) == "photo" and color_axis(leaf) == 0):
                self._axes[at.path] = "channels", "side", "side"
            else:
                kind = self.role(leaf) or shapes.kind_of(alike, leaf.usual.dtype)
                self._axes[at.path] = shapes.axes_of(kind, alike)
        return self._axes[at.path]

    def sides(self, at: Field, shape: Shape) -> Shape:
        return tuple(size for size, axis in zip(shape, self.axes(at)) if axis == "side")

    def _shape_facts(self, at: Field) -> Iterator[FieldFact]:
        is_tokens = self.role(at) == "tokens" and at.rank == 2
        if is_tokens and all(shape[0] == 1 for shape in at.distinct_shapes):
            yield FieldFact("extra axis", sorted(at.shapes), at=at)
        if not at.is_ragged:
            return
        if empty := self._wrongly_empty(at):
            yield FieldFact("empty", empty, at=at, groups=at.grouped(lambda o: all(o.shape)))
            at = at.where(lambda outline: all(outline.shape))
        yield from size_facts(at, self.axes(at))

    def _wrongly_empty(self, at: Field) -> Places:
        """Having no objects is fair. Any other empty sample is a mistake."""
        empty = _empty_places(at)
        is_fair = at.usual.kind == "list" or empty <= self._without_objects
        return [] if is_fair or len(empty) == len(at.shapes) else sorted(empty)

    @cached_property
    def _without_objects(self) -> set[int]:
        places: set[int] = set()
        for at in self.arrays:
            if empty := _empty_places(at):
                full = [shape for shape in at.distinct_shapes if all(shape)]
                # As [0, 5] among many of [24, 5], which only looks like a table of boxes.
                is_window = not self.role(at) and len(full) == 1 and full[0][0] > shapes.FEW
                places |= empty if "rows" in self.axes(at) and not is_window else set()
        return places


def _empty_places(at: Field) -> set[int]:
    return {place for o, places in at.outlines.items() if 0 in o.shape for place in places}
