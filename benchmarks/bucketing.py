"""Waste, repeat and planning time of BucketBatchSampler, beside its peers."""

import argparse
import tracemalloc
from collections.abc import Callable
from functools import partial
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import BatchSampler, RandomSampler
from transformers.trainer_pt_utils import LengthGroupedSampler

from batchlab import BucketBatchSampler
from benchmarks.size_lists import read_sizes, synthetic_sizes
from benchmarks.timing import best_times, table

BATCH = 16
EPOCHS = 6
Plan = list[list[int]]


def cut(order: list[int]) -> Plan:
    return list(BatchSampler(order, BATCH, drop_last=False))


def at_random(sizes: np.ndarray, epoch: int) -> Plan:
    generator = torch.Generator().manual_seed(epoch)
    return list(BatchSampler(RandomSampler(range(len(sizes)), generator=generator), BATCH, False))


def aspect_groups(sizes: np.ndarray, epoch: int) -> Plan:
    """The bins of torchvision's detection recipe at k=3, without its repeated samples."""
    groups = np.digitize(sizes[:, 1] / sizes[:, 0], 2 ** np.linspace(-1, 1, 7))
    order = np.random.default_rng(epoch).permutation(len(sizes))
    return [batch for g in np.unique(groups) for batch in cut(order[groups[order] == g].tolist())]


def length_grouped(key: Callable[..., np.ndarray], sizes: np.ndarray, epoch: int) -> Plan:
    lengths, generator = key(*sizes.T).tolist(), torch.Generator().manual_seed(epoch)
    return cut(list(LengthGroupedSampler(BATCH, lengths=lengths, generator=generator)))


def sorted_by_sides(sizes: np.ndarray, epoch: int) -> Plan:
    order = np.random.default_rng(epoch).permutation(len(sizes))
    return cut(order[np.lexsort(sizes[order].T[::-1])].tolist())


def bucketed(sizes: np.ndarray, epoch: int, mix: float | None = None, budget: int = 0) -> Plan:
    if mix is not None:
        sampler = BucketBatchSampler(sizes, BATCH, mix=mix)
    else:
        sampler = BucketBatchSampler(sizes, None if budget else BATCH, max_elements=budget or None)
    sampler.set_epoch(epoch)
    return list(sampler)


PLANNERS: dict[str, Callable[[np.ndarray, int], Plan]] = {
    "Random": at_random,
    "Aspect groups": aspect_groups,
    "`LengthGroupedSampler`, aspect ratio": partial(length_grouped, lambda h, w: w / h),
    "`LengthGroupedSampler`, area": partial(length_grouped, np.multiply),
    "Sorted by height, then width": sorted_by_sides,
    "**`BucketBatchSampler`**": bucketed,
    "The same, `mix=0`": partial(bucketed, mix=0),
    "The same, `mix=0.2`": partial(bucketed, mix=0.2),
}


def waste_and_repeat(planner: Callable[[np.ndarray, int], Plan], sizes: np.ndarray) -> str:
    plans = [planner(sizes, epoch) for epoch in range(EPOCHS)]
    padded = sum(len(batch) * sizes[batch].max(axis=0).prod() for plan in plans for batch in plan)
    pairs = [{pair for batch in plan for pair in combinations(sorted(batch), 2)} for plan in plans]
    repeat = np.mean([len(first & second) / len(first) for first, second in pairwise(pairs)])
    return f"{100 - 100 * EPOCHS * sizes.prod(axis=1).sum() / padded:.1f} / {100 * repeat:.1f}"


def planning_cost(million: np.ndarray, budget: int) -> list[str]:
    tenth = million[:100_000]
    runs = {
        "torch": partial(at_random, million, 0),
        "torch tenth": partial(at_random, tenth, 0),
        "million": partial(bucketed, million, 0, budget=budget),
        "tenth": partial(bucketed, tenth, 0, budget=budget),
    }
    seconds, peak = best_times(runs, rounds=3), {}
    for name in ("million", "tenth"):
        tracemalloc.start()
        runs[name]()
        peak[name] = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    growth = seconds["million"] / seconds["tenth"]
    return [
        f"{seconds['million'] / seconds['torch']:.1f}",
        f"{growth:.0f} ({seconds['torch'] / seconds['torch tenth']:.0f})",
        f"{peak['million'] / peak['tenth']:.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lists", nargs="*", type=Path, help="CSV files of width,height")
    real = {path.stem: read_sizes(path) for path in parser.parse_args().lists}
    lists = real | synthetic_sizes(5000)
    table(
        ["Waste / repeat, %", *lists],
        [[name, *(waste_and_repeat(p, s) for s in lists.values())] for name, p in PLANNERS.items()],
    )
    rng = np.random.default_rng(0)
    millions = {name: rng.choice(s, 10**6) for name, s in real.items()} | synthetic_sizes(10**6)
    rows = [[name, *planning_cost(sizes, 0)] for name, sizes in millions.items()]
    largest = int(millions["log-normal"].prod(axis=1).max())
    rows.append(["log-normal, under a budget", *planning_cost(millions["log-normal"], largest)])
    table(
        ["A million samples", "Time ÷ torch's", "Time ÷ 100,000's (torch)", "Memory ÷ 100,000's"],
        rows,
    )


if __name__ == "__main__":
    main()
