"""Every case gets its cause, its field and its samples, and its fix gives a clean report."""

import copy

import pytest
from torch.utils.data import DataLoader

import loader_cases
import more_loader_cases
from batchlab import diagnose
from batchlab.diagnosis.faults import CAUSES
from lesson_faults import leads_somewhere

CASES = loader_cases.CASES + more_loader_cases.CASES
BROKEN = [case for case in CASES if case.cause != "healthy"]
HEALTHY = [case for case in CASES if case.cause == "healthy"]


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def mended(loader, finding):
    """The loader, after running the finding's fix where its comments say that it belongs."""
    imports, *blocks = finding.fix.split("\n\n")
    names = {"dataset": loader.dataset, "collate_fn": loader.collate_fn}
    for block in blocks if "import " in imports else [imports, *blocks]:
        code = f"{imports}\n{block}" if "import " in imports else block
        if block.startswith("# In the dataset"):

            def edit(sample, code=code):
                scope = {"sample": copy.deepcopy(sample)}
                exec(code, scope)
                return scope["sample"]

            names["dataset"] = loader_cases.Samples(names["dataset"], edit)
        else:
            exec(code, names)
    return DataLoader(names["dataset"], batch_size=4, collate_fn=names["collate_fn"])


@each(BROKEN)
def test_one_finding_names_the_fault(case):
    report = diagnose(case.make())
    [finding] = report.findings
    assert (finding.cause, finding.field) == (case.cause, case.field)
    assert case.odd is None or finding.indices == case.odd
    assert leads_somewhere(*finding.lesson.split("#"))
    assert not report.ok and not report.partial


@each(BROKEN)
def test_the_fix_gives_a_clean_report_and_a_whole_epoch(case):
    loader = case.make()
    loader = mended(loader, diagnose(loader).findings[0])
    assert diagnose(loader).findings == []
    assert len(list(loader)) == len(loader)


@each(HEALTHY)
def test_no_false_alarm(case):
    report = diagnose(case.make())
    assert report.ok
    assert [w for w in report.warnings if "are spawned" not in w.message] == []


@each(loader_cases.CASES)
def test_the_case_fails_as_labelled(case):
    try:
        list(case.make())
    except Exception:
        assert case.fails
    else:
        assert not case.fails


def test_every_cause_has_a_case_and_a_section():
    assert {case.cause for case in BROKEN} == CAUSES.keys()
    assert all(leads_somewhere(*lesson.split("#")) for lesson in CAUSES.values())
