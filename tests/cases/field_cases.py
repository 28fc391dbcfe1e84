"""Fifteen small, seeded loaders that fail or batch wrongly, from fifteen fields (model-labelled).

Each function in CASES returns a Case: the faulty loader, the training loop that its author wrote,
and the right loss, computed one sample at a time. A loop returns the mean of its batch losses and
takes no optimiser step, so the order of the samples does not matter. Where sizes vary, the right
loss weighs every sample equally.
"""

import datetime
from collections import namedtuple
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import BatchSampler, DataLoader, Dataset, IterableDataset, SequentialSampler

N = 16
CASES = {}


@dataclass
class Case:
    cause: str
    loader: DataLoader
    loop: Callable
    reference: float


class Samples(Dataset):
    def __init__(self, items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, i):
        return self.items[i]


def case(build):
    def seeded():
        torch.manual_seed(0)
        return build(np.random.default_rng(0))

    CASES[build.__name__] = seeded
    return seeded


def mean(losses):
    return float(np.mean([loss.item() for loss in losses]))


def make(cause, items, step, one, **options):
    """Build a case from the loss of a batch (step) and the loss of one sample (one)."""
    loader = DataLoader(Samples(items), **{"batch_size": 4, **options})
    return Case(cause, loader, lambda it: mean(map(step, it)), mean(map(one, items)))


@case
def genomics(rng):
    items = [
        (F.one_hot(torch.randint(4, (int(rng.integers(20, 60)),)), 4).T.float(), i % 2)
        for i in range(N)
    ]
    conv = nn.Conv1d(4, 2, 1)

    def step(batch):
        dna, bound = batch
        return F.cross_entropy(conv(dna).mean(-1), bound)

    def one(s):
        return step((s[0][None], torch.tensor([s[1]])))

    return make("one-hot DNA, (4, L), differs in L", items, step, one)


@case
def astronomy(rng):
    items = []
    for i in range(N):
        n = int(rng.integers(10, 40))
        items.append({
            "mjd": np.sort(rng.uniform(59000, 60000, n)),
            "flux": rng.normal(3, 1, n).astype("f4"),
            "flux_err": rng.uniform(0.5, 1, n).astype("f4"),
            "object_id": f"ZTF{i:04d}",
        })  # fmt: skip
    net = nn.Linear(1, 1)

    def step(b):
        pred = net(((b["mjd"] - 59000) / 1000).float()[..., None])[..., 0]
        return (((pred - b["flux"]) / b["flux_err"]) ** 2).mean()

    def one(s):
        return step({k: torch.tensor(s[k])[None] for k in ("mjd", "flux", "flux_err")})

    return make("light curves differ in length; the loss divides by flux_err", items, step, one)


@case
def finance(rng):
    frame = pd.DataFrame(rng.normal(size=(N + 8, 3)).astype("f4"))
    frame.index = pd.date_range("2020-01-01", periods=len(frame))
    items = [
        (frame.iloc[i : i + 8].to_numpy(copy=True), frame.iloc[i + 8, 0], frame.index[i + 8])
        for i in range(N)
    ]
    net = nn.Linear(24, 1)

    def step(batch):
        window, ret, _date = batch
        return F.mse_loss(net(window.flatten(1))[:, 0], ret)

    def one(s):
        return step((torch.tensor(s[0])[None], torch.tensor([s[1]]), None))

    return make("field 2 is a pandas Timestamp", items, step, one)


@case
def robotics(rng):
    states, actions = torch.randn(N, 6), torch.randn(N, 2) + 1
    items = [{"obs": {"state": states[t]}, "action": actions[t : t + 4]} for t in range(N)]
    net = nn.Linear(6, 8)

    def step(b):
        pred = net(b["obs"]["state"]).view(-1, 4, 2)
        return F.l1_loss(pred, b["action"])

    def one(s):
        return F.l1_loss(net(s["obs"]["state"]).view(4, 2)[: len(s["action"])], s["action"])

    return make("action chunks of samples 13-15 run off the episode's end", items, step, one)


