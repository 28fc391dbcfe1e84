"""Exercises on training with batches of unequal size, and on judging the results."""

import torch

from batchlab.batching.padding import pad
from batchlab.teaching.exercises.trial import Trial, exercise


@exercise(
    "For a tensor, return its nbytes. For a list, a tuple or a dict, call count_bytes on each "
    "value and add the results. For anything else, return 0."
)
def count_bytes(trial: Trial) -> None:
    images = [torch.rand(3, *trial.size()) for _ in range(trial.number(1, 3))]
    masks = [torch.zeros(image.shape[1:], dtype=torch.uint8) for image in images]
    labels = torch.arange(len(images))
    targets = tuple({"mask": mask, "file": "a.jpg", "scale": 0.5} for mask in masks)
    wanted = 8 * len(labels) + sum(13 * mask.numel() for mask in masks)
    trial.expect(trial.call({"images": images, "targets": targets, "labels": labels}), wanted)


@exercise(
    "Start from this rank's fraction of all the samples. DDP then divides by the number of ranks, "
    "so multiply by that number too."
)
def rank_weight(trial: Trial) -> None:
    counts = [trial.number(1, 20) for _ in range(trial.number(2, 4))]
    rank = trial.number(0, len(counts) - 1)
    trial.expect(trial.call(counts, rank), counts[rank] * len(counts) / sum(counts))


@exercise("Compare the worst run of one fix with the best run of every other fix.")
def clear_winner(trial: Trial) -> None:
    names = ("squash", "crop", "pad")[: trial.number(2, 3)]
    centres = {name: trial.number(70, 78) for name in names}
    scores = {
        name: [(centre + trial.number(-3, 3)) / 100 for _ in range(trial.number(1, 3))]
        for name, centre in centres.items()
    }
    *_, second, best = sorted(scores, key=lambda name: max(scores[name]))
    trial.expect(trial.call(scores), best if min(scores[best]) > max(scores[second]) else "unclear")


@exercise(
    "In each batch, take the largest height and the largest width. Round each up to the next "
    "multiple: with 4, 11 becomes 12. Multiply the two by the number of images in the batch."
)
def pixels_computed(trial: Trial) -> None:
    batches = [
        [trial.size(1, 40) for _ in range(trial.number(1, 3))] for _ in range(trial.number(1, 3))
    ]
    multiple = trial.random.choice([1, 4, 8])
    padded = [pad(map(torch.empty, batch), (0, 1), multiple=multiple) for batch in batches]
    trial.expect(trial.call(batches, multiple), sum(batch.data.numel() for batch in padded))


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
