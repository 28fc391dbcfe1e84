"""Loaders on which the obvious fix would run, and spoil the data."""

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, default_collate
from torchvision.transforms.functional import resize, to_tensor

from batchlab import diagnose
from fix_cases import Samples, kept, noise, tensors

SIZES = [(72, 96), (96, 64), (80, 80), (64, 112), (104, 72), (88, 120), (68, 92), (100, 76)]


def report_on(make, collate_fn=None, count=8):
    data = Samples([make(index, *SIZES[index % 8]) for index in range(count)])
    return diagnose(DataLoader(data, 4, collate_fn=collate_fn), progress=False), data


def one_hot(classes):
    return (noise(0, 24, 24) * 99).long() % classes == torch.arange(classes).view(-1, 1, 1)


def dots(height, width):
    found = torch.zeros(height, width)
    found[5::17, 3::19] = 1
    return found


@pytest.mark.parametrize(
    "others",
    [
        lambda h, w: {"x": w - 9, "y": h - 7},
        lambda h, w: {"label": torch.tensor([8, 6, w - 9, h - 7])},
        lambda h, w: {"circle": torch.tensor([w / 2, h / 2, 11.5])},
        lambda h, w: {"target": dots(h, w)},
    ],
    ids=["loose numbers", "a box called label", "a row of odd length", "a map of dots"],
)
def test_a_photo_keeps_its_pixels_if_another_field_may_point_at_them(others):
    report, data = report_on(lambda i, h, w: {"image": noise(i, 3, h, w), **others(h, w)})
    batches = list(report.fixed_loader())
    for field in data[0]:
        kept(field)(batches, data)


def test_a_class_an_id_and_a_size_do_not_stop_a_resize():
    report, _ = report_on(
        lambda i, h, w: {"image": noise(i, 3, h, w), "label": 9 * i, "id": 7 * i, "height": h}
    )
    assert "fixes.Resize(" in report.fix


def test_lines_of_text_are_padded():
    report, data = report_on(lambda i, h, w: (noise(i, 3, 32, 40 + 50 * i), i))
    kept(0)(list(report.fixed_loader()), data)
    assert "Add Resize" not in str(report)


def test_padding_is_not_put_before_a_collate_function_that_measures():
    def collate(batch):
        return default_collate(batch), torch.tensor([len(clip) for clip in batch])

    report, data = report_on(lambda i, h, w: noise(i, w, 13), collate)
    assert not report.ok
    for fixed in filter(None, [report.fixed_loader()]):
        assert torch.cat([lengths for _, lengths in fixed]).tolist() == [*map(len, data.items)]


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda i, h, w: (noise(i, 3, 48, 64), noise(i, 64, 48).mul(3).long()), "swapped"),
        (lambda i, h, w: {"image": noise(i, 3, 8, 8), "label": i % 5 or None}, "whole class"),
        (lambda i, h, w: (noise(i, 3, 8, 8), torch.eye(i % 4 + 1)[-1]), "num_classes"),
        (lambda i, h, w: {"x": noise(i, 4), "label" if i % 5 else "target": 1}, "one name"),
    ],
    ids=["a transposed mask", "a class that is None", "a short one-hot row", "a renamed key"],
)
def test_what_only_the_author_can_mend_gets_words_and_no_code(make, says):
    report, _ = report_on(make, count=20)
    assert says in " ".join(str(report).split())
    assert report.fixed_loader() is None


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda i: noise(i, 12 - (i == 3)), "column"),
        (lambda i: noise(i, 5 - (i == 3)), "column"),
        (lambda i: noise(i, 50, 6 + (i == 3)), "column"),
        (lambda i: noise(i, 12, 3 + i % 3), "column"),
        (lambda i: noise(i, 19 - (i == 3), 256), "column"),
        (lambda i: noise(i, 90 + 7 * i, 64 if i == 3 else 80), "column"),
        (lambda i: noise(i, min(24, 33 - i), 5), "__len__"),
        (lambda i: noise(i, 784) if i == 3 else noise(i, 28, 28), "axes"),
        (lambda i: torch.tensor(4.0) if i == 3 else torch.eye(10)[i % 10], "axes"),
        (lambda i: noise(i, *((40, 40, 20) if i == 3 else (20, 40, 40))), "orders"),
        (lambda i: noise(i, 3, 8, 8).double() * 255 if i == 3 else noise(i, 3, 8, 8), "range"),
        (lambda i: {"audio": noise(i, 1 if i == 3 else 6, 900)}, "channels"),
        (lambda i: {"bands": noise(i, 3 + (i == 3), 16, 16)}, "channels"),
        (lambda i: {"image": noise(i, 1, 24, 24), "label": one_hot(2 + i % 3)}, "num_classes"),
        (lambda i: {"image": noise(i, 3, 9, 9), "mask": torch.ones(3 ** (i == 3), 9, 9)}, "colour"),
        (lambda i: {"image": None, "mask": torch.ones(9, 9)}, "return"),
        (lambda i: {"image": noise(i, 3, 9, 9), "seg": torch.ones(1, 9 * (i != 3), 9)}, "empty"),
        (lambda i: noise(i, 0 if i == 3 else 24, 5), "empty"),
    ],
    ids=[
        "a missing feature", "one of a few features",
        "an extra column", "dummies for each file", "a missing electrode",
        "other mel bands", "a window past the end", "a flat image", "a class among one-hot rows",
        "a turned volume", "floats on two scales", "mono among six microphones",
        "a fourth band", "one-hot over the classes present",
        "a mask in colour", "no image at all", "a mask cropped to nothing", "a day with no rows",
    ],
)  # fmt: skip
def test_values_that_a_fix_would_misalign_get_words_and_no_code(make, says):
    report, _ = report_on(lambda i, h, w: make(i), count=12)
    assert says in " ".join(str(report).split())
    assert not report.ok and report.fixed_loader() is None


