"""Put the facts, their answers and the fix into a report."""

from collections.abc import Hashable, Iterator, Mapping
from textwrap import indent
from typing import Any

from torch.utils.data import DataLoader

from batchlab.batching.collate import FieldPath
from batchlab.diagnosis.facts import Fact, FieldFact
from batchlab.diagnosis.field import Field
from batchlab.diagnosis.fix_code import Code, write_code
from batchlab.diagnosis.remedies import Fix
from batchlab.diagnosis.report.finding import Finding, make_finding
from batchlab.diagnosis.report.merge import Entry, merged
from batchlab.diagnosis.report.naming import files_of
from batchlab.diagnosis.report.render import Block
from batchlab.diagnosis.report.report import Report, Spread
from batchlab.diagnosis.roles import ROLES
from batchlab.diagnosis.rules import CAUSES, look_up
from batchlab.diagnosis.scan.samples import get
from batchlab.diagnosis.scan.source import BARE_BATCH
from batchlab.diagnosis.survey import Survey
from batchlab.errors.text import first_few, plural

MOST_NAMED = 3  # other fields that a message spells out
MOST_READ = 2  # findings whose likely roles are listed
RANDOM = "loading is random, and each sample was seen once. Other draws may fail"
NOT_CHECKED = (
    "the values, such as their range, or whether masks and boxes line up with their image; "
    "and whether your model ignores any padding"
)


def write_report(
    survey: Survey, facts: list[tuple[Fact, Survey]], given_roles: Mapping[FieldPath, str]
) -> Report:
    """Each fact comes with the survey that showed it."""
    scan, source = survey.scan, survey.source
    entries = [Entry(fact, look_up(fact, seen_in), seen_in) for fact, seen_in in facts]
    faults = merged([entry for entry in entries if not entry.fact.is_warning])
    warnings = merged([entry for entry in entries if entry.fact.is_warning])
    code = _code([entry for group in faults for entry in group], survey)

    summary = {} if faults else {"Checked": _checked(survey), "Not checked": NOT_CHECKED}
    if source.has_own_collate and not faults:
        summary["Not checked"] += ". Your collate function runs, but its result may still be wrong"
    if scan.is_random:
        summary["Not seen"] = RANDOM
    blocks = [*_on_the_code(code, survey)] if code else []
    if faults and not code:
        blocks.append(Block("Make the change above in your own code, and diagnose again."))
    has_a_bug = any(entry.answer.fix is None for group in faults for entry in group)  # to fix first
    unsure = [group for group in faults if group[0].answer.likely_roles and not has_a_bug]
    blocks += [block for group in unsure[:MOST_READ] for block in _readings(group, given_roles)]
    if len(unsure) > 1:
        blocks.append(Block("Put the roles of all fields into one dict."))
    unread = f"the other {source.length - len(scan.indices):,}" if source.length else "the rest"
    return Report(
        findings=[_finding(group, code.text if code else "") for group in faults],
        warnings=[_finding(group, "") for group in warnings],
        checked=len(scan.indices),
        fix=code.text if code else "",
        loop_changes=code.loop_changes if code else (),
        _stopped=f"{scan.stopped}, so nothing is known of {unread}" if scan.stopped else "",
        _summary=summary,
        _spread=_spread(survey, [group[0].fact for group in faults + warnings]),
        _blocks=tuple(blocks),
        _names=_names_for(code, survey),
    )


def _code(faults: list[Entry], survey: Survey) -> Code | None:
    """Only if every fault has a fix, so that what is pasted gives a whole epoch."""
    fixes: dict[FieldPath, list[Fix]] = {}
    left_out: set[int] = set()
    for fact, answer, _ in sorted(faults, key=lambda e: list(CAUSES).index(e.answer.cause)):
        if answer.fix is None:
            return None
        if isinstance(fact, FieldFact) and answer.fix.join != "leave out":
            fixes.setdefault(fact.at.path, []).append(answer.fix)
        else:
            left_out.update(fact.odd)
    return write_code(fixes, left_out, survey) if faults else None


def _on_the_code(code: Code, survey: Survey) -> Iterator[Block]:
    if not code.makes_a_loader:
        where = "Pass collate_fn=fixed_collate where you make your loader."
    elif survey.source.loader is None:
        where = "Paste it below `loader = DataLoader(dataset, batch_size=4)`."
    else:
        where = "Paste it below the line that makes your `loader`."
    yield Block(f"This code does that. {where}", code.text)
    for change in code.loop_changes:
        sentence, _, lines = change.partition("\n")
        yield Block(f"Change your loop: {sentence}", indent(lines, "    "))


def _names_for(code: Code | None, survey: Survey) -> dict[str, Any] | None:
    """What the code needs in order to make a loader."""
    if not code or not code.makes_a_loader:
        return None
    source = survey.source
    is_bare = source.loader is None
    return {"loader": DataLoader(source.dataset, BARE_BATCH) if is_bare else source.loader}


