"""Loaders whose findings, and the values that their fix gives, are judged (model-labelled).

Each case builds a fresh DataLoader, and is registered with:

findings  Each is a cause and a field, and the samples if they are few. A sound loader has none.
check     Given the batches of `report.fixed_loader()` and the original dataset, it asserts what an
          expert would. Without it, `fixed_loader()` must be None.
roles     Passed to `diagnose`.

Library collators are small stand-ins here, and real in `fix_edge_cases.py`.
"""

import io
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, Dataset, DistributedSampler, Subset, get_worker_info
from torchvision import transforms
from torchvision.ops import masks_to_boxes

Check = Callable[[list[Any], Any], None]


@dataclass(frozen=True)
class Case:
    make: Callable[[], DataLoader]
    findings: tuple[tuple[Any, ...], ...]
    check: Check | None = None
    roles: dict[Any, str] | None = None


def registry() -> tuple[list[Case], Callable[..., Any]]:
    cases: list[Case] = []

    def case(*findings: tuple[Any, ...], **truth: Any) -> Callable[..., Any]:
        return lambda make: cases.append(Case(make, findings, **truth)) or make

    return cases, case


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
    if isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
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


def nothing_is_lost(batches: list[Any], dataset: Any) -> None:
    for field in dataset[0] if isinstance(dataset[0], dict) else range(len(dataset[0])):
        kept(field)(batches, dataset)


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


@case(("type", ("question",)))
def text_column_reaches_the_collator() -> DataLoader:
    """Padding is on. The raw text must go; the collator must stay."""
    return DataLoader(_text(question=lambda i, n: "Why?"), 4, collate_fn=pad_the_inputs)


@case(("length", ("labels",)))
def a_label_for_each_token() -> DataLoader:
    """The collator pads the inputs and not the labels, which are no objects."""
    return DataLoader(_text(labels=lambda i, n: tokens(i, n, 9)), 4, collate_fn=pad_the_inputs)


@case(("length", ("input_ids",)), check=ready_for_a_language_model)
def tokens_with_no_collator() -> DataLoader:
    """`model(**batch)` must work afterwards, so the fields are plain tensors."""
    return DataLoader(_text(labels=tokens), 4)


def _stack_latents(batch: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "x": torch.stack([row["latents"] for row in batch]),
        "text": [r["caption"] for r in batch],
    }


@case(("size", ("latents",)))
def cached_latents_of_three_shapes() -> DataLoader:
    """A latent must not be interpolated. Batches of one shape keep the user's collator."""
    shapes = [(32, 42), (32, 42), (24, 32), (32, 32)] * 6
    items = [{"latents": noise(i, 4, *s), "caption": "a hill"} for i, s in enumerate(shapes)]
    return DataLoader(Samples(items), 4, collate_fn=_stack_latents)


@case(("empty", (0,), (1, 9)))
def window_starts_past_the_end() -> DataLoader:
    """Padding would train on silence. The index range is wrong."""
    features = noise(0, 400, 32)
    starts = [420 if i in (1, 9) else 25 * i for i in range(12)]
    return DataLoader(Samples([(features[s : s + 48], 0) for s in starts]), 4)


@case(("type", ()))
def list_of_datasets() -> DataLoader:
    return DataLoader([Samples([(noise(i, 3, 8, 8), i)]) for i in range(4)], 2)


@case(("type", (0,)))
def table_with_object_dtype() -> DataLoader:
    """Integer and boolean columns made an array of objects."""
    table = np.empty((16, 12), dtype=object)
    table[:, :9], table[:, 9:] = np.reshape(tokens(0, 144, 90), (16, 9)), True
    return DataLoader(Samples(table, lambda row: (row, 0)), 8)


@case(("length", ("pixel_values",)), check=kept("pixel_values"))
def a_row_for_each_image_patch() -> DataLoader:
    """The model splits the rows by the grids, so padding would misalign them."""
    grids = [(16, 24), (28, 20), (12, 12), (32, 24), (18, 26), (22, 22)]
    items = [
        {"pixel_values": noise(h, h * w, 96), "image_grid_thw": torch.tensor([[1, h, w]])}
        for h, w in grids
    ]
    return DataLoader(Samples(items), 2)


