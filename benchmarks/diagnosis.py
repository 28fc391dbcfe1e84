"""The time that `diagnose` takes, beside one plain epoch without workers."""

import argparse
import tracemalloc
from functools import partial
from pathlib import Path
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
    loaders = {
        "Resized, default collate": DataLoader(square, 16),
        "Padded by `Collate`": DataLoader(
            whole, 16, collate_fn=Collate({0: partial(pad, dims=(1, 2))})
        ),
        "Kept in lists": DataLoader(whole, 16, collate_fn=Collate({0: list})),
    }
    rows = []
    for name, loader in loaders.items():
        scan = partial(diagnose, loader, progress=False)
        times = best_times({"epoch": partial(epoch, loader), "scan": scan}, rounds=9)
        rows.append([name, f"{times['scan'] / times['epoch']:.2f}"])
    table(["Loader", "`diagnose` ÷ one epoch"], rows)


def growth() -> None:
    runs = {str(n): partial(diagnose, Ragged(n), progress=False) for n in (10_000, 100_000)}
    times = best_times(runs, rounds=3)
    tracemalloc.start()
    runs["100000"]()
    each = tracemalloc.get_traced_memory()[1] / 100_000
    row = [f"{times['100000'] / times['10000']:.1f}", f"{each:,.0f}"]
    table(["Time, 100,000 samples ÷ 10,000", "Peak bytes a sample"], [row])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="photos, in one subfolder for each class")
    torch.set_num_threads(1)
    on_photos(parser.parse_args().folder)
    growth()


if __name__ == "__main__":
    main()
