import copy
import re
import sys
from unittest.mock import patch

import pytest
import torch

from batchlab.teaching import check
from batchlab.teaching.exercises import trial
from batchlab.teaching.exercises.trial import EXERCISES, Outcome, judge
from mutations import mutations
from tools import lessons
from tools.taught import definitions, exercises
from wrong_answers import SLIPS

NUMBERS = [p.name[:2] for p in lessons.LESSONS if p.stem[3:] not in ("start_here", "recipes")]
SOLUTIONS = {
    name: (number, source) for number in NUMBERS for name, source in exercises(number).items()
}


def answer(name, old="", new=""):
    number, source = SOLUTIONS[name]
    assert old in source
    namespace = dict(definitions(number))
    exec(source.replace(old, new), namespace)
    return namespace[name]


def failure(name, given):
    """What the check says of a wrong answer, or "". Its first few cases are usually enough."""
    for cases in (10, trial.CASES):
        with patch.object(trial, "CASES", cases):
            outcome, message = judge(name, given)
        if outcome is Outcome.FAILED:
            return message
    return ""


def test_lessons_checks_and_wrong_answers_cover_each_other():
    assert SOLUTIONS.keys() == EXERCISES.keys() == SLIPS.keys()
    assert all(len(exercises(number)) in (2, 3) for number in NUMBERS)
    assert all(len(slips) >= 2 for slips in SLIPS.values())


@pytest.mark.parametrize("name", SOLUTIONS)
def test_solution_passes_and_stub_is_untried(name):
    outcome, message = judge(name, answer(name))
    assert outcome is Outcome.PASSED, message
    assert judge(name, definitions(SOLUTIONS[name][0])[name])[0] is Outcome.UNTRIED


@pytest.mark.parametrize(("name", "slip"), [(n, slip) for n in SLIPS for slip in SLIPS[n]])
@pytest.mark.slow
def test_plausible_wrong_answer_fails(name, slip):
    message = failure(name, answer(name, *slip))
    assert "Hint: " in message
    assert "NameError" not in message


# These change no result.
HARMLESS = ("most_common(1)[-1]", "most_common(2)[0]", "in batch[-1]}", "random.Random(")


@pytest.mark.slow
@pytest.mark.parametrize("name", SOLUTIONS)
def test_every_mutation_of_the_solution_fails(name):
    number, solution = SOLUTIONS[name]
    for line, source in mutations(solution):
        namespace = dict(definitions(number))
        exec(source, namespace)
        is_harmless = any(part in line for part in HARMLESS)
        assert is_harmless or failure(name, namespace[name]), line


def test_a_loop_may_return_any_empty_shape():
    def crop_boxes(*arguments):
        return [torch.tensor(part.tolist()) for part in answer("crop_boxes")(*arguments)]

    assert judge("crop_boxes", crop_boxes)[0] is Outcome.PASSED


def test_the_smallest_failing_case_is_shown_whole_with_what_it_printed():
    def full_blocks(documents, size, end):
        print("trying", size)
        blocks = answer("full_blocks")(documents, size, end)
        return blocks[:-1] if len(blocks) >= 4 else blocks

    _, message = judge("full_blocks", full_blocks)
    assert "..." not in message and message.count("trying") == 1
    assert re.search(r"On differing_axes\(\[\d+\], \[\d+\]\)", judge("differing_axes", max)[1])


@pytest.mark.slow
@pytest.mark.parametrize("name", SOLUTIONS)
def test_nonsense_gets_a_hint(name):
    for result in [None, "text", object(), [[[]]], {}, torch.zeros(7, 7, 7), float("nan")]:
        assert f"On {name}(" in failure(name, lambda *_, result=result: result)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (lambda *_: 1 / 0, "ZeroDivisionError"),
        (lambda *_: sys.exit(), "SystemExit"),
        (lambda *_: None, "`return` missing"),
        (lambda: 0, "positional"),
        ([1, 2], "function itself"),
    ],
)
def test_check_reports_and_carries_on(displayed, given, said):
    check("differing_axes", given)
    assert said in displayed[0]["text/plain"]


@pytest.mark.slow
def test_check_leaves_the_random_state_alone():
    before = torch.get_rng_state()
    judge("crop_pair", answer("crop_pair"))
    assert torch.equal(before, torch.get_rng_state())


def test_unknown_exercise_is_quoted():
    with pytest.raises(ValueError, match="'odd_one'"):
        check("odd_one", print)


def test_an_answer_above_the_raise_and_an_error_name_their_line():
    def unfinished(first, second):
        _ = first
        raise NotImplementedError

    def wrong(first, second):
        return first[99]

    assert "Remove the `raise`" in judge("differing_axes", unfinished)[1]
    line = wrong.__code__.co_firstlineno + 1
    assert f"line {line}: return first[99]" in judge("differing_axes", wrong)[1]


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(set(SOLUTIONS) - {"resized_size", "frame_indices"}))
def test_an_answer_that_changes_its_arguments_fails(name):
    solution = answer(name)

    def spoils(*arguments):
        result = copy.deepcopy(solution(*arguments))
        for argument in arguments:
            if isinstance(argument, list | dict):
                argument.clear()
            elif isinstance(argument, torch.Tensor):
                argument.zero_()
        return result

    assert "in place" in judge(name, spoils)[1]


def test_floats_for_sizes_three_channels_and_dropped_small_boxes_fail():
    def without_small(boxes, *rest):
        boxes, labels = answer("crop_boxes")(boxes, *rest)
        is_large = (boxes[:, 2:] - boxes[:, :2] >= 1).all(dim=1)
        return boxes[is_large], labels[is_large]

    def of_three_channels(image, mask, size):
        cut_image, cut_mask = answer("crop_pair")(image, mask, size)
        return cut_image.reshape(3, size, size), cut_mask

    floats = judge("resized_size", lambda *x: tuple(map(float, answer("resized_size")(*x))))
    assert "should be an int" in floats[1]
    assert judge("crop_boxes", without_small)[0] is Outcome.FAILED
    assert judge("crop_pair", of_three_channels)[0] is Outcome.FAILED


def test_a_wrong_answer_about_shapes_is_shown_by_shapes():
    assert "tensor([" not in judge("odd_ones", lambda _: [0])[1]
    _, said = judge("crop_pair", lambda image, mask, n: (image[:, :n, :n], mask[-n:, -n:]))
    assert "tensor([" not in said


def test_a_change_in_place_is_named_even_where_the_check_takes_a_gradient():
    def masked_log(values, mask):
        values[~mask] = 1
        return values.log()

    assert "in place" in judge("masked_log", masked_log)[1]
