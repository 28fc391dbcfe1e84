"""One field across all the samples, and ways to count the samples that share a property."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeVar

from batchlab.batching.collate import FieldPath, spell
from batchlab.diagnosis.scan.outline import Outline
from batchlab.errors.shapes import Shape
from batchlab.errors.text import plural

Places = list[int]  # samples, by their place in a scan
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Field:
    """Where a field is in a sample, and which samples have each outline there."""

    outlines: Mapping[Outline, Places]
    path: FieldPath

    def __str__(self) -> str:
        return spell(self.path)

    @cached_property
    def usual(self) -> Outline:
        """The commonest outline. One that is empty says too little, so it comes last."""
        full = {outline: places for outline, places in self.outlines.items() if all(outline.shape)}
        return commonest(full or self.outlines)

    @cached_property
    def shapes(self) -> dict[int, Shape]:
        """Each sample's shape, by its place."""
        return {place: o.shape for o, places in self.outlines.items() for place in places}

    @cached_property
    def distinct_shapes(self) -> set[Shape]:
        return {outline.shape for outline in self.outlines}

    @property
    def is_ragged(self) -> bool:
        return len(self.distinct_shapes) > 1

    @property
    def rank(self) -> int:
        """The usual number of axes."""
        return len(self.usual.shape)

    @property
    def is_integer(self) -> bool:
        return "int" in self.usual.dtype

    @property
    def is_array(self) -> bool:
        """Whether it holds several numbers: a tensor, an array, an image or a list of them."""
        return bool(self.rank) and self.usual.dtype not in ("", "text")

    def grouped(self, key: Callable[[Outline], Key]) -> dict[Key, Places]:
        groups: dict[Key, Places] = {}
        for outline, places in self.outlines.items():
            groups.setdefault(key(outline), []).extend(places)
        return groups

    def where(self, test: Callable[[Outline], object]) -> Self:
        """The same field, in only those samples whose outline passes the test."""
        return replace(self, outlines={o: p for o, p in self.outlines.items() if test(o)})

    def parts(self) -> Iterator["Field"]:
        found: dict[Hashable, dict[Outline, Places]] = defaultdict(lambda: defaultdict(list))
        for outline, places in self.outlines.items():
            for key, part in outline.parts:
                found[key][part] += places
        for key, outlines in found.items():
            yield Field(dict(outlines), (*self.path, key))


def grouped(values: Iterable[tuple[int, Key]]) -> dict[Key, Places]:
    """The places that have each value."""
    groups = defaultdict(list)
    for place, value in values:
        groups[value].append(place)
    return dict(groups)


def commonest(groups: Mapping[Key, Places]) -> Key:
    """The key with the most samples. Of equals, the one that came first."""
    return max(groups, key=lambda key: (len(groups[key]), -min(groups[key])))


def outliers(groups: Mapping[Key, Places], usual: Key | None = None) -> Places:
    """The samples outside the usual group, which by default is the commonest."""
    usual = commonest(groups) if usual is None else usual
    return sorted(place for key, places in groups.items() if key != usual for place in places)


def has_majority(groups: Mapping[Key, Places]) -> bool:
    counts = [len(places) for places in groups.values()]
    return max(counts) > sum(counts) / 2


def odd_ones(groups: Mapping[Key, Places]) -> Places:
    """The outliers, or none if no group stands out as the usual one.

    That takes most of the samples, or a third of them and twice as many as any other group.
    """
    first, second, *_ = sorted([0, *map(len, groups.values())], reverse=True)
    stands_out = first > 2 * second and first >= sum(map(len, groups.values())) / 3
    return outliers(groups) if has_majority(groups) or stands_out else []


def tally(groups: Mapping[Key, Places], most: int = 3) -> str:
    """Such as "[3, 30, 40] in 10 samples, [3, 40, 30] in 2"."""
    ranked = sorted(groups, key=lambda key: (-len(groups[key]), min(groups[key])))
    parts: list[str] = []
    for key in ranked[:most]:
        count = f"{len(groups[key]):,}" if parts else plural(len(groups[key]), "sample")
        parts.append(f"{list(key) if isinstance(key, tuple) else key} in {count}")
    if len(ranked) > most:
        parts.append(f"and {len(ranked) - most:,} more")
    return ", ".join(parts)
