"""Run samples together and alone, and say where the results part."""

import copy
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from batchlab.batching.padded import Padded
from batchlab.batching.random_state import random_state_kept
from batchlab.checking import causes
from batchlab.checking.align import (
    OWN,
    SHUFFLED,
    Match,
    Seat,
    contents,
    find_seat,
    input_gap,
    map_tensors,
    matches,
    tensors_in,
)
from batchlab.checking.generators import Generators
from batchlab.checking.gradients import gradient_gap, has_nan
from batchlab.checking.masks import marks_padding, mask_arguments
from batchlab.checking.trace import Event, Listener, listening, restored
from batchlab.errors.text import address, wrap

MOST_SAMPLES = 1024
ROUNDING_TRIES = 24  # with more noise each time, since errors add up through the layers
TOLERANCES = {torch.bfloat16: 5e-2, torch.float16: 1e-2, torch.float32: 1e-4, torch.float64: 1e-9}
HALF = {torch.bfloat16, torch.float16}
ON_CUDA = 5e-3  # where float32 convolutions keep only 10 bits by default

Record = dict[Event, Any]


@dataclass(frozen=True, repr=False)
class Comparison:
    """Whether a batch gives what its samples give alone.

    Attributes:
        ok: They agree, but for rounding.
        gap: The largest difference in any output, relative to that output's largest value.
        layer: The dotted name of the innermost module in which they first differ. It is "" for the
            model's own `forward` or the code around it, and None if they agree.
        message: The verdict, the likely cause and the change to make.
        lesson: The lesson and section to read.
    """

    ok: bool
    gap: float
    layer: str | None
    message: str
    lesson: str

    def __repr__(self) -> str:
        return wrap(self.message) + ("" if self.ok else f"\nRead: {address(self.lesson)}")


