"""Fine-tune a pretrained DETR on images of any size, with any number of boxes.

    pip install "torch>=2.7" torchvision timm "transformers>=5.15" "supervision[metrics]>=0.34"
    python recipes/detection_detr.py data/coins/images data/coins/coco.json --size 320 --threshold 0

Give it a folder of images, and their labels in one of three formats:

    COCO  train/images train/instances.json
    VOC   train/images train/annotations                  one .xml for each image
    YOLO  train/images train/labels --names data.yaml     one .txt for each; or --names classes.txt

    python recipes/detection_detr.py train/images train.json --val val/images val.json --predict new

It prints the mAP before training and after each epoch, and writes predictions.json and model/ to
a new folder. Boxes are x1, y1, x2, y2, in the pixels of the upright image. The processor pads each
batch, and `pixel_mask` tells the model where. --epochs 0 uses the model off the shelf.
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
from torchvision.ops import box_convert, clip_boxes_to_image
from torchvision.transforms import v2
from torchvision.tv_tensors import BoundingBoxes
from tqdm import tqdm
from transformers import BatchFeature, DetrForObjectDetection, DetrImageProcessor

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
    add("--out", type=Path, default=time.strftime("runs/detr-%Y%m%d-%H%M%S"))
    add("--threshold", type=float, default=0.5, help="the lowest score of a box that is written")
    add("--model", default="facebook/detr-resnet-50", help="or the model/ of an earlier run")
    add("--size", type=int, default=800, help="the shorter side that the processor resizes to")
    add("--epochs", type=int, default=10)
    add("--batch-size", type=int, default=4)
    add("--lr", type=float, default=1e-5, help="the class head learns 100 times as fast")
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


# 2. Make batches. The processor resizes, normalizes and pads. The targets stay in a list.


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


def detr_collate(
    processor: DetrImageProcessor, batch: list[tuple[Image.Image, dict]]
) -> tuple[BatchFeature, list[dict]]:
    """DETR's boxes are fractions of the image without its padding, so no resize changes them.

    Given `annotations=`, the processor would make them fractions of the padded image instead.
    """
    labels = []
    for image, target in batch:
        fractions = target["boxes"] / torch.tensor(image.size * 2)
        boxes = box_convert(fractions, "xyxy", "cxcywh")
        labels.append({"boxes": boxes, "class_labels": target["labels"]})
    return processor([image for image, _ in batch], return_tensors="pt"), labels


# 3. Train and predict.


def use_classes(model: DetrForObjectDetection, classes: list[str]) -> None:
    """Give the model a head for your classes. It keeps what it knows about any of the same name."""
    old = model.class_labels_classifier
    new = nn.Linear(old.in_features, len(classes) + 1)
    old_row = {name.lower(): row for row, name in model.config.id2label.items()}
    kept = {
        row: old_row[name.lower()] for row, name in enumerate(classes) if name.lower() in old_row
    }
    print(f"The model already knows {len(kept)} of the {len(classes)} classes.")
    kept[-1] = -1  # the last row means "no object"
    with torch.no_grad():
        new.weight[list(kept)] = old.weight[list(kept.values())]
        new.bias[list(kept)] = old.bias[list(kept.values())]
    model.class_labels_classifier = new
    model.config.id2label = dict(enumerate(classes))
    model.config.label2id = {name: row for row, name in enumerate(classes)}


def train_epoch(model: nn.Module, loader: DataLoader, optimizer: torch.optim.Optimizer) -> float:
    model.train()
    total = 0.0
    for inputs, labels in tqdm(loader, "Training", leave=False):
        labels = [{key: value.to(DEVICE) for key, value in label.items()} for label in labels]
        loss = model(**inputs.to(DEVICE), labels=labels).loss  # inputs: pixel_values, pixel_mask
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)  # as DETR was trained
        optimizer.step()
        total += loss.item()
    return total / len(loader)


@torch.no_grad()
def predict(
    model: nn.Module, processor: DetrImageProcessor, paths: list[Path], batch_size: int
) -> list[sv.Detections]:
    """Fractions times the file's own size are its pixels. There is no padding to undo."""
    model.eval()
    # Padding still reaches the backbone, which has no mask. Images of like shape need the least.
    by_shape = sorted(paths, key=lambda path: upright_size(path)[0] / upright_size(path)[1])
    predictions = {}
    for batch in tqdm(DataLoader(by_shape, batch_size, collate_fn=list), "Predicting", leave=False):
        images = [load_rgb(path) for path in batch]
        outputs = model(**processor(images, return_tensors="pt").to(DEVICE))
        sizes = [(image.height, image.width) for image in images]
        results = processor.post_process_object_detection(outputs, 0.0, target_sizes=sizes)
        for path, found, size in zip(batch, results, sizes):
            found["boxes"] = clip_boxes_to_image(found["boxes"], size)
            predictions[path] = sv.Detections.from_transformers(found)
    return [predictions[path] for path in paths]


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

    size = {"shortest_edge": args.size, "longest_edge": args.size * 5 // 3}
    processor = DetrImageProcessor.from_pretrained(args.model, size=size)
    options = {"batch_size": args.batch_size, "num_workers": args.workers}
    collate = partial(detr_collate, processor)
    loader = DataLoader(Augmented(train), shuffle=True, collate_fn=collate, **options)

    model = DetrForObjectDetection.from_pretrained(args.model)
    use_classes(model, classes)
    model.to(DEVICE)
    strict, loose = evaluate(predict(model, processor, val_images, args.batch_size), val)
    print(f"Before training: mAP {strict:.3f}, mAP50 {loose:.3f}")

    args.out.mkdir(parents=True)
    body = [*model.model.parameters(), *model.bbox_predictor.parameters()]
    head = {"params": model.class_labels_classifier.parameters(), "lr": 100 * args.lr}
    optimizer = torch.optim.AdamW([{"params": body}, head], args.lr)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs)
    for epoch in range(1, args.epochs + 1):
        loss = train_epoch(model, loader, optimizer)
        schedule.step()
        strict, loose = evaluate(predict(model, processor, val_images, args.batch_size), val)
        print(f"Epoch {epoch}: loss {loss:.3f}, mAP {strict:.3f}, mAP50 {loose:.3f}")
    model.save_pretrained(args.out / "model")
    processor.save_pretrained(args.out / "model")

    predictions = predict(model, processor, new, args.batch_size)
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
