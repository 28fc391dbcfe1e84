"""Decide which facts count for the loader as it is configured, by trying its collate function."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch

from batchlab.diagnosis.mismatches import Fact, Field, Places, commonest
from batchlab.diagnosis.scan.collate_probe import Behaviour, is_stock
from batchlab.diagnosis.scan.loader import Batching, Source
from batchlab.diagnosis.scan.reader import Job, Result, has_own_getitems
from batchlab.diagnosis.survey import Survey
from batchlab.errors.explain import explain
from batchlab.fixes.edits import Edit, Step
from batchlab.fixes.fields import path_of, put
from batchlab.fixes.joins import JoinGraphs, KeepList

MOST_PROBED = 40  # facts, and samples of failing batches
ABOUT_VALUES = ("unbatchable-type", "strides", "list-length")


@dataclass
class Judge:
    source: Source
    survey: Survey
    run: Callable[[Job], Result]
    batching: Batching
    steps: tuple[Step, ...] = ()

    def __post_init__(self) -> None:
        self.scan = self.survey.scan
        self.collate = replace(self.source.collate, steps=self.source.collate.steps + self.steps)
        self.failures = [(batch, did.error) for batch, did in self.scan.collated if did.error]
        self.is_stock = is_stock(self.collate.base) and not self.collate.has_joins

    def facts(self) -> list[Fact]:
        """The facts that this loader does not deal with, and its collate function's own."""
        if not callable(self.collate.base):
            name = type(self.collate.base).__name__
            advice = "Pass the function's name, with no parentheses after it."
            return [Fact("misuse", detail=f"is a {name}, not a function. {advice}")]
        paths = [
            path_of(j.field) for j in self.collate.joins if isinstance(j, KeepList | JoinGraphs)
        ]
        counted = [
            kept
            for fact in self.survey.facts
            if fact.what == "pair" or not any(fact.at.path[: len(p)] == p for p in paths)
            if (kept := self._counted(fact))
        ]
        misuses = [did.misuse for _, did in self.scan.collated if did.misuse]
        if misuses and not self.is_stock:
            return [Fact("misuse", detail=misuses[0])]
        is_explained = any(map(_can_raise, counted))
        return counted + ([] if is_explained or not self.failures else self._unexplained())

    def _counted(self, fact: Fact) -> Fact | None:
        if fact.what in ("pair", "format") or fact.detail == "unreadable":
            return fact
        if fact.what == "empty":  # it raises nothing if it is padded, or if nothing is joined
            has_failed = any({*batch} & {*fact.odd} for batch, _ in self.failures)
            is_stacked = self.is_stock and self.batching is Batching.ANY
            return replace(fact, is_warning=not (has_failed or is_stacked))
        if self.batching is Batching.NONE:
            return fact if fact.detail == "strides" and self.is_stock else None
        if fact.what == "plain list":
            is_turned = any(fact.at.path in did.transposed for _, did in self.scan.collated)
            is_short = fact.at.usual.shape in ((1,), (2,))  # such as a height and a width
            return replace(fact, is_warning=is_short) if self.is_stock or is_turned else None
        if fact.what == "refused" and self.is_stock:
            return fact
        if self.batching is Batching.SINGLE or self._is_one_at_a_time:
            return replace(fact, is_warning=True) if self.is_stock else None
        if not fact.groups:
            return None
        if self.batching is Batching.PLANNED and not (fact := self._where_they_meet(fact)):  # type: ignore[assignment]
            return None
        if self.is_stock:
            return (
                None if has_own_getitems(self.source.dataset) and self._is_settled(fact) else fact
            )
        return fact if self._trips_up(fact) else None

    @cached_property
    def _is_one_at_a_time(self) -> bool:
        return self.batching is Batching.PLANNED and set(map(len, self.scan.planned)) == {1}

    def _where_they_meet(self, fact: Fact) -> Fact | None:
        """The fact, if a planned batch mixes its groups, with only the samples that stray."""
        group = {place: key for key, places in fact.groups.items() for place in places}
        strays: set[int] = set()
        for batch in self.scan.planned:
            counts = Counter(group[place] for place in batch if place in group)
            if len(counts) > 1:
                usual = counts.most_common(1)[0][0]
                strays |= {place for place in batch if group.get(place, usual) != usual}
        is_fewer = self.survey.meaning(fact) == "side" and len(strays) < len(fact.odd)
        return replace(fact, odd=sorted(strays) if is_fewer else fact.odd) if strays else None

    def _pairs(self, fact: Fact) -> Iterator[tuple[int, int]]:
        """A usual sample with one from each of a few other groups, the extremes among them."""
        usable = {k: [p for p in v if self._is_at_hand(p)] for k, v in fact.groups.items()}
        usable = {key: places for key, places in usable.items() if places}
        if len(usable) < 2:
            return
        if self.batching is Batching.PLANNED:
            group = {place: key for key, places in usable.items() for place in places}
            for batch in self.scan.planned:
                if len(firsts := {group[p]: p for p in batch if p in group}) > 1:
                    first, second, *_ = firsts.values()
                    yield first, second
                    return
            return
        usual = usable.pop(commonest(usable))[0]
        keys = sorted(usable)
        yield from (
            (usual, usable[key][0]) for key in dict.fromkeys([keys[0], keys[-1], commonest(usable)])
        )

    def _is_at_hand(self, place: int) -> bool:
        return bool(self.steps) or not self.source.is_stream or place in self.scan.kept

    def _try(self, places: Places, *steps: Step, **options: Any) -> Behaviour:
        size = self.source.batch_size if 1 < self.source.batch_size <= 16 else 4
        size = len(places) if self.batching in (Batching.SINGLE, Batching.NONE) else size
        indices = [self.scan.indices[place] for place in (places * size)[: max(size, len(places))]]
        return self.run(Job(indices, self.steps + steps, study=True, **options)).behaviour

    def _is_settled(self, fact: Fact) -> bool:
        """Whether the dataset makes samples agree when it loads them together."""
        for pair in self._pairs(fact):
            result = self.run(Job([self.scan.indices[place] for place in pair], self.steps))
            outlines = [seen.outline for seen in result.samples]
            return outlines[0] == outlines[1] and not self.failures
        return False

    def _trips_up(self, fact: Fact) -> bool:
        """Whether the user's collate function fails on this difference, or passes on a bad one."""
        role, meaning = self.survey.role(fact.at), self.survey.meaning(fact)
        is_bad_channels = role.name == "photo" and (meaning == "channels" or fact.what == "order")
        is_bad = is_bad_channels or fact.what in ("rank", "dtype")
        if fact.what == "axis" and not is_bad and self._has_coped(fact):
            return False
        is_blamed = False
        for first, second in self._pairs(fact):
            tries = [self._try([first, second]), self._try([second, first])]
            errors = {_gist(did.error) for did in tries if did.error}
            if not errors:
                return is_bad and _is_passed_on(fact, tries[0], first, second)
            self.failures += [([first, second], did.error) for did in tries if did.error]
            for sound, other in (first, second), (second, first):
                if not self._try([sound]).error:  # now let them differ in this field alone
                    only = (
                        self._try([sound, other], only=fact.at.path, is_reversed=flag)
                        for flag in (False, True)
                    )
                    is_blamed |= any(_gist(did.error) in errors for did in only)
                    break
        return is_blamed

    def _has_coped(self, fact: Fact) -> bool:
        group = {place: key for key, places in fact.groups.items() for place in places}
        passed = (batch for batch, did in self.scan.collated if not did.error)
        return any(
            len({group[place] for place in batch if place in group}) > 1
            for batch in passed
            if not self.scan.errors.keys() & batch
        )

    def _unexplained(self) -> list[Fact]:
        """Blame the values without which a failure goes away, or else the function itself."""
        batch, error = self.failures[0]
        refused = [fact for fact in self.survey.facts if fact.what == "refused"]
        failing = sorted({place for places, _ in self.failures for place in places})
        if whole := [fact for fact in refused if fact.groups and {*failing} <= {*fact.odd}]:
            return whole
        batch = [place for place in batch if self._is_at_hand(place)]
        if batch and (own := self._try(batch[:1]).error):  # with no mismatch to hide behind
            batch, error = batch[:1], own
        texts = [leaf for leaf in self.survey.leaves.values() if _is_text(leaf)]
        suspects = refused + [Fact("text", leaf, sorted(leaf.shapes)) for leaf in texts]
        blamed = []
        for fact in suspects[:MOST_PROBED] if batch and family(error) in ABOUT_VALUES else []:
            after = self._try(batch, _Blank(fact.at.path)).error
            if not after or (
                after != error and family(after) in ABOUT_VALUES and self._try(batch).error == error
            ):
                blamed.append(fact)
        if blamed:
            return blamed
        alone = [p for p in failing[:MOST_PROBED] if self._is_at_hand(p) and self._try([p]).error]
        odd = alone if 0 < len(alone) < len(failing[:MOST_PROBED]) else failing
        return [Fact("collate", odd=odd, detail=error)]


class _Blank(Edit):
    def __call__(self, sample: Any) -> Any:
        return put(sample, self.field, torch.zeros(1))


def _can_raise(fact: Fact) -> bool:
    is_steady_mask = fact.what == "pair" and len({*fact.at.shapes.values()}) == 1
    return not (fact.is_warning or is_steady_mask or fact.what in ("format", "plain list"))


def _is_text(leaf: Field) -> bool:
    return leaf.usual.kind == "text" or leaf.usual.dtype == "text"


def _is_passed_on(fact: Fact, did: Behaviour, first: int, second: int) -> bool:
    """Whether both values are in the batch as they were, or torch was left to pick a dtype."""
    pair = {
        (o.shape, o.dtype) for o, places in fact.at.outlines.items() if {first, second} & {*places}
    }
    is_promoted = fact.what == "dtype" and {dtype for _, dtype in pair} <= did.promoted
    return len(pair) == 2 and fact.at.usual.is_array and (pair <= did.arrays or is_promoted)


def _gist(error: str) -> str:
    return re.sub(r"[-\d\[\](), ]+", "", error)


def family(error: str) -> str:
    """The family of an error from a collate function."""
    explanation = explain(f'File "collate.py"\n{error}')
    return explanation.family if explanation else ""
