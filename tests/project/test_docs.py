import io
import re
import subprocess
import sys
from contextlib import redirect_stdout

import pytest
import torch
from torch.utils.data import DataLoader

from lesson_faults import LINK, leads_somewhere
from tools import ROOT, name_of
from tools.taught import written_files

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
REFERENCE = ["batching.md", "checking.md", "diagnosis.md"]


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in LINK.findall(page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if target.suffix == ".ipynb":
            assert leads_somewhere(name_of(target.resolve()), anchor)
        elif anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in target.read_text(encoding="utf-8")


@pytest.mark.parametrize("name", REFERENCE)
@pytest.mark.slow
def test_each_example_prints_what_the_page_shows(name):
    text = (ROOT / "docs" / name).read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", text, re.DOTALL)
    assert len(examples) == text.count("```python") > 0
    script = "\n".join(code for code, _ in examples)
    with redirect_stdout(io.StringIO()) as output:
        exec(script, {})
    assert output.getvalue() == "".join(shown for _, shown in examples)


@pytest.mark.parametrize("guide", ["workers", "multiple_gpus"])
def test_the_files_that_a_lesson_writes_pass_ruff(guide):
    files = written_files(guide)
    assert files
    for name, text in files.items():
        command = [sys.executable, "-m", "ruff", "check", "--stdin-filename", name]
        assert subprocess.run(command, input=text, text=True, cwd=ROOT).returncode == 0


@pytest.mark.parametrize("page", ["README.md", "docs/site/index.md"])
def test_the_fix_on_the_first_screen_runs_as_pasted(page, capsys):
    fix, *_ = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    exec(fix, {})
    assert "[2, 3, 224, 224]" in capsys.readouterr().out


def test_the_readmes_diagnosis_runs(capsys):
    _, code = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    exec(code, {"loader": DataLoader([(torch.zeros(3, 30, side), 0) for side in (9, 20)], 2)})
    assert "3, 30, 20]" in capsys.readouterr().out
