"""Put the evidence and the fix into a report."""

import re
from collections.abc import Iterator
from typing import Any

from torch.utils.data import DataLoader

from batchlab.diagnosis.causes import CAUSES, look_up
from batchlab.diagnosis.evidence import Evidence
from batchlab.diagnosis.mismatches import Places, outliers
from batchlab.diagnosis.report.report import Finding, Report, Spread, finding
from batchlab.diagnosis.scan.loader import BARE_BATCH, Batching, Source
from batchlab.diagnosis.scan.state import preserved
from batchlab.diagnosis.survey import Survey
from batchlab.diagnosis.trial import Fix, code
from batchlab.fixes.fields import get

MOST_FILES = 10_000  # named in one finding, since each may need its header read


def write_report(
    source: Source,
    survey: Survey,
    found: list[Evidence],
    fixes: tuple[Fix | None, Fix | None],
    obstacle: Evidence | None,
) -> Report:
    """`fixes` holds the fix, and the one that keeps every pixel if the first does not."""
    scan, fix = survey.scan, code(fixes[0].steps) if fixes[0] else ""
    faults = list(_merged([e for e in found if not e.fact.is_warning]))
    cautions = list(_merged([e for e in found if e.fact.is_warning]))
    stopped = scan.stopped
    if stopped:
        unread = f"the other {source.length - len(scan.indices):,}" if source.length else "the rest"
        stopped += f", so nothing is known of {unread}"
    notes = {}
    if scan.is_random:
        notes["Not seen"] = "loading is random, and each sample was seen once. Other draws may fail"
    loader = source.loader
    if loader is None and fix:
        loader = (
            DataLoader(source.dataset, BARE_BATCH)
            if not source.is_stream or hasattr(source.dataset, "__getitem__")
            else None
        )
    return Report(
        [_finding(group, fix) for group in faults],
        [_finding(group, "") for group in cautions],
        len(scan.indices),
        stopped,
        notes,
        _spread(source, survey, found),
        fix if loader is not None else "",
        tuple(_blocks(faults, fixes if loader is not None else (None, None), obstacle, source)),
        loader,
    )


def _odd(e: Evidence) -> Places:
    """The samples at fault. All the sides of a picture count as one."""
    if e.meaning == "side" and e.source.batching is not Batching.PLANNED:
        return outliers(e.sizes)
    is_colour = e.meaning == "channels" and e.role.name == "photo" and 3 in e.fact.groups
    is_tied = is_colour and len(e.fact.groups[3]) == max(map(len, e.fact.groups.values()))
    return outliers(e.fact.groups, 3) if is_tied else e.fact.odd


def _merged(found: list[Evidence]) -> Iterator[list[Evidence]]:
    """Facts with one root, each group led by its most serious."""
    groups: list[list[Evidence]] = []
    odd = {id(e): _odd(e) for e in found}
    for e in found:
        kin = (g for g in groups if _has_same_root(g[0], e, odd[id(g[0])] == odd[id(e)]))
        if group := next(kin, None):
            group.append(e)
        else:
            groups.append([e])
    return iter(groups)


def _has_same_root(lead: Evidence, e: Evidence, has_same_samples: bool) -> bool:
    if not (e.at.outlines and lead.at.outlines):
        return False
    if e.fact.partner and lead.meaning == "side":  # images that were left out of a resize
        return e.fact.partner.path == lead.at.path and len({*e.at.shapes.values()}) == 1
    if (lead.what, lead.meaning, lead.detail) == (e.what, e.meaning, e.detail):
        is_graph = e.meaning == "rows" and e.survey.with_role("edges")
        is_text = e.meaning == "time" and e.sibling("input_ids")
        return bool(has_same_samples or is_graph or is_text or lead.at.path == e.at.path)
    is_few = 2 * len(e.fact.odd) < len(e.survey.scan.indices)
    return has_same_samples and is_few and not (lead.meaning and e.meaning)


