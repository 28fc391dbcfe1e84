"""One field of the samples, seen across the whole dataset."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeVar

from batchlab.batching.collate import FieldPath
from batchlab.diagnosis.outline import Outline, Shape

Key = TypeVar("Key", bound=Hashable)
Places = list[int]  # samples, by their place in the scan


@dataclass(frozen=True)
class Field:
    """Where a field is, and which samples have each outline there."""

    outlines: Mapping[Outline, Places]
    path: FieldPath = ()
    holders: tuple[str, ...] = ()  # the type of the container at each step of the path

    @classmethod
    def of(cls, samples: Sequence[Outline | None]) -> Self:
        """The whole sample as a field. None stands for a sample that did not load."""
        outlines = defaultdict(list)
        for place, outline in enumerate(samples):
            if outline is not None:
                outlines[outline].append(place)
        return cls(dict(outlines))

    @cached_property
    def usual(self) -> Outline:
        return commonest(self.outlines)

    @cached_property
    def shapes(self) -> dict[int, Shape]:
        return {place: o.shape for o, places in self.outlines.items() for place in places}

    @property
    def code(self) -> str:
        """The field as Python would reach it."""
        steps = zip(self.path, self.holders)
        return "sample" + "".join(f".{k}" if h == "named tuple" else f"[{k!r}]" for k, h in steps)

    def is_named(self, pattern: str) -> bool:
        name = next((key for key in reversed(self.path) if isinstance(key, str)), "")
        return bool(re.search(pattern, name, re.IGNORECASE))

    def grouped(self, key: Callable[[Outline], Key]) -> dict[Key, Places]:
        groups: dict[Key, Places] = defaultdict(list)
        for outline, places in self.outlines.items():
            groups[key(outline)] += places
        return dict(groups)

    def where(self, test: Callable[[Outline], object]) -> Self:
        return replace(self, outlines={o: p for o, p in self.outlines.items() if test(o)})

    def without(self, places: set[int]) -> Self:
        return self.where(lambda outline: self.outlines[outline][0] not in places)

    def parts(self) -> Iterator["Field"]:
        found: dict[Hashable, dict[Outline, Places]] = defaultdict(lambda: defaultdict(list))
        for outline, places in self.outlines.items():
            for key, part in outline.parts:
                found[key][part] += places
        for key, outlines in found.items():
            yield Field(dict(outlines), (*self.path, key), (*self.holders, self.usual.type))


def commonest(groups: Mapping[Key, Places]) -> Key:
    """The key with the most samples. Of equals, the one that came first."""
    return max(groups, key=lambda key: (len(groups[key]), -min(groups[key])))


def others(groups: Mapping[Key, Places], usual: Key | None = None) -> Places:
    """The samples outside the usual group, which by default is the commonest."""
    usual = commonest(groups) if usual is None else usual
    return sorted(place for key, places in groups.items() if key != usual for place in places)


def has_majority(groups: Mapping[Key, Places]) -> bool:
    counts = list(map(len, groups.values()))
    return 2 * max(counts) > sum(counts)


def tally(groups: Mapping[Key, Places], most: int = 3) -> str:
    """Such as "[3, 30, 40] in 10 samples, [3, 40, 30] in 2"."""
    ranked = sorted(groups, key=lambda key: (-len(groups[key]), min(groups[key])))
    first, *rest = (
        f"{list(key) if isinstance(key, tuple) else key} in {len(groups[key]):,}"
        for key in ranked[:most]
    )
    text = ", ".join([f"{first} sample{'s' * (len(groups[ranked[0]]) > 1)}", *rest])
    return text + (f", and {len(ranked) - most:,} more" if len(ranked) > most else "")
