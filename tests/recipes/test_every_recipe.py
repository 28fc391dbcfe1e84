"""What the six scripts have in common."""

import ast
import re
import shlex
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
from PIL import Image

from batchlab.teaching import write_examples
from recipe_runs import litter, place, run, save, save_on_its_side
from recipes.classification import checked_photos, data_files, load_rgb
from tools import RECIPES, ROOT

pytestmark = pytest.mark.slow
each_recipe = pytest.mark.parametrize("path", RECIPES, ids=lambda path: path.stem)

GRAYS = np.tile(np.repeat(np.uint8([0, 85, 170, 255]), 16), (32, 1))
OWN = {"parse_arguments", "main", "train_epoch", "predict", "pad_collate"}


def documented_arguments(path):
    return shlex.split(re.search(rf"python recipes/{path.name} (data/.*)", path.read_text())[1])


def test_a_function_that_two_recipes_have_is_the_same_in_both():
    """So a test of one copy is a test of all."""
    seen = {}
    for path in RECIPES:
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name not in OWN:
                assert seen.setdefault(node.name, ast.dump(node)) == ast.dump(node), (
                    path,
                    node.name,
                )
    assert {"load_rgb", "data_files", "read_split", "Augmented"} <= seen.keys()


@each_recipe
def test_it_stands_alone_and_never_writes_into_a_folder_that_exists(path, tmp_path):
    assert not re.search(r"(?m)^\s*(from|import) (batchlab|recipes|\.)", path.read_text())
    with pytest.raises(SystemExit, match="exists already"):
        run(import_module(f"recipes.{path.stem}"), *documented_arguments(path), "--out", tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.second_run
@each_recipe
def test_the_docstrings_command_runs_with_spawned_workers(path, tmp_path):
    spawn = "import multiprocessing; multiprocessing.set_start_method('spawn', force=True)"
    (tmp_path / path.name).write_text(
        path.read_text().replace("    main()", f"    {spawn}; main()")
    )
    options = ["--epochs", "1", "--out", tmp_path / "out"]
    options += [] if path.stem == "text_classification" else ["--workers", "1"]
    options += ["--from-scratch", "--size", "128"] if path.stem == "detection" else []
    command = [sys.executable, tmp_path / path.name, *documented_arguments(path), *options]
    said = subprocess.check_output(command, cwd=ROOT, text=True)
    assert re.search(r"Epoch 1: loss \d", said) and len(list((tmp_path / "out").iterdir())) == 2


def test_every_kind_of_image_file_gives_the_same_picture(tmp_path):
    folder = tmp_path / ".cache/[my] data"
    kinds = {"a.png": "L", "b.GIF": "P", "ç[1].JPG": "CMYK", "d.png": "RGBA", "e.jfif": "RGB"}
    for name, mode in kinds.items():
        Image.fromarray(GRAYS).convert(mode).save(place(folder / name))
    save_on_its_side(folder / "turned.jpeg", GRAYS)
    save(folder / "clear.png", np.dstack([GRAYS % 255] * 3 + [255 * (GRAYS < 255)]))
    litter(folder, ".png")
    paths = checked_photos(folder)
    assert len(paths) == 7
    for path in paths:
        np.testing.assert_allclose(np.array(load_rgb(path), int), np.dstack([GRAYS] * 3), atol=3)


def save_14_bit_color(path):
    import cv2  # Pillow cannot write such a file

    cv2.imwrite(str(path), np.dstack([GRAYS.astype("u2") * 64] * 3))


def save_cut_short(path):
    save(path, np.random.default_rng(0).integers(256, size=(64, 64)))
    path.write_bytes(path.read_bytes()[:1000])


BAD_IMAGES = {
    "14_bits.png": lambda path: Image.fromarray(GRAYS.astype("u2") * 64).save(path),
    "14_bit_color.png": save_14_bit_color,
    "14_bit_color.tif": save_14_bit_color,
    "floats.tif": lambda path: Image.fromarray(GRAYS / np.float32(255)).save(path),
    "pages.tif": lambda path: save(path, GRAYS, append_images=[Image.fromarray(GRAYS)]),
    "cut.jpg": save_cut_short,
    "phone.HEIC": lambda path: path.write_bytes(b"not for Pillow"),
}


@pytest.mark.parametrize("name", BAD_IMAGES)
def test_an_image_that_cannot_be_used_is_named(tmp_path, name):
    BAD_IMAGES[name](tmp_path / name)
    with pytest.raises(SystemExit, match=name):
        checked_photos(tmp_path)


def test_linked_folders_are_read_and_a_missing_one_is_named(tmp_path):
    save(tmp_path / "elsewhere/a.png", GRAYS)
    place(tmp_path / "train/cat").symlink_to(tmp_path / "elsewhere")
    assert data_files(tmp_path / "train") == [tmp_path / "train/cat/a.png"]
    with pytest.raises(SystemExit, match="absent"):
        data_files(tmp_path / "absent")


def test_learners_copies_of_the_recipes_notebook_still_get_their_files(tmp_path):
    written = {path.name for path in write_examples(tmp_path).iterdir()}
    assert {"photos", "coins", "receipts", "coco.json", "sounds", "clips", "tagged.txt"} <= written
