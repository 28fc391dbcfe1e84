"""Every case's report is stored, so that a change to the diagnosis shows in a diff.

After a change that you meant, run these tests with BATCHLAB_UPDATE_SNAPSHOTS=1, and read the diff.
"""

import os
import re
from pathlib import Path

import pytest
import torch

import fix_cases
import fix_edge_cases
import loader_cases
import loader_edge_cases
import loop_cases
from batchlab import diagnose

pytestmark = pytest.mark.filterwarnings("ignore")


def snapshot(case):
    torch.manual_seed(0)
    roles = {"roles": case.roles} if getattr(case, "roles", None) else {}
    report = diagnose(case.make(), progress=False, **roles)
    fields = [finding.field for finding in report.findings + report.warnings]
    text = f"=== {getattr(case, 'name', None) or case.make.__name__} {fields}\n{report}\n"
    # A temporary path differs in each run, and so does where its paragraph's lines break.
    text = re.sub(r"(?m)\n  (?!Read:|Change:|Sample|  )", " ", text)
    return re.sub(r"[^\s'(]*tmp\w{8}[/\\]| at 0x\w+", "", text)


@pytest.mark.parametrize(
    "module",
    [loader_cases, loader_edge_cases, fix_cases, fix_edge_cases, loop_cases],
    ids=lambda module: module.__name__,
)
def test_the_reports_are_as_stored(module):
    stored = Path(__file__).with_name("snapshots") / f"{module.__name__}.txt"
    found = "\n".join(map(snapshot, module.CASES))
    if os.environ.get("BATCHLAB_UPDATE_SNAPSHOTS"):
        stored.write_text(found, encoding="utf-8", newline="\n")
    assert found.splitlines() == stored.read_text(encoding="utf-8").splitlines()
