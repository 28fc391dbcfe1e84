"""The code that a report offers, judged by the values that come out of it."""

from collections import namedtuple

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from accelerate import Accelerator
from PIL import Image
from torch.utils.data import DataLoader, DistributedSampler, WeightedRandomSampler
from torchvision import tv_tensors
from torchvision.transforms.functional import to_tensor

from batchlab import diagnose
from fix_cases import Samples, noise
from fix_edge_cases import tokenizer

SIZES = [(72, 96), (96, 64), (80, 80), (64, 112)]


def fixed(samples, **roles):
    """The report, and the one batch of its loader."""
    report = diagnose(DataLoader(samples, len(samples)), **roles)
    [batch] = report.fixed_loader()
    return report, batch


def run_the_loop_changes(report, batch, **names):
    """Run the lines of code that the report prints for the loop."""
    names |= {"batch": batch, "torch": torch, "cross_entropy": F.cross_entropy}
    for change in report.loop_changes:
        exec(change.partition("\n")[2], names)
    return names


def test_the_whole_report_for_an_unknown_role():
    report = diagnose(DataLoader([(torch.ones(n), 0) for n in (20, 50)], 2))
    assert str(report) == REPORT


@pytest.mark.parametrize("form", [dict, tuple, namedtuple("Pair", "x y")])
def test_the_printed_loss_of_a_padded_float_target_is_that_of_the_samples(form):
    pairs = [(noise(n, n), noise(-n, n)) for n in (20, 50, 35)]
    keys = (0, 1) if form is tuple else ("x", "y")
    make = {dict: lambda p: dict(zip(keys, p)), tuple: tuple}.get(form) or form._make
    report, batch = fixed([make(p) for p in pairs], roles=dict(zip(keys, ["sequence", "labels"])))
    inputs = batch[keys[0]] if form in (dict, tuple) else batch[0].x
    names = run_the_loop_changes(report, batch, outputs=inputs + 1, loss_fn=F.mse_loss)
    x, y = map(torch.cat, zip(*pairs))
    torch.testing.assert_close(names["loss"], F.mse_loss(x + 1, y))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int64])
def test_the_printed_loss_of_padded_masks_is_that_of_the_samples(dtype):
    masks = [tv_tensors.Mask((3 * noise(0, *size)).to(dtype)) for size in SIZES]
    images = [tv_tensors.Image(noise(1, 3, *size)) for size in SIZES]
    report, batch = fixed(list(zip(images, masks)))
    names = run_the_loop_changes(report, batch, outputs=batch[0])
    logits = torch.cat([image.flatten(1).T for image in images])
    classes = torch.cat([mask.flatten().long() for mask in masks])
    torch.testing.assert_close(names["loss"], F.cross_entropy(logits, classes))
    assert torch.equal(batch[2][:, 0], names["real"])


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_lengths_count_the_axis_that_varies(axis):
    samples = [noise(n, n, 9, 12).movedim(0, axis) for n in (5, 30)]
    report, batch = fixed(samples, roles={(): "sequence"})
    found = run_the_loop_changes(report, batch)["real_values"]
    assert torch.equal(found, torch.cat([sample.movedim(axis, 0) for sample in samples]))


@pytest.mark.parametrize("return_tensors", [None, "pt"])
def test_tokens_come_out_as_the_tokenizer_would_pad_them(return_tensors):
    encode, texts = tokenizer(), ["w1 w2", "w3 w4 w5 w6", "w7 w8 w9"]
    _, batch = fixed([encode(text, return_tensors=return_tensors) for text in texts])
    wanted = encode(texts, padding=True, return_tensors="pt")
    assert batch.keys() == wanted.keys()
    assert all(torch.equal(batch.to("cpu")[key], wanted[key]) for key in wanted)


def test_tokens_without_a_mask_get_one():
    _, batch = fixed([{"input_ids": [7, 0]}, {"input_ids": [8, 9, 5]}])
    assert batch["attention_mask"].tolist() == [[1, 1, 0], [1, 1, 1]]


