"""Folders that the recipes could misread. Each is read correctly, or refused by name."""

import json
import struct
import unicodedata
import wave
import zlib

import numpy as np
import pytest
from PIL import Image

from recipe_files import GREYS, copied, recipe

pytestmark = pytest.mark.slow


def place(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def save(path, pixels=GREYS, palette=None, **options):
    image = Image.fromarray(pixels)
    if palette:
        image.putpalette(palette)
    image.save(place(path), **options)


def save_wav(path):
    with wave.open(str(place(path)), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(range(200)))


def mask_of(values):
    return np.resize(np.array(values, "u1"), 4)[GREYS // 85]


ADD_A_SAMPLE = {
    "classification_loader": lambda folder: save(folder / "a.png"),
    "bucket_loader": lambda folder: save(folder / "a.png"),
    "audio_loader": lambda folder: save_wav(folder / "a.wav"),
    "video_loader": lambda folder: save(folder / "clip/1.png"),
}


@pytest.mark.parametrize("name", ADD_A_SAMPLE)
@pytest.mark.parametrize(
    "folders",
    [
        "Train/a Train/b Testing/a",
        "one/a one/b two/b",
        "all/a all/b",
        "train val",
        "seg_train seg_test",
        "train/a train/b x",
    ],
)
def test_splits_and_wrappers_are_not_classes(tmp_path, name, folders):
    for folder in folders.split():
        ADD_A_SAMPLE[name](tmp_path / folder)
    with pytest.raises(ValueError, match="split"):
        recipe(name, tmp_path)


@pytest.mark.parametrize("folders", ["bus train", "a/images b/images", "a/x a/y b/z", "a a/x b"])
def test_classes_may_have_subfolders_or_be_trains(tmp_path, folders):
    for folder in folders.split():
        save(tmp_path / folder / "a.png")
    assert len(recipe("classification_loader", tmp_path).dataset.classes) == 2


@pytest.mark.parametrize("name", ADD_A_SAMPLE)
def test_a_format_that_cannot_be_read_is_refused_and_other_files_are_counted(
    tmp_path, name, capsys
):
    ADD_A_SAMPLE[name](tmp_path / "a")
    (tmp_path / "a/notes.xyz").touch()
    recipe(name, tmp_path)
    assert "1 samples, 1 class ('a'). Left out: 1 like 'notes.xyz'" in capsys.readouterr().out
    place(tmp_path / ("b/new.MP3" if "audio" in name else "b/new.HEIC")).touch()
    with pytest.raises(ValueError, match=r"new\.\w+ cannot be read"):
        recipe(name, tmp_path)
    with pytest.raises(FileNotFoundError, match=r"no folder at .*absent"):
        recipe(name, tmp_path / "absent")


def test_an_original_may_stay_beside_its_converted_copy(tmp_path):
    save(tmp_path / "a.jpg")
    (tmp_path / "a.heic").touch()
    assert len(recipe("prediction_loader", tmp_path).dataset) == 1


def save_16_bit_colour(path, value):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header, row = (
        struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0),
        struct.pack(">B3H", 0, *[value] * 3),
    )
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(row)) + chunk(b"IEND", b"")
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)


def test_pages_and_nearly_black_16_bit_files_are_refused(tmp_path):
    save(tmp_path / "pages.tif", save_all=True, append_images=[Image.fromarray(GREYS)])
    save(tmp_path / "dark.png", GREYS.astype("u2"))
    save_16_bit_colour(tmp_path / "colour.png", 200)
    save_16_bit_colour(tmp_path / "bright.png", 65535)
    load_rgb = copied("prediction_loader")["load_rgb"]
    for name, said in {"pages.tif": "2 pages", "dark.png": "255", "colour.png": "black"}.items():
        with pytest.raises(ValueError, match=f"{name}.*{said}"):
            load_rgb(tmp_path / name)
    assert load_rgb(tmp_path / "bright.png").getpixel((0, 0)) == (255, 255, 255)


WHITE_FIRST = [255, 255, 255, 0, 0, 0, 255, 0, 0]


