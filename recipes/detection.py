"""Fine-tune torchvision's Faster R-CNN on images of any size, with any number of boxes.

    pip install "torch>=2.7" torchvision "supervision[metrics]>=0.34"
    python recipes/detection.py data/coins/images data/coins/coco.json --size 320 --threshold 0

Give it a folder of images, and their labels in one of three formats:

    COCO  train/images train/instances.json
    VOC   train/images train/annotations                  one .xml for each image
    YOLO  train/images train/labels --names data.yaml     one .txt for each; or --names classes.txt

    python recipes/detection.py train/images train.json --val val/images val.json --predict new

It prints the mAP after each epoch, and writes predictions.json and model.pt to a new folder. Boxes
are x1, y1, x2, y2, in the pixels of the upright image. Nothing is stacked: a batch is two lists.
The COCO weights come from PyTorch's own server. If you cannot reach it, add --from-scratch.
"""

import argparse
import glob
import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import numpy as np
import supervision as sv
import torch
import yaml
from PIL import Image, ImageOps
from supervision.metrics import MeanAveragePrecision
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision.models import get_model
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor
from torchvision.transforms import v2
from torchvision.tv_tensors import BoundingBoxes
from tqdm import tqdm

DEVICE = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
NOTES = {".txt", ".md", ".csv", ".json", ".xml", ".yaml", ".yml", ".db", ".ini"}

Sample = tuple[Path, sv.Detections]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("train", type=Path, nargs=2, metavar="PATH", help="the images, then their labels")
    add("--val", type=Path, nargs=2, metavar="PATH", help="default: hold out every fifth image")
    add("--predict", type=Path, help="a folder of new images (default: the validation images)")
    add("--names", type=Path, help="for YOLO labels: data.yaml, or a .txt with a class a line")
    add("--allow-unpaired", action="store_true", help="an image with no label file is background")
    add("--out", type=Path, default=time.strftime("runs/detection-%Y%m%d-%H%M%S"))
    add("--threshold", type=float, default=0.5, help="the lowest score of a box that is written")
    add("--model", default="fasterrcnn_mobilenet_v3_large_fpn", help="or fasterrcnn_resnet50_fpn")
    add("--from-scratch", action="store_true", help="download no weights")
    add("--size", type=int, default=800, help="the shorter side that the model resizes to")
    add("--epochs", type=int, default=10)
    add("--batch-size", type=int, default=4)
    add("--lr", type=float, default=1e-4)
    add("--workers", type=int, default=4 if DEVICE.type == "cuda" else 0)
    return parser.parse_args()


# 1. Read the files. Pillow opens the images, and supervision reads the labels.


def load_rgb(path: Path | str) -> Image.Image:
    """The image upright and in RGB, with any transparency laid over white."""
    with reading(path), Image.open(path) as file:
        if file.mode[0] in "IF" or ";16" in str(file.tile):
            raise ValueError("it has over 8 bits a channel. Scale it to 8 by your camera's range.")
        if getattr(file, "is_animated", False) and file.format != "MPO":  # MPO: a phone's JPEG
            raise ValueError("it has several pages. Save each as a file of its own.")
        image = ImageOps.exif_transpose(file).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def read_split(
    images: Path, labels: Path, names: Path | None, allow_unpaired: bool
) -> tuple[list[str], list[Sample]]:
    """The names of the classes, and each image with its boxes."""
    with reading(labels), TemporaryDirectory() as scratch:
        if not labels.is_dir():
            boxes_only = checked_coco(images, labels, Path(scratch))
            dataset = sv.DetectionDataset.from_coco(str(images), str(boxes_only))
        elif names:
            check_label_files(images, labels, ".txt", allow_unpaired)
            paths = images, labels, names_as_yaml(names, Path(scratch))
            dataset = sv.DetectionDataset.from_yolo(*map(str, paths), compact_masks=True)
        else:
            check_label_files(images, labels, ".xml", allow_unpaired)
            dataset = sv.DetectionDataset.from_pascal_voc(str(images), str(labels))
    return dataset.classes, checked_samples(dataset, images, labels)


def read_data(args: argparse.Namespace) -> tuple[list[str], list[Sample], list[Sample]]:
    """Two splits may number their classes differently, so both are numbered again by name."""
    read = partial(read_split, names=args.names, allow_unpaired=args.allow_unpaired)
    classes, train = read(*args.train)
    if args.val:
        _, val = read(*args.val)
    else:
        val = train[::5]
        del train[::5]
    classes = list(dict.fromkeys(name.strip() for name in classes))
    for path, found in train + val:
        names = [name.strip() for name in found["class_name"].tolist()]
        if unknown := set(names) - set(classes):
            sys.exit(f"{path} has classes that the training labels lack: {sorted(unknown)}")
        found.class_id = np.array([classes.index(name) for name in names], dtype=np.int64)
    for name, samples in {"Training": train, "Validation": val}.items():
        count = sum(len(found) for _, found in samples)
        print(f"{name}: {len(samples)} images, {count} boxes")
        if not count:
            sys.exit(f"{name} needs at least one box.")
    print(f"Classes: {classes}")
    return classes, train, val


