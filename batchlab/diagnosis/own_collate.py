"""Learn what the user's collate function deals with, by trying it on the kept samples."""

import math
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from batchlab.diagnosis.facts import Fact, FieldFact
from batchlab.diagnosis.scan.outline import dtype_name
from batchlab.diagnosis.scan.samples import arrays_in, copied, get, put
from batchlab.diagnosis.scan.source import Batching
from batchlab.diagnosis.survey import Survey
from batchlab.errors.explain import Explanation, explain
from batchlab.errors.text import describe

LARGEST_TRIAL = 16  # a trial batch has the loader's own size up to this, and 4 samples beyond it
MOST_SUSPECTS = 40  # fields to try one by one
UNLIKELY = 1e-4  # a chance in one epoch, below which a long run will not meet it
ABOUT_VALUES = ("unbatchable-type", "strides", "list-length")  # families of errors


class Outcome(NamedTuple):
    error: str = ""
    batch: Any = None
    promoted: frozenset[str] = frozenset()  # dtypes that torch was left to reconcile


def explained(error: str) -> Explanation:
    """What an error means if a collate function raised it."""
    return explain(f'File "collate.py"\n{error}') or Explanation("", "", "")


class OwnCollate:
    def __init__(self, survey: Survey) -> None:
        self.survey, self.scan, self.source = survey, survey.scan, survey.source
        self.kept = {p: self.scan.kept[p] for p in survey.places if p in self.scan.kept}
        self.failures: list[tuple[list[int], str]] = []  # in trials

    def misuse(self) -> str:
        """What is plainly wrong with a function that raises nothing, or is no function."""
        collate = self.source.collate
        if not callable(collate):
            kind = type(collate).__name__
            return f"is a {kind}, not a function. Pass its name, with no parentheses after it."
        sample = next((sample for sample in self.kept.values() if sample is not None), None)
        if sample is None or self.source.batching is Batching.NONE:
            return ""
        given = [copied(sample) for _ in range(min(self._size, 2))]
        try:
            batch = collate(list(given))
        except Exception:
            return ""
        if batch is None and not any(batch.elements for batch in self.scan.collated):
            return "returns None. Is a `return` missing?"
        if isinstance(collate, type) and callable(batch):
            return "is a class. Pass an instance of it: collate_fn=MyCollate()."
        pairs = zip(batch, given) if isinstance(batch, list | tuple) else ()
        wrapped = [x for x, sample in pairs if type(x) is tuple and len(x) == 1 and x[0] is sample]
        if len(wrapped) == len(given) > 1:
            return "wraps each sample in a tuple of one. It needs zip(*batch), with the star."
        return ""

    def transposes(self, fact: FieldFact) -> bool:
        """Whether a plain list comes back with one tensor for each position."""
        found, length = get(self._usual.batch, fact.at.path), fact.at.usual.shape[0]
        if not isinstance(found, list) or len(found) != length or length == self._size:
            return False
        return all(isinstance(part, Tensor) and part.shape == (self._size,) for part in found)

    def keeps_the_extra_axis(self, fact: FieldFact) -> bool:
        return getattr(get(self._usual.batch, fact.at.path), "ndim", 0) == 3

    def trips_on(self, fact: FieldFact) -> bool:
        """Whether the function fails on this difference, or passes on one that breaks a model."""
        breaks_a_model = fact.kind in ("ranks differ", "dtypes differ") or (
            fact.kind in ("channels differ", "axes reordered")
            and self.survey.role(fact.at) == "photo"
        )
        for first, second in self._pairs(fact):
            pair = [self.kept[first], self.kept[second]]
            outcomes = self._in_both_orders(pair)
            if errors := [outcome.error for outcome in outcomes if outcome.error]:
                self.failures += [([first, second], error) for error in errors]
                if self._fails_on_it_alone(fact, pair, errors):
                    return True
            elif breaks_a_model and self._is_passed_on(fact, outcomes[0], {first, second}):
                return True
        return False

    def unexplained(self) -> list[Fact]:
        """Blame the values without which a failure goes away, or else the function itself."""
        failures = [(batch.places, batch.error) for batch in self.scan.failures] or self.failures
        failing = sorted({place for places, _ in failures for place in places})
        refused = [fact for fact in self.survey.facts if fact.kind == "refused"]
        for fact in refused:
            odd = set(fact.odd)
            if fact.groups and all(odd.intersection(places) for places, _ in failures):
                return [fact]

        error = self._usual.error or failures[0][1]  # the first has no mismatch to hide behind
        if self._usual.error and explained(error).family in ABOUT_VALUES:
            leaves = self.survey.leaves.values()
            texts = [at for at in leaves if "text" in (at.usual.kind, at.usual.dtype)]
            suspects = [
                *refused,
                *(FieldFact("text refused", sorted(t.shapes), at=t) for t in texts),
            ]
            if blamed := [fact for fact in suspects[:MOST_SUSPECTS] if self._causes(fact, error)]:
                return list(blamed)
        return [Fact("collate error", failing, error)]

    def batches_of_rejects(self) -> list[Fact]:
        """A function that filters samples out may fail when shuffling leaves it none."""
        if not self.source.shuffles:
            return []
        for fact in self.survey.facts:
            odd = set(fact.odd) if fact.kind in ("refused", "empty") and fact.groups else set()
            rejects = [sample for place, sample in self.kept.items() if place in odd]
            is_likely = rejects and self._chance_of_a_whole_batch(len(odd)) > UNLIKELY
            if is_likely and (error := self._try(rejects[:1]).error):
                return [Fact("batch of rejects", fact.odd, error)]
        return []

    def _chance_of_a_whole_batch(self, rejects: int) -> float:
        """That some batch of an epoch holds only samples from among this many."""
        count, size = len(self.survey.places), self.source.batch_size

        def of_one_batch(size: int) -> float:
            if getattr(self.source.sampler, "replacement", False):
                return (rejects / count) ** size
            return math.comb(rejects, size) / max(math.comb(count, size), 1)

        return count // size * of_one_batch(size) + of_one_batch(self.source.last_batch_size)

    @property
    def _size(self) -> int:
        size = self.source.batch_size
        is_single = self.source.batching is Batching.SINGLE
        return size if is_single or 1 < size <= LARGEST_TRIAL else 4

    @cached_property
    def _usual(self) -> Outcome:
        """The outcome for copies of one sample, between which nothing differs."""
        samples = [sample for sample in self.kept.values() if sample is not None]
        return self._try(samples[:1]) if samples else Outcome()

    def _try(self, samples: list[Any]) -> Outcome:
        """Collate these samples, repeated until they fill a batch."""
        given = [
            copied(sample) for sample in (samples * self._size)[: max(self._size, len(samples))]
        ]
        try:
            with _Promotions() as promotions:
                batch = self.source.collate(
                    given[0] if self.source.batching is Batching.NONE else given
                )
        except Exception as error:
            return Outcome(describe(error))
        return Outcome("", batch, promotions.dtypes)

    def _in_both_orders(self, pair: list[Any]) -> list[Outcome]:
        return [self._try(pair), self._try(pair[::-1])]

    def _pairs(self, fact: FieldFact) -> Iterator[tuple[int, int]]:
        """A sample of the largest group, with one from each of a few others."""
        largest_first = sorted(fact.groups.values(), key=len, reverse=True)
        kept = (next((p for p in places if p in self.kept), None) for places in largest_first)
        found = [place for place in kept if place is not None]
        return ((found[0], other) for other in found[1:4])

    def _fails_on_it_alone(self, fact: FieldFact, pair: list[Any], errors: list[str]) -> bool:
        """Whether the same error comes if the two samples differ in this field only."""
        for good, other in pair, pair[::-1]:
            if not self._try([good]).error:
                mixed = put(good, fact.at.path, get(other, fact.at.path))
                outcomes = self._in_both_orders([good, mixed])
                return any(_gist(outcome.error) in map(_gist, errors) for outcome in outcomes)
        return False

    def _is_passed_on(self, fact: FieldFact, outcome: Outcome, places: set[int]) -> bool:
        """Whether both values are in the batch as they were, or torch was left to pick a dtype."""
        outlines = [o for o, found in fact.at.outlines.items() if not places.isdisjoint(found)]
        given = {(outline.shape, outline.dtype) for outline in outlines}
        arrays = (x for x in arrays_in(outcome.batch) if not getattr(x, "is_nested", False))
        returned = {(tuple(x.shape), dtype_name(x.dtype)) for x in arrays}
        is_promoted = fact.kind == "dtypes differ" and {d for _, d in given} <= outcome.promoted
        return len(given) == 2 and (given <= returned or is_promoted)

    def _causes(self, suspect: FieldFact, error: str) -> bool:
        """Whether the error goes, or moves on to another value, if this field is a tensor."""
        sample = next(sample for sample in self.kept.values() if sample is not None)
        after = self._try([put(sample, suspect.at.path, torch.zeros(1))]).error
        return not after or (after != error and explained(after).family in ABOUT_VALUES)


class _Promotions(TorchFunctionMode):
    """Notes the dtypes in any list of unlike tensors that is given to torch, as in a stack."""

    dtypes: frozenset[str] = frozenset()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if args and isinstance(args[0], list | tuple):
            dtypes = {dtype_name(part.dtype) for part in args[0] if isinstance(part, Tensor)}
            self.dtypes |= dtypes if len(dtypes) > 1 else set()
        return func(*args, **(kwargs or {}))


def _gist(error: str) -> str:
    """An error without its numbers, which differ from batch to batch."""
    return re.sub(r"[-\d\[\](), ]+", "", error)