def check_batching(
    model: nn.Module,
    samples: Iterable[Any],
    collate_fn: Callable[[list[Any]], Any],
    *,
    forward: Callable[[Any], Any] | None = None,
    tolerance: float | None = None,
    gradients: bool = False,
) -> Comparison:
    """Check that each sample gets the same output in a batch as it gets alone.

    The model runs in the mode that it is in, and is left as it was.

    Args:
        model: The module to watch.
        samples: A few samples, of different sizes if padding is to be tested.
        collate_fn: Makes a batch from a list of samples. A sample alone is `collate_fn([sample])`.
        forward: Calls the model on a batch. By default it is `model(batch)`.
        tolerance: The largest gap that counts as rounding. By default it follows the dtype.
        gradients: Also check that the batch gives the weights the gradients that its samples
            give alone. Set it before you train: equal outputs can still give NaN gradients.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"check_batching needs an nn.Module, but got {model!r}")
    chosen = list(islice(samples, MOST_SAMPLES + 1))
    if not 2 <= len(chosen) <= MOST_SAMPLES:
        count = len(chosen) if len(chosen) < 2 else "more"
        raise ValueError(
            f"check_batching needs from two to {MOST_SAMPLES} samples, but got {count}"
        )
    if tolerance is not None and not tolerance >= 0:
        raise ValueError(f"tolerance should be 0 or more, but got {tolerance!r}")
    with random_state_kept(Generators(model).devices), torch.no_grad():
        check = _Check(model, chosen, collate_fn, forward or model, tolerance)
        outputs = check.compare()
        return check.compare_gradients(outputs) if gradients and outputs.ok else outputs


class _Reached(BaseException):
    """Ends a run at the values that were wanted."""


@dataclass
class _Check:
    model: nn.Module
    samples: list[Any]
    collate_fn: Callable[[list[Any]], Any]
    forward: Callable[[Any], Any]
    tolerance: float | None

    def __post_init__(self) -> None:
        self.everyone = range(len(self.samples))
        self.modules = dict(self.model.named_modules())
        self.dtypes = {weight.dtype for weight in self.model.parameters()}
        self.is_on_cuda = any(weight.is_cuda for weight in self.model.parameters())
        self.generators = Generators(self.model)
        self.seats: list[Seat] = []
        self.drawing: list[str] = []  # the modules that drew random numbers, the innermost first

    def collate(self, entries: Iterable[int]) -> Any:
        return self.collate_fn([copy.deepcopy(self.samples[entry]) for entry in entries])

    def run(self, batch: Any, seed: int, listener: Listener | None = None) -> Any:
        """A run with the same seed draws the same numbers, so it differs in the same place."""
        self.generators.seed(seed)
        hooks: Any = listening(self.model, listener, self.drawing) if listener else nullcontext([])
        try:
            with restored(self.model), hooks as self.running:
                return map_tensors(self.forward(batch), Tensor.clone)
        except Exception as error:
            if self.forward is self.model and not isinstance(batch, Tensor):
                error.add_note("This was model(batch). To unpack the batch, pass `forward`.")
            raise

    def compare(self) -> Comparison:
        count, inputs = len(self.samples), self.collate(self.everyone)
        together = self.run(self.collate(self.everyone), count)
        state_after = self.generators.state()
        self.generators.seed(count)
        has_drawn = state_after != self.generators.state()
        gaps, seats, skipped, nan_alone = [], self.seats, 0, False
        for entry in self.everyone:
            seats.append(find_seat(alone := self.collate([entry]), inputs, entry, count))
            try:
                output = self.run(alone, entry)
            except ValueError as error:
                if "more than 1 value per channel" not in str(error):
                    raise
                with suppress(ValueError):  # BatchNorm in training refuses a sample alone
                    self.record(entry, entry)
                return self.verdict(torch.inf, "samples", self.running[-1] if self.running else "")
            found, tensors = list(matches(output, together, seats[-1])), tensors_in(output)
            if {bool(t.isnan().all()) for t in tensors if t.numel()} == {True}:
                raise ValueError(
                    f"the output for sample {entry} alone is all NaN, so it cannot be compared. "
                    "Look for a standard deviation across the batch, or a mask that hides all"
                )
            if not found:
                raise ValueError(
                    f"cannot line up the output for sample {entry} with the batch's, "
                    f"{map_tensors(together, lambda tensor: list(tensor.shape))}. Let `forward` "
                    "return tensors with a row for each sample, and not a loss or a mean"
                )
            gaps.append(max(match.gap for match in found))
            self.dtypes |= {match.dtype for match in found}
            if any(match.side == SHUFFLED and match.gap <= self.allowed for match in found):
                raise ValueError(
                    f"cannot line up the output for sample {entry}: the batch has its tokens, but "
                    "in another order. Let `forward` cut out each sample's own tokens and return "
                    "a list, as in [grid[:h, :w] for grid, (h, w) in zip(grids, sizes)]"
                )
            skipped = len(tensors) - len(found)
            nan_alone = nan_alone or has_nan(output)
        worst = gaps.index(gap := max(gaps))
        if gap > self.allowed or has_drawn:
            record, output = self.record(worst, worst)  # which may show half precision inside
        if gap > self.allowed:
            return self.explain(gap, worst, seats[worst], record, output)
        if lucky := [name for name in self.drawing if self.modules[name].training]:
            return self.verdict(gap, "random", lucky[0])
        is_padded = any(seat.side for seat in seats)
        notes = {
            "No sample was padded for this batch, so padding was not tested.": not is_padded,
            "Outputs of the whole batch, such as a loss, were not compared.": skipped,
            "But the batch's output holds NaN in its padding, which can make the gradients NaN. "
            "Before you train, check with gradients=True.": has_nan(together) and not nan_alone,
            f"The gap is {gap:.1g}. Half precision can hide a fault.": self.dtypes & HALF,
        }
        verdict = f"All {count} samples get the same output in a batch as alone."
        message = " ".join([verdict, *filter(notes.get, notes)])
        return Comparison(True, gap, None, message, causes.LESSON + "Floating-point-differences")

    def compare_gradients(self, outputs: Comparison) -> Comparison:
        """`outputs` is the result of `compare`, which found the outputs equal."""
        count = len(self.samples)
        with torch.enable_grad():
            together = self.run(self.collate(self.everyone), count)
            alone = (self.run(self.collate([entry]), entry) for entry in self.everyone)
            found = gradient_gap(self.model, alone, together, self.seats)
        if found.is_nan:
            return self.nan_verdict(found.weight)
        # Rounding can flip a ReLU, which moves a gradient far more than it moves an output.
        if found.gap > max(self.allowed, self.allowed**0.5):
            message = (
                "The outputs are the same in a batch as alone, but the gradients differ by "
                f"{found.gap:.2g} of their size, most in {found.weight!r}. Look for padding that "
                "is used, and only happens to be zero, as it is while a bias is still zero."
            )
            layer = found.weight.rpartition(".")[0]
            return Comparison(
                False, found.gap, layer, message, causes.LESSON + "Mean-pooling-counts-the-padding"
            )
        return replace(outputs, message=f"{outputs.message} The gradients are the same too.")

    def nan_verdict(self, weight: str) -> Comparison:
        """Blame the first module that puts out NaN, or else the last whose gradient is NaN."""
        sources = []

        def listener(event: Event, values: Any, _: list[str]) -> None:
            if event[1] == "output" and has_nan(values):
                sources.append(event[0])

        self.run(self.collate(self.everyone), len(self.samples), listener)
        start = "The outputs are the same in a batch as alone, but the batch's gradients are NaN."
        if sources:
            layer, cause = sources[0], causes.NAN_IN_THE_PADDING
            message = f"{start} NaN first appears in {self.place(layer)}. {cause.text}"
        else:
            layer, cause = weight.rpartition(".")[0], causes.NAN_IN_THE_GRADIENT
            message = f"{start} The NaN arises in or after {self.place(layer)}. {cause.text}"
        return Comparison(False, torch.inf, layer, message, causes.LOSSES + cause.section)

    def place(self, layer: str) -> str:
        if not layer:
            return "the model's own forward, or your code around it"
        return f"{layer!r} ({type(self.modules[layer]).__name__})"

    def explain(
        self, gap: float, entry: int, seat: Seat, record: Record, output: Any
    ) -> Comparison:
        count = len(self.samples)
        if input_gap(self.collate([entry]), self.collate(self.everyone), count) > self.allowed:
            cause = causes.CHANGED_BY_COLLATE
            message = f"A batch differs from one at a time before the model runs. {cause.text}"
            return Comparison(False, gap, "", message, causes.LESSON + cause.section)
        together, layer, seen = self.locate(record, self.collate(self.everyone), count, seat)
        is_unsteady = (
            self.differ(matches(output, self.run(self.collate([entry]), count), OWN))
            and self.locate(record, self.collate([entry]), count, OWN)[1] == layer
        )
        is_training = self.modules[layer].training
        if is_unsteady or (layer in self.drawing and is_training):
            return self.verdict(gap, "random", layer)
        event, before = seen or (None, together)
        lone = record[event] if event else output
        is_shared = not seat.side or self.depends_on_others(entry, seat, event, (lone, before))
        first_gap = max((match.gap for match in matches(lone, before, seat)), default=gap)
        if (
            is_shared
            and self.ignores_the_others(entry, seat, output, together)
            and self.flips_on_rounding(entry, record, layer, first_gap)
        ):
            message = (
                "All that could be compared is the same in a batch as alone. "
                f"In {self.place(layer)}, a close decision, such as the order of two scores, "
                "changes with rounding alone. What comes after it was not compared: try other "
                "samples too."
            )
            return Comparison(
                True, gap, None, message, causes.LESSON + "Floating-point-differences"
            )
        found = self.verdict(
            gap, "samples" if is_shared else "padding", layer, seat.side == "start"
        )
        return (
            self.with_the_mask(found, layer)
            if found.lesson.endswith("Convolutions-read-the-padding")
            else found
        )

    def flips_on_rounding(self, entry: int, record: Record, layer: str, gap: float) -> bool:
        """Whether changing only its last digits moves the lone sample about as far, there too."""
        for seed in range(ROUNDING_TRIES):
            batch, generator = self.collate([entry]), torch.Generator().manual_seed(seed)
            for tensor in filter(torch.is_floating_point, tensors_in(batch)):
                noise = torch.randn(tensor.shape, generator=generator).to(tensor)
                step = max(
                    torch.finfo(tensor.dtype).eps, (1 + seed) * torch.finfo(torch.float32).eps
                )
                tensor.detach().mul_(1 + step * noise)
            _, found, seen = self.locate(record, batch, entry, OWN)
            if seen and found == layer:
                event, values = seen
                if any(match.gap >= gap / 2 for match in matches(record[event], values, OWN)):
                    return True
        return False

    def ignores_the_others(self, entry: int, seat: Seat, lone: Any, together: Any) -> bool:
        """Rounding depends on the batch's shape. A leak depends on the other samples' values."""
        samples = [copy.deepcopy(sample) for sample in self.samples]
        others = tensors_in(samples[:entry] + samples[entry + 1 :])
        floats = list(filter(torch.is_floating_point, others))
        if not floats:
            return False
        for tensor in floats:
            tensor.detach().mul_(0.5)
        after = self.run(self.collate_fn(samples), len(samples))
        old, new = (
            [match.pair[1:] for match in matches(lone, output, seat)]
            for output in (together, after)
        )
        return not self.differ(matches(tuple(old), tuple(new), OWN))

    def with_the_mask(self, edge: Comparison, layer: str) -> Comparison:
        """An edge always differs first, and would hide a forgotten mask that does far more harm."""
        arguments: dict[str, dict[str, Any]] = {}

        def listener(event: Event, values: Any, _: list[str]) -> None:
            if event[1] == "input" and (event[0] == "" or layer.startswith(f"{event[0]}.")):
                arguments.setdefault(event[0], mask_arguments(self.modules[event[0]], values))

        self.run(self.collate(self.everyone), len(self.samples), listener)
        name, masks = next(((n, found) for n, found in arguments.items() if found), ("", {}))
        if not masks:
            return edge
        if given := [key for key, mask in masks.items() if marks_padding(mask)]:
            start = f"{given[0]} is passed, so this is only the edge effect that a mask leaves."
            return replace(edge, message=f"{start} {edge.message}")
        message = (
            f"The padding mask is missing: {type(self.modules[name]).__name__} takes "
            f"{next(iter(masks))}, and got none that marks the padding. Pass it, and check again. "
            f"A batch differs from one at a time by up to {edge.gap:.2g} of the output's size. An "
            f"effect at the edges, first in {self.place(layer)}, will remain."
        )
        return replace(edge, message=message, lesson=causes.LESSON + "A-missing-attention-mask")

    @property
    def allowed(self) -> float:
        if self.tolerance is not None:
            return self.tolerance
        rounding = max((TOLERANCES[d] for d in self.dtypes & TOLERANCES.keys()), default=1e-4)
        return max(rounding, ON_CUDA) if self.is_on_cuda and rounding > 1e-9 else rounding

    def differ(self, found: Iterable[Match]) -> bool:
        return any(match.gap > self.allowed / 4 for match in found)

    def record(self, entry: int, seed: int) -> tuple[Record, Any]:
        """The floats that go into and out of each module for a sample alone, and the output."""
        record: Record = {}

        def keep(tensor: Tensor) -> Tensor | None:
            self.dtypes.add(tensor.dtype)
            return tensor.clone() if tensor.is_floating_point() and tensor.ndim else None

        def listener(event: Event, values: Any, _: list[str]) -> None:
            record[event] = map_tensors(values, keep)

        return record, self.run(self.collate([entry]), seed, listener)

    def locate(self, record: Record, batch: Any, seed: int, seat: Seat) -> tuple[Any, str, Any]:
        """The output, the module that is to blame, and the event and values in which that shows."""
        blamed: list[str] | None = None
        seen = None

        def listener(event: Event, values: Any, running: list[str]) -> None:
            nonlocal blamed, seen
            is_leaving = blamed and event[1] == "output" and running == blamed[: len(running)]
            if event in record and (blamed is None or is_leaving):
                found = list(matches(record[event], values, seat))
                if blamed is None and self.differ(found):
                    blamed, seen = list(running), (event, map_tensors(values, Tensor.clone))
                elif found and not self.differ(found):  # it did not outlast the module around it
                    blamed = seen = None

        return self.run(batch, seed, listener), blamed[-1] if blamed else "", seen

    def depends_on_others(self, entry: int, seat: Seat, event: Event | None, known: Any) -> bool:
        """Put the sample, padded as it is, in the others' places, and see if its values change."""
        batch, alone, (lone, before) = self.collate(self.everyone), self.collate([entry]), known
        _fill_with_entry(batch, alone, seat.row, seat.count)
        other = seat._replace(row=(seat.row + 1) % seat.count)
        is_filled = {match.gap for match in matches(alone, batch, other)} == {0}

        def listener(now: Event, values: Any, _: list[str]) -> None:
            if now == event:
                raise _Reached(values)

        try:
            after = self.run(batch, seat.count, listener if event else None)
        except _Reached as reached:
            (after,) = reached.args
        except Exception:  # the batch holds something that could not be filled in
            return False
        old = [match.gap for match in matches(lone, before, seat)]
        return any(
            abs(gap - match.gap) > self.allowed / 4
            for place in ([seat, other] if is_filled else [seat])
            for gap, match in zip(old, matches(lone, after, place))
        )

    def verdict(self, gap: float, kind: str, layer: str, is_left: bool = False) -> Comparison:
        module = self.modules[layer]
        is_leaf = layer or not list(module.children())
        cause = causes.look_up(kind, is_left, module if is_leaf else None)
        place = self.place(layer)
        is_measured = kind != "random" and gap < torch.inf
        size = f" by up to {gap:.2g} of the output's size" if is_measured else ""
        message = f"A batch differs from one at a time{size}, first in {place}. {cause.text}"
        return Comparison(False, gap, layer, message, causes.LESSON + cause.section)


def _fill_with_entry(batch: Any, alone: Any, entry: int, count: int) -> None:
    """Overwrite every sample's row of each tensor with one entry's."""
    if isinstance(batch, Tensor) and isinstance(alone := contents(alone), Tensor):
        axes = [a for a, sizes in enumerate(zip(alone.shape, batch.shape)) if sizes == (1, count)]
        for axis in axes[:1]:
            batch.data = batch.narrow(axis, entry, 1).expand_as(batch).clone()
    elif isinstance(batch, list) and len(batch) == count and len(contents(alone) or ()) == 1:
        batch[:] = [batch[entry]] * count
    elif not isinstance(batch, PackedSequence):
        ours, theirs = (vars(x) if isinstance(x, Padded) else contents(x) for x in (batch, alone))
        if isinstance(ours, dict) and isinstance(theirs, dict):
            for key in ours.keys() & theirs.keys():
                _fill_with_entry(ours[key], theirs[key], entry, count)
