"""Check a learner's answer. Each exercise is one function in the module of its topic."""

from collections.abc import Callable
from typing import Any

from batchlab.teaching import notices, solutions
from batchlab.teaching.exercises import course, guides  # noqa: F401 (they register)
from batchlab.teaching.exercises.trial import Outcome, judge

_COLORS = {
    Outcome.PASSED: notices.GREEN,
    Outcome.FAILED: notices.RED,
    Outcome.UNTRIED: notices.GREY,
}
# Learners' copies of earlier lessons still ask for these. Each has the last release that had it.
RETIRED = dict.fromkeys(
    [
        "clashing_samples",
        "clear_winner", "pixels_computed", "count_shapes", "count_bytes", "rank_weight",
        "resume_point",
        "differing_axes", "odd_ones", "untranspose", "multi_hot", "resized_size", "resize_xywh",
        "crop_pair", "crop_boxes", "unpad", "masked_max", "collate_tagged", "split_boxes",
        "orientation_batches", "restore_order", "last_frames", "pad_left",
        "relative_gap", "masked_softmax", "combined_loss", "masked_standardise", "positions_from",
        "in_dataset_order", "frame_indices", "join_edges",
    ],
    "0.1.0 (commit 630e03a)",
)  # fmt: skip


def check(name: str, answer: Callable[..., Any]) -> None:
    """Try `answer` on random cases of the exercise `name`, and say how it did."""
    if name in RETIRED:
        message = f"{name} is no longer in the course. To check it, use batchlab {RETIRED[name]}."
        notices.notice(message, notices.GREY)
        return
    outcome, message, hint = judge(name, answer)
    notices.notice(message, _COLORS[outcome], hint=hint)


def yours_or_ours(name: str, answer: Callable[..., Any]) -> Callable[..., Any]:
    """Check a step of the project. Return `answer` if it is correct, and else the solution."""
    outcome, message, hint = judge(name, answer)
    is_correct = outcome is Outcome.PASSED
    whose = "your function" if is_correct else "our solution for now"
    notices.notice(f"{message}\nThe cells below use {whose}.", _COLORS[outcome], hint=hint)
    return answer if is_correct else getattr(solutions, name)
