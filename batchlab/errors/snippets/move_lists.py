"""Keep each image's boxes in a list, and move each tensor to the device by itself."""

from typing import Any

import torch
from torch.utils.data import DataLoader


def collate(samples: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    return tuple(zip(*samples))


# Put your own dataset here. The reshape gives an image with no boxes the shape [0, 4].
all_boxes = [[[2.0, 2, 9, 9], [5, 5, 20, 20]], []]
dataset = [(torch.rand(3, 32, 32), {"boxes": torch.tensor(b).reshape(-1, 4)}) for b in all_boxes]

device = "cuda" if torch.cuda.is_available() else "cpu"
for images, targets in DataLoader(dataset, batch_size=2, collate_fn=collate):
    images = [image.to(device) for image in images]
    targets = [{key: value.to(device) for key, value in target.items()} for target in targets]
    print([list(target["boxes"].shape) for target in targets])
