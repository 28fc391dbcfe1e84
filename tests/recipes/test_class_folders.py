"""classification.py and audio.py: one folder for each class."""

import numpy as np
import pytest
import soundfile
import timm
import torch
from PIL import Image
from torch.utils.data import DataLoader

from recipe_runs import litter, place, read_csv, run, save
from recipes import audio, classification
from tools import ROOT

pytestmark = pytest.mark.slow


def tone(rate, seconds, pitch=200):
    return 0.5 * np.sin(2 * np.pi * pitch * np.arange(int(rate * seconds)) / rate)


ADD_A_SAMPLE = {
    classification: lambda folder: save(folder / "a.png", np.zeros((8, 8))),
    audio: lambda folder: soundfile.write(place(folder / "a.wav"), tone(8000, 0.1), 8000),
}


@pytest.mark.parametrize("recipe", ADD_A_SAMPLE)
@pytest.mark.parametrize(
    ("folders", "said"),
    [
        ("data/train/a data/train/b data/test/a", r"found .*test.a.a\."),
        ("data/a data/b data", r"found .*data.a\."),
        ("data/a", r"only \['a'\]"),
        ("data/a data/b val/c", r"lacks: \['c'\]"),
    ],
)
def test_a_layout_that_would_be_misread_is_refused(tmp_path, recipe, folders, said):
    for folder in folders.split():
        ADD_A_SAMPLE[recipe](tmp_path / folder)
    with pytest.raises(SystemExit, match=said):
        run(recipe, tmp_path / "data", "--val", tmp_path / "val", "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.weights
def test_photos_get_their_classes_though_validation_lacks_one(tmp_path, capsys, monkeypatch):
    small = {"pretrained_cfg_overlay": {"input_size": (3, 64, 64)}}
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda *a, **k: create(*a, **k, **small))
    for name in ("cat", "coffee", "rocket"):
        photo = Image.open(ROOT / f"data/photos/{name}.jpg")
        for number in range(4):
            photo.reduce(3 + number).save(place(tmp_path / f"train/{name}/{number}.JPG"))
        if name != "cat":
            photo.save(place(tmp_path / f"val/{name}/whole.jpg"))
    litter(tmp_path / "train", ".jpg")
    options = ["--val", tmp_path / "val", "--epochs", 4, "--out", tmp_path / "out"]
    run(classification, tmp_path / "train", *options)
    said = capsys.readouterr().out
    assert "12 photos to train on, 2 to validate" in said and "100.0%" in said.splitlines()[-2]
    rows = read_csv(tmp_path / "out/predictions.csv")
    assert [(row["file"], row["class"]) for row in rows] == [
        (str(tmp_path / f"val/{name}/whole.jpg"), name) for name in ("coffee", "rocket")
    ]


def test_held_out_photos_are_not_trained_on_and_classes_keep_their_numbers():
    paths = classification.data_files(ROOT / "data/wardrobe")[6:9]
    dataset = classification.ClassFolders(paths, ["absent", "bag", "sneaker"], None)
    assert dataset.samples == [(str(path), 2) for path in paths]


def test_photos_get_the_same_scores_in_a_batch_as_alone():
    model = timm.create_model("test_resnet", num_classes=3)
    transform = timm.data.create_transform(64)
    photos = classification.NewPhotos(classification.data_files(ROOT / "data/photos"), transform)
    alone, batched = (classification.predict(model, DataLoader(photos, size)) for size in (1, 3))
    torch.testing.assert_close(batched, alone)


@pytest.mark.parametrize(
    ("name", "rate", "channels", "subtype"),
    [
        ("a.WAV", 8000, 1, "PCM_U8"),
        ("a.wav", 44100, 2, "PCM_24"),
        ("a.wav", 16000, 2, "FLOAT"),
        ("a.flac", 22050, 1, "PCM_16"),
    ],
)
def test_any_width_rate_and_channels_give_the_same_tone(tmp_path, name, rate, channels, subtype):
    soundfile.write(tmp_path / name, np.stack([tone(rate, 0.2)] * channels, 1), rate, subtype)
    waveform = audio.load_waveform(tmp_path / name)
    np.testing.assert_allclose(waveform[:-20], tone(16000, 0.2)[:-20], atol=0.02)


@pytest.mark.parametrize("kept", [0, 30, 44, 1001])
def test_a_recording_that_was_cut_off_is_named(tmp_path, kept):
    soundfile.write(path := tmp_path / "broken.wav", tone(8000, 0.2), 8000)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(SystemExit, match=r"broken\.wav"):
        audio.checked_recordings(tmp_path)


def test_a_recording_gets_the_same_logits_in_a_batch_as_alone():
    torch.manual_seed(0)
    model = audio.Listener(3)
    samples = [(torch.randn(length), 0) for length in (400, 559, 560, 3000, 9000)]
    alone = torch.cat([model(*audio.pad_collate([sample])[:2]) for sample in samples])
    torch.testing.assert_close(model(*audio.pad_collate(samples)[:2]), alone)


def test_whistles_are_told_apart(tmp_path, capsys):
    run(audio, ROOT / "data/whistles", "--epochs", 8, "--out", tmp_path / "out")
    assert "24 recordings to train on, 6 to validate" in capsys.readouterr().out
    rows = read_csv(tmp_path / "out/predictions.csv")
    assert [row["class"] for row in rows] == ["falling"] * 2 + ["level"] * 2 + ["rising"] * 2