@case(("pair", (1, "masks")), roles={(1, "masks"): "mask"})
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


@case(("size", ("image",)), check=_masks_stay_binary)
def float_masks_of_zeros_and_ones() -> DataLoader:
    items = [
        {"image": noise(i, 3, *s), "mask": noise(i, 1, *s).round()} for i, s in enumerate(SIZES)
    ]
    return DataLoader(Samples(items), 4)


@case(("size", ("image",)), check=kept("image"))
def volumes_with_depth_last() -> DataLoader:
    """Channel, height, width, depth. The axes that agree must not change."""
    return DataLoader(Samples([{"image": noise(d, 1, 24, 24, d)} for d in (10, 14, 12, 17)]), 2)


@case(("length", (0,)), check=kept(0))
def spectrograms_of_96_bands() -> DataLoader:
    """With no name to go by, the fix must lose nothing."""
    return DataLoader(Samples([(noise(n, 1, 96, 50 + n), 0) for n in LENGTHS]), 4)


@case(("count", ("embeddings",)), check=kept("embeddings"))
def two_or_three_speakers() -> DataLoader:
    """The rows are no channels, and none may be dropped."""
    return DataLoader(Samples([{"embeddings": noise(i, 2 + i % 2, 512)} for i in range(12)]), 4)


@case(("type", (0,)), ("size", (0,)), check=every_photo_arrives)
def pillow_images_of_many_sizes() -> DataLoader:
    """Two faults, one behind the other. One report mends both."""
    return DataLoader(Samples([(Image.new("RGB", size, "red"), 0) for size in SIZES]), 4)


class Photos(Samples):
    """Like ImageFolder: the user has a transform to edit, and no __getitem__."""

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return super().__getitem__(index), 0


@case(("short-edge", (0,)), check=every_photo_arrives)
def resize_with_one_number_in_a_transform() -> DataLoader:
    steps = transforms.Compose([transforms.Resize(32), transforms.ToTensor()])
    return DataLoader(Photos([Image.new("RGB", size, "red") for size in SIZES], steps), 4)


@case(("channels", None, (5,)))
def grey_file_through_normalize() -> DataLoader:
    """The file is sound. It needs converting, not dropping."""
    steps = transforms.Compose([transforms.ToTensor(), transforms.Normalize([0.5] * 3, [0.5] * 3)])
    return DataLoader(
        Photos([Image.new("L" if i == 5 else "RGB", (16, 16)) for i in range(12)], steps), 4
    )


@case(("dtype", (0,), (5,)))
def one_16_bit_file_through_to_tensor() -> DataLoader:
    """A cast alone leaves values in the tens of thousands."""
    deep = Image.fromarray((noise(0, 16, 16).numpy() * 65535).astype(np.uint16))
    images = [deep if i == 5 else Image.new("L", (16, 16), 90) for i in range(12)]
    return DataLoader(Photos(images, transforms.ToTensor()), 4)


def _is_this_ranks_share(batches: list[Any], dataset: Any) -> None:
    assert torch.equal(torch.cat([images for images, _ in batches]), torch.ones(125, 3, 8, 8))


@case(("channels", (0,), (900,)), check=_is_this_ranks_share)
def fault_in_another_ranks_share() -> DataLoader:
    data = Samples([(torch.ones(1 if i == 900 else 3, 8, 8), 0) for i in range(1000)])
    return DataLoader(data, 10, sampler=DistributedSampler(data, num_replicas=8, rank=0))


@case(("sampler", None))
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


@case(("channels", (0,), (18,)), check=every_photo_arrives)
def index_is_not_the_files_place() -> DataLoader:
    """Naming a sound file may get it deleted."""
    return DataLoader(Reordered(), 4)


@case()
def questions_beside_an_image() -> DataLoader:
    """A matrix of token numbers is no mask."""
    questions = torch.tensor(tokens(0, 200)).view(10, 20)
    return DataLoader(Samples([{"image": noise(0, 3, 64, 64), "questions": questions}] * 8), 4)


@case()
def masks_at_a_quarter_by_design() -> DataLoader:
    sample = {"img": noise(0, 3, 128, 128), "masks": torch.zeros(1, 32, 32, dtype=torch.uint8)}
    return DataLoader(Samples([sample] * 8), 4)