@case
def chemistry(rng):
    items = []
    for _ in range(N):
        n = int(rng.integers(3, 9))
        bonds = torch.stack([torch.arange(n - 1), torch.arange(1, n)])
        items.append({"x": torch.randn(n, 5), "edge_index": bonds, "y": torch.randn(1)})
    net = nn.Linear(5, 1)

    def collate(mols):
        return {
            "x": torch.cat([m["x"] for m in mols]),
            "edge_index": torch.cat([m["edge_index"] for m in mols], 1),
            "batch": torch.cat([torch.full((len(m["x"]),), i) for i, m in enumerate(mols)]),
            "y": torch.cat([m["y"] for m in mols]),
        }

    def step(b):
        src, dst = b["edge_index"]
        h = net(b["x"].index_add(0, dst, b["x"][src]))[:, 0]
        return F.mse_loss(torch.zeros(len(b["y"])).index_add(0, b["batch"], h), b["y"])

    def one(s):
        return step(collate([s]))

    return make("edge_index is joined without node offsets", items, step, one, collate_fn=collate)


@case
def remote_sensing(rng):
    sizes = [(16, 16), (16, 16), (16, 16), (16, 9)] * 3 + [(11, 16)] * 3 + [(11, 9)]
    items = [{"image": torch.rand(6, *s), "mask": torch.randint(5, s)} for s in sizes]
    net = nn.Conv2d(6, 5, 1)

    def step(b):
        return F.cross_entropy(net(b["image"]), b["mask"])

    def one(s):
        return step({k: v[None] for k, v in s.items()})

    return make("tiles at the scene's edge are smaller", items, step, one)


@case
def recommendation(rng):
    items = [
        {"user": i, "history": rng.integers(0, 30, 4).tolist(), "clicked": float(i % 2)}
        for i in range(N)
    ]
    users, goods = nn.Embedding(N, 3), nn.Embedding(30, 3)

    def step(b):
        history = torch.stack(list(b["history"]))
        score = (users(b["user"]) * goods(history).mean(1)).sum(1)
        return F.binary_cross_entropy_with_logits(score, b["clicked"].float())

    def one(s):
        return step({k: torch.tensor([v]) for k, v in s.items()})

    return make("a list of 4 ids is transposed, and the batch size is 4", items, step, one)


@case
def speech(rng):
    items = [
        (torch.randn(int(rng.integers(20, 40)), 8), torch.randint(1, 6, (int(rng.integers(2, 7)),)))
        for _ in range(N)
    ]
    items = [(mel, text, len(mel), len(text)) for mel, text in items]
    net = nn.Linear(8, 6)

    def step(batch):
        mel, text, mel_len, text_len = batch
        return F.ctc_loss(net(mel).log_softmax(-1).transpose(0, 1), text, mel_len, text_len)

    def one(s):
        return step((s[0][None], s[1][None], torch.tensor([s[2]]), torch.tensor([s[3]])))

    return make("frames and transcripts differ in length", items, step, one)


@case
def health_records(rng):
    items = [
        {
            "vitals": torch.randn(5),
            "lactate": None if i in (5, 11) else float(rng.uniform(1, 4)),
            "admitted": str(datetime.date(2021, 1, i + 1)),
            "died": i % 2,
        }
        for i in range(N)
    ]
    net = nn.Linear(6, 2)

    def step(b):
        lactate = torch.nan_to_num(b["lactate"].float(), nan=2.0)
        return F.cross_entropy(net(torch.cat([b["vitals"], lactate[:, None]], 1)), b["died"])

    def one(s):
        lactate = torch.tensor([2.0 if s["lactate"] is None else s["lactate"]])
        died = torch.tensor([s["died"]])
        return step({"vitals": s["vitals"][None], "lactate": lactate, "died": died})

    return make("lactate is None in samples 5 and 11", items, step, one)


Transition = namedtuple("Transition", "state action reward next_state")


