"""Exercises on training with batches of unequal size, and on judging the results."""

import torch
import torch.nn.functional as F

from batchlab.batching.padded import Side
from batchlab.batching.padding import pad
from batchlab.teaching.exercises.trial import Trial, exercise

SIDES: list[Side] = ["end", "start"]


@exercise("Multiply each loss by its count, add them up, and divide by the sum of the counts.")
def combined_loss(trial: Trial) -> None:
    batches = [torch.rand(trial.number(1, 9)) for _ in range(trial.number(1, 4))]
    losses = torch.stack([batch.mean() for batch in batches])
    counts = torch.tensor([len(batch) for batch in batches])
    trial.expect(trial.call(losses, counts), torch.cat(batches).mean())


@exercise(
    "Multiply by the mask before each sum, and divide the sum by the number of real positions. "
    "Multiply the result by the mask too."
)
def masked_standardise(trial: Trial) -> None:
    channels = trial.number(1, 4)
    images = [torch.randn(channels, *trial.size(2, 4)) + 1 for _ in range(trial.number(1, 3))]
    images[0] *= trial.random.choice([1, 0.01])  # where the 1e-5 shows
    batch = pad(images, (-2, -1), value=trial.number(1, 9))
    wanted = pad([F.instance_norm(image[None])[0] for image in images], (-2, -1))
    trial.expect(trial.call(batch.data, batch.mask), wanted.data)


@exercise(
    "Cut `in_batch` to the shape of `alone`, along every axis. Subtract, and then take the "
    "absolute value. Divide its maximum by alone.abs().max()."
)
def relative_gap(trial: Trial) -> None:
    shape = trial.size(1, 3)[: trial.number(1, 2)]
    alone, change = torch.randn(shape), torch.randn(shape) * trial.random.choice([0, 1, 1])
    margins = [n for _ in shape for n in (0, trial.number(0, 2))]
    wanted = float(change.abs().max() / alone.abs().max())
    trial.expect(trial.call(alone, F.pad(alone + change, margins, value=9)), wanted)


@exercise("Take the softmax of scores.masked_fill(~mask, -torch.inf), along each row.")
def masked_softmax(trial: Trial) -> None:
    rows = [torch.randn(trial.number(1, 4)) for _ in range(trial.number(1, 3))]
    offset, side = trial.random.choice([0, 0, -1e12]), trial.random.choice(SIDES)
    scores = pad([row + offset for row in rows], 0, value=trial.number(0, 5), side=side)
    wanted = pad([row.softmax(dim=0) for row in scores.unpad()], 0, side=side)
    trial.expect(trial.call(scores.data, scores.mask), wanted.data)
