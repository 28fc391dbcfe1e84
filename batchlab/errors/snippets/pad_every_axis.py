"""Pad each batch to its largest size along every axis, and mark the real values."""

import torch
from torch import Tensor
from torch.utils.data import DataLoader

shapes = [(3, 30, 45), (3, 52, 38)]
dataset = [(torch.ones(shape), 0) for shape in shapes]  # put your own here


def collate(samples: list[tuple[Tensor, int]]) -> tuple[Tensor, Tensor, Tensor]:
    values, labels = zip(*samples)
    largest = [max(sizes) for sizes in zip(*(value.shape for value in values))]
    padded = values[0].new_zeros(len(values), *largest)
    is_real = torch.zeros(padded.shape, dtype=torch.bool)
    for row, value in enumerate(values):
        corner = tuple(slice(size) for size in value.shape)
        padded[row][corner] = value
        is_real[row][corner] = True
    return padded, is_real, torch.tensor(labels)


batch, is_real, labels = next(iter(DataLoader(dataset, batch_size=2, collate_fn=collate)))
print(batch.shape, is_real.flatten(1).sum(dim=1))  # your model must ignore the padding
