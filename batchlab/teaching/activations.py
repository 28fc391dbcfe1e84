"""Measure a step's memory with no GPU."""

from typing import Any

import torch
from torch import Tensor, nn


def saved_megabytes(model: nn.Module, *inputs: Any) -> float:
    """The memory of the tensors that one forward pass saves for `backward`."""
    sizes = {}

    def note(tensor: Tensor) -> Tensor:
        storage = tensor.untyped_storage()  # views share one, so count it once
        sizes[storage.data_ptr()] = storage.nbytes()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        model(*inputs)
    return sum(sizes.values()) / 1e6
