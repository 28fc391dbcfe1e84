"""The rules, in order. Each explains one kind of fact, and the first that answers is taken.

A rule returns None where it does not apply. The last of each kind always answers.
"""

from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from batchlab.diagnosis.facts import Fact, FieldFact, Kind
from batchlab.diagnosis.field import has_majority, tally
from batchlab.diagnosis.loader_facts import is_file_error, is_outside
from batchlab.diagnosis.own_collate import explained
from batchlab.diagnosis.remedies import (
    KEEP_A_LIST,
    LEAVE_OUT,
    Fix,
    as_tensor,
    convert,
    for_sizes,
)
from batchlab.diagnosis.roles import ROLES, color_axis
from batchlab.diagnosis.scan.files import header_of, is_broken_image
from batchlab.diagnosis.survey import Survey
from batchlab.errors.explain import RAGGED, explain
from batchlab.errors.readings import READINGS, reading_of
from batchlab.errors.shapes import size_cause

_FORUM = "guides/forum_questions.ipynb#"
_SPAWN = "guides/workers_and_devices.ipynb#Fork-and-spawn"
_FOUND_OBJECT = _FORUM + "Found-object-or-found-a-dataset"

# The causes that a report names, the most serious first, each with its usual section.
CAUSES = {
    "sampler": _FORUM + "Batch-sampler-bugs",
    "load-error": _FORUM + "Dropping-samples-that-will-not-load",
    "collate-fn": "06_custom_collate.ipynb#Three-broken-versions",
    "none": _FORUM + "Dropping-samples-that-will-not-load",
    "empty": "guides/beyond_photos.ipynb#An-empty-sample-is-a-bug",
    "type": "02_default_collate.ipynb#Rebuild-default_collate",
    "strides": _FORUM + "Flipped-arrays-are-refused",
    "keys": "02_default_collate.ipynb#Three-silent-bugs",
    "layout": _FORUM + "Width-first-or-height-first",
    "rank": "06_custom_collate.ipynb#Build-a-detection-target",
    "channels": "03_resize.ipynb#Convert-grayscale-and-RGBA-images-to-RGB",
    "pair": "03_resize.ipynb#Resize-masks-and-boxes-with-the-image",
    "orientation": "03_resize.ipynb#Apply-the-EXIF-rotation",
    "short-edge": "03_resize.ipynb#One-number-sets-only-the-shorter-side",
    "size": "03_resize.ipynb#Squash-or-letterbox",
    "count": "06_custom_collate.ipynb#Three-layouts-for-boxes",
    "length": "08_sequences.ipynb#Pad-with-pad_sequence",
    "dtype": _FORUM + "A-worker-casts-to-the-first-dtype",
    "transposed-list": "02_default_collate.ipynb#Three-silent-bugs",
    "memory": "guides/memory_and_speed.ipynb#Memory-follows-the-largest-batch",
}
LOAD_AS_RGB = (
    'Open each file with Image.open(path).convert("RGB"), or decode_image(path, mode="RGB"). '
    "That drops transparency, so paste a transparent image onto a background first."
)
FILES_COMPARED = 4  # each is decoded, so only a few


class Answer(NamedTuple):
    cause: str  # a key of CAUSES
    message: str  # what is wrong
    advice: str = ""  # what to change. The fix's own words follow it.
    fix: Fix | None = None  # None where code could hide the fault
    lesson: str = ""  # if not the cause's usual one
    likely_roles: tuple[str, ...] = ()  # to offer, if the fix would be better with a role


Rule = TypeVar("Rule", bound=Callable[[Any, Survey], Answer | None])
RULES: list[tuple[Kind, Callable[[Any, Survey], Answer | None]]] = []


def rule(kind: Kind) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.append((kind, function))
        return function

    return register


def look_up(fact: Fact, survey: Survey) -> Answer:
    answers = (function(fact, survey) for kind, function in RULES if kind == fact.kind)
    return next(answer for answer in answers if answer)


# The sampler and the workers


@rule("sampler error")
def sampler_raised(fact: Fact, survey: Survey) -> Answer:
    advice = "Call list(loader.batch_sampler) to see where."
    return Answer("sampler", f"The sampler raised {fact.detail}.", advice)


