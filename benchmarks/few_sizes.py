"""The padding that `padded_sizes` leaves, beside the usual rules, and the time that it takes."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from torch.utils.data import BatchSampler, RandomSampler

from batchlab import padded_sizes
from batchlab.batching import fit_lengths
from benchmarks.size_lists import read_lengths, read_sizes, synthetic_sizes
from benchmarks.timing import best_times, table

COUNT, MILLION = 8, 10**6
SHARES = np.arange(1, COUNT + 1) / COUNT
Rule = Callable[[np.ndarray], np.ndarray]


def up_to(lengths: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.asarray(edges[np.searchsorted(edges, lengths)])


def equal_mass(lengths: np.ndarray) -> np.ndarray:
    """Each bucket holds the same total length, as in Lhotse."""
    ordered = np.sort(lengths)
    return up_to(lengths, ordered[np.searchsorted(ordered.cumsum(), SHARES * ordered.sum())])


def powers_of_two(lengths: np.ndarray) -> np.ndarray:
    return up_to(lengths, np.minimum(2 ** np.arange(32), lengths.max()))


FOR_LENGTHS: dict[str, Rule] = {
    "One size": lambda lengths: np.full_like(lengths, lengths.max()),
    "Powers of two": powers_of_two,
    "Even steps": lambda lengths: up_to(lengths, np.ceil(SHARES * lengths.max())),
    "Equal counts": lambda lengths: up_to(lengths, np.quantile(lengths, SHARES, method="higher")),
    "Equal mass": equal_mass,
    "`padded_sizes`": padded_sizes,
}
FOR_PHOTOS: dict[str, Rule] = {
    "Multiples of 128": lambda sizes: sizes + -sizes % 128,
    "Multiples of 256": lambda sizes: sizes + -sizes % 256,
    "`padded_sizes`, in multiples of 32": partial(padded_sizes, multiple=32),
}


def padding(sizes: np.ndarray, padded: np.ndarray) -> str:
    real, total = (rows.reshape(len(rows), -1).prod(axis=1).sum() for rows in (sizes, padded))
    return f"{100 * (1 - real / total):.1f} ({len(np.unique(padded, axis=0))})"


def time_ratio(sizes: np.ndarray) -> str:
    peer = BatchSampler(RandomSampler(range(MILLION)), 16, drop_last=False)
    seconds = best_times({"ours": partial(padded_sizes, sizes), "torch": partial(list, peer)}, 3)
    return f"{seconds['ours'] / seconds['torch']:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lengths", nargs="+", type=Path, required=True, help="CSV files")
    parser.add_argument("--sizes", nargs="+", type=Path, required=True, help="CSV files")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    lengths = {path.stem: read_lengths(path) for path in options.lengths}
    photos = {path.stem: read_sizes(path) for path in options.sizes}
    for lists, rules in [(lengths, FOR_LENGTHS), (photos, FOR_PHOTOS)]:
        rows = [
            [name, *(padding(s, rule(s)) for s in lists.values())] for name, rule in rules.items()
        ]
        table(["Padding in percent (sizes used)", *lists], rows)

    spread = rng.lognormal(15, 0.7, MILLION).astype(np.int64)
    large = {name: rng.choice(sizes, MILLION) for name, sizes in (lengths | photos).items()}
    large |= synthetic_sizes(MILLION) | {"lengths that nearly all differ": spread}
    table(
        ["A million sizes", "Time ÷ torch's"], [[name, time_ratio(s)] for name, s in large.items()]
    )

    found = (padded_sizes(spread) - spread).sum()
    with patch.object(fit_lengths, "MOST_EXACT", MILLION):
        least = (padded_sizes(spread) - spread).sum()
    print(f"Where nearly all differ, the padding is {found / least - 1:.5%} above the optimum.")


if __name__ == "__main__":
    main()
