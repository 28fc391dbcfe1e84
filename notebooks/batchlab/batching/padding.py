"""Stack tensors of different sizes by padding them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import get_worker_info

from batchlab.batching.arguments import whole_number


@dataclass(frozen=True, eq=False)
class Padded:
    """A padded batch, and the true size of each sample in it.

    Attributes:
        data: The samples, stacked along a new first axis.
        sizes: `(batch, len(dims))`: each sample's size along the padded axes.
        dims: The padded axes, counted within one sample.
    """

    data: Tensor
    sizes: Tensor
    dims: tuple[int, ...]

    @property
    def mask(self) -> Tensor:
        """True where `data` is real. It has size 1 on unpadded axes, so it broadcasts."""
        flat = [1] * (self.data.ndim - 1)
        mask = torch.ones(len(self.data), *flat, dtype=torch.bool, device=self.data.device)
        for axis, sizes in zip(self._axes, self.sizes.to(self.data.device).T):
            places = torch.arange(self.data.shape[axis + 1], device=self.data.device)
            mask = mask & (places.view(-1, *flat[axis + 1 :]) < sizes.view(-1, *flat))
        return mask

    @property
    def lengths(self) -> Tensor:
        """`(batch,)`: each sample's size, when one axis was padded."""
        if len(self.dims) != 1:
            raise ValueError(f"lengths needs one padded axis, but dims is {self.dims}: use sizes")
        return self.sizes[:, 0]

    def unpad(self) -> list[Tensor]:
        """The samples at their true sizes, as views of `data`."""
        samples = list(self.data)
        for axis, sizes in zip(self._axes, self.sizes.T.tolist()):
            samples = [sample.narrow(axis, 0, size) for sample, size in zip(samples, sizes)]
        return samples

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Like `Tensor.to`. `sizes` follows to the device, and keeps its dtype."""
        data = self.data.to(*args, **kwargs)
        sizes = self.sizes.to(data.device, non_blocking=kwargs.get("non_blocking", False))
        return replace(self, data=data, sizes=sizes)

    def pin_memory(self) -> Self:
        """A copy in pinned memory. A `DataLoader` with `pin_memory=True` calls this."""
        return replace(self, data=self.data.pin_memory(), sizes=self.sizes.pin_memory())

    @property
    def _axes(self) -> list[int]:
        return [dim % (self.data.ndim - 1) for dim in self.dims]


def pad(
    tensors: Iterable[Tensor | np.ndarray],
    dims: Sequence[int] | int,
    *,
    value: float = 0,
    multiple: int = 1,
) -> Padded:
    """Stack samples, padding the end of each axis in `dims` to the largest size along it.

    Args:
        tensors: Tensors or arrays that agree in dtype, and in size along every other axis.
        dims: The axes to pad, counted within one sample: `(-2, -1)` for images with channels
            first, `(0,)` for sequences and boxes.
        value: What to pad with. The dtype must be able to hold it.
        multiple: Round each padded size up to a multiple of this.
    """
    samples = [
        sample if type(sample) is Tensor else _plain_tensor(sample, entry)
        for entry, sample in enumerate(tensors)
    ]
    if not samples:
        raise ValueError("pad needs at least one tensor, but got an empty list")
    multiple = whole_number("multiple", multiple)
    dims = tuple(dims) if isinstance(dims, Iterable) else (dims,)
    for attribute in ("ndim", "dtype", "device"):
        _require_equal(samples, attribute)
    axes = _checked_axes(dims, samples[0].ndim)
    value = _held_value(value, samples[0].dtype)

    extents = list(zip(*[sample.shape for sample in samples]))
    _require_equal_elsewhere(samples, extents, axes)
    shape = [max(sizes) for sizes in extents]
    for axis in axes:
        shape[axis] += -shape[axis] % multiple
    # pad_sequence loops in C++, which wins on many small samples. It takes its value as a float.
    if axes == [0] and shape[0] == max(extents[0]) and abs(value) < 2**53:
        data = pad_sequence(samples, batch_first=True, padding_value=value)
    else:
        data = _copy_and_fill(samples, shape, axes, value)
    sizes = torch.from_numpy(np.array([extents[axis] for axis in axes], dtype=np.int64).T.copy())
    return Padded(data, sizes.to(data.device), dims)


def _copy_and_fill(
    samples: list[Tensor], shape: list[int], axes: list[int], value: float
) -> Tensor:
    """Write each element once: a sample's own, then only the margins around it."""
    data = _allocate([len(samples), *shape], samples[0])
    for entry, sample in enumerate(samples):
        slot = data[entry]
        for axis in sorted(axes):
            size = sample.shape[axis]
            if size < shape[axis]:
                slot.narrow(axis, size, shape[axis] - size).fill_(value)
                slot = slot.narrow(axis, 0, size)
        slot.copy_(sample)
    return data


