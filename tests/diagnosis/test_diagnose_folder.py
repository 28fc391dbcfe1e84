import io
import json
import sys

import cv2
import numpy as np
import pytest
import torch
from PIL import ExifTags, Image

from batchlab import diagnose, image_sizes
from batchlab.cli import main


def save(path, mode="RGB", size=(30, 20), orientation=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.new(mode, size).save(path, **({"exif": exif} if orientation > 1 else {}))


@pytest.fixture
def clean(tmp_path):
    for name in ["a/1.jpg", "a/2.JPG", "b/照片.png", "b/4.JPEG", "b/5.webp", "b/6.bmp", "b/7.tif"]:
        save(tmp_path / name)
    for stray in [".DS_Store", "a/._1.jpg", "a/Thumbs.db", "labels.csv"]:
        (tmp_path / stray).write_bytes(b"\0")
    save(tmp_path / ".ipynb_checkpoints/1.jpg", "L")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    return tmp_path


def names(finding):
    return [file.rpartition("/")[2] for file in finding.files]


def test_a_clean_folder_is_clean(clean):
    report = diagnose(clean)
    assert (report.ok, report.checked, report.partial) == (True, 7, False)
    [warning] = report.warnings
    assert "a/._1.jpg" in warning.message and ".ipynb_checkpoints" in warning.message
    assert diagnose(str(clean), limit=3).partial


def test_each_kind_of_file_is_named_and_none_is_changed(clean):
    odd = {"c.jpg": "CMYK", "d.gif": "P", "e.png": "I;16", "f.png": "L"}
    for name, mode in odd.items():
        save(clean / name, mode)
    save(clean / "big.jpg", size=(50, 47))
    save(clean / "turned.jpg", orientation=3)
    (clean / "empty.jpg").touch()
    before = {path: path.read_bytes() for path in clean.glob("*.*") if path.is_file()}

    report = diagnose(clean)
    assert {f.cause: names(f) for f in report.findings} == {
        "load-error": ["empty.jpg"],
        "channels": list(odd),
        "dtype": ["e.png"],
        "size": ["big.jpg"],
    }
    assert [(w.cause, names(w)) for w in report.warnings[:1]] == [("orientation", ["turned.jpg"])]
    assert len(report.plot().axes) == 7
    assert before == {path: path.read_bytes() for path in before}


def test_sizes_that_exif_explains(clean):
    save(clean / "phone.jpg", size=(20, 30), orientation=6)
    [finding] = diagnose(clean).findings
    assert (finding.cause, names(finding)) == ("orientation", ["phone.jpg"])
    assert "exif_transpose" in finding.fix


def test_files_that_were_not_read_are_counted(tmp_path):
    save(tmp_path / "a.jpg")
    for number in range(200):
        (tmp_path / f"{number}.dcm").touch()
    report = diagnose(tmp_path)
    assert "200 .dcm" in report.warnings[0].message
    assert "200 .dcm" in report.to_dict()["summary"]["Not read"]


@pytest.mark.parametrize(
    "exif", [b"Exif\0\0junk", b"Exif\0\0II*\0\xff\xff\xff\x7f", b"Exif\0\0MM\0*"]
)
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_malformed_exif_does_not_make_an_image_broken(tmp_path, exif, suffix):
    Image.new("RGB", (30, 20)).save(path := tmp_path / f"a.{suffix}", exif=exif)
    assert diagnose(tmp_path).ok
    assert image_sizes([path], apply_exif_orientation=True).tolist() == [[20, 30]]


def test_masks_beside_their_photos_are_not_to_be_made_rgb(tmp_path):
    for number in range(3):
        save(tmp_path / f"images/{number}.jpg")
        save(tmp_path / f"masks/{number}.png", "P")
    assert diagnose(tmp_path).ok


def pasted(report):
    """The names that the printed code defines, and every sample of its loader."""
    text = str(report)
    exec(text[text.index("from glob import") :], names := {})
    return names, [sample for batch in names["loader"] for sample in zip(*batch)]


def paint(path, color, size=(30, 20), mode="RGB"):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new(mode, size, color).save(path)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "gif", "bmp"])
def test_a_flat_folder_loads_without_the_file_that_is_cut_short(tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "it's [my] 照片").mkdir()
    pixels = np.random.default_rng(0).integers(0, 255, (3, 90, 90, 3), np.uint8)
    for name, values in zip(["a", "b'\"", "c"], pixels):
        Image.fromarray(values).save(folder / f"{name}.{suffix}")
    cut = folder / f"b'\".{suffix}"
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size * 3 // 4])

    report = diagnose(folder.name)
    assert (report.findings[0].cause, names(report.findings[0])) == ("load-error", [cut.name])
    assert str(tmp_path) not in report.fix
    assert [name for _, name in pasted(report)[1]] == [f"a.{suffix}", f"c.{suffix}"]
    assert len(report.fixed_loader().dataset) == 2


def test_classes_get_their_labels_whatever_else_is_in_the_folder(clean):
    for index in range(7):
        paint(clean / f"c/{index}.png", (255, 0, 0), size=(20 + index, 40))
    paint(clean / "stray.png", (255, 0, 0))
    report = diagnose(clean)
    defined, samples = pasted(report)
    assert defined["classes"] == ["a", "b", "c"] and len(samples) == 14
    assert all((image[0].mean() > 0.9) == (label == 2) for image, label in samples)
    assert ["stray.png"] in map(names, report.warnings)


