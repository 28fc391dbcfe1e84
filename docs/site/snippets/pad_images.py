"""Pad each batch of images to its largest, and mark the real pixels."""

import torch
from torch import Tensor
from torch.utils.data import DataLoader


def collate(samples: list[tuple[Tensor, int]]) -> tuple[Tensor, Tensor, Tensor]:
    images, labels = zip(*samples)
    height = max(image.shape[1] for image in images)
    width = max(image.shape[2] for image in images)
    padded = images[0].new_zeros(len(images), len(images[0]), height, width)
    is_real = torch.zeros(len(images), height, width, dtype=torch.bool)
    for row, image in enumerate(images):
        padded[row, :, : image.shape[1], : image.shape[2]] = image
        is_real[row, : image.shape[1], : image.shape[2]] = True
    return padded, is_real, torch.tensor(labels)


dataset = [(torch.rand(3, 30, 45), 0), (torch.rand(3, 52, 38), 1)]  # put your own here
images, is_real, labels = next(iter(DataLoader(dataset, batch_size=2, collate_fn=collate)))
print(images.shape, is_real.sum(dim=(1, 2)))  # your model must ignore the padding
