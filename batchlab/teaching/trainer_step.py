"""Read the gradient that transformers' Trainer arrives at."""

import copy
import math
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from batchlab.teaching.processes import scratch_folder


def trainer_gradient(
    model: nn.Module,
    rows: list[dict[str, Any]],
    collator: Callable[..., Any],
    batch_size: int,
    compute_loss_func: Callable[..., Tensor] | None = None,
) -> Tensor:
    """The gradient of one step on all the rows, accumulated over batches of this size."""
    import transformers

    # With plain SGD at a rate of 1 and no clipping, a step moves the weights by the gradient.
    arguments = transformers.TrainingArguments(
        str(scratch_folder()),
        per_device_train_batch_size=batch_size,
        gradient_accumulation_steps=math.ceil(len(rows) / batch_size),
        max_steps=1,
        optim="sgd",
        learning_rate=1.0,
        max_grad_norm=0,
        train_sampling_strategy="sequential",
        save_strategy="no",
        use_cpu=True,
        disable_tqdm=True,
    )
    trained = copy.deepcopy(model)
    trainer = transformers.Trainer(
        trained, arguments, collator, rows, compute_loss_func=compute_loss_func
    )
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train()
    before, after = (parameters_to_vector(each.parameters()) for each in (model, trained))
    return (before - after).detach()