@pytest.mark.parametrize(
    "make",
    [
        lambda i, h, w: noise(i, [20, 20, 20, 20, 20, 22, 20, 18][i], 9),
        lambda i, h, w: noise(i, 16000 - 900 * (i == 3)),
        lambda i, h, w: noise(i, 64, 32 - 9 * (i == 3)),
        lambda i, h, w: noise(i, 24 - 9 * (i == 7), 9),
        lambda i, h, w: noise(i, *(3, 16, 16) if i == 3 else (5, 3, 16, 16)),
        lambda i, h, w: 2**30 + i if i % 2 else 2.0**30 + i + 0.5,
    ],
    ids=[
        "no window",
        "a short clip",
        "a short spectrogram",
        "a last chunk",
        "a lone frame",
        "timestamps",
    ],
)
def test_what_only_looks_like_those_is_mended_with_every_value_kept(make):
    report, data = report_on(lambda i, h, w: {"x": make(i, h, w)})
    found = torch.cat([x.flatten() for x in tensors([b["x"] for b in report.fixed_loader()])])
    wanted = [torch.as_tensor(row["x"], dtype=torch.float64).flatten() for row in data.items]
    assert torch.equal(found[found != 0].double(), torch.cat(wanted))  # less the padding


def test_three_planes_with_a_name_of_their_own_are_not_resized():
    report, data = report_on(lambda i, h, w: {"stft": noise(i, 3, h, w)})
    kept("stft")(list(report.fixed_loader()), data)


@pytest.mark.parametrize(
    ("classes", "padding"), [((0, 255), 0), ((0, 3, 255), 255), ((0, 300), -100)]
)
def test_a_mask_is_not_padded_with_one_of_its_classes(classes, padding):
    def mask(h, w):
        return torch.tensor(classes)[(noise(0, h, w) * 99).long() % len(classes)]

    report, _ = report_on(lambda i, h, w: {"image": noise(i, 1, h, w), "mask": mask(h, w)})
    padded = next(iter(report.fixed_loader()))["mask"]
    height, width = SIZES[0]
    assert (
        padded[0, height:].unique().tolist() == padded[0, :, width:].unique().tolist() == [padding]
    )


def test_one_mono_file_does_not_cost_the_others_their_stereo():
    report, data = report_on(lambda i, h, w: {"audio": noise(i, 1 if i == 3 else 2, 900)})
    found = torch.cat([batch["audio"] for batch in report.fixed_loader()])
    assert torch.equal(found, torch.stack([row["audio"].expand(2, -1) for row in data.items]))


@pytest.mark.parametrize("convert", [lambda image: image, to_tensor])
@pytest.mark.parametrize("ink", [0, 255])
def test_ink_that_lies_in_the_alpha_channel_alone_is_kept(convert, ink):
    drawing = Image.new("RGBA", (16, 16), (ink, ink, ink, 0))
    drawing.putpixel((5, 4), (ink, ink, ink, 255))
    images = [drawing if index == 1 else Image.new("RGB", (16, 16), "red") for index in range(8)]
    report, _ = report_on(lambda i, h, w: convert(images[i]))
    found = next(iter(report.fixed_loader()))[1]
    assert (found == ink / 255).all(dim=0).nonzero().tolist() == [[4, 5]]


