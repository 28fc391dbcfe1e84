"""What a set of shapes suggests. `diagnose` and `explain` both ask here.

The site's `shapes.js` follows this file function by function, and a test holds the two equal.
"""

from collections.abc import Collection

Shape = tuple[int, ...]
Shapes = Collection[Shape]

MOST_CHANNELS = 4  # RGBA
MOST_BANDS = 16  # Sentinel-2 has 13
MOST_COLUMNS = 6  # of a table of boxes: four corners, a class and a score
SMALLEST_SIDE = 8  # below it, as in [20, 4], a table is likelier than a picture
FEW = 8  # up to it, as in [3] beside [5], rows are likelier to be objects than a sequence
SHORTEST_SOUND = 64  # beside [1, n] and [2, n] with a smaller n, the rows are not microphones
WIDEST_PHOTO = 2.5  # long side ÷ short side. Beyond it lie lines of text and spectrograms.


def shortest_axis(shape: Shape) -> int:
    return shape.index(min(shape))


def sizes_along(shapes: Shapes) -> list[set[int]]:
    """For each axis, the sizes that it has."""
    return [set(sizes) for sizes in zip(*shapes)]


def has_lost_rows(shapes: Shapes) -> bool:
    """As [4] among [2, 4] and [5, 4], or [0] among [1, 4]: some have lost the axis of the rows."""
    rank = max(map(len, shapes))
    full = {shape for shape in shapes if len(shape) == rank}
    flat = set(shapes) - full
    rows = {shape[1:] for shape in full}
    if not flat <= {(0,), *rows}:
        return False
    has_several_counts = len({shape[0] for shape in full}) > 1
    is_narrow_table = all(len(row) == 1 and row[0] <= MOST_COLUMNS for row in rows)
    return (0,) in flat or has_several_counts or is_narrow_table


def is_reordered(shapes: Shapes) -> bool:
    """As [3, 24, 32] beside [24, 32, 3], or [100, 13] beside [13, 90]. A portrait photo is not."""
    rank = len(next(iter(shapes)))
    if rank < 2 or any(0 in shape for shape in shapes):
        return False
    shortest_sizes = {min(shape) for shape in shapes}
    has_an_axis_for_them = any(sizes <= shortest_sizes for sizes in sizes_along(shapes))
    if has_an_axis_for_them or len(set(map(shortest_axis, shapes))) == 1:
        return False
    if rank == 2:
        return len(shortest_sizes) == 1 and not any(map(is_photo_shaped, shapes))
    # Exactly one axis of each is short enough to be its channels.
    have_channels = all(sum(n <= MOST_CHANNELS for n in shape) == 1 for shape in shapes)
    have_the_same_sides = len({tuple(sorted(shape)) for shape in shapes}) == 1
    return (rank == 3 and have_channels) or have_the_same_sides


def is_photo_shaped(size: Shape) -> bool:
    return max(size) <= WIDEST_PHOTO * min(size)


def channel_axis(shapes: Shapes) -> int | None:
    """Of three axes: the first, as in [1, 28, 28] or [3, 4, 4], or the last, as in [20, 24, 3]."""
    first, _, last = sizes_along(shapes)
    full = [shape for shape in shapes if 0 not in shape] or shapes
    if max(first) <= MOST_CHANNELS and all(min(shape[1:]) > MOST_COLUMNS for shape in full):
        return 0
    if max(last) <= MOST_CHANNELS and all(min(shape[:2]) >= SMALLEST_SIDE for shape in full):
        return 2
    return 0 if 3 in first and first <= {1, 3, 4} else None


