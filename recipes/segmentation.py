"""Train a semantic segmentation model on images and masks of any size.

    pip install "torch>=2.7" torchvision timm tqdm
    python recipes/segmentation.py data/coins/images data/coins/masks

Each of your images has a mask of the same name and size, with one number for each class:

    train/images/001.jpg
    train/masks/001.png
    val/images/002.jpg
    val/masks/002.png

    python recipes/segmentation.py train/images train/masks --val val/images val/masks --predict new

It prints the IoU after each epoch, and writes masks/ and model.pt to a new folder. Random crops
stack for training. To predict, whole images are padded, and the padding is cut off again.
"""

import argparse
import glob
import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import timm
import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from timm.data import resolve_model_data_config
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision import tv_tensors
from torchvision.ops import FeaturePyramidNetwork
from torchvision.transforms import v2
from tqdm import tqdm

DEVICE = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
NOTES = {".txt", ".md", ".csv", ".json", ".xml", ".yaml", ".yml", ".db", ".ini"}
IGNORE = -100  # the label of padding and of unlabeled pixels, which cross_entropy skips
STRIDE = 32  # the backbone halves an image five times

Pair = tuple[Path, Path]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("train", type=Path, nargs=2, metavar="FOLDER", help="the images, then the masks")
    add("--val", type=Path, nargs=2, metavar="FOLDER", help="default: hold out every fifth image")
    add("--predict", type=Path, help="a folder of new images (default: the validation images)")
    add("--out", type=Path, default=time.strftime("runs/segmentation-%Y%m%d-%H%M%S"))
    add("--ignore", type=int, help="the masks' number for unlabeled pixels, or -1 for none")
    add("--size", type=int, default=512, help="larger images shrink to this shorter side")
    add("--crop", type=int, default=256, help="the side of a training crop")
    add("--model", default="resnet18.a1_in1k", help="a pretrained convolutional model of timm")
    add("--epochs", type=int, default=20)
    add("--batch-size", type=int, default=4)
    add("--lr", type=float, default=1e-3)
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


def load_mask(path: Path) -> Image.Image:
    """Never convert a mask: in a palette file, that turns the class numbers into colors."""
    with reading(path), Image.open(path) as file:
        if file.format not in ("PNG", "TIFF", "BMP"):
            raise ValueError(f"{file.format} does not keep class numbers. Save masks as PNG.")
        mask = ImageOps.exif_transpose(file)
        if mask.mode == "RGB" and not np.ptp(np.array(mask), axis=2).any():
            return mask.getchannel(0)  # gray, though saved as color
        if mask.mode not in ("1", "L", "P", "I;16"):
            raise ValueError(f"it is in {mask.mode}. Map its colors to one number for each pixel.")
        return mask


