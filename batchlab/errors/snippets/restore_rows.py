"""Give back the axis that a sample with one row, or none, has lost. Then keep a list."""

import torch
from torch import Tensor
from torch.utils.data import DataLoader

shapes = [(2, 4), (0,)]
row = (4,)  # the shape of one row
dataset = [(torch.ones(3, 32, 32), torch.ones(shape)) for shape in shapes]  # put your own here


def collate(samples: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, list[Tensor]]:
    images, values = zip(*samples)
    return torch.stack(images), [value.reshape(-1, *row) for value in values]


images, batch = next(iter(DataLoader(dataset, batch_size=2, collate_fn=collate)))
print([value.shape for value in batch])
