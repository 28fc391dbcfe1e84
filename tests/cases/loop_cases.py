"""Loaders with a loop that must still work after the fix, or be told to change (model-labelled).

Each case builds a fresh DataLoader, and is registered with what a right report does:

step     The body of the user's loop. It runs on a batch of equal samples, so it must run on every
         fixed batch, unless `report.loop_changes` says that the batch has another form.
reshapes The fix may change the batch's form, as ragged boxes must. Without it, it may not.
says     A pattern that the printed report must contain, in any letter case.
never    A pattern that it must not contain.
check    As in fix_cases.py. With neither `step` nor `check`, `fixed_loader()` must be None.
by_hand  `fixed_loader()` may be None, since the report says what to change.
healthy  The report is ok.
roles    Passed to `diagnose`.

"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

from fix_cases import LENGTHS, SIZES, Check, Samples, kept, noise, tokens


@dataclass(frozen=True)
class Case:
    make: Callable[[], DataLoader]
    step: Callable[[Any], Any] | None = None
    reshapes: bool = False
    says: str = ""
    never: str = "$^"
    check: Check | None = None
    by_hand: bool = False
    healthy: bool = False
    roles: dict[Any, str] | None = None


def registry() -> tuple[list[Case], Callable[..., Any]]:
    cases: list[Case] = []
    return cases, lambda **truth: lambda make: cases.append(Case(make, **truth)) or make


def judge(case: Case) -> None:
    """Raise unless the report on this case is right."""
    from batchlab import diagnose

    report = diagnose(case.make(), progress=False, **({"roles": case.roles} if case.roles else {}))
    text = " ".join(str(report).split())
    assert report.ok == case.healthy, f"ok is {report.ok}"
    assert re.search(case.says, text, re.I), f"never says {case.says!r}"
    assert not (found := re.search(case.never, text, re.I)), f"says {found and found[0]!r}"
    if case.healthy:
        return
    if (fixed := report.fixed_loader()) is None:
        assert case.by_hand or not (case.step or case.check), "offers no fixed loader"
        return
    assert case.step or case.check, "offers code for a fault that only the user can mend"
    batches = list(fixed)
    if changes := getattr(report, "loop_changes", ()):
        assert case.reshapes, "changes the batch's form without need"
        assert all(" ".join(line.split()) in text for line in changes), "does not print the change"
    elif case.step:
        for batch in batches:
            case.step(batch)
    if case.check:
        case.check(batches, case.make().dataset)


def is_tensor(value: Any, axes: int) -> torch.Tensor:
    assert type(value) is torch.Tensor and value.ndim == axes, (
        f"the loop got a {type(value).__name__}"
    )
    return value


def pad_text(batch: list[dict[str, Any]]) -> dict[str, torch.Tensor]:
    """Like a seq2seq collator: it pads the inputs and the labels, and stacks the rest."""
    fills, result = {"input_ids": 0, "attention_mask": 0, "labels": -100}, {}
    for key in batch[0]:
        column = [torch.as_tensor(row[key]) for row in batch]
        result[key] = (
            pad_sequence(column, True, fills[key]) if key in fills else torch.stack(column)
        )
    return result


CASES, case = registry()


@case(
    step=lambda batch: F.embedding(batch["token_ids"], torch.ones(30000, 2)),
    check=kept("token_ids"),
)
def tokens_under_another_name() -> DataLoader:
    """`input_ids` gets a plain tensor, and so must this."""
    rows = [
        {"token_ids": torch.tensor(tokens(i, n)), "topic": i % 2} for i, n in enumerate(LENGTHS)
    ]
    return DataLoader(Samples(rows), 4)


@case(
    step=lambda batch: (is_tensor(batch[0], 2), is_tensor(batch[1], 4)),
    never="volume|scan",
    check=kept(1),
)
def speech_with_face_landmarks() -> DataLoader:
    """Frames of 68 points in space. Only time varies, and it is no medical volume."""
    return DataLoader(Samples([(noise(n, 64 * n), noise(n, n, 68, 3)) for n in LENGTHS]), 4)


@case(
    step=lambda batch: is_tensor(batch[1], 3), reshapes=True, never="detector|boxes", check=kept(1)
)
def partial_point_cloud_beside_a_photo() -> DataLoader:
    rows = [(noise(n, 3, 32, 32), noise(n, 20 * n, 3) - 0.05, noise(n, 2048, 3)) for n in LENGTHS]
    return DataLoader(Samples(rows), 4)


@case(
    step=lambda batch: torch.cat([batch["img"], batch["edge"]], 1), never="graph|node", by_hand=True
)
def edge_map_beside_a_photo() -> DataLoader:
    rows = [{"img": noise(i, 3, *s), "edge": noise(i, 1, *s).round()} for i, s in enumerate(SIZES)]
    return DataLoader(Samples(rows), 4)


def _frames_by_time(batch: Any) -> None:
    frames, labels = batch
    assert all(len(is_tensor(frame, 4)) == len(labels) for frame in frames), (
        "time and batch swapped"
    )


@case(step=_frames_by_time, reshapes=True, by_hand=True)
def clips_as_lists_of_frames() -> DataLoader:
    """Equal lists came as one entry for each frame. A list for each clip is another thing."""
    clips = [([noise(t, 3, 16, 16) for t in range(4 + i % 3)], i % 2) for i in range(8)]
    return DataLoader(Samples(clips), 4)


def _is_an_index(batch: Any) -> None:
    assert is_tensor(batch["position_ids"], 2).min() >= 0, "an input was padded with -100"


@case(step=_is_an_index, says="position_ids", never="labels must|column labels")
def input_column_that_the_collator_does_not_pad() -> DataLoader:
    rows = [
        {"input_ids": tokens(i, n), "position_ids": [*range(n)], "labels": tokens(i, n // 2)}
        for i, n in enumerate(LENGTHS)
    ]
    return DataLoader(Samples(rows), 4, collate_fn=pad_text)


def _is_prepared(batches: list[Any], dataset: Any) -> None:
    assert all(batch[0].device.type == "meta" for batch in batches), "accelerate's wrapper is gone"


@case(check=_is_prepared, by_hand=True)
def loader_that_accelerate_prepared() -> DataLoader:
    """Without the wrapper, batches stay on the CPU, and every rank gets all of them."""
    from accelerate.data_loader import prepare_data_loader

    photos = Samples([(noise(i, 1 if i == 5 else 3, 16, 16), 0) for i in range(12)])
    return prepare_data_loader(DataLoader(photos, 4), torch.device("meta"), put_on_device=True)


@case(says="empty", never="objects")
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


@case(step=lambda batch: is_tensor(batch[0], 4), by_hand=True)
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


@case(step=lambda batch: F.conv2d(batch[0], torch.ones(1, 3, 3, 3)), by_hand=True)
def own_collate_stacks_detection_images() -> DataLoader:
    """The user's model takes one tensor of images."""
    box = torch.tensor([[4.0, 4, 30, 30]])
    rows = [(noise(i, 3, *s), box.repeat(1 + i % 3, 1)) for i, s in enumerate(SIZES)]
    return DataLoader(Samples(rows), 4, collate_fn=_stack_images_list_boxes)