def test_a_16_bit_depth_keeps_its_millimetres():
    photo, depth = Image.new("RGB", (16, 16)), Image.new("I;16", (16, 16), 2500)
    report, _ = report_on(lambda i, h, w: {"image": photo, "depth": depth})
    assert next(iter(report.fixed_loader()))["depth"].unique().tolist() == [2500]


def test_a_fraction_that_comes_late_among_whole_numbers_is_not_cut_off():
    labels = [1, 2, 3.0] * 12 + [4, 5, 6, 7.5]
    report, _ = report_on(lambda i, h, w: labels[i], count=40)
    assert torch.cat(list(report.fixed_loader())).tolist() == labels


def test_a_fourth_channel_from_a_file_that_is_no_image_is_not_taken_for_alpha(tmp_path):
    for index in range(8):
        torch.save(noise(index, 3 + (index == 3), 16, 16), tmp_path / f"{index}.pt")
    report = diagnose(Samples(sorted(tmp_path.iterdir()), torch.load))
    assert not report.ok and report.fixed_loader() is None


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_a_mask_saved_in_colour_is_named_and_not_sent_to_convert(tmp_path, suffix):
    name = "truth" if suffix == "png" else "b"
    for index in range(8):
        Image.new("RGB", (16, 16)).save(tmp_path / f"a{index}.{suffix}")
        Image.new("RGB" if index == 3 else "L", (16, 16)).save(tmp_path / f"{name}{index}.png")

    def load(i):
        files = {"image": f"a{i}.{suffix}", "mask": f"{name}{i}.png"}
        return {key: np.array(Image.open(tmp_path / file)) for key, file in files.items()}

    report = diagnose(Samples(range(8), load))
    [finding] = report.findings
    assert finding.files == (str(tmp_path / f"{name}3.png"),)
    assert "class number" in finding.advice and report.fixed_loader() is None


@pytest.mark.parametrize(("mode", "cause"), [("L", "channels"), ("RGB", "load-error")])
def test_an_error_is_put_down_to_a_files_mode_only_if_that_differs(tmp_path, mode, cause):
    for index in range(8):
        Image.new(mode if index == 3 else "RGB", (16, 20)).save(tmp_path / f"{index}.png")

    def load(index):
        return np.array(Image.open(tmp_path / f"{index}.png")) - np.ones(3) * (1 // (index - 3))

    assert [finding.cause for finding in diagnose(Samples(range(8), load)).findings] == [cause]


@pytest.mark.parametrize(("far", "causes"), [(30.0, []), (300.0, ["pair"])])
def test_boxes_that_a_resize_left_behind_are_a_fault(far, causes):
    sample = {"image": noise(0, 3, 32, 32), "boxes": torch.tensor([[4, 4, far, far]])}
    assert [finding.cause for finding in diagnose([sample] * 8).findings] == causes


@pytest.mark.parametrize("others", [{}, {"orig_size": torch.tensor([400, 400])}])
def test_they_are_no_fault_beside_the_original_size(others):
    def load(image):
        return {"image": resize(image, [32, 32]), "boxes": torch.full((1, 4), 300.0), **others}

    report = diagnose(Samples([noise(0, 3, 400, 400)] * 4, load))
    assert report.ok == bool(others) and report.fixed_loader() is None


def test_a_larger_grey_photo_is_no_mask():
    sharp = (noise(0, 72, 96) * 255).byte()
    assert diagnose([{"image": noise(0, 3, 24, 32), "target": sharp}] * 8).ok


@pytest.mark.parametrize(("key", "counts"), [("x", [3, 3, 4, 1, 5]), ("people", [3, 3, 4, 3, 3])])
def test_slices_and_people_are_no_channels(key, counts):
    report, data = report_on(lambda i, h, w: {key: noise(i, counts[i % 5], 32, 34)})
    kept(key)(list(report.fixed_loader()), data)


def test_a_class_for_each_point_is_not_padded_with_a_real_class():
    report, data = report_on(lambda i, h, w: {"xyz": noise(i, h, 3), "part": torch.ones(h).long()})
    parts = [part for batch in report.fixed_loader() for part in batch["part"]]
    assert [part.tolist() for part in parts] == [row["part"].tolist() for row in data.items]


def test_none_beside_another_refused_type_is_not_called_always_none():
    assert "always None" not in str(diagnose([{"x": object()}, {"x": None}]))
