"""Find which shapes your samples have, and which samples are the odd ones."""

from collections import defaultdict

import torch

# Put your own dataset here. Each sample is an image and a label.
dataset = [(torch.rand(3, 32, width), 0) for width in (48, 48, 40, 48)]

indices = defaultdict(list)
for index in range(len(dataset)):
    image, label = dataset[index]
    indices[tuple(image.shape)].append(index)

for shape, found in indices.items():
    print(shape, "in", len(found), "samples, such as", found[:5])
