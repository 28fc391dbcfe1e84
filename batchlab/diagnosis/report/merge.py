"""Gather the facts that have one root cause, and put the most serious first."""

from collections.abc import Hashable, Iterator
from math import gcd
from typing import NamedTuple

from batchlab.diagnosis.facts import Fact, FieldFact
from batchlab.diagnosis.rules import CAUSES, Answer
from batchlab.diagnosis.survey import Survey

# Among sizes, lengths and counts, the fields keep their own order.
_AS_SERIOUS_AS_SIZE = ("orientation", "short-edge", "count", "length")


class Entry(NamedTuple):
    fact: Fact
    answer: Answer
    survey: Survey


def merged(entries: list[Entry]) -> list[list[Entry]]:
    groups: list[list[Entry]] = []
    with_sign: dict[Hashable, list[Entry]] = {}
    for entry in sorted(entries, key=_seriousness):
        signs = list(_signs(entry))
        group = next((with_sign[sign] for sign in signs if sign in with_sign), None)
        if group is None:
            groups.append(group := [])
        group.append(entry)
        for sign in signs:
            with_sign.setdefault(sign, group)
    return groups


def _seriousness(entry: Entry) -> int:
    cause = entry.answer.cause
    return list(CAUSES).index("size" if cause in _AS_SERIOUS_AS_SIZE else cause)


def _signs(entry: Entry) -> Iterator[Hashable]:
    """Two facts that share a sign are one finding."""
    fact = entry.fact
    if not isinstance(fact, FieldFact):
        return
    if fact.kind == "sizes differ":  # along some axis, in proportion, in every sample
        shapes = sorted(fact.at.shapes.items())
        for axis in fact.axes:
            sizes = [shape[axis] if axis < len(shape) else 0 for _, shape in shapes]
            divisor = gcd(*sizes) or 1
            yield "moves", tuple(size // divisor for size in sizes)
    if 0 < len(fact.odd) <= len(entry.survey.places) / 2:  # the same few samples
        yield "few", frozenset(fact.odd)
    elif fact.odd:
        yield fact.kind, fact.detail, frozenset(fact.odd)
