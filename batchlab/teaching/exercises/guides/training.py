"""Exercises on training with batches of unequal size, and on judging the results."""

import torch

from batchlab.batching.padding import pad
from batchlab.teaching.exercises.trial import Trial, exercise


@exercise(
    "Masking after the softmax is too late: the padding has already taken its share. Fill its "
    "scores with -torch.inf first."
)
def attention_pool(trial: Trial) -> None:
    recordings = [torch.randn(trial.number(1, 4), 2) for _ in range(trial.number(1, 3))]
    scores = [torch.randn(len(frames)) for frames in recordings]
    alone = torch.stack([own.softmax(dim=0) @ frames for own, frames in zip(scores, recordings)])
    padded = pad(scores, 0)
    trial.case = f"recordings of {padded.lengths.tolist()} frames"
    trial.expect(trial.call(pad(recordings, 0).data, padded.data, padded.mask), alone)
