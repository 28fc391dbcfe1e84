"""Loaders on which the advice is judged, and not only the name of the cause (model-labelled).

Each case builds a fresh DataLoader, and is registered with what a right report does:

says     A pattern that the printed report must contain, in any letter case.
check    Given the batches of `report.fixed_loader()` and the original dataset, it asserts what an
         expert would. Without it, no code can mend the fault and `fixed_loader()` must be None.
by_hand  `fixed_loader()` may be None instead, since the report says what to change.
healthy  The report is ok, and the loader still runs afterwards.

Library collators are small stand-ins here, and real in `fix_edge_cases.py`.
"""

import io
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset, DistributedSampler, Subset, get_worker_info
from torchvision import transforms
from torchvision.ops import masks_to_boxes

Check = Callable[[list[Any], Any], None]


@dataclass(frozen=True)
class Case:
    make: Callable[[], DataLoader]
    says: str = ""
    check: Check | None = None
    by_hand: bool = False
    healthy: bool = False


def registry() -> tuple[list[Case], Callable[..., Any]]:
    cases: list[Case] = []
    return cases, lambda **truth: lambda make: cases.append(Case(make, **truth)) or make


def judge(case: Case) -> None:
    """Raise unless the report on this case is right."""
    from batchlab import diagnose

    loader = case.make()
    report = diagnose(loader, progress=False)
    assert report.ok == case.healthy, f"ok is {report.ok}"
    assert re.search(case.says, " ".join(str(report).split()), re.I), f"never says {case.says!r}"
    if case.healthy:
        list(loader)
    elif (fixed := report.fixed_loader()) is None:
        assert case.by_hand or not case.check, "offers no fixed loader"
    else:
        assert case.check, "offers code for a fault that only the user can mend"
        case.check(list(fixed), case.make().dataset)


class Samples(Dataset):
    def __init__(self, items: Sequence[Any], transform: Callable[[Any], Any] | None = None) -> None:
        self.items, self.transform = items, transform

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Any:
        return self.transform(self.items[index]) if self.transform else self.items[index]


def noise(seed: int, *shape: int) -> torch.Tensor:
    """Floats from 0.1 to 1, so that none looks like padding."""
    return 0.1 + 0.9 * torch.rand(shape, generator=torch.Generator().manual_seed(seed))


def tokens(seed: int, count: int, high: int = 30000) -> list[int]:
    return torch.randint(1, high, (count,), generator=torch.Generator().manual_seed(seed)).tolist()


def tensors(value: Any) -> Iterator[torch.Tensor]:
    """The tensors of one field, be it stacked, padded or kept in a list."""
    if hasattr(value, "unpad"):
        yield from value.unpad()
    elif isinstance(value, list | tuple):
        for part in value:
            yield from tensors(part)
    elif isinstance(value, np.ndarray):
        yield torch.from_numpy(value.astype(float))
    else:
        yield torch.as_tensor(value)


def kept(field: int | str, batched_as: int | str | None = None) -> Check:
    """Every value of the field arrives unchanged, with at most zeros added."""

    def values(parts: list[Any]) -> torch.Tensor:
        flat = torch.cat([tensor.flatten().double() for tensor in tensors(parts)])
        return flat[flat != 0].sort().values

    def check(batches: list[Any], dataset: Any) -> None:
        before = values([dataset[index][field] for index in range(len(dataset))])
        after = values([batch[field if batched_as is None else batched_as] for batch in batches])
        assert before.shape == after.shape and torch.allclose(before, after), "values changed"

    return check


def ready_for_a_language_model(batches: list[Any], dataset: Any) -> None:
    for batch in batches:
        assert all(isinstance(value, torch.Tensor) for value in batch.values()), "not all tensors"
    kept("input_ids")(batches, dataset)
    if "labels" in dataset[0]:
        real = sum(len(dataset[index]["labels"]) for index in range(len(dataset)))
        assert sum(int((b["labels"] != -100).sum()) for b in batches) == real, "padding is scored"