@rule("batches as indices")
def batched_twice(fact: Fact, survey: Survey) -> Answer:
    return Answer(
        "sampler",
        "The sampler yields whole batches, and the loader batches those again, which adds an axis.",
        "Pass batch_size=None too, or pass it as batch_sampler=.",
    )


@rule("wrong sampler sizes")
def wrong_sampler_sizes(fact: Fact, survey: Survey) -> Answer:
    return Answer(
        "size",
        f"The sampler's sizes are not those of the samples: {fact.detail}.",
        "Measure the sizes after the transforms, on the same dataset that the loader gets.",
        lesson=CAUSES["sampler"],
    )


@rule("huge batch")
def huge_batch(fact: Fact, survey: Survey) -> Answer:
    return Answer(
        "memory",
        f"The batch with this sample is {fact.detail} times as large as the usual one. It may run "
        "out of memory in the middle of an epoch.",
        "Shorten or leave out this sample, or limit the total size of a batch. Run the largest "
        "batch first, to see whether it fits.",
    )


@rule("worker error")
def workers_failed(fact: Fact, survey: Survey) -> Answer:
    advice = "Set num_workers=0 to see why."
    if "timed out" in fact.detail:
        advice = (
            "A forked worker waits for ever for a lock that another thread held. Set num_workers=0 "
            "to tell. If loading is only slow, give the loader a longer timeout=."
        )
    message = f"The loader's workers failed: {fact.detail}."
    return Answer("load-error", message, advice, lesson=_SPAWN)


@rule("dataset cannot be spawned")
def dataset_cannot_be_spawned(fact: Fact, survey: Survey) -> Answer:
    return Answer(
        "load-error",
        "If workers are spawned, as on Windows and macOS, they cannot load the dataset: "
        f"{fact.detail}.",
        "Move the class into a .py file. Use functools.partial in place of a lambda. Open files "
        "and start generators when they are first needed, not in __init__.",
        lesson=_SPAWN,
    )


@rule("collate_fn cannot be spawned")
def collate_cannot_be_spawned(fact: Fact, survey: Survey) -> Answer:
    return Answer(
        "collate-fn",
        "If workers are spawned, as on Windows and macOS, they cannot load collate_fn: "
        f"{fact.detail}.",
        "Move the function into a .py file, and use functools.partial in place of a lambda.",
        lesson=_SPAWN,
    )


# Loading


@rule("load error")
def index_outside(fact: Fact, survey: Survey) -> Answer | None:
    if not is_outside(survey.scan.indices[fact.odd[0]], survey.scan):
        return None
    return Answer(
        "sampler",
        f"The sampler yields indices that the dataset, of {survey.source.length} samples, lacks.",
        "Make the sampler after any split, from the dataset that the loader gets.",
    )


@rule("load error")
def batch_sampler_as_sampler(fact: Fact, survey: Survey) -> Answer | None:
    index = survey.scan.indices[fact.odd[0]]
    if not isinstance(index, list) or survey.source.batch_sampler is None:
        return None
    return Answer(
        "sampler",
        f"The sampler yields whole batches, and the dataset got each as one index: {fact.detail}.",
        "Pass it as batch_sampler=, and leave out batch_size.",
    )


@rule("load error")
def file_is_not_rgb(fact: Fact, survey: Survey) -> Answer | None:
    """The error is Normalize's, or only sound files of another mode than RGB raise it."""
    scan = survey.scan
    loaded = (files for place, files in enumerate(scan.files) if place not in scan.errors)
    usual = _modes([file for files in islice(loaded, FILES_COMPARED) for file in files])
    files = [file for place in fact.odd[:FILES_COMPARED] for file in scan.files[place]]
    is_other_mode = "RGB" in usual and bool(modes := _modes(files)) and modes.isdisjoint(usual)
    from_normalize = "broadcast shape [3", "b (3) at non-singleton dimension 0"
    if not any(text in fact.detail for text in from_normalize) and not is_other_mode:
        return None
    if any(map(is_broken_image, files)):
        return None
    return Answer(
        "channels",
        f"Loading raised {fact.detail}. These images do not have the three channels that the code "
        "expects.",
        LOAD_AS_RGB,
        lesson=_FORUM + "Normalize-fails-on-one-file",
    )


