"""What a scan can see, with no word on why. `rules.py` explains each kind of fact."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from batchlab.diagnosis.field import Field, Places

Kind = Literal[
    # About loading and the loader. The detail is the error, unless a comment says otherwise.
    "load error",
    "past a limit",  # which one
    "sampler error",
    "batches as indices",  # a batch sampler was passed as the sampler
    "worker error",
    "collate error",
    "collate misuse",  # the end of a sentence that starts with "collate_fn"
    "batch of rejects",  # the collate function raises if it has filtered out every sample
    "dataset cannot be spawned",
    "collate_fn cannot be spawned",
    "huge batch",  # how many times the usual one
    "exif rotation",
    "wrong sampler sizes",  # how they differ
    # About one field.
    "refused",  # by default_collate, for the reason in the detail
    "text refused",  # by the user's collate function
    "types differ",
    "keys differ",
    "dtypes differ",
    "box formats differ",
    "plain list",  # of numbers or strings, which default_collate transposes
    "empty",
    "ranks differ",
    "axes reordered",
    "channels differ",
    "sizes differ",
    "extra axis",  # tokens of shape (1, n)
    "unlike its image",  # the detail names that image, and both sizes
]


@dataclass(frozen=True)
class Fact:
    kind: Kind
    odd: Sequence[int] = ()  # the places of the samples at fault
    detail: str = ""
    is_warning: bool = field(default=False, kw_only=True)
    remark: str = field(default="", kw_only=True)  # why it counts, or is only a warning


@dataclass(frozen=True, kw_only=True)
class FieldFact(Fact):
    at: Field
    # Samples of different groups cannot share a batch. With no groups, none can be batched at all.
    groups: Mapping[Any, Places] = field(default_factory=dict)
    axes: tuple[int, ...] = ()  # those that differ
