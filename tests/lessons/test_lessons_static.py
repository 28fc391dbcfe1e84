import re
from itertools import pairwise

import nbformat
import pytest
from nbformat.v4 import new_output

from lesson_faults import faults
from tools import ROOT, lessons
from tools.links import local_links
from tools.taught import lesson

each_lesson = pytest.mark.parametrize("path", lessons.LESSONS, ids=lambda path: path.stem)


@each_lesson
def test_lesson_has_no_fault(path):
    notebook = lessons.read(path)
    nbformat.validate(notebook)
    assert list(faults(notebook)) == []


@each_lesson
def test_lesson_has_the_shared_shape(path):
    cells = lessons.read(path).cells
    assert re.match(
        rf"# {path.name[:2]}\. .*\?\*\* About \d+ minutes\.", cells[0].source, re.DOTALL
    )
    assert cells[1].cell_type == "code"
    assert any(cell.source.startswith("## Key points") for cell in cells[-2:])
    assert path.stat().st_size < 900_000


@each_lesson
def test_readme_and_first_lesson_list_it(path):
    assert f"notebooks/{path.name}" in (ROOT / "README.md").read_text(encoding="utf-8")
    first = lesson("00")
    assert path == lessons.LESSONS[0] or f"({path.name})" in "".join(
        local_links(c.source) for c in first.cells
    )


def printing(text):
    return lambda _, code: code[2].outputs.append(new_output("stream", text=text))


def linking(target):
    return lambda notebook, _: notebook.cells[0].update(source=f"[here]({target})")


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda _, code: code[3].update(execution_count=None), "not from one run"),
        (
            lambda _, code: code[2].outputs.append(new_output("error", ename="E", evalue="")),
            "error",
        ),
        (printing("line\n/home/someone/data"), "machine path"),
        (printing(r"C:\Users\someone"), "machine path"),
        (lambda _, code: [cell.metadata.pop("mystnb", None) for cell in code], "alt text"),
        (linking("03_resizing.ipynb"), "dead link"),
        (linking("03_resize.ipynb#No-such-heading"), "dead link"),
        (linking("#No-such-heading"), "dead link"),
        (lambda _, code: code[0].update(source=code[0].source + "\n"), "drifted"),
        (lambda _, code: [c.metadata.update(tags=["nbval-skip"]) for c in code[:4]], "uncompared"),
    ],
)
def test_each_fault_is_found(spoil, fault):
    notebook = lesson("01")
    spoil(notebook, lessons.code_cells(notebook))
    assert any(fault in found for found in faults(notebook))


def test_each_question_for_the_room_is_on_screen_before_its_answer():
    guide = (ROOT / "docs/teaching.md").read_text(encoding="utf-8")
    questions = re.findall(r"(?m)^\| (\d\d) \| ([^|]*\?) \|", guide)
    assert len(questions) > 10
    for number, question in questions:
        cells = lessons.read(lessons.LESSONS[int(number)]).cells
        [answer] = [b for a, b in pairwise(cells) if a.source.endswith(question)]
        assert answer.metadata.slideshow.slide_type in ("slide", "fragment")
