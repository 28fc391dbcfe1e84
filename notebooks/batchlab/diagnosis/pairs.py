"""Match each mask to its image, and find those of another size."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from batchlab.diagnosis import edits
from batchlab.diagnosis.axes import channel_axis, space
from batchlab.diagnosis.faults import Fault
from batchlab.diagnosis.fields import Field, Places, tally
from batchlab.diagnosis.outline import Shape

SMALLEST_SIDE = 8  # below it, a table of boxes or tokens is likelier than a picture
SMALLEST_PATCH = 8
MASK_NAMES = "mask|seg"
NOT_MASKS = (
    "token|_ids|text|caption|attention|attn|adjacen|edge|box|point|audio|mel|spec|feat|embed"
)


@dataclass(frozen=True)
class Pair:
    image: Field
    target: Field
    mismatched: Places

    @property
    def is_mask(self) -> bool:
        """Whether the target must match. One at an exact scale of its image often need not."""
        if not _is_mask(self.target) or self.target.usual.type == "Mask":
            return _is_mask(self.target)
        image, target = self.image.usual, self.target.usual
        scales = {a / b for a, b in zip(space(image.shape)[-2:], space(target.shape)[-2:])}
        if len(scales) > 1 or len(self.mismatched) < len(self.target.shapes):
            return True
        scale = scales.pop()
        is_patches = scale >= SMALLEST_PATCH and scale.is_integer()
        is_twin = (image.dtype, len(image.shape)) == (target.dtype, len(target.shape))
        is_enlarged = is_twin and (1 / scale).is_integer() and not self.target.is_named(MASK_NAMES)
        return not (is_patches or is_enlarged)


def find_pairs(arrays: list[Field]) -> Iterator[Pair]:
    pictures = [field for field in arrays if _can_pair(field)]
    images = [field for field in pictures if not _is_mask(field)] or pictures[:1]
    for target in pictures:
        # A second image is compared with the first, unless they are views in one list.
        partners = images if _is_mask(target) else images[:1]
        is_view = len(target.path) > 1 and target.holders[-1] != "dict" and not _is_mask(target)
        pairs = [_compare(image, target) for image in partners if image is not target]
        if pairs and not is_view:
            pair = min(pairs, key=lambda pair: len(pair.mismatched))
            mostly_match = 2 * len(pair.mismatched) < len(target.shapes)
            has_channels = channel_axis(pair.image.usual.shape) is not None
            if mostly_match or has_channels or target.is_named(MASK_NAMES):
                yield pair


def _can_pair(field: Field) -> bool:
    sides = space(field.usual.shape)[-2:]
    is_large = len(sides) == 2 and min(sides) >= SMALLEST_SIDE
    is_points = field.usual.shape[-1:] == (2,)
    return is_large and not is_points and not field.is_named(NOT_MASKS)


def _is_mask(field: Field) -> bool:
    usual, channels = field.usual, channel_axis(field.usual.shape)
    if usual.type == "Mask":
        return True
    if "float" in usual.dtype or field.is_named("image|img|photo") or field.path == (0,):
        return False
    return field.is_named(MASK_NAMES) or channels is None or usual.shape[channels] != 3


def _compare(image: Field, target: Field) -> Pair:
    mismatched = [
        place
        for place, shape in target.shapes.items()
        if place in image.shapes and not _fits(image.shapes[place], shape)
    ]
    return Pair(image, target, sorted(mismatched))


def _fits(image: Shape, target: Shape) -> bool:
    """Whether the target's sides are the image's, once any axis of classes or objects is gone."""
    sides = space(image)
    if len(target) < 2 or 0 in target:  # a fault of another kind, or no objects
        return True
    options = [target, space(target)]
    if len(target) > len(sides):
        options += [target[1:], target[:-1]]
    return any(option in (sides[: len(option)], sides[-len(option) :]) for option in options)


def mismatch(pair: Pair) -> Fault:
    image, target = pair.image, pair.target
    sizes = defaultdict(list)
    for place in pair.mismatched:
        sizes[f"{list(target.shapes[place])} beside {list(image.shapes[place])}"].append(place)
    shape, is_volume = image.usual.shape, len(space(image.usual.shape)) == 3
    is_volume = is_volume and len(space(target.usual.shape)) == 3
    count = 3 if is_volume else 2
    cut = f"-{count + 1}:-1" if channel_axis(shape) == len(shape) - 1 else f"-{count}:"
    size = f"list({image.code}.shape[{cut}])"
    value = edits.resized(target, size, is_mask=pair.is_mask)
    if is_volume:
        lead = "[None]" * (5 - len(target.usual.shape))
        resized = f'F.interpolate(torch.as_tensor(@){lead}.float(), {size}, mode="nearest-exact")'
        value = f"{resized}{lead.replace('None', '0')}.to(torch.{target.usual.dtype})"
    note = "If the image was cropped or turned, do the same to this instead."
    note = note if pair.is_mask else "Only if this is meant to match the image:"
    result = (
        "A mask must go through every step that moves its image's pixels."
        if pair.is_mask
        else "That is right for super-resolution, heatmaps or patches, and wrong for a mask."
    )
    return Fault(
        "pair",
        target,
        pair.mismatched,
        f"is not the size of {image.code}: {tally(sizes, most=2)}. {result}",
        edits.assign(target, value, note=note),
        may_be_intended=not pair.is_mask,
        partner=image,
    )