@pytest.mark.parametrize(
    ("name", "values", "palette", "wanted"),
    [
        ("a.gif", [0, 3, 7, 255], None, [0, 3, 7, 255]),
        ("a.png", [0, 1, 2], WHITE_FIRST, [0, 1, 2]),
        ("a.png", [0, 1], WHITE_FIRST, [0, 1]),
        ("a.png", [0, 1, 2], [0] * 9, [0, 1, 2]),
        ("a.png", [0, 1, 2], [0, 0, 0, 3, 3, 3, 7, 7, 7], "plain grey PNG"),
        ("a.gif", [0, 2], WHITE_FIRST, "GIF in colour"),
        ("a.jpg", [0, 255], None, "blurs"),
    ],
)
def test_a_mask_keeps_its_numbers(tmp_path, name, values, palette, wanted):
    save(tmp_path / name, mask_of(values), palette)
    load_mask = copied("instance_loader")["load_mask"]
    if isinstance(wanted, str):
        with pytest.raises(ValueError, match=f"{name}.*{wanted}"):
            load_mask(tmp_path / name)
    else:
        np.testing.assert_array_equal(load_mask(tmp_path / name), mask_of(wanted))


def test_a_white_mask_with_soft_edges_is_refused(tmp_path):
    soft = np.full((64, 64), 255, "u1")
    soft[0] = np.arange(64) * 4
    save(tmp_path / "soft.png", soft)
    with pytest.raises(ValueError, match=r"soft\.png.*threshold"):
        copied("instance_loader")["load_mask"](tmp_path / "soft.png")


def test_masks_of_1_and_of_255_need_a_decision(tmp_path):
    for stem, value in {"a": 1, "b": 255}.items():
        save(tmp_path / f"{stem}.jpg")
        save(tmp_path / f"{stem}.png", mask_of([0, value]))
    with pytest.raises(ValueError, match=r"b\.png.*a\.png.*white=1"):
        recipe("segmentation_loader", tmp_path, tmp_path)
    for white in (1, 255):
        dataset = recipe("segmentation_loader", tmp_path, tmp_path, white=white).dataset
        np.testing.assert_array_equal(dataset[1][1], mask_of([0, white]))


@pytest.mark.parametrize("name", ["segmentation_loader", "instance_loader"])
def test_a_photo_is_never_its_own_mask_and_a_cut_mask_is_named(tmp_path, name):
    save(tmp_path / "a.png")
    with pytest.raises(ValueError, match="cannot tell images from masks"):
        recipe(name, tmp_path, tmp_path)
    save(tmp_path / "a_mask.png", mask_of([0, 1]))
    [(_, target)] = recipe(name, tmp_path, tmp_path).dataset
    np.testing.assert_array_equal(target["masks"][0] if "inst" in name else target, mask_of([0, 1]))
    (tmp_path / "a_mask.png").write_bytes((tmp_path / "a_mask.png").read_bytes()[:50])
    with pytest.raises(OSError, match=r"a_mask\.png"):
        list(recipe(name, tmp_path, tmp_path))


BOX = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox>"
ADD_A_LABEL = {
    "yolo_loader": lambda stem: place(stem.with_suffix(".txt")).write_text("0 .5 .5 .2 .2"),
    "voc_loader": lambda stem: place(stem.with_suffix(".xml")).write_text(
        f"<annotation><object><name>a</name>{BOX}</object></annotation>"
    ),
    "instance_loader": lambda stem: save(stem.with_suffix(".png"), mask_of([0, 1])),
    "segmentation_loader": lambda stem: save(stem.with_suffix(".png"), mask_of([0, 1])),
}


@pytest.mark.filterwarnings("ignore:left out 1")
@pytest.mark.parametrize("name", ADD_A_LABEL)
def test_labels_find_their_images_or_are_named(tmp_path, name):
    images, labels = tmp_path / "images", tmp_path / "labels"
    for image, label in {"IMG": "img", "é": unicodedata.normalize("NFD", "é")}.items():
        save(images / f"train/{image}.jpg")
        ADD_A_LABEL[name](labels / "train" / label)
    targets = [target for _, target in recipe(name, images, labels).dataset]
    assert [int(t.max() if "seg" in name else len(t["boxes"])) for t in targets] == [1, 1]
    save(images / "val/b.jpg")
    ADD_A_LABEL[name](labels / "val/other")
    with pytest.warns(UserWarning, match=r"other\.\w+ labels no image, and .*b\.jpg"):
        recipe(name, images, labels)
    ADD_A_LABEL[name](labels / "valid/b")
    with pytest.raises(ValueError, match=r"valid.b\.\w+ seems to label .*val.b\.jpg"):
        recipe(name, images, labels)


