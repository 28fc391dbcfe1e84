"""Guess what the axes of a shape stand for."""

from batchlab.diagnosis.outline import Shape

MOST_CHANNELS = 4
MOST_COLUMNS = 6  # in a table of boxes or points


def channel_axis(shape: Shape) -> int | None:
    """The channel axis of an image, a video or a volume."""
    rank = len(shape)
    if rank < 3:
        return None
    few = [
        axis
        for axis in (rank - 3, rank - 1, 0)
        if 0 < shape[axis] <= MOST_CHANNELS and min(without(shape, axis)[-2:]) > MOST_CHANNELS
    ]
    return min(few, key=lambda axis: shape[axis] != 3, default=None)


def without(shape: Shape, axis: int | None) -> Shape:
    return tuple(side for place, side in enumerate(shape) if place != axis)


def space(shape: Shape) -> Shape:
    """The sides that are not channels."""
    return without(shape, channel_axis(shape))


def is_table(shape: Shape) -> bool:
    """Whether this looks like rows of boxes or points."""
    is_narrow = len(shape) >= 2 and 2 <= shape[-1] <= MOST_COLUMNS
    return is_narrow and (channel_axis(shape) is None or shape[0] == 1)


def varying(shapes: list[Shape]) -> list[int]:
    return [axis for axis, sides in enumerate(zip(*shapes)) if len(set(sides)) > 1]
