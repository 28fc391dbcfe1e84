"""The causes that a diagnosis can name, and a fault before it is put into a report."""

from collections.abc import Iterable
from dataclasses import dataclass

from batchlab.diagnosis.fields import Field, Places

# Each cause and the section that explains it, the most serious first.
CAUSES = {
    "load-error": "06_custom_collate.ipynb#Dropping-samples-that-will-not-load",
    "collate-fn": "06_custom_collate.ipynb#Three-broken-versions",
    "none": "06_custom_collate.ipynb#Dropping-samples-that-will-not-load",
    "type": "02_default_collate.ipynb#Some-types-are-refused",
    "strides": "02_default_collate.ipynb#Flipped-arrays-are-refused",
    "keys": "02_default_collate.ipynb#The-first-sample-decides-the-keys",
    "layout": "03_resize.ipynb#Width-first-or-height-first",
    "rank": "06_custom_collate.ipynb#A-complete-target-builder",
    "channels": "03_resize.ipynb#A-resize-cannot-mend-channels",
    "orientation": "03_resize.ipynb#Upright-photos-and-EXIF-rotation",
    "short-edge": "03_resize.ipynb#One-number-sets-only-the-shorter-side",
    "size": "03_resize.ipynb#Squash-or-letterbox",
    "count": "06_custom_collate.ipynb#Three-layouts-for-boxes",
    "length": "08_sequences.ipynb#Return-the-lengths-and-a-mask",
    "pair": "03_resize.ipynb#Let-torchvision-move-them-together",
    "dtype": "02_default_collate.ipynb#A-worker-casts-to-the-first-dtype",
    "transposed-list": "02_default_collate.ipynb#Lists-are-transposed",
}
SPATIAL = ("size", "short-edge", "orientation")
RAGGED = ("count", "length")


@dataclass(frozen=True)
class Fault:
    """Something wrong with some samples, and what would mend it."""

    cause: str
    field: Field | None
    odd: Places
    message: str
    edit: tuple[str, ...] = ()  # statements that change the sample in the dataset
    rule: str = ""  # what `Collate` should do with the field
    advice: str = ""  # a fix that is neither of those
    camps: Iterable[Places] = ()  # groups that cannot share a batch, if that is the trouble
    aspects: Iterable[int | str] = ()  # how those groups differ, as `differences` names it
    lesson: str = ""  # if not the cause's own
    may_be_intended: bool = False
    partner: Field | None = None  # the image that a mask should match

    @property
    def seriousness(self) -> int:
        """Kindred causes rank alike, so that the first of the fields that vary together leads."""
        kin = next((kin for kin in (SPATIAL, RAGGED) if self.cause in kin), [self.cause])
        return list(CAUSES).index(kin[0])