def kind_of(shapes: Shapes, dtype: str) -> str:
    """What a field with these shapes most likely is. They all have the same number of axes."""
    along = sizes_along(shapes)
    if len(along) == 1:
        return "objects" if max(along[0]) <= FEW else "sequence"
    if len(along) == 3 and (axis := channel_axis(shapes)) is not None:
        if len(along[axis]) > 2 and 2 in along[axis] and axis == 0:  # it counts masks or slices
            return "objects"
        # As [n, 68, 3] for many n: points in each frame, sooner than photos of one width.
        if axis == 2 and "float" in dtype and len(along[0]) > 2 and len(along[1]) == 1:
            return "sequence"
        return "photo" if 3 in along[axis] and 2 not in along[axis] else "picture"
    columns = max(along[-1])
    is_table = len(along) <= 3 and len(along[-1]) == 1 and 2 <= columns <= MOST_COLUMNS
    if is_table:  # [11, 4], or [1, 5, 5]
        return "boxes" if columns >= 4 else "points"
    if len(along) == 2:
        return _kind_of_matrix(along[0], along[1], dtype)
    if len(along) == 3:
        return "picture" if _has_bands(along) else "volume"
    if len(along) == 4 and any(_is_colour(along[axis]) for axis in (0, 1, 3)):
        return "video"
    return "volume" if len(along) == 4 else "sequence"


def _is_colour(sizes: set[int]) -> bool:
    return 3 in sizes and max(sizes) <= MOST_CHANNELS


def _kind_of_matrix(rows: set[int], columns: set[int], dtype: str) -> str:
    if rows == {2} and len(columns) > 1 and dtype in ("int32", "int64"):
        return "edges"
    for channels, times in [(rows, columns), (columns, rows)]:
        if channels == {1, 2} and min(times) >= SHORTEST_SOUND:
            return "audio"
    if (len(rows) > 1 and len(columns) > 1) or dtype == "uint8":
        return "picture"
    return "objects" if len(rows) > 1 and max(rows) <= FEW else "sequence"


def _has_bands(along: list[set[int]]) -> bool:
    """As [13, 32, 32] or [32, 32, 13]. A first axis of three or more sizes counts something."""
    first, middle, last = along
    is_first = len(first) < 3 and max(first) <= MOST_BANDS and max(first) < min(middle | last)
    is_last = len(last) == 1 and max(last) <= MOST_BANDS and max(last) < min(first | middle)
    return is_first or is_last


def axes_of(kind: str, shapes: Shapes) -> tuple[str, ...]:
    """What each axis of a field with this role means: "channels", "side", "time" or "rows"."""
    longest = [max(sizes) for sizes in sizes_along(shapes)]
    rank = len(longest)
    if kind in ("boxes", "points", "edges", "objects"):
        return ("rows",) * rank
    axes = ["time"] * rank
    if kind == "audio" and rank == 2 and min(longest) <= FEW:
        axes[longest.index(min(longest))] = "channels"
    elif kind == "video" and rank == 4:
        channels = next((axis for axis in (1, 0, 3) if longest[axis] in (1, 3, 4)), 1)
        axes = ["time", "side", "side"]
        axes.insert(channels, "channels")
    elif kind in ("photo", "picture", "volume", "video", "mask", "latent") and rank > 1:
        axes = ["side"] * rank
        if rank >= 4:
            axes[0] = "channels" if longest[0] <= MOST_BANDS else "time"
        elif rank == 3 and kind != "volume":
            has_bands_last = longest[2] <= MOST_BANDS and longest[2] < min(longest[:2])
            if channel_axis(shapes) == 2 or has_bands_last:
                axes[2] = "channels"
            else:
                axes[0] = "rows" if kind == "mask" else "channels"  # a mask for each object
    return tuple(axes)


def is_spectrogram(shapes: Shapes) -> bool:
    """As [1, 80, 310] beside [1, 80, 95]: one band, whose length alone varies."""
    along = sizes_along(shapes)
    return len(along) == 3 and along[0] == {1} and len(along[1]) == 1 and len(along[2]) > 1


def size_cause(sizes: Shapes, has_majority: bool) -> str:
    """Why pictures of these distinct (height, width) differ."""
    if any(len(size) != 2 for size in sizes):
        return "size"
    if len({tuple(sorted(size)) for size in sizes}) == 1:  # [30, 40] and [40, 30]
        return "orientation"
    # [32, 42] and [32, 56]. But one odd size among many of another is just a stray picture.
    has_one_short_side = len({min(size) for size in sizes}) == 1
    is_stray = len(sizes) == 2 and has_majority
    is_resized = has_one_short_side and not is_stray and all(map(is_photo_shaped, sizes))
    return "short-edge" if is_resized else "size"
