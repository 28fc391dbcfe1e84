import json
import shutil

import numpy as np
import pytest
from PIL import Image

from batchlab.paths import DATA
from batchlab.teaching import data, data_path, load_garments, load_photos, load_recordings


def test_every_file_is_listed_and_credited_within_the_size_limit():
    listed = (DATA / "files.txt").read_text().split()
    assert set(listed) == {
        path.relative_to(DATA).as_posix()
        for path in DATA.rglob("*")
        if path.suffix.lower() in {".jpg", ".png", ".gif", ".npz", ".json", ".csv", ".wav"}
    }
    credits = (DATA / "README.md").read_text(encoding="utf-8")
    assert all(f"`{name.split('/')[0]}" in credits for name in listed)
    assert sum((DATA / name).stat().st_size for name in listed) < 4_000_000


def test_a_missing_file_gets_one_line(tmp_path, monkeypatch):
    shutil.copytree(DATA, tmp_path / "data")
    (tmp_path / "data/photos/cat.jpg").unlink()
    monkeypatch.setattr(data, "DATA", tmp_path / "data")
    with pytest.raises(FileNotFoundError, match=r"photos/cat\.jpg is missing: run") as caught:
        load_photos()
    assert caught.value._render_traceback_() == [str(caught.value)]
    assert data_path("coins").is_dir()


def test_an_unknown_name_is_quoted():
    with pytest.raises(FileNotFoundError, match="'photo'"):
        data_path("photo")


def test_garments_and_recordings_are_as_the_lessons_say():
    garments, recordings = load_garments(), load_recordings()
    assert (len(garments), len(recordings)) == (3000, 600)
    assert {label for _, label in garments} == {digit for _, digit in recordings} == set(range(10))
    lengths = [len(recording) for recording, _ in recordings]
    assert (min(lengths), max(lengths)) == (6, 92)


def test_coin_boxes_frame_the_masks():
    for name, objects in json.loads(data_path("coins/boxes.json").read_text()).items():
        mask = np.array(Image.open(data_path("coins/masks") / name.replace("jpg", "png")))
        for item in objects:
            x1, y1, x2, y2 = item["box"]
            assert (mask[y1:y2, x1:x2] == item["label"]).mean() > 0.5
