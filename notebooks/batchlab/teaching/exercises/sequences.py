"""Exercises on padded sequences."""

import torch
import torch.nn.functional as F

from batchlab.teaching.exercises.trial import Trial, exercise


@exercise("Sample i ends at frame lengths[i] - 1. Index with one row and one frame for each.")
def last_frames(trial: Trial) -> None:
    lengths = [trial.number(1, 7) for _ in range(trial.number(2, 5))]
    outputs = torch.rand(len(lengths), max(lengths), 3)
    wanted = torch.stack([row[length - 1] for row, length in zip(outputs, lengths)])
    trial.expect(trial.call(outputs, torch.tensor(lengths)), wanted)


@exercise("A prompt starts at the longest length minus its own. Make the mask from that.")
def pad_left(trial: Trial) -> None:
    prompts = [torch.randint(4, (trial.number(1, 6),)) for _ in range(trial.number(2, 4))]
    value, longest = trial.number(0, 3), max(map(len, prompts))
    tokens = torch.stack([F.pad(p, (longest - len(p), 0), value=value) for p in prompts])
    mask = torch.tensor([[False] * (longest - len(p)) + [True] * len(p) for p in prompts])
    trial.expect(trial.call(prompts, value), (tokens, mask))