def _finding(group: list[Evidence], fix: str) -> Finding:
    e = group[0]
    row, odd = look_up(e), _odd(e)
    message = row.message.format(e=e)
    if others := list(dict.fromkeys(str(o.at) for o in group if o.at.path != e.at.path)):
        more = f" and {len(others) - 3} more" if len(others) > 3 else ""
        message += f" It also affects {', '.join(others[:3])}{more}."
    if e.fact.is_undrawn:
        message += " This loader's sampler does not draw them."
    elif e.fact.is_warning and e.fact.groups:
        message += " One at a time that raises nothing, but any larger batch would fail."
    elif e.has_own_collate and e.fact.groups:
        message += " Your collate function does not deal with that."
    indices = [e.survey.scan.indices[place] for place in odd]
    if all(type(index) is int for index in indices):
        indices, odd = sorted(indices), [place for _, place in sorted(zip(indices, odd))]
    files = e.files(odd[:MOST_FILES]) + [""] * len(odd[MOST_FILES:])
    samples = (e.at.path if e.at.outlines else None, indices, files)
    return finding(
        row.cause, samples, (message, row.advice.format(e=e), row.lesson or CAUSES[row.cause]), fix
    )


def _blocks(
    faults: list[list[Evidence]],
    fixes: tuple[Fix | None, Fix | None],
    obstacle: Evidence | None,
    source: Source,
) -> Iterator[tuple[str, str]]:
    fix, whole = fixes
    known = {(e.at.path, e.what, e.meaning) for group in faults for e in group}
    behind = {}
    for e in [*(fix.uncovered if fix else []), *([obstacle] if obstacle and not fix else [])]:
        is_ours = e.at.path[-1:] == ("attention_mask",) and e.at.path not in e.first.leaves
        if (key := (e.at.path, e.what, e.meaning)) not in known and not is_ours:
            row = look_up(e)
            # Its counts are of the few samples tried, so they are left out.
            message = re.sub(r" in \d+( samples?)?(?=[,.])", "", row.message.format(e=e))
            behind[key] = f"{message} {row.advice.format(e=e)}"
    if behind:
        yield f"Behind that: {' '.join(list(behind.values())[:3])}", ""
    if fix:
        place = f"`loader = {'DataLoader(dataset, ...)' if source.loader is None else '...'}`"
        yield f"Or paste this below {place}. It was tried on {fix.tried} samples.", code(fix.steps)
    elif faults:
        yield "No code is offered, since only a change of your own can mend this safely.", ""
    if fix and whole:
        lines = [
            line.strip()
            for line in code(whole.steps).splitlines()[3:-1]
            if line not in code(fix.steps)
        ]
        yield "To keep every pixel, use this in place of the resize.", "\n".join(lines)


def _spread(source: Source, survey: Survey, found: list[Evidence]) -> Spread | None:
    """The sizes of the field that is most at fault, or else of the first that has any."""
    sized = {path: leaf for path, leaf in survey.leaves.items() if leaf.usual.shape}
    if not sized:
        return None
    leaf = sized[next((e.at.path for e in found if e.at.path in sized), next(iter(sized)))]
    role, indices = survey.role(leaf), survey.scan.indices
    is_plane = role.axes.count("side") >= 2
    axis = next((e.fact.axis for e in found if e.what == "axis" and e.at.path == leaf.path), 0)
    sizes = {
        indices[place]: role.sides(shape)[-2:] if is_plane else shape[axis : axis + 1]
        for place, shape in leaf.shapes.items()
        if isinstance(indices[place], int) and len(shape) > axis
    }

    has_picture = is_plane or "side" in survey.role(next(iter(sized.values()))).axes

    def preview(index: int) -> Any:
        with preserved(source.dataset):
            sample = source.dataset[index] if has_picture and not source.is_stream else None
        return get(sample, leaf.path if is_plane else next(iter(sized)))

    return Spread(f"Sizes of {leaf}", sizes, preview) if sizes else None