def _allocate(shape: list[int], like: Tensor) -> Tensor:
    if get_worker_info() is None or not like.is_cpu or 0 in shape:
        return like.new_empty(shape)
    # As default_collate does: a batch built in shared memory leaves the worker without a copy.
    storage = torch.UntypedStorage._new_shared(math.prod(shape) * like.element_size())
    return like.new_empty(0).set_(storage).view(shape)


def _plain_tensor(sample: Any, entry: int) -> Tensor:
    if isinstance(sample, Tensor):
        return sample.as_subclass(Tensor)
    if isinstance(sample, np.ndarray) and sample.dtype.kind in "biufc":
        # torch cannot share an array that is flipped, read-only or of the other byte order.
        native = sample.dtype.newbyteorder("=")
        shareable = sample.flags.writeable and min(sample.strides, default=0) >= 0
        return torch.from_numpy(sample.astype(native, order="C", copy=not shareable))
    kind = f"array of {sample.dtype}" if isinstance(sample, np.ndarray) else type(sample).__name__
    raise TypeError(f"pad takes tensors or arrays of numbers, but entry {entry} has type {kind}")


def _require_equal(samples: list[Tensor], attribute: str) -> None:
    values = [getattr(sample, attribute) for sample in samples]
    if values.count(values[0]) < len(values):
        entry = next(entry for entry, value in enumerate(values) if value != values[0])
        name = "rank (number of axes)" if attribute == "ndim" else attribute
        raise ValueError(
            f"pad needs one {name}, but entry {entry} has {values[entry]} "
            f"(shape {list(samples[entry].shape)}) and entry 0 has {values[0]} "
            f"(shape {list(samples[0].shape)})"
        )


def _require_equal_elsewhere(
    samples: list[Tensor], extents: list[tuple[int, ...]], axes: list[int]
) -> None:
    for axis, sizes in enumerate(extents):
        if axis in axes or sizes.count(sizes[0]) == len(sizes):
            continue
        entry = next(entry for entry, size in enumerate(sizes) if size != sizes[0])
        channels = len(extents) >= 3 and max(sizes) <= 4
        raise ValueError(
            f"entry {entry} has shape {list(samples[entry].shape)} and entry 0 has "
            f"{list(samples[0].shape)}: they differ along axis {axis}, which dims does not name"
            + (". If those are channels, convert grey and RGBA images to RGB" if channels else "")
        )


def _checked_axes(dims: tuple[int, ...], ndim: int) -> list[int]:
    axes = [int(dim) % ndim for dim in dims if isinstance(dim, Integral) and -ndim <= dim < ndim]
    if not dims or len(set(axes)) < len(dims):
        raise ValueError(
            f"dims should name one or more different axes of a sample, which has {ndim}, "
            f"but got {dims}"
        )
    return axes


def _held_value(value: Any, dtype: torch.dtype) -> float:
    """`value` as a Python number, if `dtype` can hold it."""
    number = value.item() if isinstance(value, np.generic) else value
    if isinstance(number, Real):
        real: float = number  # type: ignore[assignment]
        if dtype.is_floating_point or dtype.is_complex:
            if not math.isfinite(real) or abs(real) <= torch.finfo(dtype).max:
                return real
        else:
            limits = None if dtype == torch.bool else torch.iinfo(dtype)
            least, most = (limits.min, limits.max) if limits else (0, 1)
            if least <= real <= most and real == int(real):
                return int(real)
    raise ValueError(f"{dtype} cannot hold the padding value {value!r}")
