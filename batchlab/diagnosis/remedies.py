"""What to do to one field. A report's words and its code both come from these `Fix` objects."""

from dataclasses import dataclass
from math import prod, sqrt
from statistics import median
from typing import Literal

from batchlab.batching.collate import spell
from batchlab.diagnosis.facts import FieldFact
from batchlab.diagnosis.field import Field, commonest, has_majority
from batchlab.diagnosis.roles import color_axis
from batchlab.diagnosis.survey import Survey
from batchlab.errors.shapes import WIDEST_PHOTO, size_cause

IGNORE = -100  # cross_entropy's own default, and no class of any dataset
TARGETS = ("labels", "mask")
LARGEST_SIDE = 224  # of a resize, as most pretrained models take


@dataclass(frozen=True)
class Fix:
    words: str
    steps: tuple[str, ...] = ()  # expressions in `value`, applied to the field in turn
    join: Literal["stack", "list", "pad", "leave out"] = "stack"
    fill: int = 0  # for padding
    extra: Literal["", "lengths", "mask", "attention_mask"] = ""  # that comes with padding
    axes: tuple[int, ...] = ()  # that are padded
    is_a_target: bool = False
    loop: str = ""  # what the steps change for the loop


KEEP_A_LIST = Fix("Keep the field in a list, with one entry for each sample.", join="list")
LEAVE_OUT = Fix("If they cannot be repaired, leave them out with a Subset.", join="leave out")


def in_batch(at: Field) -> str:
    return "batch" + spell(at.path).removeprefix("sample")


def convert(at: Field, *steps: str, loop: str = "") -> Fix:
    """A change to each value, which belongs in the dataset."""
    words = f"In the dataset, return {', and then '.join(steps)}."
    return Fix(words, steps, loop=loop and f"{in_batch(at)} {loop}")


def as_tensor(at: Field) -> str:
    """A list of floats stays float64, as `default_collate` would leave it, so no digit is lost."""
    has_floats = any(o.kind == "list" and o.dtype == "float64" for o in at.outlines)
    return "torch.as_tensor(value, dtype=torch.float64)" if has_floats else "torch.as_tensor(value)"


def for_sizes(fact: FieldFact, survey: Survey) -> Fix:
    """The lessons' fix for a field's role. With no role, a list loses nothing."""
    at, role, family = fact.at, survey.role(fact.at), survey.family(fact.at)
    if family in ("", "rows") or not at.is_array:
        return KEEP_A_LIST
    if role == "latent":
        words = "Never resize it. Keep it in a list, or batch equal shapes together."
        return Fix(words, join="list")
    if family == "time":
        is_one_axis = len(fact.axes) == 1
        if role == "tokens":
            return _pad_tokens(fact, survey) if is_one_axis else KEEP_A_LIST
        if is_one_axis or role in ("video", "other"):
            return _pad(fact, role, "lengths" if is_one_axis else "mask")
        words = "It differs along more axes than time, so keep it in a list, and find out why."
        return Fix(words, join="list")

    others = [other for other in survey.leaves.values() if other.path != at.path]
    others = [other for other in others if other.is_array or other.usual.parts]
    if rows := [other for other in others if survey.family(other) == "rows"]:
        words = (
            f"Keep it in a list, as detectors take it. A resize would have to move {rows[0]} too."
        )
        return Fix(words, join="list")
    unknown = [other for other in others if not survey.role(other)]
    if unknown and "photo" in survey.roles.values():
        words = (
            f"Keep it in a list, since {unknown[0]} may depend on its size. If that is not so, "
            'give that field the role "other".'
        )
        return Fix(words, join="list")
    is_alone = all(survey.family(other) != "image" for other in others)
    if role == "photo" and is_alone and (resize := _resize(at, survey)):
        return resize
    return _pad(fact, role, "mask")


def _pad(fact: FieldFact, role: str, extra: Literal["lengths", "mask"]) -> Fix:
    at = fact.at
    steps: tuple[str, ...] = () if at.usual.kind in ("tensor", "image") else (as_tensor(at),)
    is_classes = all("int" in o.dtype or o.dtype == "P" for o in at.outlines if all(o.shape))
    if role in TARGETS and is_classes:
        words = f"Pad it with {IGNORE}, and give the loss ignore_index={IGNORE}."
        return Fix(words, (*steps, "value.long()"), "pad", IGNORE, axes=fact.axes)
    words = (
        f"Pad it with zeros, and return {'the lengths' if extra == 'lengths' else 'a mask'} too."
    )
    return Fix(words, steps, "pad", extra=extra, axes=fact.axes, is_a_target=role in TARGETS)


def _pad_tokens(fact: FieldFact, survey: Survey) -> Fix:
    at = fact.at
    has_mask = (*at.path[:-1], "attention_mask") in survey.leaves
    is_from_a_tokenizer = at.path == ("input_ids",)
    if not has_mask and not is_from_a_tokenizer:
        return _pad(fact, "tokens", "lengths")
    loop = (
        "The tokens are padded on the right with 0, so give the model the attention_mask, as "
        "model(**batch) does. A model that generates text, or looks for its own pad token, needs "
        "collate_fn=DataCollatorWithPadding(tokenizer) instead."
    )
    return Fix(
        "Pad it, and give the model an attention_mask, as DataCollatorWithPadding does.",
        () if at.usual.kind == "tensor" else (as_tensor(at),),
        "pad",
        extra="" if has_mask else "attention_mask",
        axes=fact.axes,
        loop=loop,
    )


def _resize(at: Field, survey: Survey) -> Fix | None:
    """Unless it is long and thin, as a line of text is, which a square would destroy."""
    by_size = at.grouped(lambda outline: survey.sides(at, outline.shape))
    sizes = [size for size, places in by_size.items() for _ in places]
    is_flat = all(len(size) == 2 and all(size) for size in by_size)
    if not is_flat or at.rank != 3 or median(max(s) / min(s) for s in sizes) > WIDEST_PHOTO:
        return None
    if has_majority(by_size):
        size = commonest(by_size)
    elif size_cause(by_size, has_majority=False) == "short-edge":
        size = (min(sizes[0]),) * 2
    else:
        size = (min(round(median(sqrt(prod(size)) for size in sizes)), LARGEST_SIDE),) * 2

    resize = f"v2.Resize({size})"
    is_channels_last = color_axis(at) == 2 or survey.axes(at)[-1] == "channels"
    steps = ["torch.as_tensor(value)"] if at.usual.kind == "array" else []
    if is_channels_last:
        steps.append(f"{resize}(value.permute(2, 0, 1)).permute(1, 2, 0)")
    else:
        steps.append(f"{resize}(value)")
    loop = (
        f"{in_batch(at)} is now {size[0]} by {size[1]} pixels. If a target or a metric counts "
        "pixels of the original, as a position does, scale it too."
    )
    return Fix(f"Give every photo one size, with {resize}.", tuple(steps), loop=loop)