def _modes(files: list[str]) -> set[str]:
    return {header.mode for header in map(header_of, files) if header}


@rule("load error")
def smaller_than_the_crop(fact: Fact, survey: Survey) -> Answer | None:
    if "crop size" not in fact.detail.lower():
        return None
    return Answer(
        "size",
        f"Loading raised {fact.detail}. These images are smaller than the crop.",
        "Resize before the crop, or give it pad_if_needed=True.",
        lesson="04_crop.ipynb#RandomCrop-and-images-smaller-than-the-crop",
    )


@rule("load error")
def dataset_joins_unequal_parts(fact: Fact, survey: Survey) -> Answer | None:
    known = explain(fact.detail)
    if not known or known.family not in RAGGED:
        return None
    cause = "size" if known.family == "stack-size" else "length"
    if survey.source.is_stream:
        return Answer(
            cause,
            f"The stream makes its own batches, and one had unequal samples: {fact.detail}.",
            "Give the samples one shape before the stream batches them, or pad them there. To "
            "find the samples, diagnose the stream without its batching step.",
            lesson="guides/beyond_photos.ipynb#Bucket-a-stream-through-a-buffer",
        )
    message = f"Loading raised {fact.detail}. The dataset's own code joins unequal parts."
    return Answer(cause, message, "Give the parts of a sample one shape before you join them.")


@rule("load error")
def length_too_large(fact: Fact, survey: Survey) -> Answer | None:
    if not fact.detail.startswith("IndexError"):
        return None
    advice = "Check that __len__ is not too large, and that every list has that many items."
    return Answer("load-error", f"Loading raised {fact.detail}.", advice)


@rule("load error")
def gaps_in_a_tables_index(fact: Fact, survey: Survey) -> Answer | None:
    if not fact.detail.removeprefix("KeyError: ").isdigit():
        return None
    return Answer(
        "load-error",
        f"Loading raised {fact.detail}.",
        "A pandas table looks for the row with that label, and a split or a filter removes some "
        "labels. Use .iloc[index], or reset_index(drop=True).",
    )


@rule("load error")
def loading_raised(fact: Fact, survey: Survey) -> Answer:
    message = f"Loading raised {fact.detail}."
    if is_file_error(fact.detail):
        return Answer("load-error", message, "Replace these files.", _leave_out(fact, survey))
    return Answer("load-error", message, "Load one of these samples by itself, to see where.")


def _leave_out(fact: Fact, survey: Survey) -> Fix | None:
    """Only a few, since many would be a bug in the dataset, or a whole class."""
    is_few = len(fact.odd) <= max(len(survey.places) / 4, 1) < len(survey.places)
    return LEAVE_OUT if is_few else None


@rule("past a limit")
def past_a_limit(fact: Fact, survey: Survey) -> Answer:
    return Answer("type", f"This sample {fact.detail}.", "Return only what the model needs.")


@rule("exif rotation")
def exif_rotation(fact: Fact, survey: Survey) -> Answer:
    return Answer(
        "orientation",
        "These files have an EXIF rotation, which Image.open and ImageFolder ignore.",
        "Unless your code turns them, open them with ImageOps.exif_transpose(Image.open(path)).",
    )


# The user's collate function


@rule("collate misuse")
def collate_misused(fact: Fact, survey: Survey) -> Answer:
    advice = "It should take a list of samples, and return the batch."
    return Answer("collate-fn", f"collate_fn {fact.detail}", advice)


@rule("collate error")
def collate_raised(fact: Fact, survey: Survey) -> Answer:
    message, known = f"collate_fn raised {fact.detail}.", explained(fact.detail)
    if known.family in (*RAGGED, "strides") or "positional argument" in fact.detail:
        return Answer("collate-fn", message, known.message, lesson=known.lesson)
    advice = (
        "Your function gets a list of samples. If they are tuples, zip(*batch) regroups them by "
        "field. Call it on the samples that are named here."
    )
    return Answer("collate-fn", message, advice)


