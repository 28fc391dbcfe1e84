"""Which samples a batch sampler's loader gives, once Lightning or accelerate has taken it over.

Each sample is its own index. The frameworks are imported late, since each takes seconds.
"""

import logging
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from batchlab.teaching.processes import on_two_ranks

SAMPLES, EPOCHS = 96, 3
Batches = list[list[int]]
BatchSampler = Iterable[list[int]]


def lightning_epochs(
    sampler: BatchSampler, collate_fn: Any = None, **options: Any
) -> list[Batches]:
    """The batches that `lightning.Trainer(**options)` trains on, in each of three epochs."""
    import lightning

    epochs: list[Batches] = [[] for _ in range(EPOCHS)]

    class Recorder(lightning.LightningModule):
        def __init__(self) -> None:
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(1))

        def training_step(self, batch: Tensor) -> Tensor:
            epochs[self.current_epoch].append(batch.tolist())
            return self.weight.sum()

        def configure_optimizers(self) -> torch.optim.Optimizer:
            return torch.optim.SGD(self.parameters())

    logging.getLogger("lightning.pytorch.utilities.rank_zero").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # its advice on workers
        trainer = lightning.Trainer(barebones=True, accelerator="cpu", max_epochs=EPOCHS, **options)
        trainer.fit(Recorder(), _loader(sampler, collate_fn))
    return epochs


def accelerate_epochs(sampler: BatchSampler) -> list[Batches]:
    """The batches that come from `accelerator.prepare(loader)`, in each of three epochs."""
    from accelerate import Accelerator  # type: ignore[import-untyped]

    loader = Accelerator(cpu=True).prepare(_loader(sampler))
    return [[batch.tolist() for batch in loader] for _ in range(EPOCHS)]


def seen_under_lightning(
    samplers: Mapping[str, BatchSampler], **options: Any
) -> dict[str, list[int]]:
    """For each sampler, the indices that two ranks get between them in the first epoch."""
    return _seen(partial(lightning_epochs, devices=2, strategy="ddp", **options), samplers)


def seen_under_accelerate(samplers: Mapping[str, BatchSampler]) -> dict[str, list[int]]:
    """For each sampler, the indices that two ranks get between them in the first epoch."""
    return _seen(accelerate_epochs, samplers)


def _loader(sampler: BatchSampler, collate_fn: Any = None) -> DataLoader[int]:
    indices: Any = range(SAMPLES)
    return DataLoader(indices, batch_sampler=sampler, collate_fn=collate_fn)


def _seen(run: Callable[..., Any], samplers: Mapping[str, BatchSampler]) -> dict[str, list[int]]:
    first, second = on_two_ranks(_first_epochs, run, samplers)
    return {name: [i for batch in first[name] + second[name] for i in batch] for name in samplers}


def _first_epochs(run: Callable[..., Any], samplers: Mapping[str, Any]) -> dict[str, Batches]:
    return {name: run(sampler)[0] for name, sampler in samplers.items()}
