"""Pad each batch to its longest sample, and keep the lengths."""

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

shapes = [(18, 13), (30, 13)]
axis = 0  # the one that differs
dataset = [(torch.ones(shape), 0) for shape in shapes]  # put your own here


def collate(samples: list[tuple[Tensor, int]]) -> tuple[Tensor, Tensor, Tensor]:
    values, labels = zip(*samples)
    lengths = torch.tensor([value.shape[axis] for value in values])
    time_first = [value.movedim(axis, 0) for value in values]  # as pad_sequence wants it
    padded = pad_sequence(time_first, batch_first=True).movedim(1, axis + 1)
    return padded, lengths, torch.tensor(labels)


batch, lengths, labels = next(iter(DataLoader(dataset, batch_size=2, collate_fn=collate)))
print(batch.shape, lengths)  # your model must ignore the padding
