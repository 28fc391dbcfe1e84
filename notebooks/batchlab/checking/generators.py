"""The random generators that a model may draw from: the CPU's, and those of its devices."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

import numpy as np
import torch
from torch import nn

State = list[bytes]


class Generators:
    def __init__(self, model: nn.Module) -> None:
        devices = {tensor.device for tensor in chain(model.parameters(), model.buffers())}
        self.devices = [device for device in devices if device.type not in ("cpu", "meta")]

    def seed(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)
        for device in self.devices:
            seeded = torch.Generator(device).manual_seed(seed)
            torch.get_device_module(device).set_rng_state(seeded.get_state(), device)

    def state(self) -> State:
        """It changes whenever torch draws a random number."""
        return [state.numpy().tobytes() for state in (torch.get_rng_state(), *self._on_devices())]

    def _on_devices(self) -> list[torch.Tensor]:
        return [torch.get_device_module(device).get_rng_state(device) for device in self.devices]

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Put them all back afterwards, with Python's and NumPy's."""
        python_state, numpy_state = random.getstate(), np.random.get_state()
        cpu_state, device_states = torch.get_rng_state(), self._on_devices()
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
            torch.set_rng_state(cpu_state)
            for device, state in zip(self.devices, device_states):
                torch.get_device_module(device).set_rng_state(state, device)
