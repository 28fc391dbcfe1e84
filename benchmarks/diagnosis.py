"""The time that `diagnose` takes, beside one epoch of the same loader."""

import argparse
import subprocess
import sys
import tracemalloc
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from batchlab import Collate, diagnose, pad
from benchmarks.timing import best_times, table


class Ragged(Dataset[tuple[Tensor, dict[str, Tensor]]]):
    """Samples that cost nothing to load, and whose shapes seldom repeat."""

    def __init__(self, length: int) -> None:
        self.length, self.pixel = length, torch.zeros(1)

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> tuple[Tensor, dict[str, Tensor]]:
        image = self.pixel.expand(3, 200 + index % 397, 200 + index % 401)
        return image, {"boxes": self.pixel.expand(index % 23, 4)}


def epoch(loader: DataLoader[Any]) -> None:
    for _ in loader:
        pass


def on_photos(folder: Path) -> None:
    to_tensor = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
    square = ImageFolder(folder, v2.Compose([v2.Resize((224, 224)), *to_tensor]))
    whole = ImageFolder(folder, v2.Compose(to_tensor))
    padded = Collate({0: partial(pad, dims=(1, 2))})
    ways = {
        "Resized, default collate": (square, None),
        "Padded by `Collate`": (whole, padded),
        "Kept in lists": (whole, Collate({0: list})),
    }
    rows = []
    for name, (dataset, collate) in ways.items():
        rows.append([name])
        for workers in (0, 2):
            loader = DataLoader(dataset, 16, collate_fn=collate, num_workers=workers)
            scan = partial(diagnose, loader, progress=False)
            # An epoch is so short that one lucky run would decide a ratio of best times.
            runs: dict[str, Any] = {"epoch": partial(epoch, loader), "scan": scan}
            pairs = (best_times(runs, rounds=1) for _ in range(21))
            rows[-1].append(f"{median(times['scan'] / times['epoch'] for times in pairs):.2f}")
    table(["`diagnose` ÷ one epoch", "No workers", "Two workers"], rows)


def start_up() -> None:
    commands = {"explain": ["-m", "batchlab", "explain", "x"], "torch": ["-c", "import torch"]}
    run = partial(subprocess.run, capture_output=True)
    times = best_times({k: partial(run, [sys.executable, *v]) for k, v in commands.items()}, 5)
    table(["`batchlab explain` ÷ importing torch"], [[f"{times['explain'] / times['torch']:.2f}"]])


def growth() -> None:
    runs = {str(n): partial(diagnose, Ragged(n), progress=False) for n in (10_000, 100_000)}
    times = best_times(runs, rounds=3)
    tracemalloc.start()
    runs["100000"]()
    each = tracemalloc.get_traced_memory()[1] / 100_000
    row = [f"{times['100000'] / times['10000']:.1f}", f"{each:,.0f}"]
    table(["Time, 100,000 samples ÷ 10,000", "Peak bytes a sample"], [row])


def own_keys_and_limits() -> None:
    def own_keys(count: int) -> list[dict[int, int]]:
        return [{index: 0} for index in range(count)]

    wide = [dict.fromkeys(range(1_100_000), 0)] * 2
    sources: dict[str, Any] = {"2,000": own_keys(2000), "20,000": own_keys(20_000), "wide": wide}
    runs = {name: partial(diagnose, data, progress=False) for name, data in sources.items()}
    times = best_times(runs, rounds=3)
    row = [f"{times['20,000'] / times['2,000']:.1f}", f"{times['wide']:.3f}"]
    table(["A key for each sample, 20,000 ÷ 2,000", "Seconds to refuse 1.1 million keys"], [row])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="photos, in one subfolder for each class")
    torch.set_num_threads(1)
    on_photos(parser.parse_args().folder)
    growth()
    own_keys_and_limits()
    start_up()


if __name__ == "__main__":
    main()