@pytest.mark.parametrize(
    "other",
    [torch.tensor([9.0, 5, 12, 7]), [9, 5, 12, 7, 1], [{"box": [1, 2, 8, 9]}], np.ones((5, 2))],
    ids=["a box", "a list of numbers", "a list of objects", "landmarks"],
)
@pytest.mark.parametrize("roles", [None, {0: "photo"}])
def test_a_photo_is_not_resized_beside_a_field_of_unknown_meaning(other, roles):
    samples = [(noise(0, 3, *size), other) for size in SIZES]
    report, batch = fixed(samples, roles=roles)
    assert all(torch.equal(image, sample[0]) for image, sample in zip(batch[0], samples))
    assert "Resize(" not in str(report)


def test_the_resize_names_the_numbers_that_it_leaves_behind():
    report, batch = fixed([{"image": noise(0, 3, *size), "x": 9} for size in SIZES])
    assert batch["image"].shape == (4, 3, 82, 82)
    assert "Resize((82, 82))" in report.findings[0].advice and "scale it" in report.loop_changes[0]


def test_channels_last_bytes_stay_so():
    photos = [np.full((*size, 3), (9, 99, 199), np.uint8) for size in SIZES]
    _, batch = fixed(photos)
    assert torch.equal(batch, torch.tensor([9, 99, 199]).byte().expand(4, 82, 82, 3))


def test_lines_of_text_are_padded():
    lines = [noise(0, 3, 32, width) for width in (90, 140, 300)]
    _, (padded, real) = fixed(lines)
    assert torch.equal(padded[real], torch.cat([line.flatten() for line in lines]))


def test_a_detection_target_stays_a_dict_for_each_sample():
    samples = [(noise(0, 3, 9, 9), {"boxes": noise(n, n, 4), "id": n}) for n in (2, 0, 5)]
    _, (images, targets) = fixed(samples)
    assert images.shape == (3, 3, 9, 9) and targets == [target for _, target in samples]


def test_a_wide_table_keeps_every_column_and_digit():
    rows = [{"t": [1_700_000_001.5] * 3, **{f"c{k}": k for k in range(200)}} for _ in range(2)]
    report, batch = fixed(rows)
    assert {key: column.tolist() for key, column in batch.items()} == {
        key: [value] * 2 for key, value in rows[0].items()
    }
    assert len(report.fix.splitlines()) < 30


@pytest.mark.parametrize("convert", [lambda image: image, to_tensor])
def test_no_code_drops_an_alpha_channel(convert):
    images = [Image.new("RGBA" if index == 1 else "RGB", (16, 16)) for index in range(4)]
    report = diagnose([convert(image) for image in images])
    assert report.fix == "" and "background" in str(report)


@pytest.mark.parametrize(("mode", "has_code"), [("L", True), ("P", False)])
def test_a_palette_is_not_repeated_as_if_it_were_gray(tmp_path, mode, has_code):
    for index in range(4):
        Image.new(mode if index == 1 else "RGB", (9, 9)).save(tmp_path / f"{index}.png")
    report = diagnose(Samples(sorted(tmp_path.iterdir()), lambda f: to_tensor(Image.open(f))))
    assert bool(report.fix) == has_code


def test_leaving_a_sample_out_keeps_the_ranks_in_step():
    rows = [None if index == 5 else torch.tensor(index) for index in range(18)]
    shares = []
    for rank in (0, 1):
        loader = DataLoader(rows, 4, sampler=DistributedSampler(rows, 2, rank, seed=3))
        report = diagnose(loader)
        shares.append(list(report.fixed_loader()))
        assert "set_epoch" in report.loop_changes[-1]
    assert len(shares[0]) == len(shares[1])
    assert set(torch.cat(shares[0] + shares[1]).tolist()) == set(range(18)) - {5}


def test_a_subset_and_a_collate_function_go_together():
    rows = [None, *((torch.ones(n), n) for n in range(20, 24))]
    [(values, labels)] = diagnose(DataLoader(rows, 4)).fixed_loader()
    assert list(map(len, values)) == labels.tolist() == [20, 21, 22, 23]


