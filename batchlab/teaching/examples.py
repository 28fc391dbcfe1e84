"""The course's data, written out in the layouts that the lessons read."""

import json
import random
import shutil
import wave
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from batchlab.teaching.data import data_path

TAGGED = """\
the O|cat ANIMAL|sat O
a O|dog ANIMAL|ran O|to O|the O|old O|barn PLACE
birds ANIMAL|sing O
the O|fox ANIMAL|hid O|in O|a O|wood PLACE"""


def write_examples(folder: Path) -> Path:
    """Write the folders that learners' copies of the recipes notebook read. Return `folder`."""
    for write in (_coco, _yolo_and_instances, _coins, _photos, _sounds, _clips):
        write(folder)
    text = TAGGED.replace("\n", "\n\n").replace("|", "\n")
    (folder / "tagged.txt").write_text(text, encoding="utf-8")
    return folder


def write_coin_crops(folder: Path) -> Path:
    """Write 25 pieces of the coin photos, of mixed sizes, to images/, and masks of 0 and 1."""
    rng, photos = random.Random(1), sorted(data_path("coins/images").glob("[!.]*"))
    for number in range(25):
        path = photos[number % len(photos)]
        photo = Image.open(path).reduce(3)
        classes = np.array(Image.open(data_path(f"coins/masks/{path.stem}.png")))
        mask = Image.fromarray((classes[1::3, 1::3] > 0).astype(np.uint8))
        width, height = rng.randint(36, photo.width), rng.randint(36, photo.height)
        left, top = rng.randint(0, photo.width - width), rng.randint(0, photo.height - height)
        for kind, picture in {"images": photo, "masks": mask}.items():
            piece = picture.crop((left, top, left + width, top + height))
            piece.save(_place(folder / kind / f"coins_{number:02}.png"))
    return folder


def write_snapshots(folder: Path) -> list[Path]:
    """Write 60 pieces of the photos, all RGB and 96 by 128 but for three. Return their paths."""
    rng, photos = random.Random(0), sorted(data_path("photos").glob("[!.]*"))
    paths = [_place(folder / f"snapshot_{number:02}.png") for number in range(60)]
    for number, path in enumerate(paths):
        photo = Image.open(photos[number % len(photos)]).reduce(2)
        width, height = (96, 128) if number == 41 else (128, 96)
        left, top = rng.randint(0, photo.width - width), rng.randint(0, photo.height - height)
        mode = {0: "RGBA", 17: "L"}.get(number, "RGB")
        photo.crop((left, top, left + width, top + height)).convert(mode).save(path)
    return paths


def _place(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _coco(folder: Path) -> None:
    receipts = json.loads(data_path("receipts/annotations.json").read_bytes())["receipts"]
    images, objects = [], []
    for number, receipt in enumerate(receipts):
        with Image.open(data_path("receipts") / receipt["file"]) as image:
            size = {"width": image.width, "height": image.height}
        shutil.copyfile(
            data_path("receipts") / receipt["file"], _place(folder / "receipts" / receipt["file"])
        )
        images.append({"id": number, "file_name": receipt["file"], **size})
        objects += [item | {"image_id": number} for item in receipt["objects"]]
    categories = [{"id": number, "name": f"item {number}"} for number in range(1, 18)]
    content = {"images": images, "annotations": objects, "categories": categories}
    _place(folder / "coco.json").write_text(json.dumps(content), encoding="utf-8")


def _yolo_and_instances(folder: Path) -> None:
    for name, objects in json.loads(data_path("coins/boxes.json").read_bytes()).items():
        stem = Path(name).stem
        classes = np.array(Image.open(data_path(f"coins/masks/{stem}.png")))
        (height, width), numbers, lines = classes.shape, np.zeros_like(classes), []
        for number, item in enumerate(objects, start=1):
            x1, y1, x2, y2 = item["box"]
            numbers[y1:y2, x1:x2][classes[y1:y2, x1:x2] > 0] = number
            centre = f"{(x1 + x2) / 2 / width} {(y1 + y2) / 2 / height}"
            lines.append(f"{item['label'] // 5} {centre} {(x2 - x1) / width} {(y2 - y1) / height}")
        _place(folder / f"yolo/{stem}.txt").write_text("\n".join(lines), encoding="utf-8")
        Image.fromarray(numbers).save(_place(folder / f"instances/{stem}.png"))


def _coins(folder: Path) -> None:
    """Each kind of label beside its images. Learners' copies still read yolo/ and instances/."""
    sources = {"images": data_path("coins/images"), "masks": data_path("coins/masks")}
    sources |= {"labels": folder / "yolo", "instances": folder / "instances"}
    for name, source in sources.items():
        for path in source.glob("[!.]*"):
            shutil.copyfile(path, _place(folder / "coins" / name / path.name))
    names = {1: "small coin", 5: "large coin"}
    (folder / "coins/classes.txt").write_text("\n".join(names.values()), encoding="utf-8")
    for file, objects in json.loads(data_path("coins/boxes.json").read_bytes()).items():
        root = ElementTree.Element("annotation")
        for item in objects:
            element = ElementTree.SubElement(root, "object")
            ElementTree.SubElement(element, "name").text = names[item["label"]]
            box = ElementTree.SubElement(element, "bndbox")
            for tag, value in zip(["xmin", "ymin", "xmax", "ymax"], item["box"]):
                ElementTree.SubElement(box, tag).text = str(value)
        path = _place(folder / f"coins/annotations/{Path(file).stem}.xml")
        ElementTree.ElementTree(root).write(path)


def _photos(folder: Path) -> None:
    for kind in data_path("wardrobe").glob("[!.]*"):
        for number, path in enumerate(sorted(kind.glob("[!.]*"))):
            split = "train" if number else "val"
            shutil.copyfile(path, _place(folder / "photos" / split / kind.name / path.name))


def _sounds(folder: Path) -> None:
    for number, (name, pitch) in enumerate([("high", 880), ("low", 220)] * 2):
        rate = 8000 * (1 + number // 2)
        tone = np.sin(2 * np.pi * pitch * np.arange(rate * (number + 2) // 10) / rate)
        with wave.open(str(_place(folder / f"sounds/{name}/{number}.wav")), "wb") as file:
            file.setparams((1, 2, rate, 0, "NONE", ""))
            file.writeframes((tone * 20_000).astype("<i2").tobytes())


def _clips(folder: Path) -> None:
    for number, name in enumerate(["cat", "coffee"] * 2):
        photo, frames = Image.open(data_path(f"photos/{name}.jpg")), 5 + 4 * number
        for frame in range(frames):
            left = (photo.width - 300) * frame // frames
            view = photo.crop((left, 0, left + 300, 240)).reduce(2)
            view.save(_place(folder / f"clips/{name}/{number}/frame{frame}.jpg"))
