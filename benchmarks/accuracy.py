"""The accuracy of each fix on real photos, through pretrained models, at equal pixels."""

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torch.nn.functional as F
import transformers
from torch import Tensor
from torch.utils.data import BatchSampler
from torchvision.transforms.v2 import functional as TF

from batchlab import BucketBatchSampler, bucket_shapes, image_sizes, pad
from benchmarks.timing import table
from tools import ROOT
from tools.taught import definitions

SIDE, BATCH = 224, 16
PER_CLASS, FOR_TRAINING, SPLITS = 10, 5, 20
IMAGENET = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
Plan = list[list[int]]


@dataclass
class Model:
    name: str
    run: Callable[[Tensor], Tensor]
    multiple: int  # of a fitted shape's sides
    takes_padding: bool = False  # a transformer's patches would attend to it
    normalisation: tuple[list[float], list[float]] = IMAGENET


def cover(image: Tensor, size: list[int], zoom: float = 1) -> Tensor:
    scale = zoom * max(size[0] / image.shape[1], size[1] / image.shape[2])
    covering = [max(round(own * scale), side) for own, side in zip(image.shape[1:], size)]
    return torch.as_tensor(TF.center_crop(TF.resize(image, covering), size))


def ways(paths: list[Path], model: Model) -> dict[str, tuple[Callable[[Tensor, int], Any], Plan]]:
    """For each fix: what it does to image number `i`, and its batches."""
    stored, square = image_sizes(paths, apply_exif_orientation=True), [SIDE, SIDE]
    own = np.rint(stored * SIDE / np.sqrt(stored.prod(axis=1, keepdims=True))).astype(int)
    fitted = bucket_shapes(stored, pixels=SIDE**2, multiple=model.multiple)
    order = np.random.default_rng(0).permutation(len(paths)).tolist()
    at_random = list(BatchSampler(order, BATCH, drop_last=False))
    found: dict[str, tuple[Callable[[Tensor, int], Any], Plan]] = {
        "crop": (lambda x, i: cover(x, square, zoom=256 / 224), at_random),
        "squash": (lambda x, i: TF.resize(x, square), at_random),
        "letterbox": (lambda x, i: definitions("03")["letterbox"](x, SIDE), at_random),
        "fitted shapes": (
            lambda x, i: cover(x, fitted[i].tolist()),
            list(BucketBatchSampler(fitted, BATCH, groups=fitted)),
        ),
    }
    if model.takes_padding:
        buckets = list(BucketBatchSampler(own, BATCH))
        for name, plan in {"padded": at_random, "buckets": buckets}.items():
            found[name] = (lambda x, i: TF.resize(x, own[i].tolist()), plan)
    return found


@torch.no_grad()
def outputs(paths: list[Path], model: Model) -> dict[str, Tensor]:
    """Each fix's output for each photo. A letterbox is black, and a batch is padded with zeros."""
    results = {}
    for name, (change, plan) in ways(paths, model).items():
        print(model.name, name, flush=True)
        rows: dict[int, Tensor] = {}
        for batch in plan:
            photos = (TF.pil_to_tensor(definitions("03")["load_rgb"](paths[i])) for i in batch)
            changed = [change(photo, index) / 255 for photo, index in zip(photos, batch)]
            images = [TF.normalize(image, *model.normalisation) for image in changed]
            rows |= dict(zip(batch, model.run(pad(images, (1, 2)).data)))
        results[name] = torch.stack([rows[index] for index in range(len(paths))])
    return results


def with_a_new_head(features: Tensor, labels: Tensor) -> Tensor:
    """For each photo, the share of the splits that test it in which a linear head gets it right."""
    right, tested = torch.zeros(2, len(labels))
    for seed in range(SPLITS):
        draws = torch.rand(len(labels) // PER_CLASS, PER_CLASS, generator=torch.manual_seed(seed))
        is_training = (draws.argsort(dim=1) < FOR_TRAINING).flatten()
        x = F.normalize(features - features[is_training].mean(dim=0)).double()
        seen, targets = x[is_training], F.one_hot(labels[is_training]).double()
        ridge = seen.T @ torch.linalg.solve(seen @ seen.T + torch.eye(len(seen)), targets)
        right += ((x @ ridge).argmax(dim=1) == labels) & ~is_training
        tested += ~is_training
    return torch.as_tensor(right / tested)[tested > 0]


def summary(scores: dict[str, Tensor]) -> dict[str, Any]:
    """Accuracy, and its difference from the crop's on the same photos, with a 95% interval."""
    rows = {}
    for name, own in scores.items():
        gaps = own.float() - scores["crop"].float()
        margin = 1.96 * gaps.std() / len(gaps) ** 0.5
        figures = {"accuracy": own.float().mean(), "difference": gaps.mean(), "margin": margin}
        rows[name] = {key: round(value.item(), 4) for key, value in figures.items()}
    return {"photos": len(scores["crop"]), "fixes": rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("imagenet", type=Path, help="one photo for each of the 1,000 classes")
    parser.add_argument("caltech", type=Path, help="Caltech-101's 101_ObjectCategories")
    parser.add_argument("--out", type=Path, default=ROOT / "data/accuracy.json")
    options = parser.parse_args()
    torch.set_num_threads(1)
    imagenet = sorted(options.imagenet.glob("n*.JPEG"))  # sorted names are in the classes' order
    classes = [f for f in sorted(options.caltech.glob("[!.]*")) if "BACKGROUND" not in f.name]
    caltech = [path for folder in classes for path in sorted(folder.glob("*.jpg"))[:PER_CLASS]]

    resnet: Any = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    vit = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    dino = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    logits = partial(vit, interpolate_pos_encoding=True)
    cnn_features = Model("ResNet-18", lambda x: resnet.forward_features(x).mean((2, 3)), 32, True)
    as_they_are = [
        (Model("ResNet-18", resnet, 32, True), 1),
        (Model("ViT-B/16", lambda x: logits(x).logits, 16, False, ([0.5] * 3, [0.5] * 3)), 3),
    ]
    results = {}
    for model, every in as_they_are:
        truth, found = torch.arange(1000)[::every], outputs(imagenet[::every], model)
        scores = {name: rows.argmax(dim=1) == truth for name, rows in found.items()}
        results[f"{model.name}, as it is"] = summary(scores)
    for model in (cnn_features, Model("DINOv2-S/14", lambda x: dino(x).pooler_output, 14)):
        labels, found = torch.arange(len(caltech)) // PER_CLASS, outputs(caltech, model)
        scores = {name: with_a_new_head(rows, labels) for name, rows in found.items()}
        results[f"{model.name}, new head"] = summary(scores)

    options.out.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")
    text = "{accuracy:.1%} ({difference:+.1%} ± {margin:.1%})"
    rows = [
        [
            fix,
            *(
                text.format(**r["fixes"][fix]) if fix in r["fixes"] else ""
                for r in results.values()
            ),
        ]
        for fix in next(iter(results.values()))["fixes"]
    ]
    table(["Fix", *results], rows)


if __name__ == "__main__":
    main()
