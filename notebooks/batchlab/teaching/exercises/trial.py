"""Run an answer on random cases, and put the first mistake into words."""

import copy
import random
import reprlib
from collections.abc import Callable
from enum import Enum, auto
from typing import Any

import torch
from torch import Tensor

CASES = 20


class Outcome(Enum):
    PASSED = auto()
    FAILED = auto()
    UNTRIED = auto()


class Mistake(Exception):
    """What is wrong with an answer, in words for the learner."""


class Trial:
    """One random case of an exercise."""

    def __init__(self, answer: Callable[..., Any], seed: int) -> None:
        self.answer = answer
        self.random = random.Random(seed)
        self.arguments: tuple[Any, ...] = ()
        self.result: Any = None

    def number(self, low: int, high: int) -> int:
        return self.random.randint(low, high)

    def size(self, low: int = 4, high: int = 12) -> tuple[int, int]:
        return self.number(low, high), self.number(low, high)

    def call(self, *arguments: Any) -> Any:
        """The answer's result. It works on copies, so it cannot spoil what it is compared with."""
        self.arguments = arguments
        try:
            self.result = self.answer(*copy.deepcopy(arguments))
        except NotImplementedError:
            raise
        except (Exception, SystemExit) as error:
            raise Mistake(f"it raised {type(error).__name__}: {error}") from error
        self.require(self.result is not None, "it returned None. Is a `return` missing?")
        return self.result

    def require(self, condition: Any, problem: str) -> None:
        if not condition:
            raise Mistake(problem)

    def expect(self, got: Any, wanted: Any, part: str = "the result") -> None:
        """Require equal structure and values, with room for rounding."""
        unlike = f"{part} should be {describe(wanted)}, not {describe(got)}."
        if isinstance(wanted, Tensor):
            self.require(isinstance(got, Tensor) and got.shape == wanted.shape, unlike)
            self.require(
                got.dtype == wanted.dtype, f"{part} should be {wanted.dtype}, not {got.dtype}."
            )
            wrong = (~torch.isclose(got, wanted, atol=1e-4)).nonzero().tolist()
            if wrong:
                place = tuple(wrong[0])
                raise Mistake(
                    f"{part} has the right shape, but holds {got[place].item():.4g} at "
                    f"{list(place)}, where {wanted[place].item():.4g} belongs."
                )
        elif isinstance(wanted, dict):
            self.require(isinstance(got, dict) and got.keys() == wanted.keys(), unlike)
            for key in wanted:
                self.expect(got[key], wanted[key], f"{part}[{key!r}]")
        elif isinstance(wanted, list | tuple):
            self.require(isinstance(got, list | tuple) and len(got) == len(wanted), unlike)
            for position, pair in enumerate(zip(got, wanted)):
                self.expect(pair[0], pair[1], f"{part}[{position}]")
        elif isinstance(wanted, float):
            self.require(abs(got - wanted) < 1e-5 * max(abs(wanted), 1), unlike)
        else:
            self.require(got == wanted, unlike)


Exercise = Callable[[Trial], None]
EXERCISES: dict[str, tuple[Exercise, str]] = {}


def exercise(hint: str) -> Callable[[Exercise], Exercise]:
    """Register an exercise under its function's name, with the hint that follows any mistake."""

    def register(function: Exercise) -> Exercise:
        EXERCISES[function.__name__] = (function, hint)
        return function

    return register


def judge(name: str, answer: Callable[..., Any]) -> tuple[Outcome, str]:
    """How `answer` does on the exercise `name`, and what to tell the learner."""
    if name not in EXERCISES:
        raise ValueError(f"There is no exercise called {name!r}: choose from {sorted(EXERCISES)}.")
    if not callable(answer):
        return Outcome.FAILED, f"Pass the function itself, not {describe(answer)}."
    run, hint = EXERCISES[name]
    for seed in range(CASES):
        trial = Trial(answer, seed)
        try:
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(seed)
                run(trial)
            continue
        except NotImplementedError:
            return Outcome.UNTRIED, f"{name}: not attempted yet."
        except Mistake as mistake:
            problem = str(mistake)
        except Exception:  # the result was too far from the task even to be compared
            problem = f"it returned {describe(trial.result)}, which is not what the task asks for."
        call = f"{name}({', '.join(map(describe, trial.arguments))})"
        return Outcome.FAILED, f"Not yet. On {call},\n{problem}\nHint: {hint}"
    return Outcome.PASSED, f"{name}: correct on all {CASES} random cases."


class _Brief(reprlib.Repr):
    def repr_Tensor(self, tensor: Tensor, level: int) -> str:
        if tensor.numel() <= 8 and not tensor.is_floating_point():
            return f"tensor({tensor.tolist()})"
        return f"<tensor of shape {list(tensor.shape)}>"


describe = _Brief().repr