# 2. Make batches. Images differ in size and targets in length, so both stay in lists.


AUGMENT = v2.Compose(
    [
        v2.ColorJitter(brightness=0.2, contrast=0.2),
        v2.RandomIoUCrop(min_scale=0.6),
        v2.RandomHorizontalFlip(),
        v2.ClampBoundingBoxes(),
        v2.SanitizeBoundingBoxes(),  # drops each box that the crop lost, and its label
    ]
)


class Augmented(Dataset):
    def __init__(self, samples: list[Sample]) -> None:
        self.samples = samples

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[Image.Image, dict[str, Tensor]]:
        path, found = self.samples[index]
        image = load_rgb(path)
        if "iscrowd" in found.data:
            found = found.select(found["iscrowd"] == 0)  # a box around a crowd is no one object
        # As BoundingBoxes, they get the image's crop and flip.
        boxes = BoundingBoxes(found.xyxy, format="XYXY", canvas_size=(image.height, image.width))
        return AUGMENT(image, {"boxes": boxes, "labels": torch.tensor(found.class_id)})


def list_collate(batch: list[tuple[Image.Image, dict]]) -> tuple[list[Tensor], list[dict]]:
    """The model resizes, normalizes and pads for itself. Its label 0 is the background."""
    images = [v2.functional.pil_to_tensor(image) / 255 for image, _ in batch]
    targets = [{"boxes": target["boxes"], "labels": target["labels"] + 1} for _, target in batch]
    return images, targets


# 3. Train and predict.


def make_model(name: str, classes: int, size: int, from_scratch: bool) -> nn.Module:
    sizes = {"min_size": size, "max_size": size * 5 // 3}
    try:
        weights = None if from_scratch else "DEFAULT"
        model = get_model(name, weights=weights, weights_backbone=None, **sizes)
    except OSError as error:
        sys.exit(f"Could not download the weights: {error}. To go without, add --from-scratch.")
    features = model.roi_heads.box_predictor.cls_score.in_features
    model.roi_heads.box_predictor = FastRCNNPredictor(features, classes + 1)
    return model


def train_epoch(model: nn.Module, loader: DataLoader, optimizer: torch.optim.Optimizer) -> float:
    model.train()
    total = 0.0
    for images, targets in tqdm(loader, "Training", leave=False):
        images = [image.to(DEVICE) for image in images]
        targets = [{key: value.to(DEVICE) for key, value in target.items()} for target in targets]
        loss = sum(model(images, targets).values())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    return total / len(loader)


@torch.no_grad()
def predict(model: nn.Module, paths: list[Path]) -> list[sv.Detections]:
    """One at a time: the model pads a list with no mask, so a batch would change the boxes."""
    model.eval()
    predictions = []
    for path in tqdm(paths, "Predicting", leave=False):
        image = v2.functional.pil_to_tensor(load_rgb(path)) / 255
        [found] = model([image.to(DEVICE)])  # it undoes its own resize
        boxes, scores, labels = (found[key].cpu().numpy() for key in ("boxes", "scores", "labels"))
        predictions.append(sv.Detections(boxes, confidence=scores, class_id=labels - 1))
    return predictions


def evaluate(predictions: list[sv.Detections], samples: list[Sample]) -> tuple[float, float]:
    """COCO's mAP over overlaps from 0.5 to 0.95, and the mAP at 0.5."""
    result = MeanAveragePrecision().update(predictions, [boxes for _, boxes in samples]).compute()
    return result.map50_95, result.map50


def as_records(found: sv.Detections, classes: list[str], threshold: float) -> list[dict]:
    return [
        {"class": classes[label], "score": round(score, 3), "box": [round(x, 1) for x in box]}
        for box, score, label in zip(
            found.xyxy.tolist(), found.confidence.tolist(), found.class_id.tolist()
        )
        if score >= threshold
    ]


def main() -> None:
    args = parse_arguments()
    if args.out.exists():
        sys.exit(f"{args.out} exists already. Give --out a new folder.")
    torch.manual_seed(0)

    classes, train, val = read_data(args)
    val_images = [path for path, _ in val]
    new = checked_photos(args.predict) if args.predict else val_images
    options = {"batch_size": args.batch_size, "num_workers": args.workers}
    loader = DataLoader(Augmented(train), shuffle=True, collate_fn=list_collate, **options)

    model = make_model(args.model, len(classes), args.size, args.from_scratch).to(DEVICE)
    args.out.mkdir(parents=True)
    optimizer = torch.optim.AdamW(model.parameters(), args.lr)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs)
    for epoch in range(1, args.epochs + 1):
        loss = train_epoch(model, loader, optimizer)
        schedule.step()
        strict, loose = evaluate(predict(model, val_images), val)
        print(f"Epoch {epoch}: loss {loss:.3f}, mAP {strict:.3f}, mAP50 {loose:.3f}")
    torch.save({"classes": classes, "weights": model.state_dict()}, args.out / "model.pt")

    predictions = predict(model, new)
    records = {
        str(path): as_records(found, classes, args.threshold)
        for path, found in zip(new, predictions, strict=True)
    }
    text = json.dumps(records, indent=1, ensure_ascii=False)
    (args.out / "predictions.json").write_text(text, encoding="utf-8")
    count = sum(map(len, records.values()))
    print(f"Wrote the model, and {count} boxes over --threshold {args.threshold}, to {args.out}")


