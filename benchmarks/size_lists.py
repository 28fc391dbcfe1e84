"""Lists of image sizes to benchmark on."""

import csv
from pathlib import Path

import numpy as np


def read_sizes(path: Path) -> np.ndarray:
    """Rows of (height, width) from a CSV file with the columns `width` and `height`."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        return np.array([(int(row["height"]), int(row["width"])) for row in csv.DictReader(file)])


def synthetic_sizes(count: int) -> dict[str, np.ndarray]:
    """Two long-tailed lists, in which hardly any size occurs twice."""
    rng = np.random.default_rng(0)
    scale = 200 * (1 + rng.pareto(3, (count, 1)))
    return {
        "log-normal": rng.lognormal(6, 0.5, (count, 2)).astype(np.int64),
        "Pareto": (scale * rng.lognormal(0, 0.2, (count, 2))).astype(np.int64),
    }


def read_lengths(path: Path) -> np.ndarray:
    """The column `length` of a CSV file."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        return np.array([int(row["length"]) for row in csv.DictReader(file)])
