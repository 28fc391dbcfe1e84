"""Line up what a sample gives alone with its part of what a batch gives."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from batchlab.batching.padded import Padded

SIDES = ("end", "start", "both")  # where the padding may be


class Seat(NamedTuple):
    """Where a sample is in a batch."""

    row: int
    count: int  # type: ignore[assignment]
    side: str  # where its inputs were padded, or "" if they were not


OWN = Seat(0, 1, "")  # in values that are the sample's alone


class Match(NamedTuple):
    gap: float  # the largest difference ÷ the largest value
    side: str  # where the padding was, or "" if there was none
    dtype: torch.dtype
    pair: tuple[Tensor, ...] = ()  # the tensor from the sample alone, and its part of the batch's


def contents(value: Any) -> Any:
    """A tensor, a dict of parts, or None for what holds no result, such as a cache."""
    if isinstance(value, PackedSequence):
        return pad_packed_sequence(value, batch_first=True)[0]
    if isinstance(value, Padded):
        return value.data
    if isinstance(value, Tensor):
        return value.to_padded_tensor(0) if value.is_nested else value.to_dense()
    if isinstance(value, int | float) or (
        isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
    ):
        return torch.tensor(value)
    if isinstance(value, str):
        return torch.tensor(hash(value) % 997)
    if isinstance(value, SimpleNamespace | torch.distributions.Distribution):
        return vars(value)
    if isinstance(value, Mapping):
        return dict(value)
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return dict(enumerate(value)) if isinstance(value, list | tuple) else None


def find_seat(alone: Any, batch: Any, entry: int, count: int) -> Seat:
    """From the inputs: a sample's row, which a sorting collate function moves, and its padding."""
    tried = []
    for row in dict.fromkeys([entry, *range(count)]):
        found = list(matches(alone, batch, Seat(row, count, "")))
        sides = {match.side for match in found if not match.gap} - {""}
        padded = "end" if any(match.side for match in found) else ""
        tried.append(Seat(row, count, min(sides, key=SIDES[::-1].index, default=padded)))
        if not any(match.gap for match in found):
            return tried[-1]
    return tried[0]


def matches(alone: Any, batch: Any, seat: Seat) -> Iterator[Match]:
    """A match for each tensor that can be lined up."""
    ours, theirs = contents(alone), contents(batch)
    if isinstance(ours, Tensor) and isinstance(theirs, Tensor):
        options = (_match(ours, part, side) for part, side in _parts(ours, theirs, seat))
        if best := min(options, key=lambda match: match.gap, default=None):
            yield best
        elif seat.count == 1:
            yield Match(torch.inf, "", ours.dtype)
    elif isinstance(ours, dict) and isinstance(theirs, dict):
        if list(ours) == [0] and list(theirs) == list(range(seat.count)):  # as detectors give
            yield from matches(ours[0], theirs[seat.row], OWN)
        else:
            for key in filter(theirs.__contains__, ours):
                yield from matches(ours[key], theirs[key], seat)


def _parts(alone: Tensor, batch: Tensor, seat: Seat) -> Iterator[tuple[Tensor, str]]:
    """Each piece of the batch that could be the sample's, with the side of the padding left out."""
    row, count = seat.row, seat.count
    if alone.ndim < batch.ndim and count > 1:  # squeeze() has dropped the axis of one sample
        rows = [batch.select(axis, row) for axis, size in enumerate(batch.shape) if size == count]
        rows = [own if own.ndim == alone.ndim else own.squeeze() for own in rows]
    elif count == 1 or alone.ndim != batch.ndim:
        rows = [batch]
    else:
        axes = [a for a in range(alone.ndim) if (alone.shape[a], batch.shape[a]) == (1, count)]
        rows = [batch.narrow(axis, row, 1) for axis in axes]
        if len(axes) == 2:  # as in a matrix of similarities
            rows.append(rows[0].narrow(axes[1], row, 1))
        if not axes and alone.ndim and len(batch) > len(alone) > 0:
            yield from _among_rows(alone, batch)
    for own in rows:
        # What went in first must come out first. After left padding, new tokens may follow.
        yield from _unpadded(own, alone.shape, SIDES[:1] if seat.side == "end" else SIDES)


def _unpadded(row: Tensor, shape: Sequence[int], sides: Sequence[str] = SIDES) -> Iterator[Any]:
    margins = [theirs - ours for theirs, ours in zip(row.shape, shape)]
    if row.ndim == len(shape) and min(margins, default=0) >= 0:
        for side in sides if any(margins) else [""]:
            starts = [{"start": margin, "both": margin // 2}.get(side, 0) for margin in margins]
            yield row[tuple(slice(at, at + size) for at, size in zip(starts, shape))], side


def _among_rows(alone: Tensor, batch: Tensor) -> Iterator[tuple[Tensor, str]]:
    """Where samples' rows lie end to end, as graphs' do, the runs that start most like this one."""
    for rows, side in _unpadded(batch, (len(batch), *alone.shape[1:])):
        starts, ends = rows[: len(rows) - len(alone) + 1].double(), rows[len(alone) - 1 :].double()
        distances = (starts - alone[0].double()).abs() + (ends - alone[-1].double()).abs()
        for start in distances.reshape(len(starts), -1).sum(dim=1).argsort()[:8].tolist():
            yield rows[start : start + len(alone)], side


def _match(alone: Tensor, part: Tensor, side: str) -> Match:
    if not alone.numel():
        return Match(0, side, alone.dtype)
    wide = torch.promote_types(alone.dtype, torch.float32)
    ours, theirs = alone.detach().to(wide), part.detach().to(alone.device, wide)
    gap, size = (ours - theirs).abs().max(), ours.abs().max()
    if not (gap.isfinite() and size < 1e8):  # a mask's -inf, or NaN, must be in the same places
        is_same = (ours == theirs) | (ours.isnan() & theirs.isnan())
        gap = (ours - theirs).abs().masked_fill(is_same, 0).nan_to_num(torch.inf, torch.inf).max()
        size = ours.abs().masked_fill(~(ours.abs() < 1e8), 0).max()
    return Match(float(gap / size if size else gap > 0), side, alone.dtype, (alone, part))


def map_tensors(value: Any, change: Any) -> Any:
    """The value's contents, with `change` applied to each tensor."""
    inner = contents(value)
    if isinstance(inner, dict):
        return {key: map_tensors(part, change) for key, part in inner.items()}
    return change(inner) if isinstance(inner, Tensor) else None
