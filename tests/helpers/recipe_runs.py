"""Run a recipe in this process, and write files for it to read."""

import csv
import sys
from unittest.mock import patch

import numpy as np
from PIL import ExifTags, Image


def run(recipe, *arguments):
    with patch.object(sys, "argv", ["recipe", *map(str, arguments)]):
        recipe.main()


def place(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def save(path, pixels, **options):
    Image.fromarray(np.asarray(pixels, dtype=np.uint8)).save(place(path), **options)


def save_on_its_side(path, pixels):
    """As a phone does: turned, with a tag that says how to turn it back."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    save(path, np.rot90(pixels), exif=exif)


def litter(folder, suffix):
    """What macOS, Windows, Jupyter and people leave in a folder."""
    hidden = [".DS_Store", f"._z{suffix}", f".ipynb_checkpoints/a-checkpoint{suffix}"]
    for name in [*hidden, "Thumbs.db", "README.md"]:
        place(folder / name).write_bytes(b"\0\5")


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
