"""Leave every random number generator as it was found."""

import random
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

from batchlab.diagnosis.datasets import attributes


@contextmanager
def preserved_randomness(owners: Iterable[Any]) -> Iterator[None]:
    """Restore the global generators, and any that are attributes of `owners`."""
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())
        restore.callback(torch.set_rng_state, torch.get_rng_state())
        if torch.cuda.is_initialized():
            restore.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        for held in (value for owner in owners for value in attributes(owner).values()):
            if isinstance(held, torch.Generator | np.random.RandomState):
                restore.callback(held.set_state, held.get_state())  # type: ignore[arg-type]
            elif isinstance(held, np.random.Generator):
                restore.callback(setattr, held.bit_generator, "state", held.bit_generator.state)
            elif type(held) is random.Random:
                restore.callback(held.setstate, held.getstate())
        yield