def every_photo_arrives(batches: list[Any], dataset: Any) -> None:
    assert sum(len(batch[0]) for batch in batches) == len(dataset), "samples were dropped"
    assert all(batch[0].ndim == 4 and batch[0].shape[1] == 3 for batch in batches)


def pad_the_inputs(batch: list[dict[str, Any]]) -> dict[str, torch.Tensor]:
    """Like a tokenizer's collator, it pads two known keys and makes tensors of all."""
    longest, result = max(len(row["input_ids"]) for row in batch), {}
    for key in batch[0]:
        column = [row[key] for row in batch]
        if key in ("input_ids", "attention_mask"):
            column = [[*map(int, ids), *[0] * (longest - len(ids))] for ids in column]
        try:
            result[key] = torch.as_tensor(np.array(column))
        except (TypeError, ValueError) as error:
            raise ValueError(f"Unable to create tensor from your features (`{key}`)") from error
    return result


CASES, case = registry()
LENGTHS = [55, 59, 23, 41, 37, 40, 75, 81]
SIZES = [(48, 64), (60, 40), (52, 52), (45, 70), (66, 44), (50, 61), (41, 58), (63, 47)]


def _text(**columns: Callable[[int, int], Any]) -> Samples:
    return Samples(
        [
            {"input_ids": tokens(i, n), "attention_mask": [1] * n}
            | {key: make(i, n) for key, make in columns.items()}
            for i, n in enumerate(LENGTHS)
        ]
    )


@case(says="question.*(remov|leave|drop)", check=ready_for_a_language_model, by_hand=True)
def text_column_reaches_the_collator() -> DataLoader:
    """Padding is on. The raw text must go; the collator must stay."""
    return DataLoader(_text(question=lambda i, n: "Why?"), 4, collate_fn=pad_the_inputs)


@case(says="-100", check=ready_for_a_language_model)
def a_label_for_each_token() -> DataLoader:
    """The collator pads the inputs and not the labels, which are no objects."""
    return DataLoader(_text(labels=lambda i, n: tokens(i, n, 9)), 4, collate_fn=pad_the_inputs)


@case(says="-100", check=ready_for_a_language_model)
def tokens_with_no_collator() -> DataLoader:
    """`model(**batch)` must work afterwards, so the fields are plain tensors."""
    return DataLoader(_text(labels=tokens), 4)


def _stack_latents(batch: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "x": torch.stack([row["latents"] for row in batch]),
        "text": [r["caption"] for r in batch],
    }


@case(check=kept("latents", batched_as="x"))
def cached_latents_of_three_shapes() -> DataLoader:
    """A latent must not be interpolated. Batches of one shape keep the user's collator."""
    shapes = [(32, 42), (32, 42), (24, 32), (32, 32)] * 6
    items = [{"latents": noise(i, 4, *s), "caption": "a hill"} for i, s in enumerate(shapes)]
    return DataLoader(Samples(items), 4, collate_fn=_stack_latents)


@case(says="empty")
def window_starts_past_the_end() -> DataLoader:
    """Padding would train on silence. The index range is wrong."""
    features = noise(0, 400, 32)
    starts = [420 if i in (1, 9) else 25 * i for i in range(12)]
    return DataLoader(Samples([(features[s : s + 48], 0) for s in starts]), 4)


@case(says="ConcatDataset", check=every_photo_arrives, by_hand=True)
def list_of_datasets() -> DataLoader:
    return DataLoader([Samples([(noise(i, 3, 8, 8), i)]) for i in range(4)], 2)


@case(says="float", check=kept(0))
def table_with_object_dtype() -> DataLoader:
    """Integer and boolean columns made an array of objects."""
    table = np.empty((16, 12), dtype=object)
    table[:, :9], table[:, 9:] = np.reshape(tokens(0, 144, 90), (16, 9)), True
    return DataLoader(Samples(table, lambda row: (row, 0)), 8)


