"""Say why the shapes in one field differ.

Shapes alone are often ambiguous, so the field's name, its dtype and its neighbours break ties.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median_low

from batchlab.diagnosis import edits
from batchlab.diagnosis.axes import MOST_CHANNELS, channel_axis, is_table, varying
from batchlab.diagnosis.faults import CAUSES, Fault
from batchlab.diagnosis.fields import Field, commonest, has_majority, others, tally
from batchlab.diagnosis.outline import Shape

TIMED = "token|_ids|text|word|seq|audio|wav|signal|series|mel|spec|mfcc|frames|video|clip|attention"
COUNTED = "box|label|object|point|annot|tag|masks|class|polygon|node|edge|instance|area"
PICTURED = "image|img|photo|pixel|depth|seg|(?<!attention_)mask"
MOST_BANDS = 16
LONG = 64  # an axis beside which a few rows are the channels of a signal
WIDEST_PHOTO = 2.5
FREQUENCY_BINS = {40, 64, 80, 128, 129, 201, 257, 513}  # the usual heights of a spectrogram


@dataclass(frozen=True)
class Hints:
    """What the rest of the dataset says about a field."""

    is_mask: bool = False
    has_row_for_each_object: bool = False
    beside_boxes: bool = False
    resized_to: frozenset[int] = frozenset()  # from any `Resize` with one number


def shape_faults(field: Field, hints: Hints) -> Iterator[Fault]:
    """Each fault is set aside before the next is looked for, so that none hides another."""
    for find in (_rank, _layout):
        if fault := find(field):
            yield fault
            field = field.without(set(fault.odd))
    axes = varying([outline.shape for outline in field.outlines])
    channels = _channels_that_differ(field, axes, hints)
    if channels is not None:
        yield _channels(field, channels)
    axes = [axis for axis in axes if axis != channels]
    spatial = _spatial_axes(field, axes, hints)
    if spatial:
        yield _size(field, spatial, hints)
    if rest := [axis for axis in axes if axis not in spatial]:
        yield ragged(field, rest)


def _along(field: Field, axes: list[int]) -> dict[Shape, list[int]]:
    return field.grouped(lambda outline: tuple(outline.shape[axis] for axis in axes))


def _shapes(field: Field) -> str:
    return tally(field.grouped(lambda outline: outline.shape))


def _rank(field: Field) -> Fault | None:
    ranks = field.grouped(lambda outline: len(outline.shape))
    if len(ranks) == 1:
        return None
    full = field.where(lambda outline: len(outline.shape) == max(ranks))
    rows = {outline.shape[0] for outline in full.outlines}
    flat = {outline.shape for outline in field.outlines if len(outline.shape) < max(ranks)}
    row = full.usual.shape[1:]
    is_rows = max(ranks) == 1 or is_table(full.usual.shape) or len(rows) > 1
    lost_axis = (0,) in flat or (flat == {row} and is_rows and (rows != {1} or bool(row)))
    usual_rank = max(ranks) if lost_axis else commonest(ranks)
    usual = field.where(lambda outline: len(outline.shape) == usual_rank).usual.shape
    odd = field.where(lambda outline: len(outline.shape) != usual_rank).usual.shape
    rule, lesson = "", ""
    if lost_axis:
        why = "squeeze() drops the axis of a single row, and an empty list never had one"
        edit = edits.assign(field, f"@.reshape({', '.join(map(str, (-1, *row)))})")
        rule = "list" if len(rows | {int(shape != (0,)) for shape in flat}) > 1 else ""
    else:
        longer = max(usual, odd, key=len)
        axis = longer.index(min(longer))
        is_grey = len(longer) == 3 and channel_axis(longer) is not None
        why = "A grey image, or a mono recording, may lack its channel axis"
        why = why if is_grey or len(longer) == 2 else "Some keep an axis that the others drop"
        lesson = CAUSES["channels"] if is_grey else ""
        if len(odd) < len(usual):
            value = f"{edits.library(field)}.stack([@] * {usual[axis]}, {axis})"
        else:
            value = edits.indexed(axis, len(odd), "0")
        edit = edits.assign(field, value, when=f"@.ndim == {len(odd)}")
    odd_ones = others(ranks, usual_rank)
    message = f"has different numbers of axes: {list(odd)}, not like {list(usual)}. {why}."
    return Fault("rank", field, odd_ones, message, edit, rule, "", ranks.values(), ["rank"], lesson)


def _layout(field: Field) -> Fault | None:
    """Samples in which the channels, or the features of a sequence, are on another axis."""
    shapes = [outline.shape for outline in field.outlines]
    axes = varying(shapes)
    shared = set.intersection(*map(set, shapes))
    rank, is_shuffled = len(shapes[0]), len({tuple(sorted(shape)) for shape in shapes}) == 1
    has_steady_channels = any(n <= MOST_CHANNELS for a, n in enumerate(shapes[0]) if a not in axes)
    is_oblong = rank == 2 and any(max(shape) > WIDEST_PHOTO * min(shape) for shape in shapes)
    if len(axes) < 2:
        return None
    if not has_steady_channels and all(channel_axis(shape) is not None for shape in shapes):
        places = field.grouped(lambda outline: channel_axis(outline.shape) or 0)
    elif (is_oblong and shared and not _is_picture(field)) or (rank == 3 and is_shuffled):
        if rank == 3 and not {0, 2} <= set(axes):
            return None
        places = field.grouped(lambda outline: outline.shape.index(min(shared)))
    else:
        return None
    if len(places) == 1:
        return None
    axis = commonest(places)
    size = field.shapes[places[axis][0]][axis]
    value = f"{edits.library(field)}.moveaxis(@, @.shape.index({size}), {axis})"
    return Fault(
        "layout",
        field,
        others(places),
        f"has its axes in different orders: {_shapes(field)}. "
        "Some samples miss the step that moves the channels, or get it twice.",
        edits.assign(field, value, when=f"@.shape[{axis}] != {size} and {size} in @.shape"),
        camps=places.values(),
        aspects=axes,
    )


def _is_picture(field: Field) -> bool:
    return field.is_named(PICTURED) or field.usual.dtype == "uint8"


def _is_tiny_image(field: Field) -> bool:
    """Toy images such as (3, 4, 4), whose sides are no longer than their channels."""
    shapes = [outline.shape for outline in field.outlines]
    is_rgb = len(shapes[0]) == 3 and any(shape[0] == 3 for shape in shapes)
    is_small = all(shape[0] <= MOST_CHANNELS and max(shape) <= 8 for shape in shapes)
    return is_rgb and is_small and not field.is_named(COUNTED)


def _channels_that_differ(field: Field, axes: list[int], hints: Hints) -> int | None:
    shapes = [outline.shape for outline in field.outlines]
    for axis in axes:
        counts = _along(field, [axis])
        values = {count for (count,) in counts}
        if axis == 0 and (hints.has_row_for_each_object or field.is_named("masks")):
            continue
        if len(shapes[0]) == 2:
            if max(values) <= 8 and min(values) and min(s[1 - axis] for s in shapes) >= LONG:
                return axis if len(values) == 2 else None
        elif all(channel_axis(shape) == axis for shape in shapes):
            if has_majority(counts) or (values <= {1, 3, 4} and not hints.is_mask):
                return axis
        elif _is_tiny_image(field) and axis == 0 and values <= {1, 3, 4}:
            return axis
        elif len(shapes[0]) == 3 and axes == [axis] and has_majority(counts):
            smallest_other = min(side for a, side in enumerate(shapes[0]) if a != axis)
            if 0 < min(values) <= max(values) <= min(MOST_BANDS, smallest_other - 1):
                return None if field.is_named(TIMED) or axis == 1 else axis
    return None


def _channels(field: Field, axis: int) -> Fault:
    counts = field.grouped(lambda outline: outline.shape[axis])
    rank = len(field.usual.shape)
    is_image = rank > 2 and max(counts) <= MOST_CHANNELS and set(counts) != {1, 2}
    is_colour = is_image and 3 in counts and len(counts[3]) == len(counts[commonest(counts)])
    if is_colour:
        index = f"[0, 1, 2] if @.shape[{axis}] >= 3 else [0, 0, 0]"
        note = 'Best is to open each file with .convert("RGB"). Failing that:'
    else:
        index, note = (
            f":{min(counts)}",
            "This keeps the first channels. Check that they are the same ones.",
        )
    why = (
        " Grey and palette images have 1, RGB has 3, and RGBA and CMYK have 4." if is_image else ""
    )
    return Fault(
        "channels",
        field,
        others(counts, 3 if is_colour else None),
        f"has different numbers of channels on axis {axis}: {tally(counts)}.{why}",
        edits.assign(field, edits.indexed(axis, rank, index), note=note),
        camps=counts.values(),
        aspects=[axis],
    )


def _plane(shape: Shape) -> list[int]:
    """The axes of height and width."""
    return [axis for axis in range(len(shape)) if axis != channel_axis(shape)][-2:]


def _spatial_axes(field: Field, axes: list[int], hints: Hints) -> list[int]:
    """Those of `axes` that are sides of a picture or a volume, and not time or objects."""
    shapes = [outline.shape for outline in field.outlines]
    usual, rank = field.usual.shape, len(field.usual.shape)
    if rank == 3 and 0 not in axes and _is_tiny_image(field):
        return axes
    if rank < 2 or min(usual[axis] for axis in _plane(usual)) <= 2:
        return []
    if hints.has_row_for_each_object:
        axes = [axis for axis in axes if axis]
    in_plane = [axis for axis in axes if axis in _plane(usual)]
    if hints.is_mask and in_plane:
        return in_plane if rank == 3 and field.is_named("masks") else axes
    if any(map(is_table, shapes)) and len(in_plane) < 2:
        return []
    if rank == 2:
        square = all(shape[0] == shape[1] for shape in shapes)
        return axes if _is_picture(field) or (len(axes) == 2 and not square) else []
    channels = channel_axis(usual)
    is_colour = channels is not None and usual[channels] == 3
    if rank == 3 and not is_colour and len(axes) == 1 and in_plane and not _is_picture(field):
        is_strip = any(shape[-1] > WIDEST_PHOTO * shape[-2] for shape in shapes)
        has_bins = axes == [2] and usual[1] in FREQUENCY_BINS - hints.resized_to
        return [] if is_strip or has_bins or field.is_named(TIMED) else axes
    is_video = rank > 3 and (is_colour or channels == 1)
    has_few = rank == 3 and min(shape[0] for shape in shapes) <= MOST_CHANNELS
    return in_plane if is_video or has_few or field.is_named(f"{TIMED}|masks") else axes


def _size(field: Field, axes: list[int], hints: Hints) -> Fault:
    camps, plane = _along(field, axes), _plane(field.usual.shape)
    is_flat = set(axes) <= set(plane)
    sizes = _along(field, plane) if is_flat else camps
    cause, why, target = name_sizes(sizes, hints.resized_to)
    is_mask = hints.is_mask or field.usual.dtype in ("int32", "int64", "bool")
    edit: tuple[str, ...] = ()
    rule, lesson = "", ""
    is_strips = is_flat and median_low(w / max(h, 1) for h, w in sizes) > WIDEST_PHOTO
    if is_strips and cause == "short-edge" and not hints.resized_to:  # such as lines of text
        cause, why = "size", ""
    if hints.beside_boxes:  # which a resize would leave behind
        rule, lesson = "list", "06_custom_collate.ipynb#What-goes-in-and-what-comes-out"
    elif is_flat and not (is_strips and cause == "size"):
        note = "This stretches them. The lesson shows other ways." if cause == "orientation" else ""
        value = edits.resized(field, str(list(target)), is_mask=is_mask)
        edit = edits.assign(field, value, note=note)
    else:
        rule, lesson = _pad(axes), "05_padding.ipynb#Pad-to-the-batch"
    message = f"differs in size: {_shapes(field)}.{why}"
    lesson = lesson if cause == "size" else ""
    return Fault(cause, field, others(camps), message, edit, rule, "", camps.values(), axes, lesson)


def name_sizes(sizes: dict[Shape, list[int]], resized_to: frozenset[int]) -> tuple[str, str, Shape]:
    """The cause of these (height, width) pairs, a sentence on it, and a size to resize to."""
    usual, shorter = commonest(sizes), {min(size) for size in sizes}
    if len(usual) == 2 and set(sizes) == {usual, usual[::-1]}:
        return "orientation", " Some are upright, and the others wide.", usual
    if len(usual) == 2 and len(shorter) == 1 and (len(sizes) > 2 or shorter <= resized_to):
        side = min(usual)
        why = f" The shorter side is always {side}, as Resize({side}) with one number leaves it."
        return "short-edge", why, (side, side)
    middle = median_low(min(size) for size, places in sizes.items() for _ in places)
    return "size", "", usual if has_majority(sizes) else (middle, middle)


def _pad(axes: list[int]) -> str:
    return f"partial(pad, dims={tuple(axes)})"


def ragged(field: Field, axes: list[int]) -> Fault:
    """A number of objects, or a length, that differs."""
    usual = field.usual
    camps = _along(field, axes) if usual.is_array else field.grouped(lambda o: o.shape)
    widest = max(field.outlines, key=lambda outline: (len(outline.shape), outline.shape))
    is_records = any(part.kind == "dict" for _, part in widest.parts)
    is_boxes = is_table(widest.shape) and widest.shape[-1] in (4, 5) and not field.is_named(TIMED)
    if is_records or is_boxes or field.is_named(TIMED):
        is_count = is_records or is_boxes
    else:
        is_few = max(map(max, camps)) <= 8 and len(widest.shape) < 4 and axes == [0]
        is_points = is_table(widest.shape) and widest.shape[-1] <= 3
        is_count = field.is_named(COUNTED) or is_points or is_few
    cause = "count" if is_count else "length"
    message = (
        f"{'holds different numbers of objects' if is_count else 'differs in length'}: "
        f"{_shapes(field)}."
    )
    if not (is_records or is_boxes):
        message += " Shapes cannot tell a count of objects from a length, so it may be either."
    edit: tuple[str, ...] = ()
    rule = "list" if is_count else _pad(axes)
    if not usual.is_array and not is_count:
        is_numbers = all(not o.parts and o.dtype != "text" for o in field.outlines)
        if is_numbers and len(widest.shape) == 1:
            edit = edits.assign(field, f"torch.tensor(@, dtype={edits.tensor_dtype(field)})")
        else:
            rule = "list"
    return Fault(cause, field, others(camps), message, edit, rule, "", camps.values(), axes)