@case
def reinforcement(rng):
    items = [
        Transition(torch.randn(4), i % 2, np.float32(1), None if i % 7 == 6 else torch.randn(4))
        for i in range(N)
    ]
    q = nn.Linear(4, 2)

    def step(b):
        alive = torch.tensor([s is not None for s in b.next_state])
        future = torch.zeros(len(alive))
        if alive.any():
            future[alive] = q(torch.stack([s for s in b.next_state if s is not None])).amax(1)
        return F.mse_loss(q(b.state).gather(1, b.action[:, None])[:, 0], b.reward + 0.9 * future)

    def one(s):
        action, reward = torch.tensor([s.action]), torch.tensor([s.reward])
        return step(Transition(s.state[None], action, reward, [s.next_state]))

    return make("next_state is None in terminal samples 6 and 13", items, step, one)


@case
def documents(rng):
    items = []
    for _ in range(N):
        n = int(rng.integers(5, 15))
        corners = torch.randint(500, (n, 2))
        items.append({
            "input_ids": torch.randint(1, 50, (n,)),
            "bbox": torch.cat([corners, corners + 40], 1),
            "labels": torch.randint(4, (n,)),
        })  # fmt: skip
    words, place = nn.Embedding(50, 4), nn.Linear(4, 4)

    def collate(pages):
        return {k: pad_sequence([p[k] for p in pages], batch_first=True) for k in pages[0]}

    def step(b):
        logits = words(b["input_ids"]) + place(b["bbox"] / 1000)
        loss = F.cross_entropy(logits.transpose(1, 2), b["labels"], reduction="none")
        return (loss.sum(1) / (b["labels"] != -100).sum(1)).mean()

    def one(s):
        return step(collate([s]))

    return make("labels are padded with 0, a real class", items, step, one, collate_fn=collate)


@case
def sport(rng):
    items = [(torch.rand(5, 21 if i in (6, 7, 12) else 22, 2), i % 3) for i in range(N)]
    net = nn.Linear(2, 3)

    def step(batch):
        tracks, event = batch
        return F.cross_entropy(net(tracks * 10).mean((1, 2)), event)

    def one(s):
        return step((s[0][None], torch.tensor([s[1]])))

    return make("samples 6, 7 and 12 have 21 players, not 22", items, step, one)


@case
def seismology(rng):
    items = [(torch.randn(3, 100), torch.tensor(i % 2)) for i in range(N)]
    items[9] = (items[9][0].T.contiguous(), items[9][1])
    net = nn.Conv1d(3, 2, 5)

    def step(batch):
        trace, quake = batch
        return F.cross_entropy(net(trace).amax(-1), quake)

    def one(s):
        return step(((s[0] if len(s[0]) == 3 else s[0].T)[None], s[1][None]))

    return make("sample 9 is (time, channel), the rest (channel, time)", items, step, one)


@case
def climate(rng):
    grids, targets = torch.randn(N, 6), torch.randn(N)
    net = nn.Linear(6, 1)

    class Reader(IterableDataset):
        def __iter__(self):
            buffer = np.empty(6, "f4")
            for grid, target in zip(grids, targets):
                buffer[:] = grid.numpy()
                yield buffer, target

    def loop(loader):
        return mean(F.mse_loss(net(x)[:, 0], y) for x, y in loader)

    reference = mean(F.mse_loss(net(x)[0], y) for x, y in zip(grids, targets))
    return Case("every sample is one buffer", DataLoader(Reader(), batch_size=4), loop, reference)


@case
def manufacturing(rng):
    items = [(torch.randn(4), torch.randn(())) for _ in range(N)]
    net = nn.Linear(4, 1)

    class Table(Dataset):
        x, y = map(torch.stack, zip(*items))

        def __len__(self):
            return N

        def __getitem__(self, i):
            return self.x[i], self.y[i]

    def loop(loader):
        return mean(F.mse_loss(net(x).squeeze(1), y) for x, y in loader)

    sampler = BatchSampler(SequentialSampler(range(N)), 4, drop_last=False)
    reference = mean(F.mse_loss(net(x)[0], y) for x, y in items)
    loader = DataLoader(Table(), sampler=sampler)
    return Case("a BatchSampler is passed as sampler=, adding an axis", loader, loop, reference)
