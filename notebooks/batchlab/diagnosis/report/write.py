"""Put the causes and the fix into a report."""

import re
from collections.abc import Iterator
from typing import Any

from torch.utils.data import DataLoader

from batchlab.batching.collate import spell
from batchlab.diagnosis.causes import Cause
from batchlab.diagnosis.facts import AxisDiffers, Difference
from batchlab.diagnosis.report.finding import Finding, make_finding
from batchlab.diagnosis.report.merge import merged
from batchlab.diagnosis.report.report import Report
from batchlab.diagnosis.report.spread import Spread
from batchlab.diagnosis.scan.loader import BARE_BATCH
from batchlab.diagnosis.scan.state import preserved
from batchlab.diagnosis.survey import Survey
from batchlab.diagnosis.trial import Trial
from batchlab.fixes.fields import get

MOST_FILES = 10_000  # named in one finding, since each may need its header read
MOST_NAMED = 3  # other fields, or hidden faults, that a message spells out
RANDOM = "loading is random, and each sample was seen once. Other draws may fail"


def write_report(survey: Survey, causes: list[Cause], trial: Trial) -> Report:
    scan, source, loader = survey.scan, survey.source, survey.source.loader
    if loader is None and hasattr(source.dataset, "__getitem__"):
        loader = DataLoader(source.dataset, BARE_BATCH)
    fix = ""
    if trial.steps and loader is not None:
        lines = "".join(f"    {step.code()}\n" for step in trial.steps)
        fix = f"from batchlab import fixes\nloader = fixes.apply(\n    loader,\n{lines})"
    faults = [cause for cause in causes if not cause.fact.is_warning]
    warnings = [cause for cause in causes if cause.fact.is_warning]
    unread = f"the other {source.length - len(scan.indices):,}" if source.length else "the rest"
    return Report(
        findings=[_finding(group, fix) for group in merged(faults)],
        warnings=[_finding(group, "") for group in merged(warnings)],
        checked=len(scan.indices),
        fix=fix,
        _stopped=f"{scan.stopped}, so nothing is known of {unread}" if scan.stopped else "",
        _summary={"Not seen": RANDOM} if scan.is_random else {},
        _spread=_spread(survey, causes),
        _blocks=tuple(_blocks(faults, trial, fix)),
        _loader=loader,
    )


def _finding(group: list[Cause], fix: str) -> Finding:
    lead, indices = group[0], group[0].scan.indices
    are_numbers = all(type(indices[place]) is int for place in lead.odd)
    odd = sorted(lead.odd, key=indices.__getitem__ if are_numbers else None)
    return make_finding(
        cause=lead.name,
        field=lead.path,
        indices=[indices[place] for place in odd],
        files=lead.files(odd[:MOST_FILES]) + [""] * len(odd[MOST_FILES:]),
        message=" ".join([lead.message(), *_remarks(group)]),
        advice=lead.advice(),
        lesson=lead.lesson(),
        code=fix,
    )


def _remarks(group: list[Cause]) -> Iterator[str]:
    lead, fact = group[0], group[0].fact
    others = [
        spell(path)
        for path in dict.fromkeys(c.path for c in group)
        if path not in (None, lead.path)
    ]
    if others:
        more = f" and {len(others) - MOST_NAMED} more" if len(others) > MOST_NAMED else ""
        yield f"It also affects {', '.join(others[:MOST_NAMED])}{more}."
    is_between_samples = isinstance(fact, Difference) and bool(fact.groups)
    if fact.is_undrawn:
        yield "This loader's sampler does not draw them."
    elif is_between_samples and fact.is_warning:
        yield "One at a time that raises nothing, but any larger batch would fail."
    elif is_between_samples and lead.survey.has_own_collate:
        yield "Your collate function does not deal with that."


def _blocks(faults: list[Cause], trial: Trial, fix: str) -> Iterator[tuple[str, str]]:
    """What is shown below the findings: each is a sentence, and code or nothing."""
    if behind := _behind(faults, trial):
        yield f"Behind that: {' '.join(behind[:MOST_NAMED])}", ""
    if fix:
        line = "DataLoader(dataset, ...)" if trial.first.source.loader is None else "..."
        tried = f"It was tried on {trial.samples_tried} samples."
        yield f"Or paste this below `loader = {line}`. {tried}", fix
        if lossless := [step.code() for step in trial.lossless if step not in trial.steps]:
            yield "To keep every pixel, use this in place of the resize.", "\n".join(lossless)
    elif faults:
        yield "No code is offered, since only a change of your own can mend this safely.", ""


def _behind(faults: list[Cause], trial: Trial) -> list[str]:
    """The words for each fault that showed only once another was fixed."""

    def kind(cause: Cause) -> tuple[Any, ...]:
        return cause.path, type(cause.fact), cause.survey.meaning(cause.fact)

    known, behind = set(map(kind, faults)), {}
    for cause in trial.behind:
        path = cause.path or ()
        is_added_by_the_fix = (
            path[-1:] == ("attention_mask",) and path not in trial.first.fields.leaves
        )
        if kind(cause) not in known and not is_added_by_the_fix:
            # Its counts are of the few samples tried, so they are left out.
            message = re.sub(r" in \d+( samples?)?(?=[,.])", "", cause.message())
            behind[kind(cause)] = f"{message} {cause.advice()}"
    return list(behind.values())


def _spread(survey: Survey, causes: list[Cause]) -> Spread | None:
    """The sizes of the field that is most at fault, or else of the first that has any."""
    arrays, source = survey.fields.arrays, survey.source
    if not arrays:
        return None
    field = next((f for cause in causes for f in arrays if f.path == cause.path), arrays[0])
    role = survey.fields.role(field)
    is_picture = role.axes.count("side") >= 2
    own_facts = (cause.fact for cause in causes if cause.path == field.path)
    axis = next((fact.axis for fact in own_facts if isinstance(fact, AxisDiffers)), 0)

    sizes = {}
    for place, shape in field.shapes.items():
        index = survey.scan.indices[place]
        if type(index) is int and axis < len(shape):
            sizes[index] = role.sides(shape)[-2:] if is_picture else (shape[axis],)
    shown = field if is_picture else arrays[0]
    can_show = "side" in survey.fields.role(shown).axes and not source.is_stream

    def preview(index: int) -> Any:
        with preserved(source.dataset):
            return get(source.dataset[index], shown.path) if can_show else None

    return Spread(f"Sizes of {field}", sizes, preview) if sizes else None
