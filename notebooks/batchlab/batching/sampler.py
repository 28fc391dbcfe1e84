"""A batch sampler that puts samples of similar size together."""

from collections.abc import Iterator

import numpy as np
import torch.distributed as dist
from numpy.typing import ArrayLike
from torch.utils.data import Sampler

from batchlab.batching.arguments import whole_number
from batchlab.batching.planning import Integers, Limits, plan
from batchlab.batching.sharing import shared_batches, split_largest

LARGEST_SIDE = 2**31 - 1
MOST_AXES = 4


class BucketBatchSampler(Sampler[list[int]]):
    """Yield batches of similar size, for a `DataLoader`'s `batch_sampler`.

    The order depends only on the arguments and on the epoch given to `set_epoch`. All ranks get
    the same number of batches, and between them every sample exactly once.

    Args:
        sizes: A length or a (height, width) for each sample of the dataset that the loader gets,
            as it is after transforms.
        batch_size: The most samples in a batch.
        max_elements: The most that samples × padded height × padded width may come to, channels
            aside. With `batch_size` too, both hold.
        multiple: The `multiple` that you pad to, so that the budget counts it.
        mix: From 0, the tightest batches, to 1, random ones. Raise it when size predicts the
            label, so that batches hold few classes, or when the dataset is so small that the same
            samples keep meeting. Use 0 for inference.
        shuffle: If False, every epoch has the same order, which is not the dataset's.
        seed: Must be the same on all ranks.
        drop_last: Leave out samples, at random, in place of making short or extra batches.
        num_replicas: The number of ranks. By default it comes from `torch.distributed`.
        rank: This process's rank. By default it comes from `torch.distributed`.
    """

    def __init__(
        self,
        sizes: ArrayLike,
        batch_size: int | None = None,
        *,
        max_elements: int | None = None,
        multiple: int = 1,
        mix: float = 0.05,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
        num_replicas: int | None = None,
        rank: int | None = None,
    ) -> None:
        if batch_size is None and max_elements is None:
            raise ValueError("give batch_size, max_elements or both")
        if not isinstance(mix, int | float | np.floating) or not 0 <= mix <= 1:
            raise ValueError(f"mix should be a number from 0 to 1, but got {mix!r}")
        self.sizes = _checked_sizes(sizes)
        self.batch_size = None if batch_size is None else whole_number("batch_size", batch_size)
        self.max_elements = (
            None if max_elements is None else whole_number("max_elements", max_elements)
        )
        self.multiple = whole_number("multiple", multiple)
        self.mix, self.shuffle, self.drop_last = mix, shuffle, drop_last
        self.seed = whole_number("seed", seed, least=0)
        self.num_replicas, self.rank = _place(num_replicas, rank)
        self._padded_sizes = self.sizes + -self.sizes % self.multiple
        self._limits = Limits(self.batch_size, self.max_elements)
        self._refuse_oversized()
        self._last_resort = [] if drop_last else self._prove_shareable()
        self._planned: tuple[int, list[Integers]] | None = None
        self.set_epoch(0)

    def set_epoch(self, epoch: int, start: int = 0) -> None:
        """Choose the epoch's order. To resume, `start` skips the batches this rank has done."""
        self.epoch = whole_number("epoch", epoch, least=0)
        self.start = whole_number("start", start, least=0)

    def __iter__(self) -> Iterator[list[int]]:
        return (batch.tolist() for batch in self._remaining())

    def __len__(self) -> int:
        return len(self._remaining())

    def _remaining(self) -> list[Integers]:
        epoch = self.epoch if self.shuffle else 0
        if self._planned is None or self._planned[0] != epoch:
            self._planned = epoch, self._plan(epoch)
        batches = self._planned[1]
        if self.start > len(batches):
            raise ValueError(f"start is {self.start}, but the epoch has {len(batches)} batches")
        return batches[self.start :]

    def _plan(self, epoch: int) -> list[Integers]:
        rng = np.random.default_rng([self.seed, epoch])
        count, ranks = len(self.sizes), self.num_replicas
        kept = rng.permutation(count)
        if self.drop_last and self.batch_size and not self.max_elements:
            kept = kept[count % (self.batch_size * ranks) :]
        batches = plan(self._padded_sizes, kept, self._limits, self.mix, rng)
        if self.drop_last:
            steps = len(batches) // ranks
        else:
            steps = min(-(-len(batches) // ranks), count // ranks)
            if len(batches) > steps * ranks:
                shared = {index for batch in self._last_resort for index in batch}
                alone = [[index] for index in range(count) if index not in shared]
                batches = [np.array(batch) for batch in self._last_resort + alone]
            split_largest(batches, steps * ranks)
        mine = rng.permutation(len(batches))[self.rank : steps * ranks : ranks]
        return [batches[place] for place in mine.tolist()]

    def _refuse_oversized(self) -> None:
        areas = self._padded_sizes.prod(axis=1, dtype=float)
        over = np.flatnonzero(self._limits.capacity(areas) < 1)
        if len(over):
            worst = over[areas[over].argmax()]
            raise ValueError(
                f"sample {worst} has size {self.sizes[worst].tolist()} and needs "
                f"{areas[worst]:.0f} elements, above max_elements={self.max_elements} "
                f"(samples over it: {len(over)}). Raise the budget, or shrink those samples"
            )

    def _prove_shareable(self) -> list[list[int]]:
        """Fail now, and not in some later epoch, if the ranks cannot get equal batch counts."""
        count, ranks = len(self.sizes), self.num_replicas
        problem = f"cannot give {ranks} ranks equally many batches from {count} samples"
        if count < ranks:
            raise ValueError(f"{problem}: each rank needs at least one sample")
        batches = shared_batches(self._padded_sizes, self._limits, count % ranks)
        if batches is None:
            raise ValueError(
                f"{problem}: too few samples can share a batch with batch_size={self.batch_size} "
                f"and max_elements={self.max_elements}. Raise the limit, or set drop_last=True"
            )
        return batches


def _checked_sizes(sizes: ArrayLike) -> Integers:
    """`sizes` as one row for each sample."""
    wanted = f"sizes should hold a length, or up to {MOST_AXES} sides, for each sample"
    try:
        given = np.asarray(sizes)
    except ValueError as error:
        raise ValueError(f"{wanted}, but its entries differ in length") from error
    rows = given[:, None] if given.ndim == 1 else given
    if rows.ndim != 2 or not rows.size or rows.shape[1] > MOST_AXES or rows.dtype.kind not in "iuf":
        raise ValueError(f"{wanted}, but got {np.array2string(given, threshold=6)}")
    sound = ((rows > 0) & (rows <= LARGEST_SIDE) & (rows == rows.round())).all(axis=1)
    if not sound.all():
        index = sound.argmin()
        raise ValueError(
            f"sizes should be positive whole numbers up to {LARGEST_SIDE}, "
            f"but sample {index} has {given[index].tolist()}"
        )
    return rows.astype(np.int64)


def _place(num_replicas: int | None, rank: int | None) -> tuple[int, int]:
    """The number of ranks, and this one."""
    running = dist.is_available() and dist.is_initialized()
    if num_replicas is None:
        num_replicas = dist.get_world_size() if running else 1
    num_replicas = whole_number("num_replicas", num_replicas)
    if rank is None and num_replicas > 1:
        if not running:
            raise ValueError(
                f"num_replicas={num_replicas} needs a rank, or torch.distributed running"
            )
        rank = dist.get_rank()
    rank = whole_number("rank", rank or 0, least=0)
    if rank >= num_replicas:
        raise ValueError(f"rank should be below num_replicas={num_replicas}, but got {rank}")
    return num_replicas, rank