@rule("batch of rejects")
def batch_of_rejects(fact: Fact, survey: Survey) -> Answer:
    return Answer(
        "collate-fn",
        f"collate_fn raised {fact.detail}. That happens when a batch holds only these samples, as "
        "it will in some epochs.",
        fix=_leave_out(fact, survey),
        advice="Take them out of the dataset.",
        lesson=CAUSES["none"],
    )


@rule("text refused")
def text_column(fact: FieldFact, survey: Survey) -> Answer:
    return Answer(
        "type",
        f"{fact.at} is text, and the collate function makes a tensor of every field. Padding is "
        "not the problem.",
        "If it is the label, map it to a number. Otherwise drop it, with "
        f"dataset.remove_columns({list(fact.at.path[-1:])!r}).",
        lesson="guides/hugging_face.ipynb#DataCollatorWithPadding-fails-on-the-text-column",
    )


# Types


@rule("refused")
def is_none(fact: FieldFact, survey: Survey) -> Answer | None:
    if fact.detail != "none":
        return None
    if len(fact.odd) == len(fact.at.shapes):
        advice = "Look for a missing `return`, in __getitem__ or in a transform."
        return Answer("none", f"{fact.at} is always None, which cannot be stacked.", advice)
    message = f"{fact.at} is None, which the loader neither skips nor stacks."
    advice = "Look for a failed read, a branch with no `return`, or a .get() with a missing key."
    if not fact.at.path:
        return Answer("none", message, advice, _leave_out(fact, survey))
    if_meant = (
        "If None is meant, as for a missing measurement, return zeros of the usual shape, and "
        "beside them a flag that the model and the loss use."
    )
    return Answer("none", message, f"{advice} {if_meant}")


@rule("refused")
def pillow_image(fact: FieldFact, survey: Survey) -> Answer | None:
    if fact.detail != "image":
        return None
    at, message = fact.at, f"{fact.at} is a Pillow image, which cannot be stacked."
    modes = {outline.dtype for outline in at.outlines}
    is_the_only_one = sum(leaf.usual.kind == "image" for leaf in survey.leaves.values()) == 1
    if survey.role(at) == "photo" and is_the_only_one and modes <= {"RGB", "L"}:
        steps = "v2.ToImage()(value)", "v2.ToDtype(torch.float32, scale=True)(value)"
        return Answer("type", message, fix=convert(at, *steps, loop="holds floats from 0 to 1."))
    advice = (
        'For a photo, use .convert("RGB"), and end the transforms with v2.ToImage() and '
        "v2.ToDtype(torch.float32, scale=True). For a mask or a depth map, return "
        "np.array(image), which keeps its numbers."
    )
    return Answer("type", message, advice)


@rule("refused")
def list_of_datasets(fact: FieldFact, survey: Survey) -> Answer | None:
    if fact.detail != "dataset":
        return None
    message = f"{fact.at} is itself a dataset, so the loader got a list of datasets."
    advice = "Join them: DataLoader(ConcatDataset(datasets), ...)."
    return Answer("type", message, advice, lesson=_FOUND_OBJECT)


@rule("refused")
def graph(fact: FieldFact, survey: Survey) -> Answer | None:
    if fact.detail != "graph":
        return None
    message = f"{fact.at} is a graph, which cannot be stacked."
    advice = "Use torch_geometric.loader.DataLoader in place of torch's."
    return Answer("type", message, advice, lesson=ROLES["edges"].lesson)


@rule("refused")
def row_of_a_table(fact: FieldFact, survey: Survey) -> Answer | None:
    if fact.detail != "objects":
        return None
    return Answer(
        "type",
        f"{fact.at} is of type {refused_type(fact)}, as a row of a pandas table is.",
        "Return its numbers as np.array(value, dtype=np.float32), and any text as a str.",
        lesson=_FOUND_OBJECT,
    )


@rule("refused")
def path_object(fact: FieldFact, survey: Survey) -> Answer | None:
    if fact.detail != "path":
        return None
    message = f"{fact.at} is a path, which default_collate refuses."
    return Answer("type", message, fix=convert(fact.at, "str(value)"))


