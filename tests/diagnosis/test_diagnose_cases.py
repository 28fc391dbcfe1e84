"""Every case gets its cause, its field and its samples, and a fix that is judged by its values."""

import pytest

import field_cases
import fix_cases
import fix_edge_cases
import harm_cases
import loader_cases
import loader_edge_cases
from batchlab import diagnose

pytestmark = pytest.mark.filterwarnings("ignore")
CASES = loader_cases.CASES + loader_edge_cases.CASES
# Nothing in their sizes says that these are masks.
NEEDS_A_ROLE = {"mask_left_out_of_resize": {1: "mask"}, "volume mask": {1: "mask"}}


def each(cases):
    return pytest.mark.parametrize(
        "case", cases, ids=lambda case: getattr(case, "name", None) or case.make.__name__
    )


@each([case for case in CASES if case.cause != "healthy"])
def test_one_finding_names_the_fault_and_any_fix_gives_a_whole_epoch(case):
    report = diagnose(case.make(), roles=NEEDS_A_ROLE.get(case.name))
    [finding] = report.findings
    assert (finding.cause, finding.field) == (case.cause, case.field)
    assert case.odd is None or finding.indices == case.odd
    assert not report.partial

    if (fixed := report.fixed_loader()) is not None:
        assert "batchlab" not in report.fix
        assert len(list(fixed)) == len(fixed) > 0


@each([case for case in CASES if case.name in NEEDS_A_ROLE])
def test_what_rests_on_an_unknown_role_is_a_warning(case):
    report = diagnose(case.make())
    assert report.ok
    assert [(warning.cause, warning.field) for warning in report.warnings] == [("pair", case.field)]


@each([case for case in CASES if case.cause == "healthy"])
def test_no_false_alarm(case):
    report = diagnose(case.make())
    assert report.ok and report.checked > 0 and report.fixed_loader() is None
    assert [w for w in report.warnings if "does not draw them" not in w.message] == []


@each([case for case in CASES if case.name != "shuffled"])
def test_the_case_fails_as_labelled(case):
    loader, error = case.make(), None  # a case that cannot be made must not count as failing
    try:
        list(loader)
    except Exception as raised:
        error = raised
    assert (error is not None) == case.fails


@each(fix_cases.CASES + fix_edge_cases.CASES)
def test_the_findings_and_the_values_of_the_fix(case):
    loader = case.make()
    before = dict(vars(loader))
    report = diagnose(loader, progress=False, roles=case.roles)
    assert len(report.findings) == len(case.findings)
    for finding, wanted in zip(report.findings, case.findings):
        assert (finding.cause, finding.field, finding.indices)[: len(wanted)] == wanted

    fixed = report.fixed_loader()
    assert vars(loader) == before
    assert (fixed is None) == (case.check is None)
    if fixed is not None:
        case.check(list(fixed), case.make().dataset)
        assert fixed.num_workers == loader.num_workers
    elif report.ok:
        assert list(loader)


@each(harm_cases.CASES)
def test_no_fix_does_harm(case):
    harm_cases.judge(case)


@pytest.mark.parametrize("name", field_cases.CASES)
def test_an_unchanged_loop_on_the_fixed_loader_fails_or_is_right(name):
    case = field_cases.CASES[name]()
    report = diagnose(case.loader)
    only_values_show_it = name in ("chemistry", "documents", "climate")
    assert report.ok == only_values_show_it
    if (fixed := report.fixed_loader()) is not None:
        try:
            loss = case.loop(fixed)
        except (AttributeError, TypeError):
            assert report.loop_changes
        else:
            assert loss == pytest.approx(case.reference)
