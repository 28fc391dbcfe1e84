"""Exercises on predictions, losses and memory."""

import torch

from batchlab.batching.padding import pad
from batchlab.teaching.exercises.trial import Trial, describe, exercise


@exercise(
    "The margin was added last, so subtract it first, and then scale. An x goes with `left`, and "
    "a y with `top`."
)
def restore_boxes(trial: Trial) -> None:
    original, resized = trial.size(50, 400), trial.size(20, 100)
    top, left = trial.size(0, 9)
    corners = torch.randint(1, 25, (trial.number(0, 3), 2))
    boxes = torch.cat([corners, corners + torch.randint(1, 25, corners.shape)], dim=1).float()
    scale = torch.tensor([resized[1] / original[1], resized[0] / original[0]] * 2)
    moved = boxes * scale + torch.tensor([left, top] * 2)
    trial.expect(trial.call(moved, original, resized, top, left), boxes)


@exercise(
    "Put 0 in the padding with masked_fill, since inf * 0 is NaN. Divide each row's sum by its own "
    "number of tokens, then take the mean of the rows."
)
def mean_over_samples(trial: Trial) -> None:
    rows = [torch.rand(trial.number(1, 4)) for _ in range(trial.number(1, 3))]
    batch = pad(rows, 0, value=trial.random.choice([0, 5, torch.inf]))
    wanted = torch.stack([row.mean() for row in rows]).mean()
    trial.expect(trial.call(batch.data, batch.mask), wanted)


@exercise("Before the logarithm, use masked_fill to put 1 in the padding. Its logarithm is 0.")
def masked_log(trial: Trial) -> None:
    rows = [torch.rand(trial.number(1, 3)) + 0.5 for _ in range(trial.number(1, 3))]
    batch = pad(rows, 0, value=trial.random.choice([0, 0, -1]))
    wanted = pad([row.log() for row in rows], 0).data
    trial.case = f"the values {describe(batch.data)}"
    trial.expect(trial.call(batch.data, batch.mask), wanted)

    values = batch.data.clone().requires_grad_()
    given = values.clone()  # torch refuses even a harmless change in place to `values` itself
    trial.answer(given, batch.mask).sum().backward()
    trial.require(
        values.grad is not None and values.grad.isfinite().all(),
        f"the result is right, but the gradient of `values` is {describe(values.grad)}.",
        trial.exercise.hint,
    )


@exercise(
    "A batch costs its number of samples times its longest length, since all are padded to that.",
    (([2, 3, 9, 4], [[2], [0, 1, 3]]), [0, 1, 3]),
)
def heaviest_batch(trial: Trial) -> None:
    lengths: list[int] = []
    by_cost: dict[int, list[int]] = {}  # so that no two batches cost the same
    for _ in range(trial.number(2, 4)):
        own = [trial.number(1, 9) for _ in range(trial.number(1, 3))]
        by_cost[len(own) * max(own)] = list(range(len(lengths), len(lengths) + len(own)))
        lengths += own
    trial.expect(trial.call(lengths, list(by_cost.values())), by_cost[max(by_cost)])