def test_a_pasted_subset_stops_once_the_dataset_has_changed():
    rows = [None if index in (21, 31) else index for index in range(40)]
    fix = diagnose(DataLoader(rows, 4)).fix
    exec(fix, names := {"loader": DataLoader(rows, 4)})
    assert torch.cat(list(names["loader"])).tolist() == [row for row in rows if row is not None]
    with pytest.raises(AssertionError, match="has changed"):
        exec(fix, names)


def test_no_subset_shifts_a_samplers_weights_or_follows_a_partial_scan():
    rows = [None, *range(11)]
    assert diagnose(DataLoader(rows, 4, sampler=WeightedRandomSampler([1] * 12, 12))).fix == ""
    assert diagnose(DataLoader(rows, 4), limit=8).fix == ""


def test_the_loaders_settings_are_kept_and_the_users_names_are_left_alone():
    settings = {"drop_last": True, "num_workers": 1, "prefetch_factor": 3, "timeout": 50}
    loader = DataLoader([torch.ones(n) for n in (20, 50, 30)], 2, shuffle=True, **settings)
    theirs = dict.fromkeys(["transform", "collate_fn", "dataset", "DataLoader", "F"], "theirs")
    fix = diagnose(loader).fix
    exec(f"{fix}\n{fix}", names := {"loader": loader, **theirs})
    assert names.items() >= theirs.items()
    assert {name: getattr(names["loader"], name) for name in settings} == settings
    assert names["loader"].sampler is loader.sampler


def test_a_loader_that_cannot_be_rebuilt_gets_the_function():
    rows = [torch.ones(length, 13) for length in (20, 31)]
    loader = Accelerator(cpu=True).prepare(DataLoader(rows, 2))
    report = diagnose(loader)
    exec(report.fix, names := {"loader": loader})
    assert report.fixed_loader() is None and names["loader"] is loader
    assert names["fixed_collate"](rows) == rows and "collate_fn=fixed_collate" in str(report)


def test_keys_of_their_own_are_one_finding():
    [finding] = diagnose([{"x": 1, f"key{n}": n} for n in range(2000)]).findings
    assert (finding.cause, finding.field, finding.indices) == ("keys", ("key0",), ())


def test_boxes_on_another_canvas_are_a_fault():
    boxes = tv_tensors.BoundingBoxes([[1, 1, 300, 300]], format="XYXY", canvas_size=(400, 400))
    report = diagnose([(noise(0, 3, 32, 32), boxes)] * 4)
    assert [(f.cause, f.field) for f in report.findings] == [("pair", (1,))] and not report.fix


REPORT = """\
1 fault in 2 samples.

Fault 1: length
  sample[0] differs along axis 0: [20] in 1 sample, [50] in 1. Every sample has
  its own size, so there is no odd one to look for.
  Change: Keep the field in a list, with one entry for each sample.
  Read: 08_sequences.ipynb#Pad-with-pad_sequence

This code does that. Paste it below the line that makes your `loader`.

import torch
from torch.utils.data import default_collate


def fixed_collate(samples):
    return [
        [sample[0] for sample in samples],
        default_collate([sample[1] for sample in samples]),
    ]


loader = torch.utils.data.DataLoader(
    loader.dataset,
    batch_size=loader.batch_size,
    sampler=loader.sampler,
    collate_fn=fixed_collate,
    num_workers=loader.num_workers,
)

Change your loop: batch[0] is now a list, with one entry for each sample. Where
your code takes a whole batch, give it the entries one at a time.
    for value in batch[0]: ...

The shapes do not say what sample[0] is. For the fix that the lessons teach,
give diagnose its role.
- If it is steps in time: roles={0: 'sequence'}
  Read: 08_sequences.ipynb#Pad-with-pad_sequence
- If it is a target for each step: roles={0: 'labels'}
  Read: 08_sequences.ipynb#Pad-with-pad_sequence
- If it is one row for each object: roles={0: 'objects'}
  Read: 06_custom_collate.ipynb#Three-layouts-for-boxes"""