def _readings(group: list[Entry], given: Mapping[FieldPath, str]) -> Iterator[Block]:
    lead, survey = group[0], group[0].survey
    fields = [fact.at for fact, _, _ in group if isinstance(fact, FieldFact)]
    fields = [at for at in fields if at.is_array and not survey.role(at)][: 1 + MOST_NAMED]
    yield Block(
        f"The shapes do not say what {fields[0]} is. For the fix that the lessons teach, give "
        "diagnose its role."
    )
    for role in lead.answer.likely_roles:
        roles = {**given, **{at.path: _beside(role, at) for at in fields}, fields[0].path: role}
        argument = {_shortest(path): name for path, name in roles.items()}
        sentence = f"If it is {ROLES[role].description}: roles={argument!r}"
        yield Block(sentence, lesson=ROLES[role].lesson, is_an_item=True)


def _beside(role: str, at: Field) -> str:
    """The likely role of a field whose size moves with one of this role."""
    family = ROLES[role].family
    if family == "rows":
        return "objects"
    if at.is_integer and at.usual.shape[0] != 3:
        return "mask" if family == "image" else "labels"
    return {"photo": "picture", "mask": "picture", "labels": "sequence"}.get(role, role)


def _shortest(path: FieldPath) -> Hashable:
    return path[0] if len(path) == 1 and not isinstance(path[0], tuple) else path


def _finding(group: list[Entry], code: str) -> Finding:
    fact, answer, survey = group[0]
    indices = survey.scan.indices
    are_numbers = all(type(indices[place]) is int for place in fact.odd)
    odd = sorted(fact.odd, key=indices.__getitem__ if are_numbers else None)
    return make_finding(
        cause=answer.cause,
        field=fact.at.path if isinstance(fact, FieldFact) else None,
        indices=[indices[place] for place in odd],
        files=files_of(odd, fact, survey),
        message=" ".join(_message(group)),
        advice=" ".join(_advice(group)),
        lesson=answer.lesson or CAUSES[answer.cause],
        code=code,
    )


def _message(group: list[Entry]) -> Iterator[str]:
    lead, *others = group
    yield lead.answer.message
    alike = [entry.fact for entry in others if entry.fact.kind == lead.fact.kind]
    if names := [str(fact.at) for fact in alike if isinstance(fact, FieldFact)]:
        link = "Its size moves with" if lead.fact.kind == "sizes differ" else "The same goes for"
        yield f"{link} {first_few(names, MOST_NAMED)}."
    unlike = [entry.answer.message for entry in others if entry.fact.kind != lead.fact.kind]
    yield from (f"In the same samples, {message}" for message in unlike[:MOST_NAMED])
    if lead.fact.remark:
        yield lead.fact.remark


def _advice(group: list[Entry]) -> Iterator[str]:
    """The lead's, and then that of any field which needs something else."""
    said: set[str] = set()
    for fact, answer, _ in group:
        words = answer.fix.words if answer.fix else answer.advice
        if not said:
            yield f"{answer.advice} {answer.fix.words if answer.fix else ''}".strip()
        elif words not in said and len(said) <= MOST_NAMED and isinstance(fact, FieldFact):
            yield f"For {fact.at}: {words}"
        said.add(words)


def _checked(survey: Survey) -> str:
    def described(at: Field) -> str:
        shape = "of several shapes" if at.is_ragged else list(at.usual.shape) if at.rank else ""
        dtype = at.usual.dtype if at.is_array or at.usual.kind == "tensor" else at.usual.type
        return f"{at} ({f'{dtype} {shape}'.strip()})"

    named = first_few([described(at) for at in survey.leaves.values()], 6) or "each sample"
    batches = plural(len(survey.scan.collated), "call")
    return f"the type, dtype and shape of {named}; and {batches} of the collate function"


def _spread(survey: Survey, facts: list[Fact]) -> Spread | None:
    """The sizes of the field that is most at fault, or else of the first that has any."""
    arrays = {at.path: at for at in survey.arrays}
    if not arrays:
        return None
    about = [fact for fact in facts if isinstance(fact, FieldFact) and fact.at.path in arrays]
    field = arrays[about[0].at.path] if about else survey.arrays[0]
    axis = about[0].axes[0] if about and about[0].axes else 0
    is_picture = survey.axes(field).count("side") >= 2

    indices, sizes = survey.scan.indices, {}
    for place, shape in field.shapes.items():
        if type(indices[place]) is int and axis < len(shape):
            sizes[indices[place]] = (
                survey.sides(field, shape)[-2:] if is_picture else (shape[axis],)
            )
    shown = field if is_picture else survey.arrays[0]
    odd = {place for fact in facts for place in fact.odd} if "side" in survey.axes(shown) else set()
    kept = (place for place in survey.scan.kept if place in odd and type(indices[place]) is int)
    pictures = {indices[place]: get(survey.scan.kept[place], shown.path) for place in kept}
    return Spread(f"Sizes of {field}", sizes, pictures) if sizes else None
