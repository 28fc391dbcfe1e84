"""Every case gets its cause, its field and its samples, and a fix that is judged by its values."""

import pickle
from functools import partial

import pytest
import torch

import batchlab
import fix_cases
import fix_edge_cases
import loader_cases
import loader_edge_cases
import loop_cases
from batchlab import fixes
from batchlab.diagnosis.causes import CAUSES

pytestmark = pytest.mark.filterwarnings("ignore")
# A fork from so large a process is slow. The snapshots take every case through one.
diagnose = partial(batchlab.diagnose, isolate=False)
CASES = loader_cases.CASES + loader_edge_cases.CASES
BROKEN = [case for case in CASES if case.cause != "healthy"]
FIX_CASES = fix_cases.CASES + fix_edge_cases.CASES
ONLY_BY_HAND = {
    "missing band", "only the mask resized", "only the image resized", "mask transposed",
    "volume mask", "one mask off", "no return", "a class, not an instance",
    "mask_left_out_of_resize",  # it has no file, so a resize cannot be told from a crop
}  # fmt: skip


def each(cases):
    return pytest.mark.parametrize(
        "case", cases, ids=lambda case: getattr(case, "name", None) or case.make.__name__
    )


@each(BROKEN)
def test_one_finding_names_the_fault_and_its_fix_gives_a_clean_epoch(case):
    report = diagnose(case.make())
    [finding] = report.findings
    assert (finding.cause, finding.field) == (case.cause, case.field)
    assert case.odd is None or finding.indices == case.odd
    assert not report.ok and not report.partial

    fixed = report.fixed_loader()
    assert (fixed is None) == (report.fix == "") == (case.name in ONLY_BY_HAND)
    if fixed is not None:
        assert diagnose(fixed).ok
        assert len(list(fixed)) == len(fixed) > 0


@each([case for case in CASES if case.cause == "healthy"])
def test_no_false_alarm(case):
    report = diagnose(case.make())
    assert report.ok and report.fixed_loader() is None
    assert report.checked > 0 and not report.findings
    expected = ("are spawned", "does not draw them")
    assert [w for w in report.warnings if not any(text in w.message for text in expected)] == []


@each([case for case in CASES if case.name != "shuffled"])
def test_the_case_fails_as_labelled(case):
    loader, error = case.make(), None  # a case that cannot be made must not count as failing
    try:
        list(loader)
    except Exception as raised:
        error = raised
    assert (error is not None) == case.fails


@each(FIX_CASES)
def test_the_advice_is_right(case):
    fix_cases.judge(case)


@each(loop_cases.CASES)
def test_the_loop_still_works_or_is_told_what_to_change(case):
    loop_cases.judge(case)


@each([case for case in FIX_CASES if case.check and not case.by_hand])
@pytest.mark.slow
def test_the_fix_runs_as_pasted_twice_and_leaves_the_first_loader_alone(case):
    loader = case.make()
    before, names = dict(vars(loader)), {"loader": loader}
    fix = diagnose(loader).fix
    exec(f"{fix}\n{fix}", names)
    assert vars(loader) == before
    assert fix and names["loader"] is not loader
    case.check(list(names["loader"]), case.make().dataset)
    assert names["loader"].num_workers == loader.num_workers
    assert (
        pickle.loads(pickle.dumps(names["loader"].batchlab_steps)) == names["loader"].batchlab_steps
    )


@pytest.mark.parametrize("step", [fixes.ToRGB, fixes.MoveChannels, fixes.Cast, fixes.ToTensor])
def test_a_fix_that_zeroed_the_image_would_be_caught(step, monkeypatch):
    names = {
        fixes.ToRGB: "grayscale_among_rgb",
        fixes.MoveChannels: "permute_in_one_branch_only",
        fixes.Cast: "byte_images_among_floats",
        fixes.ToTensor: "images_never_become_tensors",
    }
    [case] = [case for case in CASES if case.name == names[step]]

    def brightness():
        batches = diagnose(case.make()).fixed_loader()
        return torch.stack([image.mean() for batch in batches for image in batch[0]])

    torch.testing.assert_close(
        brightness(), torch.full((len(case.make().dataset),), 0.5), atol=0.06, rtol=0
    )
    assert f"fixes.{step.__name__}(" in diagnose(case.make()).fix
    change = step.change
    monkeypatch.setattr(step, "change", lambda self, value: change(self, value) * 0)
    assert brightness().min() == 0


def test_every_name_of_a_cause_has_a_case():
    found = {f.cause for case in fix_cases.CASES for f in diagnose(case.make()).findings}
    assert {case.cause for case in BROKEN} | found == CAUSES.keys() - {"memory"}  # a warning
