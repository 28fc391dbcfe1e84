"""Each fix's accuracy through a pretrained ResNet-18: off the shelf, probed and fine-tuned."""

import argparse
import json
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any, Literal

import torch
import torch.nn.functional as F
from scipy.stats import ttest_rel
from torch import Tensor, nn
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as TF

from batchlab import BucketBatchSampler, Padded, bucket_shapes, pad
from batchlab.teaching import load_resnet18
from benchmarks.timing import table
from tools import ROOT
from tools.taught import definitions

BASELINE = "squash"
FOR_ALL = [BASELINE, "center crop", "letterbox", "padded, masked", "buckets, masked"]
FOR_FROZEN = [*FOR_ALL, "padded, no mask", "fitted shapes"]
FOR_FINE_TUNING = [*FOR_ALL, "RandomResizedCrop", "RandomResizedCrop, mild"]

SIDE, BATCH, FOLDS, PROBED_PER_CLASS = 224, 32, 10, 20
# Fine-tuning is this small so that a run takes under a minute of one core.
SMALL_SIDE, CLASSES, TRAINED_PER_CLASS, TESTED_PER_CLASS, EPOCHS = 96, 24, 12, 30, 7
LEARNING_RATE = 3e-3  # the better of two that were tried, on the squash and a seed of its own

Transform = Callable[[Tensor], Tensor]
normalize = v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


@dataclass
class Fix:
    transform: Transform
    in_training: Transform | None = None  # where training has a transform of its own
    masked: bool = False
    batches: Literal["random", "buckets", "one shape"] = "random"


def cover(photo: Tensor, size: list[int]) -> Tensor:
    scale = max(size[0] / photo.shape[1], size[1] / photo.shape[2])
    covering = [max(round(own * scale), side) for own, side in zip(photo.shape[1:], size)]
    return torch.as_tensor(TF.center_crop(TF.resize(photo, covering), size))


def keep_shape(photo: Tensor, side: int) -> Tensor:
    """The photo at its own aspect ratio, with as many pixels as a square of this side."""
    scale = side / (photo.shape[1] * photo.shape[2]) ** 0.5
    return torch.as_tensor(TF.resize(photo, [round(own * scale) for own in photo.shape[1:]]))


def fixes(side: int, photos: list[Tensor]) -> dict[str, Fix]:
    crop = v2.Compose([v2.Resize(round(side * 256 / 224)), v2.CenterCrop(side)])
    own_shape = partial(keep_shape, side=side)
    sizes = [photo.shape[1:] for photo in photos]
    fitted = dict(zip(sizes, bucket_shapes(sizes, pixels=side**2, multiple=32).tolist()))
    return {
        "squash": Fix(v2.Resize((side, side))),
        "center crop": Fix(crop),
        "letterbox": Fix(partial(definitions("03")["letterbox"], size=side)),
        "padded, no mask": Fix(own_shape),
        "padded, masked": Fix(own_shape, masked=True),
        "buckets, masked": Fix(own_shape, masked=True, batches="buckets"),
        "fitted shapes": Fix(lambda x: cover(x, fitted[x.shape[1:]]), batches="one shape"),
        "RandomResizedCrop": Fix(crop, v2.RandomResizedCrop(side)),
        "RandomResizedCrop, mild": Fix(crop, v2.RandomResizedCrop(side, scale=(0.5, 1))),
    }


def load(paths: list[Path]) -> list[Tensor]:
    return [TF.pil_to_tensor(definitions("03")["load_rgb"](path)) for path in paths]


def batches(images: list[Tensor], fix: Fix, seed: int) -> Iterator[tuple[list[int], Padded]]:
    """Each batch's indices, and its images, padded after they are normalized."""
    sizes = [image.shape[1:] for image in images]
    if fix.batches == "random":
        order = torch.randperm(len(images), generator=torch.Generator().manual_seed(seed))
        plan = [part.tolist() for part in order.split(BATCH)]
    else:
        groups = sizes if fix.batches == "one shape" else None
        plan = list(BucketBatchSampler(sizes, BATCH, groups=groups, seed=seed))
    for indices in plan:
        yield indices, pad([normalize(images[index] / 255) for index in indices], (1, 2))


def pooled(model: Any, batch: Padded, fix: Fix) -> Tensor:
    with torch.autocast("cpu", torch.bfloat16):
        features = model.forward_features(batch.data.to(memory_format=torch.channels_last))
    if fix.masked:
        return torch.as_tensor(definitions("05")["masked_mean"](features.float(), batch.sizes))
    return torch.as_tensor(features.float().mean(dim=(2, 3)))


@torch.no_grad()
def embed(model: nn.Module, photos: list[Tensor], fix: Fix) -> Tensor:
    """Each photo's pooled features, in the photos' order."""
    rows = torch.empty(len(photos), 512)
    for indices, batch in batches([fix.transform(photo) for photo in photos], fix, seed=0):
        rows[indices] = pooled(model.eval(), batch, fix)
    return rows


def off_the_shelf(imagenet: Path, name: str) -> list[float]:
    """The accuracy on each tenth of the photos."""
    photos = load(sorted(imagenet.glob("n*.JPEG")))  # sorted names are in the classes' order
    model: Any = load_resnet18()
    guesses = model.fc(embed(model, photos, fixes(SIDE, photos)[name])).argmax(dim=1)
    is_right = guesses == torch.arange(len(photos))
    return [is_right[fold::FOLDS].float().mean().item() for fold in range(FOLDS)]