def coco(folder, image=(), item=(), more_images=()):
    save(folder / "a.png")
    content = {
        "images": [{"id": 1, "file_name": "a.png", "width": 64, "height": 32, **dict(image)}],
        "annotations": [{"image_id": 1, "category_id": 2, "bbox": [1, 2, 3, 4], **dict(item)}],
        "categories": [{"id": 2, "name": "a"}],
    }
    content["images"] += more_images
    (folder / "a.json").write_text(json.dumps(content))
    return recipe("coco_loader", folder, folder / "a.json").dataset[0][1]


@pytest.mark.parametrize(
    "change",
    [{"item": {"image_id": 1.0}}, {"item": {"image_id": "0001"}}, {"item": {"iscrowd": "0"}},
     {"item": {"category_id": "2", "bbox": ["1", 2, 3, 4.0]}}, {"image": {"id": "01"}},
     {"image": {"width": "64"}}, {"image": {"width": None}}, {"image": {"width": 0}}],
)  # fmt: skip
def test_coco_values_in_another_spelling(tmp_path, change):
    target = coco(tmp_path, **change)
    assert target["boxes"].tolist() == [[1, 2, 4, 6]] and target["labels"].tolist() == [2]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"more_images": [{"id": 1.0, "file_name": "b.png"}]}, "2 images have the id 1"),
        ({"more_images": [{"id": 2, "file_name": "a.png"}]}, "2 images are the file 'a.png'"),
        ({"item": {"image_id": "one"}}, "'one'"),
        ({"item": {"iscrowd": "no"}}, "'no'"),
        ({"item": {"bbox": [1, 2, 3]}}, r"\[1, 2, 3\]"),
        ({"item": {"bbox": [0.1, 0.2, 0.3, 0.4]}}, "shares"),
        ({"item": {"category_id": 5}}, "category 5"),
    ],
)
def test_coco_values_that_cannot_be_meant(tmp_path, change, said):
    with pytest.raises(ValueError, match=rf"a\.json.*{said}"):
        coco(tmp_path, **change)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda b: b[:-51],
        lambda b: b[:30],
        lambda b: b[:4] + b"\xff" * 4 + b[8:40] + b"\xff" * 4 + b[44:],
    ],
    ids=["cut", "cut in the header", "written to a pipe"],
)
def test_a_broken_wav_is_named(tmp_path, spoil):
    save_wav(path := tmp_path / "a/broken.wav")
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=r"broken\.wav"):
        list(recipe("audio_loader", tmp_path))


def test_conll_u_needs_its_columns(tmp_path):
    rows = ["1-2 don't _ _", "1 do do AUX", "2 n't not PART", "2.1 _ _ _", "3 # # SYM"]
    lines = ["# newdoc", "# text = don't #", *("\t".join(r.split() + ["_"] * 6) for r in rows)]
    (path := tmp_path / "a.conllu").write_text("\n".join(lines))
    with pytest.raises(ValueError, match=r"a\.conllu.*columns=\(1, 3\)"):
        recipe("token_loader", path)
    dataset = recipe("token_loader", path, columns=(1, 3)).dataset
    assert dataset.sentences == [[("do", "AUX"), ("n't", "PART"), ("#", "SYM")]]
    path.write_text("# O\nNew York B-LOC\nis O")
    with pytest.raises(ValueError, match=r"line 2 of .*a\.conllu"):
        recipe("token_loader", path)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "latin-1"])
def test_text_in_another_encoding_is_named(tmp_path, encoding):
    save(tmp_path / "a.png")
    (tmp_path / "a.txt").write_text("Zoë B-PER", encoding=encoding)
    for name, *paths in [("token_loader", tmp_path / "a.txt"), ("yolo_loader", tmp_path, tmp_path)]:
        with pytest.raises(ValueError, match=r"a\.txt is not UTF-8"):
            recipe(name, *paths)


@pytest.mark.parametrize("flow", ["flow_x_1.jpg", "img_1.png", "flow/img_1.jpg", "img_2_flow.jpg"])
def test_optical_flow_is_not_taken_for_frames(tmp_path, flow):
    for name in ("img_1.jpg", "img_2.jpg", flow):
        save(tmp_path / "run/clip" / name)
    with pytest.raises(ValueError, match=f"{flow}.*optical flow"):
        recipe("video_loader", tmp_path)