@rule("refused")
def flipped_array(fact: FieldFact, survey: Survey) -> Answer | None:
    if fact.detail != "strides":
        return None
    message = f"{fact.at} has negative strides, as after [::-1] or np.flip. No tensor can."
    return Answer("strides", message, fix=convert(fact.at, "value.copy()"))


@rule("refused")
def other_byte_order(fact: FieldFact, survey: Survey) -> Answer | None:
    if fact.detail != "byte order":
        return None
    message = f"{fact.at} is an {refused_type(fact)}, in a byte order that torch cannot read."
    return Answer("dtype", message, "In the dataset, return value.astype(value.dtype.name).")


@rule("refused")
def requires_a_gradient(fact: FieldFact, survey: Survey) -> Answer | None:
    if fact.detail != "grad":
        return None
    message = f"{fact.at} requires a gradient, so no worker can stack it."
    return Answer("type", message, "In the dataset, return value.detach().")


@rule("refused")
def other_type(fact: FieldFact, survey: Survey) -> Answer:
    message = f"{fact.at} is a {refused_type(fact)}, which default_collate refuses."
    return Answer("type", message, "It takes tensors, numbers, strings and dicts.", KEEP_A_LIST)


def refused_type(fact: FieldFact) -> str:
    return next(outline.type for outline in fact.at.outlines if outline.refusal == fact.detail)


@rule("types differ")
def types_differ(fact: FieldFact, survey: Survey) -> Answer:
    return Answer(
        "type",
        f"{fact.at} has different types: {tally(fact.groups)}. A batch's first sample decides how "
        "all are joined.",
        "Return one type from every branch, and from every part of a ConcatDataset.",
    )


@rule("keys differ")
def keys_differ(fact: FieldFact, survey: Survey) -> Answer:
    total = sum(map(len, fact.groups.values()))
    others = f" Other keys that some samples lack: {fact.detail}." if fact.detail else ""
    return Answer(
        "keys",
        f"{fact.at} is in {len(fact.at.shapes):,} of {total:,} samples.{others} If the first "
        "sample of a batch has such a key, you get an error. If not, it is dropped in silence.",
        "Give every sample the same keys, with a default value where it has none.",
    )


@rule("dtypes differ")
def dtypes_differ(fact: FieldFact, survey: Survey) -> Answer:
    return Answer(
        "dtype",
        f"{fact.at} has different dtypes: {tally(fact.groups)}. A worker casts them all to that of "
        "the first sample.",
        "Give it one dtype in the dataset, and one range: a cast does not scale. Divide the bytes "
        "of an image by 255, and 16-bit values by 65535.",
    )


@rule("box formats differ")
def box_formats_differ(fact: FieldFact, survey: Survey) -> Answer:
    message = f"{fact.at} has different box formats: {tally(fact.groups)}."
    return Answer("layout", message, 'Add v2.ConvertBoundingBoxFormat("XYXY") to the transforms.')


@rule("plain list")
def plain_list(fact: FieldFact, survey: Survey) -> Answer:
    at = fact.at
    message = f"{at} is a plain list, so a batch has an entry for each position, not each sample."
    loop = "is now one tensor, with a row for each sample."
    fix = convert(at, as_tensor(at), loop=loop) if at.is_array else KEEP_A_LIST
    return Answer("transposed-list", message, fix=fix)


# Shapes


def _shapes(fact: FieldFact) -> str:
    return tally(fact.at.grouped(lambda outline: outline.shape))


@rule("empty")
def empty(fact: FieldFact, survey: Survey) -> Answer:
    return Answer(
        "empty",
        f"{fact.at} is empty in some samples: {_shapes(fact)}.",
        "Find the slice, the crop or the failed read that left nothing: padding would hide it. "
        'But if it has a row for each object, none is a fair number: give it the role "objects".',
    )