def by_name(folder: Path, paths: list[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in paths:
        if path.parent != folder:
            sys.exit(f"{path} is in a subfolder. Give the folder of one split.")
        if named.setdefault(path.stem, path) != path:
            sys.exit(f"{named[path.stem]} and {path} have the same name. Move one away.")
    return named


def read_pairs(images: Path, masks: Path) -> list[Pair]:
    if images.resolve() == masks.resolve():
        sys.exit(f"The images and the masks are both in {images}. Give each a folder.")
    image_of, mask_of = by_name(images, data_files(images)), by_name(masks, data_files(masks))
    if alone := [str((image_of | mask_of)[name]) for name in image_of.keys() ^ mask_of.keys()]:
        sys.exit(f"An image and its mask need the same name. These have none: {sorted(alone)[:5]}")
    return [(image_of[name], mask_of[name]) for name in image_of]


def mask_values(pairs: list[Pair], like: Image.Image) -> set[int]:
    """The numbers that the masks hold. They are checked on the way."""
    values: set[int] = set()
    for image, path in tqdm(pairs, "Checking masks", leave=False):
        mask, size = load_mask(path), load_rgb(image).size
        if mask.size != size:
            sys.exit(f"{path} is {mask.size}, but {image} is {size} once it is upright.")
        if (mask.mode, mask.getpalette()) != (like.mode, like.getpalette()):
            sys.exit(f"{path} differs from the first mask in mode or palette. Save them alike.")
        values.update(np.unique(np.array(mask, dtype=np.int64)).tolist())
    return values


def load_labels(path: Path, classes: list[int]) -> Tensor:
    """The mask, with its numbers, such as 0, 1 and 5, as the model's 0, 1 and 2."""
    lookup = torch.full((2**16,), IGNORE)
    lookup[classes] = torch.arange(len(classes))
    return lookup[np.array(load_mask(path), dtype=np.int64)]


# 2. Make batches: crops to train on, and whole padded images to predict on.


def shrunk_size(image: Image.Image, shorter_side: int) -> list[int]:
    scale = min(1, shorter_side / min(image.size))
    return [round(image.height * scale), round(image.width * scale)]


class Crops(Dataset):
    def __init__(self, pairs: list[Pair], classes: list[int], size: int, crop: int) -> None:
        self.pairs, self.classes, self.size = pairs, classes, size
        self.augment = v2.Compose(
            [
                v2.RandomCrop(
                    crop, pad_if_needed=True, fill={tv_tensors.Mask: IGNORE, "others": 0}
                ),
                v2.RandomHorizontalFlip(),
            ]
        )

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        image_path, mask_path = self.pairs[index]
        image, labels = load_rgb(image_path), load_labels(mask_path, self.classes)
        # As a Mask, the labels are resized without blending, and get the image's crop and flip.
        resize = v2.Resize(shrunk_size(image, self.size))
        image, labels = self.augment(resize(image, tv_tensors.Mask(labels)))
        return v2.functional.pil_to_tensor(image) / 255, labels.as_subclass(Tensor)


class WholeImages(Dataset):
    def __init__(self, paths: list[Path], size: int) -> None:
        self.paths, self.size = paths, size

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[Tensor, tuple[int, int]]:
        image = load_rgb(self.paths[index])
        shrunk = v2.functional.resize(image, shrunk_size(image, self.size))
        return v2.functional.pil_to_tensor(shrunk) / 255, (image.height, image.width)


def pad_collate(batch: list[tuple[Tensor, tuple[int, int]]]) -> tuple[Tensor, list, list]:
    """The padded images, their sizes inside the batch, and the sizes of their files."""
    images, file_sizes = zip(*batch)
    sizes = [image.shape[1:] for image in images]
    height, width = (math.ceil(max(sides) / STRIDE) * STRIDE for sides in zip(*sizes))
    padded = [F.pad(image, (0, width - w, 0, height - h)) for image, (h, w) in zip(images, sizes)]
    return torch.stack(padded), sizes, list(file_sizes)


# 3. Train, predict, and go back to the files' own pixels.


class Segmenter(nn.Module):
    """A pretrained backbone, a feature pyramid, and a score for each class at each pixel."""

    def __init__(self, name: str, classes: int) -> None:
        super().__init__()
        self.backbone = timm.create_model(
            name, pretrained=True, features_only=True, out_indices=(-4, -3, -2, -1)
        )
        config = resolve_model_data_config(self.backbone)
        self.normalize = v2.Normalize(config["mean"], config["std"])
        self.pyramid = FeaturePyramidNetwork(self.backbone.feature_info.channels(), 64)
        self.head = nn.Sequential(nn.ReLU(), nn.Conv2d(64, classes, 1))

    def forward(self, images: Tensor) -> Tensor:
        features = self.backbone(self.normalize(images))
        finest = self.pyramid(dict(enumerate(features)))[0]
        return F.interpolate(self.head(finest), images.shape[2:], mode="bilinear")


def train_epoch(model: nn.Module, loader: DataLoader, optimizer: torch.optim.Optimizer) -> float:
    model.train()
    total = 0.0
    for images, labels in tqdm(loader, "Training", leave=False):
        logits, labels = model(images.to(DEVICE)), labels.to(DEVICE)
        # The mean over real pixels. The built-in mean is NaN when a batch has none.
        loss = F.cross_entropy(logits, labels, ignore_index=IGNORE, reduction="sum")
        loss = loss / (labels != IGNORE).sum().clamp(min=1)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    return total / len(loader)


@torch.no_grad()
def predict(model: nn.Module, loader: DataLoader) -> Iterator[Tensor]:
    """Each image's labels, at its file's size: cut off the padding, and then undo the resize."""
    model.eval()
    for images, sizes, file_sizes in tqdm(loader, "Predicting", leave=False):
        for logits, (height, width), file_size in zip(model(images.to(DEVICE)), sizes, file_sizes):
            logits = F.interpolate(logits[None, :, :height, :width], file_size, mode="bilinear")
            yield logits[0].max(dim=0).indices.cpu()


def class_iou(predictions: Iterator[Tensor], pairs: list[Pair], classes: list[int]) -> Tensor:
    """Over all labeled pixels of all images. It is NaN for a class that neither side has."""
    both, either = torch.zeros(2, len(classes), dtype=torch.int64)
    for predicted, (_, path) in zip(predictions, pairs, strict=True):
        labels = load_labels(path, classes)
        predicted, labels = predicted[labels != IGNORE], labels[labels != IGNORE]
        is_right = predicted == labels
        both += labels[is_right].bincount(minlength=len(classes))
        either += torch.cat([labels, predicted[~is_right]]).bincount(minlength=len(classes))
    return both / either


def save_mask(labels: Tensor, classes: list[int], like: Image.Image, path: Path) -> None:
    """With the numbers and the palette that your own masks have."""
    dtype = np.array(like).dtype
    mask = Image.fromarray(np.array(classes).astype(dtype)[labels.numpy()])
    if palette := like.getpalette():
        mask.putpalette(palette)
    mask.save(path)


def main() -> None:
    args = parse_arguments()
    if args.out.exists():
        sys.exit(f"{args.out} exists already. Give --out a new folder.")
    torch.manual_seed(0)

    train = read_pairs(*args.train)
    first_mask = load_mask(train[0][1])
    values = mask_values(train, first_mask)
    if args.ignore is None and 255 in values and len(values) > 2:
        sys.exit(
            f"The masks hold {sorted(values)}. If 255 marks unlabeled pixels, add --ignore 255. "
            "If each of these numbers is a class, add --ignore -1."
        )
    classes = sorted(values - {args.ignore})
    if args.val:
        val = read_pairs(*args.val)
        if unknown := mask_values(val, first_mask) - {*classes, args.ignore}:
            sys.exit(f"{args.val[1]} has numbers that no training mask has: {sorted(unknown)}")
    else:
        val = train[::5]
        del train[::5]
    if not train or len(classes) < 2:
        sys.exit(f"Too little to train on: {len(train)} images, with the classes {classes}.")
    val_images = new = [image for image, _ in val]
    if args.predict:
        new = list(by_name(args.predict, checked_photos(args.predict)).values())
    print(f"{len(train)} images to train on, {len(val)} to validate. Classes: {classes}")

    options = {"batch_size": args.batch_size, "num_workers": args.workers}
    train_loader = DataLoader(Crops(train, classes, args.size, args.crop), shuffle=True, **options)
    val_loader = DataLoader(WholeImages(val_images, args.size), collate_fn=pad_collate, **options)
    new_loader = DataLoader(WholeImages(new, args.size), collate_fn=pad_collate, **options)

    model = Segmenter(args.model, len(classes)).to(DEVICE)
    (args.out / "masks").mkdir(parents=True)
    optimizer = torch.optim.AdamW(model.parameters(), args.lr)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs)
    for epoch in range(1, args.epochs + 1):
        loss = train_epoch(model, train_loader, optimizer)
        schedule.step()
        iou = class_iou(predict(model, val_loader), val, classes)
        each = ", ".join(f"{value}: {score:.2f}" for value, score in zip(classes, iou))
        print(f"Epoch {epoch}: loss {loss:.3f}, mean IoU {iou.nanmean():.3f} ({each})")
    torch.save({"classes": classes, "weights": model.state_dict()}, args.out / "model.pt")

    for labels, path in zip(predict(model, new_loader), new, strict=True):
        save_mask(labels, classes, first_mask, args.out / f"masks/{path.stem}.png")
    print(f"Wrote {len(new)} masks and the model to {args.out}")


if __name__ == "__main__":
    main()