class Connected(Samples):
    def __getitem__(self, index: int) -> Any:
        return self.table[index]


def _connect(worker: int) -> None:
    get_worker_info().dataset.table = torch.ones(32, 4)


@case()
def resource_opened_in_each_worker() -> DataLoader:
    return DataLoader(Connected(range(32)), 4, num_workers=1, worker_init_fn=_connect)


class PadsItsBatches(Samples):
    def __getitems__(self, indices: list[int]) -> list[torch.Tensor]:
        return list(torch.nn.utils.rnn.pad_sequence([self[i] for i in indices], batch_first=True))


@case()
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


@case()
def file_opened_on_first_use() -> DataLoader:
    """A diagnosis must not leave the file open for the workers to share."""
    return DataLoader(OpensOnFirstUse(), 10, num_workers=2)


def pad_text(batch: list[dict[str, Any]]) -> dict[str, torch.Tensor]:
    """Like a seq2seq collator: it pads the inputs and the labels, and stacks the rest."""
    fills, result = {"input_ids": 0, "attention_mask": 0, "labels": -100}, {}
    for key in batch[0]:
        column = [torch.as_tensor(row[key]) for row in batch]
        result[key] = (
            pad_sequence(column, True, fills[key]) if key in fills else torch.stack(column)
        )
    return result


@case(("length", ("token_ids",)), check=kept("token_ids"))
def tokens_under_another_name() -> DataLoader:
    rows = [
        {"token_ids": torch.tensor(tokens(i, n)), "topic": i % 2} for i, n in enumerate(LENGTHS)
    ]
    return DataLoader(Samples(rows), 4)


@case(("length", (0,)), check=kept(1))
def speech_with_face_landmarks() -> DataLoader:
    """Frames of 68 points in space. Only time varies, and it is no medical volume."""
    return DataLoader(Samples([(noise(n, 64 * n), noise(n, n, 68, 3)) for n in LENGTHS]), 4)


@case(("count", (1,)), check=kept(1))
def partial_point_cloud_beside_a_photo() -> DataLoader:
    rows = [(noise(n, 3, 32, 32), noise(n, 20 * n, 3) - 0.05, noise(n, 2048, 3)) for n in LENGTHS]
    return DataLoader(Samples(rows), 4)


@case(("size", ("img",)), check=nothing_is_lost)
def edge_map_beside_a_photo() -> DataLoader:
    rows = [{"img": noise(i, 3, *s), "edge": noise(i, 1, *s).round()} for i, s in enumerate(SIZES)]
    return DataLoader(Samples(rows), 4)


@case(("count", (0,)), check=nothing_is_lost)
def clips_as_lists_of_frames() -> DataLoader:
    """Equal lists came as one entry for each frame. A list for each clip is another thing."""
    clips = [([noise(t, 3, 16, 16) for t in range(4 + i % 3)], i % 2) for i in range(8)]
    return DataLoader(Samples(clips), 4)


