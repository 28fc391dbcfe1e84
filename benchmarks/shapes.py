"""What `bucket_shapes` cuts off, beside the fixed ladders of shapes that diffusion trainers use."""

import argparse
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.data import BatchSampler, RandomSampler

from batchlab import bucket_shapes
from benchmarks.size_lists import read_sizes
from benchmarks.timing import best_times, table

PIXELS, BATCH = 512 * 512, 16


def ladder(sizes: np.ndarray, step: int) -> np.ndarray:
    """For each side from 256 to 1,024, the longest other side that fits. Each takes the nearest."""
    rungs = [(side, min(PIXELS // side // step * step, 1024)) for side in range(256, 1025, step)]
    shapes = np.array(sorted({*rungs, *(rung[::-1] for rung in rungs)}))
    own, theirs = (np.log(rows[:, 1] / rows[:, 0]) for rows in (sizes, shapes))
    return np.asarray(shapes[abs(own[:, None] - theirs).argmin(axis=1)])


def figures(sizes: np.ndarray, shapes: np.ndarray) -> list[str]:
    stretch = shapes[:, 1] / shapes[:, 0] / (sizes[:, 1] / sizes[:, 0])
    counts = Counter(map(tuple, shapes.tolist()))
    return [
        f"{1 - np.minimum(stretch, 1 / stretch).mean():.1%}",
        f"{shapes.prod(axis=1).mean() / PIXELS:.0%}",
        str(len(counts)),
        str(sum(count % BATCH > 0 for count in counts.values())),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lists", nargs="+", type=Path, help="CSV files of width,height")
    ways: dict[str, Any] = {
        "`bucket_shapes`": partial(bucket_shapes, pixels=PIXELS),
        "Ladder of 64": partial(ladder, step=64),
        "Ladder of 32": partial(ladder, step=32),
    }
    rows, times = [], []
    for path in parser.parse_args().lists:
        sizes = read_sizes(path)
        rows += [[path.stem, name, *figures(sizes, way(sizes))] for name, way in ways.items()]
        million = np.random.default_rng(0).choice(sizes, 10**6)
        peer = BatchSampler(RandomSampler(range(10**6)), BATCH, drop_last=False)
        runs: dict[str, Any] = {
            "ours": partial(ways["`bucket_shapes`"], million),
            "torch": partial(list, peer),
        }
        seconds = best_times(runs, rounds=3)
        times.append([path.stem, f"{seconds['ours'] / seconds['torch']:.1f}"])
    table(["Sizes", "Shapes from", "Cut off", "Budget used", "Shapes", "Short batches"], rows)
    table(["A million sizes", "Time ÷ torch's shuffled `BatchSampler`"], times)


if __name__ == "__main__":
    main()
