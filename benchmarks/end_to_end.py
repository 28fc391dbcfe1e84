"""Each fix on real photos, through a pretrained ResNet-18: its speed, and its answers."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor
from torch.utils.data import BatchSampler, DataLoader
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from batchlab import BucketBatchSampler, Collate, Padded, image_sizes, pad
from benchmarks.timing import best_times, table
from tools.taught import definitions

BATCH, SIDE = 16, 224
Model = Callable[[Padded], Tensor]


@torch.no_grad()
def predict(folder: Path, resize: Any, plan: list[list[int]], model: Model, into: Tensor) -> None:
    """Load, batch and classify every photo, putting its logits in its own row of `into`."""
    normalise = v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    steps = v2.Compose([v2.ToImage(), resize, v2.ToDtype(torch.float32, scale=True), normalise])
    collate = Collate({0: partial(pad, dims=(-2, -1))})
    loader = DataLoader(ImageFolder(folder, steps), batch_sampler=plan, collate_fn=collate)
    for indices, (batch, _) in zip(plan, loader):
        into[indices] = model(batch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="photos, in one subfolder for each class")
    folder = parser.parse_args().folder
    torch.set_num_threads(1)
    net: Any = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()

    def plain(batch: Padded) -> Any:
        return net(batch.data)

    def pooled(batch: Padded) -> Any:
        features = net.forward_features(batch.data)
        return net.fc(definitions("05")["masked_mean"](features, batch.sizes, 32))

    exact = partial(definitions("batch_size")["masked_resnet18"], net)
    stored = image_sizes(path for path, _ in ImageFolder(folder).samples)
    sizes = stored * SIDE // stored.min(axis=1, keepdims=True)
    order = torch.randperm(len(sizes), generator=torch.Generator().manual_seed(0)).tolist()
    alone, at_random = (list(BatchSampler(order, size, drop_last=False)) for size in (1, BATCH))
    buckets, short = list(BucketBatchSampler(sizes, BATCH, mix=0)), v2.Resize(SIDE)
    fixes: dict[str, tuple[Any, list[list[int]], Model]] = {
        "One at a time": (short, alone, plain),
        "Squash": (v2.Resize((SIDE, SIDE)), at_random, plain),
        "Centre crop": (v2.Compose([short, v2.CenterCrop(SIDE)]), at_random, plain),
        "Letterbox": (partial(definitions("03")["letterbox"], size=SIDE), at_random, plain),
        "Pad": (short, at_random, plain),
        "Pad, masked pooling": (short, at_random, pooled),
        "Pad, masked again": (short, at_random, exact),
        "Buckets": (short, buckets, plain),
        "Buckets, masked again": (short, buckets, exact),
    }
    logits = {name: torch.empty(len(sizes), 1000) for name in fixes}
    runs = {name: partial(predict, folder, *fix, logits[name]) for name, fix in fixes.items()}
    times, truth, rows = best_times(runs, rounds=2), logits["One at a time"], []
    for name, seconds in times.items():
        changed = (logits[name].argmax(dim=1) != truth.argmax(dim=1)).float().mean()
        speed = f"{len(sizes) / seconds:.0f} ({times['One at a time'] / seconds:.2f})"
        rows.append([name, speed, f"{changed:.1%}", f"{(logits[name] - truth).abs().max():.2g}"])
    header = [
        "Fix",
        "Images a second (÷ one at a time)",
        "Predictions changed",
        "Largest logit gap",
    ]
    table(header, rows)


if __name__ == "__main__":
    main()