def linear_probe(classes: list[list[Path]], name: str) -> list[float]:
    """The accuracy on each tenth of the photos, of a ridge regression on the other nine."""
    photos = load([path for paths in classes for path in paths[:PROBED_PER_CLASS]])
    labels = torch.arange(len(photos)) // PROBED_PER_CLASS
    features = embed(load_resnet18(), photos, fixes(SIDE, photos)[name])
    scores = []
    for fold in range(FOLDS):
        is_tested = torch.arange(len(photos)) % FOLDS == fold
        x = F.normalize(features - features[~is_tested].mean(dim=0)).double()
        seen, targets = x[~is_tested], F.one_hot(labels[~is_tested]).double()
        ridge = torch.linalg.solve(seen.T @ seen + torch.eye(512), seen.T @ targets)
        is_right = (x[is_tested] @ ridge).argmax(dim=1) == labels[is_tested]
        scores.append(is_right.float().mean().item())
    return scores


def fine_tune(classes: list[list[Path]], name: str, seed: int) -> float:
    """The test accuracy. The seed picks the classes, the photos and the new head, for any fix."""
    draw, needed = random.Random(seed), TRAINED_PER_CLASS + TESTED_PER_CLASS
    chosen = draw.sample([paths for paths in classes if len(paths) >= needed], CLASSES)
    chosen = [draw.sample(paths, needed) for paths in chosen]
    trained = load([path for paths in chosen for path in paths[:TRAINED_PER_CLASS]])
    tested = load([path for paths in chosen for path in paths[TRAINED_PER_CLASS:]])
    labels = torch.arange(len(trained)) // TRAINED_PER_CLASS

    fix = fixes(SMALL_SIDE, trained + tested)[name]
    augment = v2.Compose([fix.in_training or fix.transform, v2.RandomHorizontalFlip()])
    model: Any = load_resnet18()
    torch.manual_seed(seed)
    model.reset_classifier(CLASSES)
    model.requires_grad_().train().to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    steps = EPOCHS * len(trained) // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, steps)
    for epoch in range(EPOCHS):
        images = [augment(photo) for photo in trained]
        for indices, batch in batches(images, fix, seed=seed * EPOCHS + epoch):
            F.cross_entropy(model.fc(pooled(model, batch, fix)), labels[indices]).backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()

    guesses = model.fc(embed(model, tested, fix)).argmax(dim=1)
    is_right = guesses == torch.arange(len(tested)) // TESTED_PER_CLASS
    return float(is_right.float().mean())


def summary(scores: dict[str, list[float]]) -> dict[str, dict[str, float]]:
    """Each fix's mean, and its paired difference from the baseline with a 95% interval."""
    rows = {BASELINE: {"accuracy": mean(scores[BASELINE])}}
    for name in [name for name in scores if name != BASELINE]:
        low, high = ttest_rel(scores[name], scores[BASELINE]).confidence_interval()
        difference, margin = (high + low) / 2, (high - low) / 2
        rows[name] = {"accuracy": mean(scores[name]), "difference": difference, "margin": margin}
    return {name: {k: round(float(v), 4) for k, v in row.items()} for name, row in rows.items()}


def remembered(folder: Path, key: str, run: Callable[[], Any]) -> Any:
    """Keep each result as it comes, so that an interrupted benchmark goes on where it stopped."""
    path = folder / f"{key}.json"
    if not path.exists():
        path.write_text(json.dumps(run()), encoding="utf-8")
    result = json.loads(path.read_text(encoding="utf-8"))
    print(key, result, flush=True)
    return result


def in_words(row: dict[str, float] | None) -> str:
    if row is None:
        return ""
    if "difference" not in row:
        return f"{row['accuracy']:.1%}"
    return f"{row['accuracy']:.1%} ({100 * row['difference']:+.1f} ± {100 * row['margin']:.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("imagenet", type=Path, help="one photo for each of the 1,000 classes")
    parser.add_argument("classes", type=Path, help="a folder of .jpg files for each class")
    parser.add_argument("runs", type=Path, help="a folder for each run's result, to resume from")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--out", type=Path, default=ROOT / "data/accuracy_of_fixes.json")
    options = parser.parse_args()
    torch.set_num_threads(1)
    options.runs.mkdir(parents=True, exist_ok=True)
    once = partial(remembered, options.runs)
    # Caltech-101's BACKGROUND_Google is clutter, and no class.
    folders = [f for f in sorted(options.classes.glob("[!.]*")) if "BACKGROUND" not in f.name]
    classes = [sorted(folder.glob("*.jpg")) for folder in folders]

    shelf, probed = {}, {}
    for name in FOR_FROZEN:
        shelf[name] = once(f"shelf {name}", partial(off_the_shelf, options.imagenet, name))
        probed[name] = once(f"probe {name}", partial(linear_probe, classes, name))
    tuned: dict[str, list[float]] = {name: [] for name in FOR_FINE_TUNING}
    for seed in range(options.seeds):
        for name, scores in tuned.items():
            scores.append(once(f"seed {seed} {name}", partial(fine_tune, classes, name, seed)))

    trials = {"Off the shelf": shelf, "Linear probe": probed, "Fine-tuned": tuned}
    results = {title: summary(scores) for title, scores in trials.items()}
    options.out.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")
    names = dict.fromkeys(FOR_FROZEN + FOR_FINE_TUNING)
    rows = [[name, *(in_words(result.get(name)) for result in results.values())] for name in names]
    table(["Fix", *results], rows)


if __name__ == "__main__":
    main()
