"""Exercises on padded sequences."""

import torch

from batchlab.batching.padding import pad
from batchlab.teaching.exercises.trial import Trial, exercise


@exercise(
    "Make one long list, adding document + [end] for each document. Cut it into blocks, and keep "
    "only the full ones."
)
def full_blocks(trial: Trial) -> None:
    documents = [
        [trial.number(3, 9) for _ in range(trial.number(1, 4))] for _ in range(trial.number(1, 3))
    ]
    size, end = trial.number(2, 4), trial.number(0, 2)
    tokens = iter([token for document in documents for token in [*document, end]])
    trial.expect(trial.call(documents, size, end), list(map(list, zip(*[tokens] * size))))


@exercise(errors={"equal size|expected sequence": "Pad the rows to one length, with pad_sequence."})
def answer_collate(trial: Trial) -> None:
    end = 2

    def tokens() -> list[int]:
        return [trial.number(3, 9) for _ in range(trial.number(1, 3))]

    samples = [(tokens(), [*tokens(), end]) for _ in range(trial.number(1, 3))]
    batch = trial.collate(samples)
    keys = {"input_ids", "attention_mask", "labels"}
    trial.require(
        isinstance(batch, dict) and batch.keys() == keys,
        f"it should return a dict with the keys {sorted(keys)}.",
    )

    inputs = pad([torch.tensor(prompt + answer) for prompt, answer in samples], 0, value=end)
    labels = inputs.data.masked_fill(~inputs.mask, -100)
    for row, (prompt, _) in enumerate(samples):
        labels[row, : len(prompt)] = -100
    trial.expect(
        batch["input_ids"],
        inputs.data,
        "input_ids",
        "Each row is a prompt and then its answer, padded on the right with END.",
    )
    trial.expect(
        batch["attention_mask"],
        inputs.mask.long(),
        "attention_mask",
        "The END of an answer is a real token, so build the mask from the lengths.",
    )
    trial.expect(
        batch["labels"],
        labels,
        "labels",
        "Put -100 under the prompt and the padding. The answer keeps its END, and is not shifted.",
    )
