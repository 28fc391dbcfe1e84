# ruff: noqa: E501 (a case a line)
"""More loaders, each with its cause, its field and its odd samples (model-labelled)."""

from collections import namedtuple
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import ConcatDataset, DataLoader, Dataset, Subset, default_collate
from torchvision import tv_tensors

from batchlab import BucketBatchSampler, Collate, pad
from loader_cases import Case, keep_separate

CASES = []
# The broken loaders that run without an error, in this order and with no workers.
SILENT = {
    "float64 array", "int among floats", "needs a gradient", "dodged by the order",
    "dodged, own collate", "dtype, own collate", "grey, kept apart", "mask transposed",
    "volume mask", "one mask off", "nested key", "one box as a list", "box formats",
    "concatenated", "empty target", "own collate loses a key", "delegates a list", "no star",
    "no return", "a class, not an instance",
}  # fmt: skip
Record = namedtuple("Record", "image label")
R = torch.rand
LENGTHS = [12, 31, 18, 44, 9, 27, 36, 21, 15, 40, 11, 23]
COUNTS = [2, 5, 1, 7, 3, 4, 6, 2, 1, 3, 8, 4]


@dataclass
class Target:
    label: int


class Padder:
    def __init__(self, value=0):
        self.value = value

    def __call__(self, batch):
        return batch


