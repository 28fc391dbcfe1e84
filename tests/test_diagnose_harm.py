"""Loaders on which the obvious fix would run, and spoil the data."""

import pytest
import torch
from torch.utils.data import DataLoader, default_collate

from batchlab import diagnose
from fix_cases import Samples, kept, noise

SIZES = [(72, 96), (96, 64), (80, 80), (64, 112), (104, 72), (88, 120), (68, 92), (100, 76)]


def report_on(make, collate_fn=None, count=8):
    data = Samples([make(index, *SIZES[index % 8]) for index in range(count)])
    return diagnose(DataLoader(data, 4, collate_fn=collate_fn), progress=False), data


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