@rule("extra axis")
def extra_axis(fact: FieldFact, survey: Survey) -> Answer:
    loop = "The tokens no longer have the extra axis, so remove any squeeze(1) of your own."
    return Answer(
        "rank",
        f"{fact.at} has an extra axis of 1: {_shapes(fact)}. A batch gets three axes, and a model "
        "takes two.",
        'It comes from return_tensors="pt" on a single text.',
        Fix("Take it off in the dataset, with value[0] or squeeze(0).", ("value[0]",), loop=loop),
        lesson="guides/hugging_face.ipynb#return_tensors-adds-an-extra-axis",
    )


@rule("ranks differ")
def lost_rows(fact: FieldFact, survey: Survey) -> Answer | None:
    if fact.detail != "lost rows":
        return None
    row = max(fact.at.distinct_shapes, key=len)[1:]
    message = (
        f"{fact.at} has lost an axis in some samples, as after squeeze() on one row, or "
        f"torch.tensor([]) for none: {_shapes(fact)}."
    )
    return Answer("rank", message, fix=convert(fact.at, f"value.reshape{(-1, *row)}"))


@rule("ranks differ")
def ranks_differ(fact: FieldFact, survey: Survey) -> Answer:
    message = f"{fact.at} has different numbers of axes: {_shapes(fact)}."
    advice = "Find the squeeze(), the index or the branch that adds or removes one."
    one_of_each = [fact.at.shapes[places[0]] for places in fact.groups.values()]
    if reading_of(one_of_each)[0] == "grayscale":
        advice = f"A grayscale array has no channel axis. If these are photos: {LOAD_AS_RGB}"
        return Answer("rank", message, advice, lesson=CAUSES["channels"])
    return Answer("rank", message, advice)


@rule("axes reordered")
def axes_reordered(fact: FieldFact, survey: Survey) -> Answer:
    return Answer(
        "layout",
        f"{fact.at} has its axes in different orders: {_shapes(fact)}.",
        "Send every sample through the same ToTensor, permute or transpose.",
    )


@rule("channels differ")
def grayscale_among_rgb(fact: FieldFact, survey: Survey) -> Answer | None:
    at = fact.at
    if survey.role(at) != "photo":
        return None
    message = f"{at} has different numbers of channels: {tally(fact.groups)}."
    files = [file for place in fact.groups.get(1, ()) for file in survey.scan.files[place]]
    # A palette's one channel holds no brightness, and a fourth may hold the whole picture.
    can_repeat = set(fact.groups) == {1, 3} and color_axis(at) == 0 and "P" not in _modes(files)
    if not can_repeat:
        return Answer("channels", message, LOAD_AS_RGB)
    words = "Repeat the one channel of a grayscale image, with v2.RGB()."
    loop = f"An image with one channel is taken to be grayscale. If it is not: {LOAD_AS_RGB}"
    steps = ("torch.as_tensor(value)",) if at.usual.kind == "array" else ()
    return Answer("channels", message, fix=Fix(words, (*steps, "v2.RGB()(value)"), loop=loop))


@rule("channels differ")
def channels_differ(fact: FieldFact, survey: Survey) -> Answer:
    at, role = fact.at, survey.role(fact.at)
    if role:
        advice = {
            "audio": f"Mix each recording down to mono: value.mean({fact.axes[0]}, keepdim=True).",
            "mask": "Some masks were saved in color. Map each color to its class number.",
        }.get(role, "Load every sample with the same channels.")
        message = f"{at} has different numbers of channels: {tally(fact.groups)}."
        return Answer("channels", message, advice)
    if at.rank == 2:
        advice = f"If this is sound, mix it down with value.mean({fact.axes[0]}, keepdim=True)."
    elif set(fact.groups) <= {1, 3, 4}:
        advice = f"If these are photos, some are grayscale or RGBA. {LOAD_AS_RGB}"
    else:
        advice = "If that axis holds channels, load the same ones for every sample."
    return Answer(
        "channels",
        f"{at} differs along axis {fact.axes[0]}: {_shapes(fact)}.",
        f"{advice} If it counts something else, the fix is a list.",
        None if at.usual.kind == "image" else KEEP_A_LIST,
        likely_roles=("audio", "objects") if at.rank == 2 else ("photo", "objects"),
    )