# The rest checks the files, so that a bad one stops the run before it starts, and by name.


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


def checked_photos(folder: Path) -> list[Path]:
    paths = data_files(folder)
    for path in tqdm(paths, f"Checking {folder}", leave=False):
        load_rgb(path)
    return paths


@cache
def upright_size(path: Path) -> tuple[int, int]:
    return load_rgb(path).size


def check_size(path: Path, width: str | float | None, height: str | float | None) -> None:
    """Boxes miss their objects if the image was resized or turned after it was labeled."""
    size = (int(float(width or 0)), int(float(height or 0)))
    if all(size) and size != upright_size(path):
        raise ValueError(f"it gives the size {size}, but {path} is {upright_size(path)} upright.")


def checked_coco(images: Path, labels: Path, scratch: Path) -> Path:
    """A copy with no outlines, each of which supervision would keep as a full-size mask."""
    coco = json.loads(labels.read_bytes())
    if nameless := [category for category in coco["categories"] if not category.get("name")]:
        raise ValueError(f"the category {nameless[0]} has no name.")
    ids = {image["id"] for image in coco["images"]}
    for item in coco["annotations"]:
        item.pop("segmentation", None)
        if item["image_id"] not in ids:
            raise ValueError(f"no image has the id {item['image_id']!r}.")
    for image in tqdm(coco["images"], f"Checking {labels}", leave=False):
        check_size(images / image["file_name"], image["width"], image["height"])
    (scratch / "boxes.json").write_text(json.dumps(coco))
    return scratch / "boxes.json"


def names_as_yaml(names: Path, scratch: Path) -> Path:
    with reading(names):
        text = names.read_text(encoding="utf-8-sig")
    if names.suffix.lower() != ".txt":
        return names
    (scratch / "data.yaml").write_text(yaml.safe_dump({"names": text.rstrip().splitlines()}))
    return scratch / "data.yaml"


def check_label_files(images: Path, labels: Path, suffix: str, allow_unpaired: bool) -> None:
    """supervision takes an image for background if its label file is misnamed."""
    wanted = {labels / (image.stem + suffix): image for image in data_files(images)}
    present = {labels / name for name in glob.glob(f"*{suffix}", root_dir=labels)}
    if not present & wanted.keys():
        sys.exit(f"Found no file such as {min(wanted)}. Give one split, and --names only for YOLO.")
    missing, unused = wanted.keys() - present, present - {*wanted, labels / "classes.txt"}
    for problem, paths in {"Missing label files": missing, "Without an image": unused}.items():
        if paths:
            print(f"{problem} ({len(paths)}):", *sorted(paths)[:5], file=sys.stderr)
    if (missing or unused) and not allow_unpaired:
        sys.exit("Check the names. If images with no label file are empty, add --allow-unpaired.")
    for path in tqdm(sorted(present & wanted.keys()), f"Checking {labels}", leave=False):
        with reading(path):
            if suffix == ".xml":
                check_voc_file(path, wanted[path])
            else:
                path.read_text(encoding="utf-8")


def check_voc_file(path: Path, image: Path) -> None:
    root = ElementTree.parse(path).getroot()
    check_size(image, root.findtext("size/width"), root.findtext("size/height"))
    for item in root.iterfind("object"):
        corners = [float(corner.text or "") for corner in item.iterfind("bndbox/*")]
        if len(corners) != 4 or not item.findtext("name"):
            raise ValueError("each <object> needs a <name>, and four numbers in <bndbox>.")


def checked_samples(dataset: sv.DetectionDataset, images: Path, labels: Path) -> list[Sample]:
    boxes_of = {Path(path).resolve(): found for path, found in dataset.annotations.items()}
    files = data_files(images)
    if unread := [path for path in files if path.resolve() not in boxes_of]:
        if labels.is_dir():
            sys.exit(f"Cannot use {unread[0]}: it is in a subfolder, or in a format such as GIF.")
        print(f"Left out {len(unread)} images that {labels} does not list, such as {unread[0]}.")
    samples = [(path, boxes_of[path.resolve()]) for path in files if path.resolve() in boxes_of]
    for path, found in tqdm(samples, f"Checking {images}", leave=False):
        size, centers = upright_size(path), found.get_anchors_coordinates(sv.Position.CENTER)
        if (centers < 0).any() or (centers > size).any():
            sys.exit(f"{labels} puts a box outside {path}, which is {size} upright.")
        if len(found) and found.xyxy.max() <= 1:
            sys.exit(f"{labels} gives the boxes of {path} as fractions. It should give pixels.")
    return samples


if __name__ == "__main__":
    main()
