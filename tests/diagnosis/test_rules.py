# ruff: noqa: E501 (an example a line)
"""One example for each rule. It must be that rule which answers."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image
from torch.utils.data import BatchSampler, DataLoader, TensorDataset, WeightedRandomSampler
from torch_geometric.data import Data
from torchvision import tv_tensors
from torchvision.transforms import v2

from batchlab import BucketBatchSampler, diagnose
from batchlab.diagnosis import rules
from batchlab.diagnosis.roles import ROLES
from fix_edge_cases import folder
from lesson_faults import leads_somewhere
from loader_cases import Samples

pytestmark = pytest.mark.filterwarnings("ignore")
R = torch.rand


class Example(NamedTuple):
    loader: DataLoader
    cause: str
    indices: tuple[Any, ...] = ()


def batch_of(*samples, **options):
    return DataLoader(list(samples), len(samples), **options)


def loading(load, **options):
    """Four samples, each made from its index."""
    return DataLoader(Samples(range(4), load), **({"batch_size": 2} | options))


def ids(*shape):
    return torch.ones(shape, dtype=torch.int64)


def boxes(box_format):
    return tv_tensors.BoundingBoxes(R(1, 4), format=box_format, canvas_size=(9, 9))


def all_as_tensors(rows):
    return {key: torch.tensor([row[key] for row in rows]) for key in rows[0]}


def stack_the_good_ones(samples):
    return torch.stack([sample for sample in samples if sample is not None])


def turned_photo(index):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("L", (9, 20)).save(path := folder() / f"{index}.jpg", exif=exif)
    return np.array(Image.open(path))


ALL = (0, 1, 2, 3)
# fmt: off
EXAMPLES = {
    "sampler_raised": Example(batch_of(0, 1, sampler=WeightedRandomSampler([0, 0], 2)), "sampler"),
    "batched_twice": Example(DataLoader(R(8, 3), sampler=BatchSampler(range(8), 4, False)), "sampler"),
    "wrong_sampler_sizes": Example(
        DataLoader([R(20)] * 4, batch_sampler=BucketBatchSampler([30] * 4, 2)), "size", ALL),
    "huge_batch": Example(loading(lambda i: R(10 if i else 900), batch_size=None), "memory", (0,)),
    "workers_failed": Example(DataLoader(Samples([1, 1], os._exit), 2, num_workers=1), "load-error"),
    "dataset_cannot_be_spawned": Example(loading(lambda i: i, num_workers=1), "load-error"),
    "collate_cannot_be_spawned": Example(
        batch_of(0, 1, collate_fn=lambda b: b, num_workers=1), "collate-fn"),
    "index_outside": Example(batch_of(0, 1, sampler=[0, 5]), "sampler", (5,)),
    "batch_sampler_as_sampler": Example(batch_of(0, 1, sampler=[[0, 1]]), "sampler", ([0, 1],)),
    "file_is_not_rgb": Example(loading(lambda i: R(3 if i else 4, 9, 9) - R(3, 1, 1)), "channels", (0,)),
    "smaller_than_the_crop": Example(loading(lambda i: v2.RandomCrop(10)(R(3, 9 + i, 20))), "size", (0,)),
    "dataset_joins_unequal_parts": Example(loading(lambda _: torch.stack([R(2), R(3)])), "size", ALL),
    "length_too_large": Example(loading([0, 1, 2].__getitem__), "load-error", (3,)),
    "gaps_in_a_tables_index": Example(loading({0: 0, 2: 2, 3: 3}.__getitem__), "load-error", (1,)),
    "loading_raised": Example(loading(lambda i: i or Path("gone").read_bytes()), "load-error", (0,)),
    "past_a_limit": Example(batch_of(dict.fromkeys(range(200_001), 0)), "type", (0,)),
    "exif_rotation": Example(loading(turned_photo), "orientation", ALL),
    "collate_misused": Example(batch_of(0, 1, collate_fn=zip()), "collate-fn"),
    "collate_raised": Example(batch_of(0, 1, collate_fn=lambda b: b[5]), "collate-fn", (0, 1)),
    "batch_of_rejects": Example(
        DataLoader([None, *R(200, 3)], 4, True, collate_fn=stack_the_good_ones), "collate-fn", (0,)),
    "text_column": Example(batch_of(*[{"x": 1, "t": "a"}] * 2, collate_fn=all_as_tensors), "type", (0, 1)),
    "is_none": Example(batch_of(R(2), None, R(2)), "none", (1,)),
    "pillow_image": Example(batch_of(*[Image.new("RGB", (9, 9))] * 2), "type", (0, 1)),
    "list_of_datasets": Example(batch_of(*[TensorDataset(R(2))] * 2), "type", (0, 1)),
    "graph": Example(batch_of(*[Data(R(2, 1))] * 2), "type", (0, 1)),
    "row_of_a_table": Example(batch_of(*[np.ones(2, dtype=object)] * 2), "type", (0, 1)),
    "path_object": Example(batch_of(Path("a"), Path("b")), "type", (0, 1)),
    "flipped_array": Example(batch_of(np.arange(3)[::-1], np.arange(3)), "strides", (0,)),
    "other_byte_order": Example(batch_of(*[np.ones(3, ">f4")] * 2), "dtype", (0, 1)),
    "requires_a_gradient": Example(batch_of(R(2).requires_grad_(), R(2)), "type", (0,)),
    "other_type": Example(batch_of({1}, {2}), "type", (0, 1)),
    "types_differ": Example(batch_of(torch.tensor(1), 1), "type", (1,)),
    "keys_differ": Example(batch_of({"x": 1, "weight": 2}, {"x": 1}), "keys", (1,)),
    "dtypes_differ": Example(batch_of(ids(2), R(2)), "dtype", (1,)),
    "box_formats_differ": Example(batch_of(boxes("XYXY"), boxes("XYWH")), "layout", (1,)),
    "plain_list": Example(batch_of(*[{"x": [1, 2, 3]}] * 2), "transposed-list", (0, 1)),
    "empty": Example(batch_of(R(48, 32), R(0, 32)), "empty", (1,)),
    "extra_axis": Example(batch_of(*[{"input_ids": ids(1, 8)}] * 2), "rank", (0, 1)),
    "lost_rows": Example(batch_of(R(1, 4), R(4), R(1, 4)), "rank", (1,)),
    "ranks_differ": Example(batch_of(R(28, 28), R(784)), "rank", (1,)),
    "axes_reordered": Example(batch_of(R(3, 9, 9), R(9, 9, 3)), "layout", (1,)),
    "grayscale_among_rgb": Example(batch_of(R(1, 9, 9), R(3, 9, 9)), "channels", (0,)),
    "channels_differ": Example(batch_of(R(1, 800), R(2, 800)), "channels", (1,)),
    "labels_that_a_collator_does_not_pad": Example(
        batch_of(*({"input_ids": [1], "labels": [1] * n} for n in (2, 3)), collate_fn=all_as_tensors),
        "length"),
    "sizes_of_a_known_role": Example(batch_of(R(3, 9, 12), R(3, 12, 9)), "orientation"),
    "sizes_of_an_unknown_role": Example(batch_of(R(20), R(20), R(50)), "length", (2,)),
    "unlike_its_image": Example(
        batch_of(*[(R(3, 9, 9), tv_tensors.Mask(ids(20, 20)))] * 2), "pair", (0, 1)),
}
# fmt: on


@pytest.mark.parametrize("name", [function.__name__ for _, function in rules.RULES])
def test_each_rule_answers_its_example(name, monkeypatch):
    answered = []

    def watched(function):
        def call(fact, survey):
            answer = function(fact, survey)
            answered.extend([function.__name__] if answer else [])
            return answer

        return call

    monkeypatch.setattr(rules, "RULES", [(kind, watched(rule)) for kind, rule in rules.RULES])
    example = EXAMPLES[name]
    report = diagnose(example.loader)
    [finding] = report.findings + report.warnings
    assert answered == [name]
    assert (finding.cause, finding.indices) == (example.cause, example.indices)
    assert leads_somewhere(*finding.lesson.split("#"))
    if (fixed := report.fixed_loader()) is not None:
        assert len(list(fixed)) == len(fixed) > 0


def test_each_cause_and_role_has_its_section():
    for lesson in [*rules.CAUSES.values(), *(role.lesson for role in ROLES.values())]:
        assert leads_somewhere(*lesson.split("#"))
