"""Decide which faults count for the loader as it is configured."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from batchlab.diagnosis.axes import channel_axis
from batchlab.diagnosis.explaining import explain
from batchlab.diagnosis.faults import SPATIAL, Fault
from batchlab.diagnosis.scan import Scan
from batchlab.diagnosis.source import Batching
from batchlab.diagnosis.trials import CollateTrials

AT_SIZE_ONE = " At batch_size=1 that raises nothing, but any larger batch would fail."
KEEP_APART = """\
# It gets a list of samples. Start from this one, which stacks nothing.
def collate_fn(batch):
    return {}"""
WITH_SETTINGS = """\
# The loader passes only the list of samples. Give your other arguments like this:
collate_fn = partial(my_collate, setting=value)"""


def judge(scan: Scan, faults: list[Fault]) -> list[Fault]:
    """Those of a survey's faults that this loader does not deal with, and the loader's own."""
    batching, collate = scan.source.batching, scan.source.own_collate
    if batching is Batching.PLANNED:
        faults = list(_that_meet(scan, faults))
    if scan.trials:
        counted = [fault for fault in faults if _survives(fault, scan.trials)]
        counted = [_with_error(fault, scan.trials) for fault in counted]
        counted += _collate_faults(scan.trials, faults, counted, _template(scan))
    elif collate is not None:
        message = (
            f"collate_fn is a {type(collate).__name__}, not a function. "
            "Pass the function's name, with no parentheses after it."
        )
        counted = [Fault("collate-fn", None, [], message, advice=_template(scan))]
    elif batching is Batching.NONE:
        counted = [fault for fault in faults if fault.cause == "strides" or _is_always_wrong(fault)]
    elif scan.is_one_at_a_time:
        counted = list(map(_at_size_one, faults))
    else:
        counted = faults
    return [*load_errors(scan.errors), *counted]


def _template(scan: Scan) -> str:
    if scan.trials and "required positional argument" in scan.trials.error:
        return WITH_SETTINGS
    kinds = {outline.kind for outline in scan.outlines if outline}
    by_key = "{key: [sample[key] for sample in batch] for key in batch[0]}"
    return KEEP_APART.format(
        by_key if "dict" in kinds else "tuple(zip(*batch))" if "list" in kinds else "batch"
    )


def _with_error(fault: Fault, trials: CollateTrials) -> Fault:
    if fault.field and any(path == fault.field.path for path, _ in trials.blamed):
        return replace(fault, message=f"{fault.message} Your collate function fails on that.")
    return fault


def load_errors(errors: dict[str, list[int]]) -> Iterator[Fault]:
    if errors:
        first = sorted(errors, key=lambda error: -len(errors[error]))[:3]
        more = f" There are {len(errors) - 3:,} more messages." if len(errors) > 3 else ""
        places = sorted(place for group in errors.values() for place in group)
        if all(error.startswith("IndexError") for error in errors):
            more += " Check that __len__ is not too large."
        yield Fault("load-error", None, places, f"Loading raised {'; '.join(first)}.{more}")


def _is_always_wrong(fault: Fault) -> bool:
    """Whether a model would stumble on it even if no two samples were ever joined."""
    is_unreadable = fault.field is not None and any(
        outline.flaw == "unreadable" for outline in fault.field.outlines
    )
    is_box_format = fault.cause == "layout" and not fault.aspects
    is_broken = fault.cause == "type" and is_unreadable and not fault.rule
    return fault.cause == "pair" or is_box_format or is_broken


def _at_size_one(fault: Fault) -> Fault:
    if not fault.camps:
        return fault
    return replace(fault, message=fault.message + AT_SIZE_ONE, may_be_intended=True)


def _that_meet(scan: Scan, faults: list[Fault]) -> Iterator[Fault]:
    """Leave out differences between samples that the sampler keeps apart."""
    is_single, batches = scan.is_one_at_a_time, scan.batches
    if not is_single and any(fault.camps for fault in faults):
        batches = [*batches, *map(scan.places, scan.source.later_batches())]
    for fault in faults:
        camp = {place: number for number, places in enumerate(fault.camps) for place in places}
        strays, meet = set(), False
        for batch in batches if camp else []:
            counts = Counter(camp[place] for place in batch if place in camp)
            if len(counts) > 1:
                usual, meet = counts.most_common(1)[0][0], True
                strays |= {place for place in batch if camp.get(place, usual) != usual}
        if meet and fault.cause in SPATIAL and len(strays) < len(fault.odd):
            yield replace(fault, odd=sorted(strays))
        elif meet or is_single or not camp or _is_passed_on(fault, scan.trials):
            yield fault


def _survives(fault: Fault, trials: CollateTrials) -> bool:
    if fault.field is None or _is_always_wrong(fault):
        return True
    if fault.cause == "transposed-list":
        return fault.field.path in trials.transposed
    is_blamed = any((fault.field.path, aspect) in trials.blamed for aspect in fault.aspects)
    return is_blamed or _is_passed_on(fault, trials)


def _is_passed_on(fault: Fault, trials: CollateTrials | None) -> bool:
    """Whether the collate function hands the model a difference that no model expects."""
    if trials is None or fault.field is None:
        return False
    field = fault.field
    is_image = channel_axis(field.usual.shape) is not None and not field.is_named("mask")
    is_image = is_image and field.usual.dtype != "bool" and field.path[:1] != (1,)
    if fault.cause not in ("rank", "dtype", *(("channels", "layout") if is_image else ())):
        return False
    return any((field.path, aspect) in trials.passed_on for aspect in fault.aspects)


def _collate_faults(
    trials: CollateTrials, found: list[Fault], counted: list[Fault], advice: str
) -> list[Fault]:
    """What is wrong with the function itself, if the data does not explain its failures."""
    if trials.misshapen:
        return [Fault("collate-fn", None, [], f"collate_fn {trials.misshapen}", advice=advice)]
    blamed = {path for path, _ in trials.blamed}
    if not trials.error or any(fault.field and fault.field.path in blamed for fault in counted):
        return []
    explanation = explain(trials.error)
    if explanation and explanation.family in ("unbatchable-type", "strides"):
        refused = [f for f in found if f.cause in ("none", "type", "strides") and not f.camps]
        if named := [f for f in refused if _is_named_by(trials.error, f)] or refused:
            return named
    message, alone = f"collate_fn raised {trials.error}.", trials.failing_alone
    if alone and len(alone) < len(trials.failing):
        message += " It fails on these samples in any company."
        advice = "# Mend these samples, or teach collate_fn to take them.\n" + advice
        return [Fault("collate-fn", None, sorted(set(alone)), message, advice=advice)]
    return [Fault("collate-fn", None, sorted(set(trials.failing)), message, advice=advice)]


def _is_named_by(error: str, fault: Fault) -> bool:
    names = {
        "PIL" if o.flaw == "image" else o.type
        for o in (fault.field.outlines if fault.field else ())
        if o.flaw
    }
    return any(name in error for name in names) or (fault.cause == "strides" and "stride" in error)