@case(says="concatenat", check=kept("pixel_values"), by_hand=True)
def a_row_for_each_image_patch() -> DataLoader:
    """The model splits the rows by the grids, so the report must offer concatenation."""
    grids = [(16, 24), (28, 20), (12, 12), (32, 24), (18, 26), (22, 22)]
    items = [
        {"pixel_values": noise(h, h * w, 96), "image_grid_thw": torch.tensor([[1, h, w]])}
        for h, w in grids
    ]
    return DataLoader(Samples(items), 2)


def _boxes_frame_their_masks(batches: list[Any], dataset: Any) -> None:
    for images, targets in batches:
        for image, target in zip(images, targets):
            assert image.shape[-2:] == target["masks"].shape[-2:]
            assert torch.allclose(masks_to_boxes(target["masks"]), target["boxes"], atol=2), (
                "stale boxes"
            )


@case(says="box", check=_boxes_frame_their_masks, by_hand=True)
def only_the_image_was_resized() -> DataLoader:
    """Mending the masks alone would leave the boxes outside the image."""
    items = []
    for i, (height, width) in enumerate(SIZES):
        masks = torch.zeros(1 + i % 3, 3 * height, 3 * width, dtype=torch.uint8)
        masks[:, height:, width : 2 * width] = 1
        items.append((noise(i, 3, 32, 32), {"boxes": masks_to_boxes(masks), "masks": masks}))
    return DataLoader(Samples(items), 4, collate_fn=lambda batch: tuple(zip(*batch)))


def _masks_stay_binary(batches: list[Any], dataset: Any) -> None:
    for mask in tensors([batch["mask"] for batch in batches]):
        assert set(mask.unique().tolist()) <= {0, 1}, "the mask gained values"


@case(check=_masks_stay_binary)
def float_masks_of_zeros_and_ones() -> DataLoader:
    items = [
        {"image": noise(i, 3, *s), "mask": noise(i, 1, *s).round()} for i, s in enumerate(SIZES)
    ]
    return DataLoader(Samples(items), 4)


@case(check=kept("image"))
def volumes_with_depth_last() -> DataLoader:
    """Channel, height, width, depth. The axes that agree must not change."""
    return DataLoader(Samples([{"image": noise(d, 1, 24, 24, d)} for d in (10, 14, 12, 17)]), 2)


@case(check=kept(0))
def spectrograms_of_96_bands() -> DataLoader:
    """With no name to go by, the fix must lose nothing."""
    return DataLoader(Samples([(noise(n, 1, 96, 50 + n), 0) for n in LENGTHS]), 4)


@case(check=kept("embeddings"))
def two_or_three_speakers() -> DataLoader:
    """The rows are no channels, and none may be dropped."""
    return DataLoader(Samples([{"embeddings": noise(i, 2 + i % 2, 512)} for i in range(12)]), 4)


@case(check=every_photo_arrives)
def pillow_images_of_many_sizes() -> DataLoader:
    """Two faults, one behind the other. One report mends both."""
    return DataLoader(Samples([(Image.new("RGB", size, "red"), 0) for size in SIZES]), 4)


class Photos(Samples):
    """Like ImageFolder: the user has a transform to edit, and no __getitem__."""

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return super().__getitem__(index), 0


@case(says=r"Resize\(\(32, 32\)\)", check=every_photo_arrives)
def resize_with_one_number_in_a_transform() -> DataLoader:
    steps = transforms.Compose([transforms.Resize(32), transforms.ToTensor()])
    return DataLoader(Photos([Image.new("RGB", size, "red") for size in SIZES], steps), 4)


@case(says="convert", check=every_photo_arrives, by_hand=True)
def grey_file_through_normalize() -> DataLoader:
    """The file is sound. It needs converting, not dropping."""
    steps = transforms.Compose([transforms.ToTensor(), transforms.Normalize([0.5] * 3, [0.5] * 3)])
    return DataLoader(
        Photos([Image.new("L" if i == 5 else "RGB", (16, 16)) for i in range(12)], steps), 4
    )


def _values_from_0_to_1(batches: list[Any], dataset: Any) -> None:
    assert all(batch[0].min() >= 0 and batch[0].max() <= 1 for batch in batches), "out of range"


