"""Masks and boxes that do not have the size of their image."""

from collections.abc import Iterator, Mapping

from batchlab.diagnosis.facts import FieldFact
from batchlab.diagnosis.field import Field
from batchlab.diagnosis.roles import color_axis
from batchlab.diagnosis.survey import Survey
from batchlab.errors.shapes import SMALLEST_SIDE, Shape, is_photo_shaped, sizes_along

MOST_IMAGES = 4  # of one sample, with which a mask is compared


def unlike_their_image(survey: Survey) -> Iterator[FieldFact]:
    """With no role it is only a warning, unless the sizes themselves tie the two together."""
    images = [at for at in survey.arrays if _may_be_an_image(at, survey)][:MOST_IMAGES]
    for at in survey.arrays:
        is_certain = survey.role(at) == "mask" or bool(at.usual.canvas)
        others = [image for image in images if image is not at]
        if not others or not (is_certain or _may_be_a_mask(at, survey)):
            continue
        sizes = {p: o.canvas or o.shape for o, places in at.outlines.items() for p in places}
        misfits = [_misfits(sizes, image, survey) for image in others]
        if all(misfits):
            image, odd = others[0], misfits[0]
            detail = f"{list(sizes[odd[0]])}, and {image} has {list(image.shapes[odd[0]])}"
            is_warning = not (is_certain or _belong_together(at, image, odd, survey))
            yield FieldFact("unlike its image", odd, detail, at=at, is_warning=is_warning)


def _belong_together(at: Field, image: Field, odd: list[int], survey: Survey) -> bool:
    agree_elsewhere = len(odd) < len(at.shapes) / 2
    are_swapped = all(holds(at.shapes[p], survey.sides(image, image.shapes[p])[::-1]) for p in odd)
    # One that varies in height and width, beside images of one size, cannot be stacked anyway.
    varies = all(len(sizes) > 1 for sizes in sizes_along(at.distinct_shapes)[-2:])
    cannot_be_stacked = varies and not image.is_ragged and not survey.source.has_own_collate
    return agree_elsewhere or are_swapped or cannot_be_stacked


def holds(shape: Shape, sides: Shape) -> bool:
    """Whether these sides are among the shape's, next to each other and in this order."""
    return any(shape[start : start + len(sides)] == sides for start in range(len(shape)))


def _misfits(sizes: Mapping[int, Shape], image: Field, survey: Survey) -> list[int]:
    both = (p for p in sizes if p in image.shapes and all(sizes[p] + image.shapes[p]))
    return sorted(p for p in both if not holds(sizes[p], survey.sides(image, image.shapes[p])))


def _may_be_an_image(at: Field, survey: Survey) -> bool:
    if role := survey.role(at):
        return role in ("photo", "picture", "volume") and at.rank >= 2
    has_sides = at.rank >= 3 and survey.axes(at).count("side") >= 2
    return has_sides and not _may_be_a_mask(at, survey)


def _may_be_a_mask(at: Field, survey: Survey) -> bool:
    holds_classes = at.is_integer or at.usual.dtype in ("bool", "P", "1")
    if survey.role(at) or not holds_classes or at.rank < 2 or color_axis(at) is not None:
        return False
    size = at.usual.shape[-2:]
    return min(size) >= SMALLEST_SIDE and is_photo_shaped(size)