class Batched(Dataset):
    def __init__(self, items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitems__(self, indices):
        return [self.items[index] for index in indices]


def whole(*shape):
    return torch.ones(shape, dtype=torch.int64)


def array(*shape):
    return np.zeros(shape, np.uint8)


def add(name, sample, cause="healthy", field=None, odd=None, wrap=list, **options):
    """`sample(i)` makes each of 12 samples. `options` go to the loader."""
    options = options if "batch_sampler" in options else {"batch_size": 4, **options}

    def make():
        return DataLoader(wrap([sample(i) for i in range(12)]), **options)

    CASES.append(
        Case(name, make, cause, field, odd, fails=cause != "healthy" and name not in SILENT)
    )


def one_odd(name, usual, other, cause, odd=(5,), **options):
    """The first of two fields is `other` in the odd samples."""
    add(name, lambda i: (other if i in odd else usual, i), cause, (0,), odd, **options)


def stack_images(batch):
    images, targets = zip(*batch)
    return torch.stack(images), list(targets)


def stack_with_numpy(batch):
    images, boxes = zip(*batch)
    return np.stack(images), pad_sequence(list(boxes), batch_first=True)


def pad_images(batch):
    height, width = (max(sample[0].shape[axis] for sample in batch) for axis in (1, 2))
    padded = [F.pad(x, (0, width - x.shape[2], 0, height - x.shape[1])) for x, _ in batch]
    return torch.stack(padded), [label for _, label in batch]


def drop_none(batch):
    return default_collate([sample for sample in batch if sample is not None])


def pop_labels(batch):
    labels = [sample.pop("label") for sample in batch]
    return [sample["x"].unsqueeze_(0) for sample in batch], labels


def by_first_keys(batch):
    return {key: [sample[key] for sample in batch] for key in batch[0]}


def unpack_samples(batch):
    images, boxes = batch
    return zip(images, boxes)


def detection(i, count=None):
    count = COUNTS[i] if count is None else count
    masks = torch.zeros(count, 24 + i, 40, dtype=torch.uint8)
    return R(3, 24 + i, 40), {"boxes": R(count, 4), "labels": whole(count), "masks": masks}


# fmt: off
one_odd("first is larger", R(3, 20, 20), R(3, 31, 27), "size", odd=(0,))
one_odd("toy size", R(3, 4, 4), R(3, 5, 4), "size")
one_odd("toy channels", R(3, 2, 2), R(1, 2, 2), "channels")
one_odd("toy layout", R(3, 4, 4), R(4, 4, 3), "layout")
one_odd("toy orientation", R(3, 4, 6), R(3, 6, 4), "orientation")
one_odd("one is wider", R(3, 30, 40), R(3, 30, 44), "size")
one_odd("channels-last size", array(20, 24, 3), array(22, 30, 3), "size")
one_odd("channels-last upright", array(20, 24, 3), array(24, 20, 3), "orientation")
one_odd("channels-last RGBA", array(20, 24, 3), array(20, 24, 4), "channels")
one_odd("grey array", array(20, 24, 3), array(20, 24), "rank", odd=(0, 7))
one_odd("grey array size", array(20, 24), array(20, 21), "size")
one_odd("colour among grey", R(1, 28, 28), R(3, 28, 28), "channels")
one_odd("extra batch axis", R(3, 16, 16), R(1, 3, 16, 16), "rank")
one_odd("missing band", R(13, 32, 32), R(12, 32, 32), "channels")
one_odd("bands last", R(13, 32, 32), R(32, 32, 13), "layout")
one_odd("skipped ToTensor", R(3, 20, 24), torch.zeros(20, 24, 3, dtype=torch.uint8), "layout")
one_odd("video order", R(8, 3, 16, 16), R(3, 8, 16, 16), "layout")
one_odd("grey video", R(8, 3, 16, 16), R(8, 1, 16, 16), "channels")
one_odd("short clip", R(8, 3, 16, 16), R(3, 3, 16, 16), "length")
one_odd("short clip, channels first", R(3, 8, 16, 16), R(3, 6, 16, 16), "length")
one_odd("video size", R(8, 3, 16, 16), R(8, 3, 20, 24), "size")
one_odd("volume depth", R(1, 20, 16, 16), R(1, 24, 16, 16), "size")
one_odd("bare volume", R(20, 32, 32), R(24, 30, 32), "size")
one_odd("features first", R(100, 13), R(13, 100), "layout")
one_odd("stereo, channels last", R(800, 1), R(800, 2), "channels")
one_odd("flat mono", R(1, 800), R(800), "rank")
one_odd("short waveform", R(1, 800), R(1, 700), "length")
one_odd("array among tensors", R(3, 8, 8), np.zeros((3, 8, 8), np.float32), "type")
one_odd("Pillow among tensors", R(3, 8, 8), Image.new("RGB", (8, 8)), "type")
one_odd("text among numbers", 3, "4", "type")
one_odd("float64 array", np.zeros(5, np.float32), np.zeros(5), "dtype")
one_odd("None in a list", [1, 2, 3], [1, None, 3], "type")
one_odd("int among floats", 2.5, 3, "dtype")
one_odd("big-endian", np.zeros(5, "<i2"), np.zeros(5, ">i2"), "dtype")
one_odd("flipped", array(8, 8, 3), array(8, 8, 3)[:, ::-1], "strides", odd=(2, 3))
one_odd("None field", R(3, 8, 8), None, "none", odd=(0, 9))
one_odd("needs a gradient", R(4), R(4, requires_grad=True), "type")
one_odd("label in a list", torch.tensor(1), torch.tensor([1]), "rank")
one_odd("dodged by the order", R(3, 8, 8), R(3, 9, 12), "size", odd=(8, 9, 10, 11))
one_odd("shuffled", R(3, 8, 8), R(1, 8, 8), "channels", shuffle=True)
one_odd("dodged, own collate", R(3, 8, 8), R(3, 9, 12), "size", odd=(8, 9, 10, 11), collate_fn=stack_images)
one_odd("dtype, own collate", R(3, 8, 8), whole(3, 8, 8), "dtype", collate_fn=stack_images)
one_odd("grey, kept apart", R(3, 8, 8), R(1, 8, 8), "channels", collate_fn=keep_separate)
one_odd("Pillow, own collate", R(3, 8, 8), Image.new("RGB", (8, 8)), "type", collate_fn=stack_images)

add("spectrograms", lambda i: (R(1, 16, 5 * LENGTHS[i]), 0), "length", (0,))
add("features by time", lambda i: {"mel": R(80, LENGTHS[i])}, "length", ("mel",))
add("token lists", lambda i: {"input_ids": [1] * LENGTHS[i]}, "length", ("input_ids",))
add("bare token lists", lambda i: [1] * LENGTHS[i], "length", ())
add("point clouds", lambda i: (R(10 * LENGTHS[i], 3), 0), "count", (0,))
add("keypoints", lambda i: (R(3, 32, 32), R(COUNTS[i], 17, 3)), "count", (1,))
add("boxes with a leading axis", lambda i: (R(3, 8, 8), R(1, COUNTS[i], 5)), "count", (1,))
add("box lists", lambda i: {"boxes": [[0, 0, 1.5, 1]] * COUNTS[i]}, "count", ("boxes",))
add("instance masks", lambda i: (R(3, 16, 16), {"masks": whole(COUNTS[i] % 4 + 1, 16, 16)}), "count", (1, "masks"))
add("captions", lambda i: (R(3, 8, 8), ["a cat"] * COUNTS[i]), "count", (1,))
add("landscapes only", lambda i: (R(3, 32, 40 + i), 0), "short-edge", (0,))
add("image and mask", lambda i: (array(20 + i, 40 - i, 3), array(20 + i, 40 - i)), "size", (0,))
add("only the mask resized", lambda i: (R(3, 20 + i, 40 - i), whole(16, 16)), "size", (0,))
add("only the image resized", lambda i: (R(3, 16, 16), whole(20 + i, 40 - i)), "pair", (1,))
add("mask transposed", lambda i: {"x": R(3, 16, 24), "mask": whole(1, 24, 16)}, "pair", ("mask",))
add("volume mask", lambda i: (R(1, 12, 16, 16), whole(10, 16, 16)), "pair", (1,))
add("one mask off", lambda i: (R(3, 20 + i, 30), whole(20 + i + (i == 4), 30)), "pair", (1,), (4,), collate_fn=keep_separate)
add("named tuple", lambda i: Record(R(1 if i == 2 else 3, 8, 8), i), "channels", ("image",), (2,))
add("deep", lambda i: {"a": [{"b": (0, R(1 if i == 2 else 3, 8, 8))}]}, "channels", ("a", 0, "b", 1), (2,))
add("a third part", lambda i: (R(4), 0, "x") if i == 7 else (R(4), 0), "keys", (2,), (7,))
add("nested key", lambda i: (R(4), {"id": 0} if i == 0 else {"id": 0, "area": R(2)}), "keys", (1, "area"), (0,))
add("dataclass", lambda i: (R(4), Target(i)), "type", (1,))
add("a set", lambda i: {"x": R(4), "tags": {i}}, "type", ("tags",))
add("array of text", lambda i: (R(4), np.array(["a"])), "type", (1,))
add("one box as a list", lambda i: (R(3, 8, 8), [0, 0, 4, 4]), "transposed-list", (1,))
add("box formats", lambda i: tv_tensors.BoundingBoxes(R(1, 4), format="XYWH" if i == 3 else "XYXY", canvas_size=(9, 9)), "layout", (), (3,))
add("subset", lambda i: R(1 if i == 9 else 3, 8, 8), "channels", (), (1,), wrap=lambda x: Subset(x, [4, 9, 0, 2, 7]))
add("concatenated", lambda i: R(3, 8, 8), "size", (), (12,), wrap=lambda x: ConcatDataset([x, [R(3, 9, 9)]]))
add("empty target", lambda i: detection(i) if i != 3 else (R(3, 27, 40), {"boxes": torch.tensor([]), "labels": torch.tensor([]), "masks": torch.zeros(0, 27, 40).byte()}), "rank", (1, "boxes"), (3,), collate_fn=keep_separate)
add("stacks ragged images", lambda i: (R(3, 20 + i, 40 - i), R(COUNTS[i], 4)), "size", (0,), collate_fn=stack_images)
add("numpy stacks them", lambda i: (R(3, 20 + i, 40 - i), R(COUNTS[i], 4)), "size", (0,), collate_fn=stack_with_numpy)
add("grey among padded", lambda i: (R(1 if i == 6 else 3, 20 + i, 40 - i), 0), "channels", (0,), (6,), collate_fn=pad_images)
add("own collate loses a key", lambda i: {"x": 0, **({"w": 1.0} if i == 1 else {})}, "keys", ("w",), (1,), collate_fn=by_first_keys)
add("None, kept apart", lambda i: None if i == 4 else (R(3, 8, 8), 0), "none", (), (4,), collate_fn=keep_separate)
add("delegates a path", lambda i: (R(4), Path("a")), "type", (1,), collate_fn=drop_none)
add("delegates a list", lambda i: (R(4), [1] * 9), "transposed-list", (1,), collate_fn=drop_none)
add("one stray in a group", lambda i: R(3, 8 + i // 4 + 5 * (i == 5), 20), "size", (), (5,), batch_sampler=[[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]])
add("fails at the last batch", lambda i: (R(4), 0), "collate-fn", wrap=lambda x: x[:11], batch_size=2, collate_fn=unpack_samples)
add("no star", lambda i: (R(4), 0), "collate-fn", collate_fn=lambda batch: list(zip(batch)))
add("no return", lambda i: (R(4), 0), "collate-fn", collate_fn=lambda batch: None)

add("a class, not an instance", lambda i: (R(4), 0), "collate-fn", collate_fn=Padder)
add("misreads dicts", lambda i: {"x": R(4), "y": 0, "z": 1}, "collate-fn", collate_fn=stack_images)
add("mel bands", lambda i: (R(1, 80, 70 + LENGTHS[i]), 0), "length", (0,))
add("lines of text", lambda i: (R(3, 32, 9 * LENGTHS[i]), 0), "size", (0,))
add("unlabelled", lambda i: (R(4), "a") if i == 7 else (R(4), "a", 1), "keys", (2,), (7,))

add("a batch that can be called", lambda i: R(4), collate_fn=lambda batch: Padder(batch))
add("only __getitems__", lambda i: R(4), wrap=Batched)
add("detection with masks", detection, collate_fn=keep_separate)
add("no objects", lambda i: detection(i, i % 3), collate_fn=keep_separate)
add("identity", lambda i: {"image": Image.new("RGB", (9 + i, 9)), "path": Path("a")}, collate_fn=list)
add("padded images", lambda i: (R(3, 20 + i, 40 - i), 0), collate_fn=pad_images)
add("drops None", lambda i: None if i in (0, 5, 6) else (R(4), 0), collate_fn=drop_none)
add("changes its samples", lambda i: {"x": R(LENGTHS[i]), "label": 0}, collate_fn=pop_labels)
add("casts", lambda i: R(4) if i % 5 else whole(4), collate_fn=lambda b: torch.stack([x.float() for x in b]))
add("optional keys, kept apart", lambda i: (R(4), {"id": 0, **({"w": 1} if i == 1 else {})}), collate_fn=keep_separate)
add("makes its own tensors", lambda i: {"ids": [1] * 9}, collate_fn=lambda b: torch.tensor([s["ids"] for s in b]))
add("buckets", lambda i: R(LENGTHS[i], 2), batch_sampler=BucketBatchSampler(LENGTHS, 4), collate_fn=Collate({(): partial(pad, dims=(0,))}))
add("two tasks, never mixed", lambda i: {"a": R(2)} if i < 6 else {"b": whole(3)}, batch_sampler=[range(6), range(6, 12)])
add("already batched", lambda i: R(COUNTS[i], 3, 8, 8), batch_size=None)
add("odd one not sampled", lambda i: R(3, 8 + (i == 11), 8), sampler=range(10))
add("sizes and names", lambda i: {"image": R(3, 16, 16), "size": (20 + i, 30), "name": "x" * i, "n": np.int64(i)})
add("numpy and Python ints", lambda i: (R(4), np.int64(i) if i % 2 else i))
add("image and tokens", lambda i: {"image": R(3, 16, 16), "caption_ids": whole(10, 32), "attention_mask": whole(10, 32)})
add("fixed boxes and keypoints", lambda i: (R(3, 32, 32), whole(20, 4), whole(10, 17, 2)))
add("masks of every form", lambda i: (R(3, 16, 24), whole(16, 24), whole(1, 16, 24), whole(9, 16, 24), array(16, 24, 1)))
add("channels-last bands", lambda i: (np.zeros((16, 24, 13)), array(16, 24)))
add("video and its masks", lambda i: (R(8, 3, 16, 24), whole(8, 16, 24)))
add("crops of two sizes", lambda i: ([R(3, 32, 32), R(3, 16, 16)], 0))
add("frames and an attention mask", lambda i: (R(20, 64), whole(20, 20).bool()))
add("two numbers", lambda i: (0.5 * i, i))
# fmt: on