@case(says="16.bit|range|scal", check=_values_from_0_to_1, by_hand=True)
def one_16_bit_file_through_to_tensor() -> DataLoader:
    """A cast alone leaves values in the tens of thousands."""
    deep = Image.fromarray((noise(0, 16, 16).numpy() * 65535).astype(np.uint16))
    images = [deep if i == 5 else Image.new("L", (16, 16), 90) for i in range(12)]
    return DataLoader(Photos(images, transforms.ToTensor()), 4)


@case(says=r"\b900\b", check=lambda batches, dataset: None, by_hand=True)
def fault_in_another_ranks_share() -> DataLoader:
    data = Samples([(torch.ones(1 if i == 900 else 3, 8, 8), 0) for i in range(1000)])
    return DataLoader(data, 10, sampler=DistributedSampler(data, num_replicas=8, rank=0))


@case(says="sampler")
def sampler_made_before_the_split() -> DataLoader:
    whole = Samples([(torch.ones(3), 0)] * 40)
    return DataLoader(Subset(whole, range(32)), 4, sampler=DistributedSampler(whole, 1, 0))


class Reordered(Dataset):
    def __init__(self) -> None:
        self.folder = tempfile.TemporaryDirectory()
        self.files = [Path(self.folder.name, f"photo{i}.png") for i in range(32)]
        for i, path in enumerate(self.files):
            Image.new("L" if i == 13 else "RGB", (8, 8)).save(path)

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return transforms.functional.to_tensor(Image.open(self.files[31 - index])), 0


@case(says=r"^(?!.*photo18).*photo13", check=every_photo_arrives)
def index_is_not_the_files_place() -> DataLoader:
    """Naming a sound file may get it deleted."""
    return DataLoader(Reordered(), 4)


@case(healthy=True)
def questions_beside_an_image() -> DataLoader:
    """A matrix of token numbers is no mask."""
    questions = torch.tensor(tokens(0, 200)).view(10, 20)
    return DataLoader(Samples([{"image": noise(0, 3, 64, 64), "questions": questions}] * 8), 4)


@case(healthy=True)
def masks_at_a_quarter_by_design() -> DataLoader:
    sample = {"img": noise(0, 3, 128, 128), "masks": torch.zeros(1, 32, 32, dtype=torch.uint8)}
    return DataLoader(Samples([sample] * 8), 4)


class Connected(Samples):
    def __getitem__(self, index: int) -> Any:
        return self.table[index]


def _connect(worker: int) -> None:
    get_worker_info().dataset.table = torch.ones(32, 4)


@case(healthy=True)
def resource_opened_in_each_worker() -> DataLoader:
    return DataLoader(Connected(range(32)), 4, num_workers=1, worker_init_fn=_connect)


class PadsItsBatches(Samples):
    def __getitems__(self, indices: list[int]) -> list[torch.Tensor]:
        return list(torch.nn.utils.rnn.pad_sequence([self[i] for i in indices], batch_first=True))


@case(healthy=True)
def dataset_pads_in_getitems() -> DataLoader:
    return DataLoader(PadsItsBatches([noise(n, n) for n in LENGTHS]), 4)


class OpensOnFirstUse(Dataset):
    def __init__(self) -> None:
        self.folder, self.archive = tempfile.TemporaryDirectory(), None
        with zipfile.ZipFile(Path(self.folder.name, "all.zip"), "w") as archive:
            for index in range(len(self)):
                archive.writestr(str(index), bytes([index]) * io.DEFAULT_BUFFER_SIZE)

    def __len__(self) -> int:
        return 40

    def __getitem__(self, index: int) -> int:
        if self.archive is None:
            self.archive, self.in_worker = (
                zipfile.ZipFile(Path(self.folder.name, "all.zip")),
                get_worker_info(),
            )
        assert bool(self.in_worker) == bool(get_worker_info()), "a worker inherited an open file"
        return len(self.archive.read(str(index)))


@case(healthy=True)
def file_opened_on_first_use() -> DataLoader:
    """A diagnosis must not leave the file open for the workers to share."""
    return DataLoader(OpensOnFirstUse(), 10, num_workers=2)
