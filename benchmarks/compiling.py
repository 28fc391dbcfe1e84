"""Epochs of training under the real `torch.compile`, for each way to choose padded lengths."""

import argparse
import os
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch._dynamo.utils import counters

from batchlab import BucketBatchSampler, pad, padded_sizes
from benchmarks.few_sizes import powers_of_two
from benchmarks.size_lists import read_lengths
from benchmarks.timing import table

BATCH, WIDTH, WORDS = 16, 128, 1000


class Tagger(nn.Module):
    def __init__(self, has_convolution: bool) -> None:
        super().__init__()
        self.embedding, self.head = nn.Embedding(WORDS, WIDTH), nn.Linear(WIDTH, WORDS)
        self.convolution = (
            nn.Conv1d(WIDTH, WIDTH, 3, padding=1) if has_convolution else nn.Identity()
        )
        self.layer = nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, dropout=0, batch_first=True)

    def forward(self, tokens: Tensor) -> Tensor:
        """The summed loss of predicting each token itself. Token 0 is padding."""
        features = self.convolution(self.embedding(tokens).transpose(1, 2)).transpose(1, 2)
        scores = self.head(self.layer(features, src_key_padding_mask=(tokens == 0) * -1e4))
        return F.cross_entropy(
            scores.flatten(0, 1), tokens.flatten(), ignore_index=0, reduction="sum"
        )


def batches(lengths: np.ndarray, sizes: np.ndarray | None) -> list[Tensor]:
    """With `sizes`, short batches are filled with rows that the loss ignores."""
    samples = [torch.randint(1, WORDS, (length,)) for length in lengths]
    sampler = BucketBatchSampler(lengths if sizes is None else sizes, BATCH, groups=sizes)
    padded = [pad([samples[index] for index in batch], 0, to=sizes).data for batch in sampler]
    return padded if sizes is None else [F.pad(b, (0, 0, 0, BATCH - len(b))) for b in padded]


def train(
    lengths: np.ndarray, sizes: np.ndarray | None, dynamic: bool | None, options: argparse.Namespace
) -> tuple[int, float, float]:
    """The graphs, and the seconds of the first epoch and of the quickest of three more."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch._dynamo.config.recompile_limit = 12  # above 8, so that no way fails by one graph
    torch.backends.cudnn.benchmark = True
    model = Tagger(options.convolution).to(options.device)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    run = model if dynamic is None else torch.compile(model, dynamic=dynamic)
    epoch, seconds = batches(lengths, sizes), []
    for _ in range(4):
        start = time.perf_counter()
        for tokens in epoch:
            optimizer.zero_grad()
            loss = run(tokens.to(options.device))
            loss.backward()
            optimizer.step()
        assert loss.isfinite()  # which also waits for a GPU
        seconds.append(time.perf_counter() - start)
    return counters["stats"]["unique_graphs"], seconds[0], min(seconds[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lengths", type=Path, help="a CSV file with the column `length`")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--convolution", action="store_true", help="for cudnn.benchmark to tune")
    options = parser.parse_args()
    lengths = read_lengths(options.lengths)
    ways = {
        "Buckets, not compiled": (None, None),
        "One size": (padded_sizes(lengths, 1), False),
        "Powers of two": (powers_of_two(lengths), False),
        "8 fitted sizes": (padded_sizes(lengths, 8), False),
        "Buckets, `dynamic=True`": (None, True),
    }
    results = {}
    for name, (sizes, dynamic) in ways.items():
        # A new process and an empty cache, so that no way gains from another's compiling.
        with TemporaryDirectory() as cache, ProcessPoolExecutor(1, get_context("spawn")) as pool:
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
            results[name] = pool.submit(train, lengths, sizes, dynamic, options).result()
        print(name, "is done", flush=True)
    peer = results["Buckets, not compiled"][2]
    rows = [
        [name, str(graphs), f"{first / peer:.1f}", f"{later / peer:.2f}"]
        for name, (graphs, first, later) in results.items()
    ]
    print(f"An epoch that is not compiled takes {peer:.1f} s.\n")
    table(["Padded to", "Graphs", "First epoch", "Later epochs"], rows)


if __name__ == "__main__":
    main()