def _stays_at_the_usual_size(batch: Any) -> None:
    assert is_tensor(batch[0], 4).shape[1:] == (3, 112, 112), "the model's own size was left"


@case(step=_stays_at_the_usual_size)
def a_few_faces_were_not_aligned() -> DataLoader:
    sides = [(250, 250) if i % 5 == 2 else (112, 112) for i in range(20)]
    return DataLoader(Samples([(noise(i, 3, *s), i) for i, s in enumerate(sides)]), 4)


@case(
    step=lambda batch: is_tensor(batch["views"], 6),
    reshapes=True,
    never=r"volume|Resize\(",
    check=kept("views"),
)
def photos_for_each_prompt() -> DataLoader:
    """Five axes with three channels are no scan, and `Resize` takes two numbers."""
    return DataLoader(Samples([{"views": noise(i, 1, 1 + i % 3, 3, 24, 24)} for i in range(9)]), 3)


def _pad_rows(batch: list[torch.Tensor]) -> torch.Tensor:
    return pad_sequence(batch, batch_first=True)


@case(healthy=True, says=r"\b137\b")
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


@case(roles={"a": "photo", "b": "mask"}, check=_classes_stay, never="probably")
def user_names_the_roles() -> DataLoader:
    rows = [{"a": noise(i, 3, *s), "b": 7 * noise(i, *s).round()} for i, s in enumerate(SIZES)]
    return DataLoader(Samples(rows), 4)


@case(
    roles={0: "sequence"},
    step=lambda batch: is_tensor(batch[0], 4),
    check=kept(0),
    never=r"Resize\(",
)
def user_says_that_three_planes_are_no_photo() -> DataLoader:
    return DataLoader(Samples([(noise(n, 3, 40, n), 0) for n in LENGTHS]), 4)


@case(
    step=lambda batch: is_tensor(batch[0], 4),
    says="channel",
    never="target builder|boxes",
    by_hand=True,
)
def grey_array_among_colour_arrays() -> DataLoader:
    shapes = [(24, 24) if i == 3 else (24, 24, 3) for i in range(8)]
    return DataLoader(Samples([(np.full(shape, 90, np.uint8), 0) for shape in shapes]), 4)