@pytest.mark.parametrize("pattern", ["{split}/{name}", "data/{split}/{name}", "{name}/{split}"])
def test_splits_are_no_classes_and_share_one_numbering(tmp_path, pattern):
    for split, classes in {"Train": ["ant", "bee"], "val2017": ["bee"]}.items():
        for name in classes:
            paint(tmp_path / pattern.format(split=split, name=name) / "1.png", "red")
    report = diagnose(tmp_path)
    assert "'Train', 'val2017'" in report.warnings[0].message
    loaders = pasted(report)[0]["loaders"]
    labels = {split: sorted(next(iter(loader))[1].tolist()) for split, loader in loaders.items()}
    assert labels == {"Train": [0, 1], "val2017": [1]}


@pytest.mark.parametrize(
    ("photo", "mask"),
    [
        ("images/{g}{n}.jpg", "masks/{g}{n}.png"),
        ("{g}/{n}.png", "{g}/{n}_mask.png"),
        ("images/{g}/{n}.png", "truth/{g}/{n}.png"),
        ("{g}{n}.JPG", "{g}{n}.png"),
    ],
)
def test_each_photo_gets_its_own_mask(tmp_path, photo, mask):
    for value, (group, n) in enumerate([(g, n) for g in "pq" for n in range(3)], start=1):
        paint(tmp_path / photo.format(g=group, n=n), (40 * value,) * 3, size=(20 + n, 30))
        paint(
            tmp_path / mask.format(g=group, n=n), value, size=(20 + n, 30 + (value == 6)), mode="L"
        )
    _, samples = pasted(diagnose(tmp_path))
    found = sorted((round(float(x.mean()) * 255 / 40), y.unique().tolist()) for x, y in samples)
    assert found == [(value, [value]) for value in range(1, 6)]


def test_masks_of_0_and_255_become_two_classes(tmp_path):
    for n, value in enumerate([0, 255]):
        paint(tmp_path / f"images/{n}.jpg", "red")
        paint(tmp_path / f"masks/{n}.png", value, mode="L")
    assert sorted(mask.unique().item() for _, mask in pasted(diagnose(tmp_path))[1]) == [0, 1]


def test_deep_transparent_and_turned_files_load_as_they_look(tmp_path):
    Image.fromarray(np.array([[0, 8192, 16383]] * 2, np.uint16)).save(tmp_path / "a.png")
    logo = Image.new("RGBA", (3, 2))
    logo.putpixel((1, 0), (1, 0, 0, 255))
    logo.save(tmp_path / "b.png")
    save(tmp_path / "c.jpg", size=(2, 3), orientation=6)
    report = diagnose(tmp_path)
    assert [names(f) for f in report.findings if f.cause == "dtype"] == [["a.png"]]
    (deep, _), (ink, _), (turned, _) = pasted(report)[1]
    torch.testing.assert_close(deep[0, 0], torch.tensor([0, 0.5, 1]), atol=0.01, rtol=0)
    assert (ink[1] < 0.1).nonzero().tolist() == [[0, 1]] and turned.shape == (3, 2, 3)


def test_a_color_file_of_16_bits_is_named(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.full((4, 4, 3), 9000, np.uint16))
    assert [(f.cause, names(f)) for f in diagnose(tmp_path).findings] == [("dtype", ["a.png"])]


def test_a_heic_file_is_not_called_damaged(tmp_path):
    (tmp_path / "a.HEIC").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    [finding] = diagnose(tmp_path).findings
    assert "pillow-heif" in finding.advice and "Replace" not in finding.advice


def test_the_costs_of_each_fix(tmp_path):
    for index in range(64):
        save(tmp_path / f"{index}.png", size=(40, 10) if index % 2 else (10, 40))
    summary = diagnose(tmp_path).to_dict()["summary"]
    assert "4.0 times" in summary["Resize to a square"]
    assert "75%" in summary["Crop to a square"]
    assert summary["Pad random batches of 16"].startswith("75%")
    assert summary["Pad buckets of 16"].startswith("0%")


@pytest.mark.parametrize(
    "limit", [1000, 2000]
)  # Pillow raises at the first, and warns at the other
def test_an_image_past_pillows_limit(clean, monkeypatch, limit):
    save(clean / "huge.png", size=(50, 50))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", limit)
    [finding] = diagnose(clean).findings
    assert names(finding) == ["huge.png"]
    assert "size limit" in finding.message


def test_the_commands_exit_status(clean, capsys):
    assert main(["diagnose", str(clean)]) == 0
    assert capsys.readouterr().out.startswith("No fault in 7 samples")
    save(clean / "grey.png", "L")
    assert main(["diagnose", str(clean), "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["findings"][0]["cause"] == "channels"
    (clean / "nothing").mkdir()
    for name, said in {"gone": "no folder", "grey.png": "is a file", "nothing": "no image"}.items():
        assert main(["diagnose", str(clean / name)]) == 2
        [line] = capsys.readouterr().err.splitlines()
        assert said in line and name in line


@pytest.mark.parametrize(
    ("text", "encoding", "status"),
    [
        ("'list' object has no attribute 'to'\r\n", "utf-8-sig", 0),
        ("File \"C:\\José\\a.py\"\n'list' object has no attribute 'to'", "cp1252", 0),
        ("'list' object has no attribute 'to'", "utf-16", 2),
        ("ZeroDivisionError: division by zero", "utf-8", 1),
        ("", "utf-8", 2),
    ],
)
def test_explain_reads_standard_input(monkeypatch, capsys, text, encoding, status):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode(encoding))))
    assert main(["explain"]) == status
    assert ("list-to-device" in capsys.readouterr().out) == (status == 0)


def test_explain_takes_its_arguments(capsys):
    assert main(["explain", "storage:", "Trying to resize storage that is not resizable"]) == 0
    assert (
        "01_reproduce_the_errors.ipynb#The-same-bug-with-another-message" in capsys.readouterr().out
    )
