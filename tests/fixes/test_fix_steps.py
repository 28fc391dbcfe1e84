"""Each step in `batchlab.fixes`, by the values that it gives."""

from pathlib import PurePosixPath
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from torch import tensor
from torch.utils.data import DataLoader
from torchvision.tv_tensors import BoundingBoxes

from batchlab import fixes

GREY = tensor([[[1.0, 2.0]]])
MASK = tensor([[1, 7]])


def boxes(row, form):
    return BoundingBoxes([row], format=form, canvas_size=(9, 9))


# Each has a step, the values of the field "x" in a batch's samples, and the batch's "x".
ONE_FIELD = [
    (fixes.ToTensor("x"), [Image.new("L", (2, 1), 51)], [[[[0.2, 0.2]]]]),
    (fixes.ToTensor("x", "RGB"), [Image.new("L", (1, 1), 51)], [[[[0.2]]] * 3]),
    (fixes.ToTensor("x", "mask"), [Image.new("P", (2, 1), 7)], [[[7, 7]]]),
    (fixes.ToRGB("x"), [GREY, GREY.repeat(4, 1, 1)], [[[[1.0, 2.0]]] * 3] * 2),
    (fixes.ToMono("x"), [tensor([[1.0, 2], [3, 6]])], [[[2.0, 4]]]),
    (fixes.ToStereo("x"), [tensor([[1, 2]]), tensor([[3, 4], [5, 6]])],
     [[[1, 2], [1, 2]], [[3, 4], [5, 6]]]),
    (fixes.Cast("x", "float32", True), [tensor(51).byte(), tensor(0.5).double()], [0.2, 0.5]),
    (fixes.Copy("x"), [np.array([1, 2])[::-1]], [[2, 1]]),
    (fixes.Reshape("x", (-1, 2)), [tensor([1, 2]), tensor([[3, 4]])], [[[1, 2]], [[3, 4]]]),
    (fixes.MatchAxes("x", 2, 0), [tensor([1, 2]), tensor([[[3, 4]]])], [[[1, 2]], [[3, 4]]]),
    (fixes.MoveChannels("x", 0), [tensor([[1], [2]]), tensor([[3, 4]])], [[[1, 2]], [[3, 4]]]),
    (fixes.BoxFormat("x", "XYXY"), [boxes([1, 2, 3, 4], "XYWH")], [[[1, 2, 4, 6]]]),
    (fixes.Concatenate("x"), [tensor([[1, 2], [3, 4]]), tensor([5, 6])], [[1, 2], [3, 4], [5, 6]]),
    (fixes.Pad("x", (0,), -100, plain=True), [[1, 2], [3]], [[1, 2], [3, -100]]),
    (fixes.PadSamples("x", (0,), 9), [tensor([1, 2]), tensor([3])], [[1, 2], [3, 9]]),
]  # fmt: skip


def batches(samples, *steps, batch_size=None, **options):
    return list(fixes.apply(DataLoader(samples, batch_size or len(samples), **options), *steps))


@pytest.mark.parametrize(("step", "values", "wanted"), ONE_FIELD, ids=lambda x: type(x).__name__)
def test_a_step_changes_its_field_and_no_other(step, values, wanted):
    [batch] = batches([{"x": value, "y": 5} for value in values], step)
    torch.testing.assert_close(batch["x"].as_subclass(torch.Tensor), tensor(wanted))
    assert batch["y"].tolist() == [5] * len(values)
    assert eval(step.code().partition(",  #")[0]) == step


def test_steps_that_change_types_and_keys():
    samples = [
        {"path": PurePosixPath("a/b"), "meta": SimpleNamespace(n=1), "junk": None, "note": "hi"},
        {"path": PurePosixPath("c"), "meta": SimpleNamespace(n=2), "junk": 3},
    ]
    steps = fixes.ToText("path"), fixes.ToDict("meta"), fixes.Remove("junk")
    [batch] = batches(samples, *steps, fixes.AddMissing("note"), fixes.KeepList("note"))
    assert batch.pop("meta")["n"].tolist() == [1, 2]
    assert batch == {"path": ["a/b", "c"], "note": ["hi", None]}
    assert "junk" in samples[0] and "note" not in samples[1]


def test_a_mask_for_tokens_and_a_padded():
    steps = (
        fixes.AddMask("ids"),
        fixes.Pad("ids", (0,)),
        fixes.Pad("attention_mask", (0,), plain=True),
    )
    [batch] = batches([{"ids": [4, 0]}, {"ids": [6]}], *steps)
    assert batch["attention_mask"].tolist() == batch["ids"].mask.long().tolist() == [[1, 1], [1, 0]]


def test_a_resize_moves_the_mask_and_mixes_no_classes():
    sample = {"image": GREY, "mask": MASK}
    [batch] = batches([sample], fixes.Resize("image", (2, 4), masks=("mask",)))
    assert batch["mask"].tolist() == [[[1, 1, 7, 7]] * 2]
    assert batch["image"].tolist() == [[[[1, 1.25, 1.75, 2]] * 2]]
    [batch] = batches([{**sample, "image": torch.ones(3, 1, 4)}], fixes.ResizeMask("mask", "image"))
    assert batch["mask"].tolist() == [[[1, 1, 7, 7]]]


def test_a_letterbox_keeps_a_box_on_its_object():
    image = torch.zeros(3, 10, 20)
    image[:, 2:6, 4:12] = 1
    sample = {"image": image, "box": tensor([4.0, 2, 12, 6])}
    [batch] = batches([sample], fixes.Letterbox("image", (40, 40), ("box",)))
    rows, columns = (batch["image"][0, 0] > 0.5).nonzero().T
    assert batch["box"][0].tolist() == [
        columns.min(),
        rows.min(),
        columns.max() + 1,
        rows.max() + 1,
    ]


def test_steps_that_choose_the_samples_or_the_collate_function():
    rows = [{"x": torch.full((1 + index % 2,), index)} for index in range(6)]
    rows[2] = None
    found = batches(rows, fixes.Skip((2,), ()), fixes.GroupByShape(("x",)), batch_size=3)
    assert sorted(batch["x"][:, 0].tolist() for batch in found) == [[0, 4], [1, 3, 5]]
    assert batches([1, 2], fixes.DefaultCollate(), collate_fn=len)[0].tolist() == [1, 2]


def test_graphs_are_joined_with_their_nodes_shifted():
    data = pytest.importorskip("torch_geometric.data")
    graph = data.Data(x=torch.ones(2, 1), edge_index=tensor([[0], [1]]))
    [batch] = batches([graph, graph], fixes.JoinGraphs(()))
    assert batch.edge_index.tolist() == [[0, 2], [1, 3]]
