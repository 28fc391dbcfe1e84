import ast
import io
import re
import subprocess
import sys
from contextlib import redirect_stdout

import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader

import batchlab
from batchlab import fixes
from lesson_faults import LINK, leads_somewhere
from tools import LESSONS, ROOT
from tools.taught import lesson, written_files

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
REFERENCE = ["batching.md", "checking.md", "diagnosis.md", "fixes.md", "adding-a-cause.md"]
GUIDE = (ROOT / "docs/teaching.md").read_text(encoding="utf-8")


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in LINK.findall(page.read_text(encoding="utf-8")):
        target = page.parent / file
        assert target.exists()
        if target.suffix == ".ipynb":
            assert leads_somewhere(target.name, anchor)
        elif anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in target.read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["README.md"])
def test_the_example_runs(name, tmp_path, capsys):
    paths = [tmp_path / f"{side}.png" for side in (9, 12, 20)]
    for path in paths:
        Image.new("RGB", (int(path.stem), 30)).save(path)
    dataset = [(torch.zeros(3, 30, int(path.stem)), 0) for path in paths]
    text = (ROOT / name).read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert examples
    for code in examples:
        exec(code, {"paths": paths, "dataset": dataset, "loader": DataLoader(dataset, 2)})
        assert "3, 30, 20]" in capsys.readouterr().out


@pytest.mark.parametrize("name", REFERENCE)
@pytest.mark.slow
def test_each_example_prints_what_the_page_shows(name):
    text = (ROOT / "docs" / name).read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", text, re.DOTALL)
    assert len(examples) == text.count("```python") > 0
    script = "\n".join(code for code, _ in examples)
    if "\nclass " in script:  # a new cause would stay in this process, and change other tests
        printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    else:
        with redirect_stdout(io.StringIO()) as output:
            exec(script, {})
        printed = output.getvalue()
    assert printed == "".join(shown for _, shown in examples)


def test_every_public_name_is_used_in_such_an_example():
    text = "".join((ROOT / "docs" / name).read_text(encoding="utf-8") for name in REFERENCE)
    code = "".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    used = {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
    assert set(batchlab.__all__) <= used
    steps = {name for name, value in vars(fixes).items() if callable(value)}
    assert steps == set(re.findall(r"\bfixes\.(\w+)\(", code))


def test_each_plan_adds_up_from_the_lessons_own_minutes():
    plans = re.findall(
        r"\| Part \| Minutes \|\n\S+\n(.*?)\| \*\*Total\*\* \| \*\*(\d+)", GUIDE, re.S
    )
    assert len(plans) >= 4
    for rows, total in plans:
        parts = re.findall(r"^\| (?:\[(\d\d))?.* \| (\d+) \|$", rows, re.MULTILINE)
        assert sum(int(minutes) for _, minutes in parts) == int(total)
        for number, minutes in parts:
            assert not number or f"About {minutes} minutes" in lesson(number).cells[0].source


def test_the_sections_to_cut_and_keep_exist():
    table = GUIDE.partition("| Lesson | Cut | Keep |")[2].partition("\n\n")[0]
    rows = re.findall(r"^\| (\d\d) \| (.*) \|$", table, re.MULTILINE)
    assert len(rows) > 5
    for number, names in rows:
        for name in re.split(r"; | \| ", names.removeprefix("Everything after ")):
            assert leads_somewhere(LESSONS[int(number)].name, name.replace(" ", "-")), name


@pytest.mark.parametrize("number", ["10", "14", "18", "19"])
def test_the_files_that_a_lesson_writes_pass_ruff(number):
    files = written_files(number)
    assert len(files) >= 3
    for name, text in files.items():
        command = [sys.executable, "-m", "ruff", "check", "--stdin-filename", name]
        assert subprocess.run(command, input=text, text=True, cwd=ROOT).returncode == 0
