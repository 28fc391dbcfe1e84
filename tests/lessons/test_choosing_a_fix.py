"""The accuracy benchmark's method, and what the guide says of its stored results."""

import json

import pytest
import torch
from torch import nn

from batchlab import pad
from batchlab.teaching import data_path
from benchmarks import accuracy

pytestmark = pytest.mark.slow


def test_the_guide_says_what_the_stored_results_show():
    results = json.loads(data_path("accuracy_of_fixes.json").read_text(encoding="utf-8"))
    rows = {
        (use, fix): row for use in results for fix, row in results[use].items() if row.get("margin")
    }
    clear = {
        key: row["difference"]
        for key, row in rows.items()
        if abs(row["difference"]) > row["margin"]
    }
    assert len(rows) == 18
    assert {key: round(100 * difference, 1) for key, difference in clear.items()} == {
        ("Off the shelf", "letterbox"): -5.5,
        ("Fine-tuned", "RandomResizedCrop, mild"): 2.2,
    }


def test_an_interval_comes_from_the_paired_differences():
    row = accuracy.summary({"squash": [0.5, 0.7, 0.9], "crop": [0.51, 0.72, 0.93]})["crop"]
    assert row["difference"] == 0.02
    assert row["margin"] == pytest.approx(4.303 * 0.01 / 3**0.5, abs=1e-4)


def test_only_a_masked_fix_leaves_the_padding_out_of_the_average():
    model = nn.Module()
    model.forward_features = nn.AvgPool2d(32)
    batch = pad([torch.ones(3, 32, 64), torch.ones(3, 64, 64)], (1, 2))
    fixes = accuracy.fixes(96, batch.unpad())
    assert accuracy.pooled(model, batch, fixes["padded, masked"])[:, 0].tolist() == [1, 1]
    assert accuracy.pooled(model, batch, fixes["padded, no mask"])[:, 0].tolist() == [0.5, 1]
