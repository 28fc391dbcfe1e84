"""Train with the sampler in real frameworks, and return the batches that this process saw.

Run as a script by each of two ranks, it saves every run's result.
"""

import json
import os
import tempfile
import warnings
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import lightning
import torch
import transformers
from accelerate import Accelerator, DataLoaderConfiguration
from torch.utils.data import DataLoader

from batchlab import BucketBatchSampler, Collate, PadStack, pad

LENGTHS = [1 + index * 37 % 50 for index in range(101)]
QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}


def loader(count=96, kind=DataLoader, workers=0, collate=None, **options):
    data = [{"x": torch.ones(n, 2), "index": i} for i, n in enumerate(LENGTHS[:count])]
    sampler = BucketBatchSampler(LENGTHS[:count], **{"batch_size": 4, **options})
    collate = Collate({"x": collate or partial(pad, dims=0)})
    return kind(data, batch_sampler=sampler, collate_fn=collate, num_workers=workers)


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer, self.seen = torch.nn.Linear(2, 1), {}

    def training_step(self, batch):
        self.seen.setdefault(self.current_epoch, []).append(batch["index"].tolist())
        self.last = batch["x"]
        return self.layer(batch["x"].data).mean()

    def predict_step(self, batch):
        return batch["index"].tolist()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def lightning_trainer(**options):
    defaults = {"max_epochs": 3, "accelerator": "cpu", "enable_checkpointing": False}
    return lightning.Trainer(**QUIET, **defaults | options)


def fit(data, ckpt_path=None, **options):
    module = Module()
    lightning_trainer(**options).fit(module, data, ckpt_path=ckpt_path)
    return list(module.seen.values())


def prepared(data, epochs=(0, 1, 2), **options):
    accelerator = Accelerator(cpu=True, dataloader_config=DataLoaderConfiguration(**options))
    data, seen = accelerator.prepare(data), []
    for epoch in epochs:
        data.set_epoch(epoch)
        seen.append([batch["index"].tolist() for batch in data])
        assert len(data) == len(seen[-1])
    return seen


class Model(torch.nn.Linear):
    def forward(self, x, index):
        self.seen.append(index.tolist())
        return {"loss": super().forward(x).mean()}


class BucketTrainer(transformers.Trainer):
    def get_train_dataloader(self):
        return self.accelerator.prepare(self.train_dataset)


def train(folder, resume=None, **options):
    model = Model(2, 1)
    model.seen = []
    arguments = transformers.TrainingArguments(
        folder, num_train_epochs=3, use_cpu=True, save_steps=30, report_to="none", disable_tqdm=True
    )
    data = loader(collate=PadStack(0), **options)
    BucketTrainer(model, arguments, train_dataset=data).train(resume)
    return model.seen


def gathered(as_list=False, count=100, **options):
    """The rows that gather_for_metrics gives in a first pass, and the warnings."""
    accelerator, rows = Accelerator(cpu=True), []
    data = accelerator.prepare(loader(count, **{"batch_size": 32, **options}))
    with warnings.catch_warnings(record=True, action="always") as said:
        for batch in data:
            own = list(batch["index"]) if as_list else batch["index"]
            rows += map(int, accelerator.gather_for_metrics(own, use_gather_object=as_list))
    return rows, [str(w.message) for w in said if "BucketBatchSampler" in str(w.message)]


class Echo(torch.nn.Linear):
    def forward(self, x, index):
        return {"logits": index}


class BucketPredictor(transformers.Trainer):
    def get_test_dataloader(self, data):
        return self.accelerator.prepare(data.loader)


def predicted(folder, count=100, **options):
    arguments = transformers.TrainingArguments(folder, use_cpu=True, disable_tqdm=True)
    data = SimpleNamespace(loader=loader(count, collate=PadStack(0), batch_size=32, **options))
    return BucketPredictor(Echo(1, 1), arguments).predict(data).predictions.tolist()


def outcome(run):
    try:
        return run()
    except ValueError as error:
        return str(error)


if __name__ == "__main__":
    warnings.filterwarnings("error", "BucketBatchSampler is repeating")
    shared, two = Path.cwd(), {"devices": 2, "strategy": "ddp"}
    early = loader(), loader(101, groups=[n % 3 for n in LENGTHS])
    meeting = {"rank": int(os.environ["RANK"]), "world_size": 2}
    torch.distributed.init_process_group("gloo", os.environ["MEETING"], **meeting)
    runs = {
        "lightning, as it comes": lambda: fit(loader(), **two),
        "lightning": lambda: fit(early[0], use_distributed_sampler=False, **two),
        "lightning, groups": lambda: fit(early[1], use_distributed_sampler=False, **two),
        "accelerate": lambda: prepared(loader()),
        "accelerate, one replica": lambda: prepared(loader(num_replicas=1)),
        "accelerate, short batches": lambda: prepared(loader(101, groups=LENGTHS)),
        "accelerate, budget": lambda: prepared(loader(101, batch_size=None, max_elements=120)),
        "accelerate, workers": lambda: prepared(loader(101, workers=1)),
        "accelerate, split": lambda: prepared(loader(), split_batches=True),
        "gather, equal": lambda: gathered(count=96, batch_size=8),
        "gather, groups": lambda: gathered(batch_size=32, groups=[i // 25 for i in range(100)]),
        "gather, as lists": lambda: gathered(as_list=True),
        "gather, budget": lambda: gathered(as_list=True, max_elements=300, workers=1),
        "predict": lambda: predicted(shared / "out", groups=[i // 25 for i in range(100)]),
        "trainer": lambda: train(shared / "out", count=101),
        "trainer, resumed": lambda: train(
            tempfile.mkdtemp(dir=shared), shared / "out/checkpoint-30", count=101
        ),
    }
    results = {name: outcome(run) for name, run in runs.items()}
    (shared / f"rank{meeting['rank']}.json").write_text(json.dumps(results))
    torch.distributed.destroy_process_group()
