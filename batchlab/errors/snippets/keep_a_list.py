"""Stack what has one shape, and keep the field that differs in a list."""

import torch
from torch import Tensor
from torch.utils.data import DataLoader

shapes = [(11, 4), (9, 4)]
dataset = [(torch.ones(3, 32, 32), torch.ones(shape)) for shape in shapes]  # put your own here


def collate(samples: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, list[Tensor]]:
    images, values = zip(*samples)
    return torch.stack(images), list(values)


images, batch = next(iter(DataLoader(dataset, batch_size=2, collate_fn=collate)))
print([value.shape for value in batch])  # a list has no .to(): move each of its tensors