@case(("length", ("position_ids",)))
def input_column_that_the_collator_does_not_pad() -> DataLoader:
    rows = [
        {"input_ids": tokens(i, n), "position_ids": [*range(n)], "labels": tokens(i, n // 2)}
        for i, n in enumerate(LENGTHS)
    ]
    return DataLoader(Samples(rows), 4, collate_fn=pad_text)


@case(("channels", (0,), (5,)))
def loader_that_accelerate_prepared() -> DataLoader:
    """Without the wrapper, batches stay on the CPU, and every rank gets all of them."""
    from accelerate.data_loader import prepare_data_loader

    photos = Samples([(noise(i, 1 if i == 5 else 3, 16, 16), 0) for i in range(12)])
    return prepare_data_loader(DataLoader(photos, 4), torch.device("meta"), put_on_device=True)


@case(("empty", ("HR",), (6,)))
def empty_crop_under_a_name_that_says_nothing() -> DataLoader:
    """A list would hide the crop that fell outside its picture."""
    rows = [
        {"LR": noise(i, 3, 32, 32), "HR": noise(i, 3, 0 if i == 6 else 128, 128)} for i in range(12)
    ]
    return DataLoader(Samples(rows), 4)


@dataclass
class Example:
    pixels: torch.Tensor
    label: int


def _stack_examples(batch: list[Example]) -> tuple[torch.Tensor, list[int]]:
    return torch.stack([one.pixels for one in batch]), [one.label for one in batch]


@case(("collate-fn", None))
def dataclass_samples_that_this_order_keeps_apart() -> DataLoader:
    """Most epochs fail, so the report is not ok whatever this one drew."""
    rows = [Example(noise(i, 3, 16 + 8 * (i // 4), 20), 0) for i in range(8)]
    order = torch.Generator().manual_seed(_seed_that_pairs_equal_sizes())
    return DataLoader(Samples(rows), 2, shuffle=True, generator=order, collate_fn=_stack_examples)


def _seed_that_pairs_equal_sizes() -> int:
    def is_lucky(seed: int) -> bool:
        order = DataLoader(range(8), 2, shuffle=True, generator=torch.Generator().manual_seed(seed))
        return all(first // 4 == second // 4 for first, second in order)

    return next(filter(is_lucky, range(1000)))


def _stack_images_list_boxes(batch: list[Any]) -> tuple[torch.Tensor, list[torch.Tensor]]:
    return torch.stack([image for image, _ in batch]), [boxes for _, boxes in batch]


@case(("size", (0,)))
def own_collate_stacks_detection_images() -> DataLoader:
    """The user's model takes one tensor of images."""
    box = torch.tensor([[4.0, 4, 30, 30]])
    rows = [(noise(i, 3, *s), box.repeat(1 + i % 3, 1)) for i, s in enumerate(SIZES)]
    return DataLoader(Samples(rows), 4, collate_fn=_stack_images_list_boxes)


def _stays_at_the_usual_size(batches: list[Any], dataset: Any) -> None:
    images = torch.cat([batch[0] for batch in batches])
    assert images.shape == (20, 3, 112, 112) and torch.equal(images[0], dataset[0][0])


@case(("size", (0,), (2, 7, 12, 17)), check=_stays_at_the_usual_size)
def a_few_faces_were_not_aligned() -> DataLoader:
    sides = [(250, 250) if i % 5 == 2 else (112, 112) for i in range(20)]
    return DataLoader(Samples([(noise(i, 3, *s), i) for i, s in enumerate(sides)]), 4)


@case(("length", ("views",)), check=kept("views"))
def photos_for_each_prompt() -> DataLoader:
    """Five axes with three channels are no scan, and `Resize` takes two numbers."""
    return DataLoader(Samples([{"views": noise(i, 1, 1 + i % 3, 3, 24, 24)} for i in range(9)]), 3)


def _pad_rows(batch: list[torch.Tensor]) -> torch.Tensor:
    return pad_sequence(batch, batch_first=True)


@case()
def one_sample_makes_a_huge_batch() -> DataLoader:
    """Nothing raises here, but on a GPU this batch is the one that runs out of memory."""
    rows = [torch.tensor(tokens(i, 9000 if i == 137 else 20 + i % 40)) for i in range(200)]
    return DataLoader(Samples(rows), 8, collate_fn=_pad_rows)


def _classes_stay(batches: list[Any], dataset: Any) -> None:
    for batch in batches:
        assert batch["b"].shape[-2:] == batch["a"].shape[-2:]
        assert set(batch["b"].unique().tolist()) <= {0.0, 7.0, 255.0, -100.0}, (
            "the mask gained values"
        )


@case(("size", ("a",)), check=_classes_stay, roles={"a": "photo", "b": "mask"})
def user_names_the_roles() -> DataLoader:
    rows = [{"a": noise(i, 3, *s), "b": 7 * noise(i, *s).round()} for i, s in enumerate(SIZES)]
    return DataLoader(Samples(rows), 4)


@case(("length", (0,)), check=kept(0), roles={0: "sequence"})
def user_says_that_three_planes_are_no_photo() -> DataLoader:
    return DataLoader(Samples([(noise(n, 3, 40, n), 0) for n in LENGTHS]), 4)


@case(("rank", (0,), (3,)))
def grey_array_among_colour_arrays() -> DataLoader:
    shapes = [(24, 24) if i == 3 else (24, 24, 3) for i in range(8)]
    return DataLoader(Samples([(np.full(shape, 90, np.uint8), 0) for shape in shapes]), 4)
