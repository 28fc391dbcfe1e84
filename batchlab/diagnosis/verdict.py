"""Decide which facts count for the loader as it is configured."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from batchlab.diagnosis.facts import Fact, FieldFact
from batchlab.diagnosis.field import Places, grouped, outliers
from batchlab.diagnosis.own_collate import OwnCollate
from batchlab.diagnosis.pairs import unlike_their_image
from batchlab.diagnosis.scan.source import Batching, has_own_getitems
from batchlab.diagnosis.survey import Survey

ALONE = "With batch_size=1 there is no error, but any larger batch would fail."
NOT_HANDLED = "Your collate function does not deal with that."


def facts_that_count(survey: Survey) -> list[Fact]:
    """Those that this loader does not deal with, and its collate function's own."""
    if _is_already_batched(survey):
        return []
    own = OwnCollate(survey) if survey.source.has_own_collate else None
    if own and (misuse := own.misuse()):
        return [Fact("collate misuse", detail=misuse)]

    pairs = list(unlike_their_image(survey))
    # Masks that were left out of a resize differ in size for that reason alone.
    left_behind = {fact.at.path for fact in pairs if not fact.is_warning}
    facts = (f for f in survey.facts if f.kind != "sizes differ" or f.at.path not in left_behind)
    counted: list[Fact] = [kept for fact in facts if (kept := _counted(fact, survey, own))]
    counted += pairs

    failures = survey.scan.failures
    if own and (own.failures or failures) and not any(map(_can_raise, counted)):
        counted += own.unexplained()
    elif failures and not any(map(_can_raise, counted)):
        counted.append(Fact("collate error", failures[0].places, failures[0].error))
    elif own and not failures:
        counted += own.batches_of_rejects()
    return counted


def _counted(fact: FieldFact, survey: Survey, own: OwnCollate | None) -> Fact | None:
    """The fact, perhaps as a warning, or None if this loader deals with it."""
    scan, batching = survey.scan, _batching(survey)
    if fact.kind == "box formats differ":  # they are wrong however they are batched
        return fact
    if fact.kind == "empty":  # it raises nothing if it is padded, or is not joined
        empty = set(fact.odd)
        has_failed = any(empty.intersection(batch.places) for batch in scan.failures)
        is_stacked = not own and batching is Batching.ANY
        return replace(fact, is_warning=not (has_failed or is_stacked))
    if batching is Batching.NONE:
        return fact if fact.detail == "strides" and not own else None
    if fact.kind == "plain list":
        is_short = fact.at.usual.shape in ((1,), (2,))  # such as a height and a width
        return replace(fact, is_warning=is_short) if not own or own.transposes(fact) else None
    if fact.kind == "extra axis":
        return fact if not own or own.keeps_the_extra_axis(fact) else None
    if fact.kind == "refused" and not own:
        return fact
    if batching is Batching.SINGLE:
        return None if own else replace(fact, is_warning=True, remark=ALONE)

    if batching is Batching.PLANNED:
        strays = {place for groups in _mixed(fact, scan.planned) for place in outliers(groups)}
        if not strays:
            return None
        if fact.kind == "sizes differ" and len(strays) < len(fact.odd or fact.at.shapes) / 2:
            fact = replace(fact, odd=sorted(strays))
    if own:
        passed = (batch.places for batch in scan.collated if not batch.error)
        if fact.kind == "sizes differ" and any(_mixed(fact, passed)):
            return None
        return replace(fact, remark=NOT_HANDLED) if own.trips_on(fact) else None
    # A dataset that loads a batch at once may make its samples agree.
    return None if has_own_getitems(survey.source.dataset) and not scan.failures else fact


def _batching(survey: Survey) -> Batching:
    batching, planned = survey.source.batching, survey.scan.planned
    is_single = batching is Batching.PLANNED and all(len(batch) == 1 for batch in planned)
    return Batching.SINGLE if is_single else batching


def _mixed(fact: FieldFact, batches: Iterable[Places]) -> Iterator[dict[Any, Places]]:
    """The fact's groups within each batch that has more than one of them."""
    group = {place: key for key, places in fact.groups.items() for place in places}
    within = (grouped((p, group[p]) for p in batch if p in group) for batch in batches)
    return (groups for groups in within if len(groups) > 1)


def _can_raise(fact: Fact) -> bool:
    if isinstance(fact, FieldFact) and fact.kind == "unlike its image":
        return fact.at.is_ragged and not fact.is_warning
    return not fact.is_warning and fact.kind not in ("box formats differ", "plain list")


def _is_already_batched(survey: Survey) -> bool:
    """Whether a bare stream's fields differ only in a shorter first axis at its very end."""

    def is_short_at_the_end(fact: FieldFact) -> bool:
        is_first_axis = fact.axes == (0,) and len(fact.groups) == 2
        return is_first_axis and fact.groups[min(fact.groups)] == survey.places[-1:]

    found = [fact for fact in survey.facts if fact.kind != "plain list"]
    is_bare_stream = survey.source.loader is None and survey.source.is_stream
    return is_bare_stream and bool(found) and all(map(is_short_at_the_end, found))
