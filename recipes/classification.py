"""Fine-tune a pretrained image classifier on photos of any size.

    pip install "torch>=2.7" torchvision timm tqdm
    python recipes/classification.py data/wardrobe

Your own photos go in one subfolder for each class:

    train/cat/001.jpg
    train/dog/rex.PNG
    val/cat/002.jpg
    new/unknown.jpg

    python recipes/classification.py train --val val --predict new

It prints the accuracy after each epoch, and writes predictions.csv and model.pt to a new folder.
The photos stack because the model's own preprocessing resizes and crops them all to one size.
"""

import argparse
import csv
import glob
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import timm
import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from timm.data import create_transform, resolve_model_data_config
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision.datasets import ImageFolder
from tqdm import tqdm

DEVICE = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
NOTES = {".txt", ".md", ".csv", ".json", ".xml", ".yaml", ".yml", ".db", ".ini"}

Transform = Callable[[Image.Image], Tensor]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("train", type=Path, help="a folder with a subfolder for each class")
    add("--val", type=Path, help="another such folder (default: hold out every fifth photo)")
    add("--predict", type=Path, help="a folder of new photos (default: the validation photos)")
    add("--out", type=Path, default=time.strftime("runs/classification-%Y%m%d-%H%M%S"))
    add("--model", default="resnet18.a1_in1k", help="any pretrained model of timm")
    add("--epochs", type=int, default=5)
    add("--batch-size", type=int, default=16)
    add("--lr", type=float, default=3e-4, help="the new head learns 30 times as fast")
    add("--workers", type=int, default=4 if DEVICE.type == "cuda" else 0)
    return parser.parse_args()


# 1. Read the files. Each is opened once now, so that none can stop the run an hour in.


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Stop with the file's name, which a library's own error often leaves out."""
    try:
        yield
    except Exception as error:
        sys.exit(f"Cannot use {path}: {error}")


def data_files(folder: Path) -> list[Path]:
    """Every file under the folder, except for notes and hidden files."""
    paths = [folder / name for name in sorted(glob.glob("**", root_dir=folder, recursive=True))]
    paths = [path for path in paths if not path.is_dir() and path.suffix.lower() not in NOTES]
    if not paths:
        sys.exit(f"Found no data in {folder}.")
    return paths


def load_rgb(path: Path | str) -> Image.Image:
    """The image upright and in RGB, with any transparency laid over white."""
    with reading(path), Image.open(path) as file:
        if file.mode[0] in "IF" or ";16" in str(file.tile):
            raise ValueError("it has over 8 bits a channel. Scale it to 8 by your camera's range.")
        if getattr(file, "is_animated", False) and file.format != "MPO":  # MPO: a phone's JPEG
            raise ValueError("it has several pages. Save each as a file of its own.")
        image = ImageOps.exif_transpose(file).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def checked_photos(folder: Path) -> list[Path]:
    paths = data_files(folder)
    for path in tqdm(paths, f"Checking {folder}", leave=False):
        load_rgb(path)
    return paths


def read_classes(folder: Path, paths: list[Path]) -> list[str]:
    """A file at another depth is in no class, or its class is a split, such as train/ or val/."""
    for path in paths:
        if path.parent.parent != folder:
            sys.exit(f"Expected {folder / 'CLASS' / path.name}, but found {path}.")
    return sorted({path.parent.name for path in paths})


class ClassFolders(ImageFolder):
    """Left alone, ImageFolder numbers the folders that it finds, so two splits can disagree."""

    def __init__(self, paths: list[Path], classes: list[str], transform: Transform) -> None:
        self.classes, wanted = classes, set(paths)
        super().__init__(
            paths[0].parent.parent,
            transform,
            loader=load_rgb,
            is_valid_file=lambda path: Path(path) in wanted,
            allow_empty=True,
        )

    def find_classes(self, directory: str) -> tuple[list[str], dict[str, int]]:
        return self.classes, {name: number for number, name in enumerate(self.classes)}


class NewPhotos(Dataset):
    def __init__(self, paths: list[Path], transform: Transform) -> None:
        self.paths, self.transform = paths, transform

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Tensor:
        return self.transform(load_rgb(self.paths[index]))


# 2. Train and predict. Every sample has one shape by now, so the default collate_fn will do.


def train_epoch(model: nn.Module, loader: DataLoader, optimizer: torch.optim.Optimizer) -> float:
    model.train()
    total = 0.0
    for images, labels in tqdm(loader, "Training", leave=False):
        loss = F.cross_entropy(model(images.to(DEVICE)), labels.to(DEVICE))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    return total / len(loader)


@torch.no_grad()
def predict(model: nn.Module, loader: DataLoader) -> Tensor:
    """A row of class probabilities for each photo, in the dataset's order."""
    model.eval()
    batches = tqdm(loader, "Predicting", leave=False)
    return torch.cat([model(images.to(DEVICE)).softmax(dim=1).cpu() for images in batches])


def main() -> None:
    args = parse_arguments()
    if args.out.exists():
        sys.exit(f"{args.out} exists already. Give --out a new folder.")
    torch.manual_seed(0)

    train = checked_photos(args.train)
    classes = read_classes(args.train, train)
    if len(classes) < 2:
        sys.exit(f"A classifier needs two classes or more, but {args.train} has only {classes}.")
    if args.val:
        val = checked_photos(args.val)
        if unknown := set(read_classes(args.val, val)) - set(classes):
            sys.exit(f"{args.val} has classes that {args.train} lacks: {sorted(unknown)}")
    else:
        val = train[::5]
        del train[::5]
    new = checked_photos(args.predict) if args.predict else val
    print(f"{len(train)} photos to train on, {len(val)} to validate. Classes: {classes}")

    # The weights come with their own size, crop, mean and std. num_classes gives them a new head.
    model = timm.create_model(args.model, pretrained=True, num_classes=len(classes)).to(DEVICE)
    config = resolve_model_data_config(model)
    random_crop = create_transform(**config, is_training=True, scale=(0.5, 1.0))
    center_crop = create_transform(**config)

    options = {"batch_size": args.batch_size, "num_workers": args.workers}
    train_loader = DataLoader(ClassFolders(train, classes, random_crop), shuffle=True, **options)
    val_loader = DataLoader(NewPhotos(val, center_crop), **options)
    val_labels = torch.tensor([classes.index(path.parent.name) for path in val])

    args.out.mkdir(parents=True)
    head = list(model.get_classifier().parameters())
    body = [weight for weight in model.parameters() if weight not in set(head)]
    optimizer = torch.optim.AdamW([{"params": body}, {"params": head, "lr": 30 * args.lr}], args.lr)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs)
    for epoch in range(1, args.epochs + 1):
        loss = train_epoch(model, train_loader, optimizer)
        schedule.step()
        accuracy = (predict(model, val_loader).argmax(dim=1) == val_labels).float().mean()
        print(f"Epoch {epoch}: loss {loss:.3f}, accuracy {accuracy:.1%}")
    torch.save({"classes": classes, "weights": model.state_dict()}, args.out / "model.pt")

    scores, labels = predict(model, DataLoader(NewPhotos(new, center_crop), **options)).max(dim=1)
    with (args.out / "predictions.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["file", "class", "score"])
        for path, label, score in zip(new, labels.tolist(), scores.tolist(), strict=True):
            table.writerow([path, classes[label], f"{score:.3f}"])
    print(f"Wrote {len(new)} predictions and the model to {args.out}")


if __name__ == "__main__":
    main()
