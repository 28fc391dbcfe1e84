"""Exercises on repairing and joining samples."""

import torch

from batchlab.teaching.exercises.trial import Trial, exercise


@exercise("Decide by the dtype whether to scale. Then repeat one channel, or keep the first three.")
def mend_image(trial: Trial) -> None:
    channels, brightest = trial.random.choice([1, 3, 4]), trial.random.choice([1, 255])
    stored = torch.randint(brightest + 1, (channels, *trial.size(1, 5)), dtype=torch.uint8)
    wanted = stored[[0, 0, 0] if channels == 1 else [0, 1, 2]] / 255
    trial.expect(trial.call(trial.random.choice([stored, stored / 255])), wanted)


@exercise("A graph's nodes start after all the nodes before it, those with no edge included.")
def join_edges(trial: Trial) -> None:
    counts = [trial.number(1, 5) for _ in range(trial.number(1, 3))]
    edges = [torch.randint(count, (2, trial.number(0, 3))) for count in counts]
    wanted = [pairs + sum(counts[:graph]) for graph, pairs in enumerate(edges)]
    trial.expect(trial.call(edges, counts), torch.cat(wanted, dim=1))
