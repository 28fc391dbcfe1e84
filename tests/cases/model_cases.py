"""Models whose batches do or do not equal one sample at a time (model-labelled).

Each case returns the arguments of `check_batching`. It is registered with `layer`, the dotted name
of the innermost module in which the first difference arises ("" for the model's own forward, None
if there is no difference), and `says`, a pattern that the message must contain in any letter case.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_sequence
from torchvision.models import mobilenet_v2


@dataclass(frozen=True)
class Case:
    make: Callable[[], dict[str, Any]]
    layer: str | None
    says: str = ""


def registry() -> tuple[list[Case], Callable[..., Any]]:
    cases: list[Case] = []
    return cases, lambda **truth: lambda make: cases.append(Case(make, **truth)) or make


class Net(nn.Module):
    """Named layers, and a function that uses them."""

    def __init__(self, run: Callable[..., Any], **layers: nn.Module) -> None:
        super().__init__()
        self.run = run
        for name, layer in layers.items():
            self.add_module(name, layer)

    def forward(self, *inputs: Any) -> Any:
        return self.run(self, *inputs)


def pad_frames(batch: list[Tensor]) -> tuple[Tensor, Tensor]:
    padded = pad_sequence(batch, batch_first=True)
    return padded, torch.arange(padded.shape[1]) < torch.tensor([len(x) for x in batch])[:, None]


def pad_images(batch: list[Tensor]) -> Tensor:
    height, width = (max(x.shape[axis] for x in batch) for axis in (1, 2))
    return torch.stack([F.pad(x, (0, width - x.shape[2], 0, height - x.shape[1])) for x in batch])


def masked_mean(frames: Tensor, mask: Tensor) -> Tensor:
    return frames.masked_fill(~mask[..., None], 0).sum(dim=1) / mask.sum(dim=1, keepdim=True)


def on_frames(model: nn.Module, collate: Callable[..., Any] = pad_frames) -> dict[str, Any]:
    samples = [torch.randn(length, 8) for length in (18, 30, 12, 24, 9)]
    return {
        "model": model,
        "samples": samples,
        "collate_fn": collate,
        "forward": lambda b: model(*b),
    }


def on_images(model: nn.Module, equal: bool = False) -> dict[str, Any]:
    sizes = [(48, 48)] * 3 if equal else [(41, 64), (64, 37), (50, 50)]
    return {"model": model, "samples": [torch.rand(3, *s) for s in sizes], "collate_fn": pad_images}


def encoder() -> nn.Module:
    return nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True)


CASES, case = registry()


@case(layer="", says="mean|pool|averag")
def mean_over_the_padding() -> dict[str, Any]:
    def run(net: Any, x: Tensor, mask: Tensor) -> Tensor:
        return net.head(net.frames(x).mean(dim=1))

    return on_frames(Net(run, frames=nn.Linear(8, 16), head=nn.Linear(16, 3)).eval())


@case(layer=None)
def mean_with_a_mask() -> dict[str, Any]:
    def run(net: Any, x: Tensor, mask: Tensor) -> Tensor:
        return net.head(masked_mean(net.frames(x), mask))

    return on_frames(Net(run, frames=nn.Linear(8, 16), head=nn.Linear(16, 3)).eval())


@case(layer="rnn", says="pack")
def rnn_reads_backwards_through_padding() -> dict[str, Any]:
    rnn = nn.GRU(8, 6, batch_first=True, bidirectional=True)
    return on_frames(Net(lambda net, x, mask: masked_mean(net.rnn(x)[0], mask), rnn=rnn).eval())


@case(layer=None)
def packed_rnn() -> dict[str, Any]:
    def run(net: Any, x: Tensor, mask: Tensor) -> Tensor:
        packed = pack_padded_sequence(x, mask.sum(dim=1), batch_first=True, enforce_sorted=False)
        return net.rnn(packed)[1][-1]

    return on_frames(Net(run, rnn=nn.GRU(8, 6, batch_first=True)).eval())


@case(layer="layer.self_attn", says="mask")
def attention_with_no_mask() -> dict[str, Any]:
    return on_frames(
        Net(lambda net, x, mask: masked_mean(net.layer(x), mask), layer=encoder()).eval()
    )


@case(layer=None)
def attention_with_an_output_for_each_frame() -> dict[str, Any]:
    """Outputs at padded frames hold anything, and do not count."""

    def run(net: Any, x: Tensor, mask: Tensor) -> dict[str, Tensor]:
        return {"frames": net.layer(x, src_key_padding_mask=~mask)}

    return on_frames(Net(run, layer=encoder()).eval())


@case(layer="positions", says="left|position")
def positions_counted_through_left_padding() -> dict[str, Any]:
    def pad_left(batch: list[Tensor]) -> tuple[Tensor, Tensor]:
        padded, mask = pad_frames([x.flip(0) for x in batch])
        return padded.flip(1), mask.flip(1)

    class Positions(nn.Embedding):
        def forward(self, x: Tensor) -> Tensor:
            return x + self.weight[: x.shape[1]]

    model = Net(lambda net, x, mask: net.positions(x)[:, -1], positions=Positions(64, 8))
    return on_frames(model.eval(), pad_left)


@case(layer="2", says="edge|border|neighbo|zero")
def second_convolution_reads_the_padding() -> dict[str, Any]:
    layers = [nn.Conv2d(3, 4, 3, padding=1), nn.Tanh(), nn.Conv2d(4, 2, 3, padding=1)]
    return on_images(nn.Sequential(*layers).eval())


@case(layer="1", says="BatchNorm.*(train|eval)")
def batch_norm_left_in_training() -> dict[str, Any]:
    """No padding is involved. The check must leave the running statistics as they were."""
    return on_images(nn.Sequential(nn.Conv2d(3, 4, 1), nn.BatchNorm2d(4)), equal=True)


@case(layer="1", says="dropout|random")
def dropout_left_on() -> dict[str, Any]:
    return on_images(nn.Sequential(nn.Conv2d(3, 4, 1), nn.Dropout(0.5)), equal=True)


@case(layer="", says="other samples|across|between samples|batch axis")
def softmax_along_the_batch() -> dict[str, Any]:
    def run(net: Any, x: Tensor) -> Tensor:
        return net.head(x.mean(dim=(2, 3))).softmax(dim=0)

    return on_images(Net(run, head=nn.Linear(3, 5)).eval(), equal=True)


@case(layer=None)
def rounding_in_a_deep_network() -> dict[str, Any]:
    return on_images(mobilenet_v2(weights=None).eval(), equal=True)
