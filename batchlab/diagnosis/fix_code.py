"""Write the fixes as plain PyTorch, and try that code once."""

from collections.abc import Iterator, Mapping, Sequence
from textwrap import indent
from typing import Any, NamedTuple

from torch.utils import data

from batchlab.batching.collate import FieldPath
from batchlab.diagnosis.collate_code import Collator, is_literal
from batchlab.diagnosis.remedies import Fix
from batchlab.diagnosis.scan.samples import copied
from batchlab.diagnosis.scan.source import Batching, Source
from batchlab.diagnosis.survey import Survey

# What a DataLoader does unless it is told otherwise.
DEFAULTS = {
    "drop_last": False,
    "pin_memory": False,
    "timeout": 0,
    "worker_init_fn": None,
    "multiprocessing_context": None,
    "generator": None,
    "persistent_workers": False,
    "in_order": True,
}
MOST_TRIED = 8  # samples


class Code(NamedTuple):
    text: str
    loop_changes: tuple[str, ...]
    makes_a_loader: bool


def write_code(
    fixes: Mapping[FieldPath, Sequence[Fix]], left_out: set[int], survey: Survey
) -> Code | None:
    """None if these fixes cannot be pasted, or do not work on the samples that were kept."""
    source = survey.source
    # Code of ours in place of the user's function would lose whatever else that does.
    if fixes and (source.has_own_collate or source.batching is Batching.NONE):
        return None
    if not all(is_literal(key) for path in fixes for key in path):
        return None
    indices = [survey.scan.indices[place] for place in left_out]
    if left_out and not _can_leave_out(indices, survey):
        return None

    text, blocks, changes = "import torch", [], []
    if fixes:
        collator = Collator(fixes, survey.whole.where(lambda outline: outline.kind != "none"))
        text, changes = collator.code(), collator.loop_changes()
        if not _runs(text, left_out, survey):
            return None
    makes_a_loader = _can_be_rebuilt(source)
    if left_out:
        blocks.append(_subset(sorted(indices), source))
        changes += _after_leaving_out(len(indices), source)
    if makes_a_loader:
        arguments = "\n".join(f"{line}," for line in _arguments(source, bool(fixes), bool(indices)))
        blocks.append(f"loader = torch.utils.data.DataLoader(\n{indent(arguments, '    ')}\n)")
    text += ("\n\n\n" if fixes else "\n\n") + "\n\n".join(blocks)
    return Code(text.rstrip(), tuple(changes), makes_a_loader)


def _runs(function: str, left_out: set[int], survey: Survey) -> bool:
    drawn = set(survey.places) - left_out
    samples = [sample for place, sample in survey.scan.kept.items() if place in drawn]
    names: dict[str, Any] = {}
    try:
        exec(function, names)
        for start in range(0, len(samples), MOST_TRIED):
            names["fixed_collate"](copied(samples[:1] + samples[start : start + MOST_TRIED]))
    except Exception:
        return False
    return bool(samples)


def _can_be_rebuilt(source: Source) -> bool:
    """A subclass or a wrapper, such as accelerate's, does more than its attributes show."""
    if source.given_loader is None:
        return not source.is_stream or isinstance(source.dataset, data.IterableDataset)
    return type(source.given_loader) is data.DataLoader


def _can_leave_out(indices: list[Any], survey: Survey) -> bool:
    """Any other sampler holds indices or weights that a Subset would shift."""
    source, sampler = survey.source, survey.source.sampler
    takes_each_once = type(sampler) in (type(None), data.SequentialSampler, data.DistributedSampler)
    if type(sampler) is data.RandomSampler:
        takes_each_once = not sampler.replacement and len(sampler) == source.length
    has_plain_batches = source.loader is None or source.loader.batch_size is not None
    is_known = not survey.scan.stopped and all(type(index) is int for index in indices)
    can_index = not source.is_stream and source.length is not None and has_plain_batches
    return takes_each_once and is_known and can_index and _can_be_rebuilt(source)


def _subset(indices: list[int], source: Source) -> str:
    return (
        f"assert len(loader.dataset) == {source.length}, 'the dataset has changed'\n"
        f"broken_indices = {{{', '.join(map(str, indices))}}}\n"
        f"good_indices = sorted(set(range({source.length})) - broken_indices)\n"
        "good_samples = torch.utils.data.Subset(loader.dataset, good_indices)"
    )


def _after_leaving_out(count: int, source: Source) -> list[str]:
    changes = [
        f"The loader now lacks {count:,} of the samples, so whatever you match to them by "
        "position, such as predictions, must go through good_indices."
    ]
    if isinstance(source.sampler, data.DistributedSampler):
        changes.append("The sampler is a new one, so call loader.sampler.set_epoch(epoch).")
    return changes


def _arguments(source: Source, has_collate: bool, has_subset: bool) -> Iterator[str]:
    loader = source.loader
    yield "good_samples" if has_subset else "loader.dataset"
    if loader is not None and loader.batch_size is None:
        yield "batch_sampler=loader.batch_sampler"
    else:
        yield "batch_size=loader.batch_size"
        if has_subset:
            yield from _new_sampler(source.sampler)
        elif not source.is_stream:
            yield "sampler=loader.sampler"
    yield f"collate_fn={'fixed_collate' if has_collate else 'loader.collate_fn'}"
    yield "num_workers=loader.num_workers"
    defaults = DEFAULTS | {"prefetch_factor": 2 if source.workers else None}
    for name, default in defaults.items():
        if getattr(loader, name, default) != default:
            yield f"{name}=loader.{name}"


def _new_sampler(sampler: Any) -> Iterator[str]:
    if isinstance(sampler, data.RandomSampler):
        yield "shuffle=True"
    elif isinstance(sampler, data.DistributedSampler):
        names = "num_replicas", "rank", "shuffle", "seed", "drop_last"
        settings = "".join(f"    {name}=loader.sampler.{name},\n" for name in names)
        yield f"sampler=torch.utils.data.DistributedSampler(\n    good_samples,\n{settings})"