@rule("sizes differ")
def labels_that_a_collator_does_not_pad(fact: FieldFact, survey: Survey) -> Answer | None:
    if survey.role(fact.at) != "labels" or not survey.source.has_own_collate:
        return None
    return Answer(
        "length",
        _how_sizes_differ(fact),
        "With transformers, use DataCollatorForTokenClassification or DataCollatorForSeq2Seq.",
        for_sizes(fact, survey),
        "guides/hugging_face.ipynb#Pad-the-labels-for-token-classification",
    )


@rule("sizes differ")
def sizes_of_a_known_role(fact: FieldFact, survey: Survey) -> Answer | None:
    at, role = fact.at, survey.role(fact.at)
    if not role:
        return None
    axes = survey.axes(at)
    meanings = {axes[axis] for axis in fact.axes if axis < len(axes)}
    cause = "count" if meanings == {"rows"} else "size" if "side" in meanings else "length"
    if cause == "size" and role in ("photo", "picture"):
        sizes = at.grouped(lambda outline: survey.sides(at, outline.shape))
        cause = size_cause(sizes, has_majority(sizes))
    why = {
        "short-edge": " The shorter sides are all equal, as after Resize with one number.",
        "orientation": " Some are portrait, and the others landscape.",
    }
    fix = for_sizes(fact, survey)
    lesson = ROLES[role].lesson
    if role == "photo":
        by_join = {"pad": ROLES["picture"].lesson, "list": CAUSES["count"]}
        lesson = by_join.get(fix.join, CAUSES[cause])
    return Answer(cause, _how_sizes_differ(fact) + why.get(cause, ""), fix=fix, lesson=lesson)


@rule("sizes differ")
def sizes_of_an_unknown_role(fact: FieldFact, survey: Survey) -> Answer:
    at = fact.at
    if not at.is_array:  # a list of dicts, of tensors or of strings
        return Answer("count", _how_sizes_differ(fact), fix=KEEP_A_LIST)
    usual = at.usual.shape
    # Channels that differ are a fact of their own.
    shapes = {
        tuple(size if axis in fact.axes else usual[axis] for axis, size in enumerate(shape))
        for shape in at.distinct_shapes
        if len(shape) == at.rank and all(shape)
    }
    key = "count"
    if len(shapes) > 1:
        key, _ = reading_of(sorted(shapes), at.usual.dtype, has_majority(fact.groups))
    reading, advice = READINGS[key], ""
    if has_majority(fact.groups):
        advice = (
            "Most samples agree, so look at the others first: a missing column, or a window that "
            "runs past the end, is a bug to fix in the dataset."
        )
    cause, roles = reading.cause or "size", reading.roles or READINGS["size"].roles
    if color_axis(at) is None and at.usual.kind != "image" and "photo" in roles:
        roles = ("picture", "mask" if at.is_integer else "latent")
    steady = (other for other in survey.arrays if not other.is_ragged and not survey.role(other))
    if "picture" in roles and (other := next(steady, None)):
        advice = f"A resize may have to move {other} too. {advice}"
    return Answer(cause, _how_sizes_differ(fact), advice, KEEP_A_LIST, likely_roles=roles)


def _how_sizes_differ(fact: FieldFact) -> str:
    at = fact.at
    axes = " and ".join(map(str, fact.axes))
    where = f"{at} differs along {'axis' if len(fact.axes) == 1 else 'axes'} {axes}"
    if fact.odd:
        return f"{where}: {_shapes(fact)}."
    is_all_different = len(fact.groups) == len(at.shapes)
    spread = "Every sample has its own size" if is_all_different else "No size is the usual one"
    return f"{where}: {_shapes(fact)}. {spread}, so there is no odd one to look for."


@rule("unlike its image")
def unlike_its_image(fact: FieldFact, survey: Survey) -> Answer:
    message = f"{fact.at} has the size {fact.detail}."
    advice = (
        "Apply every resize, crop and flip to both: wrap a mask in tv_tensors.Mask, and give it "
        "and the image to one v2 transform. If the sides are swapped, remember that Pillow and "
        "OpenCV take (width, height)."
    )
    if not survey.role(fact.at):
        message += " If the first is a mask for the second, they must agree."
        advice += ' If it is no mask, give it the role "other".'
    return Answer("pair", message, advice)
