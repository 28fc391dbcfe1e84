"""Spoil the start of a real lesson in each way that matters, and require nbval to notice."""

import subprocess
import sys

import pytest

from tools import ROOT, lessons
from tools.taught import lesson

pytestmark = pytest.mark.slow


def opening():
    """Lesson 01 as far as its first expected error, and that cell."""
    notebook = lesson("01")
    last = next(cell for cell in lessons.code_cells(notebook) if "with expect_error" in cell.source)
    del notebook.cells[notebook.cells.index(last) + 1 :]
    return notebook, last


def test_only_the_unspoilt_lesson_passes(tmp_path):
    versions = {name: opening() for name in ["unspoilt", "shape", "vanished", "different"]}
    stored = versions["shape"][1].outputs[0].data
    stored["text/html"] = stored["text/html"].replace("[4] at entry 1", "[5] at entry 1")
    for name, code in {"vanished": "torch.ones(3)", "different": "None"}.items():
        cell = versions[name][1]
        cell.source = cell.source.replace("torch.ones(4)", code)
    # As if someone had saved the outputs again once the error had gone.
    versions["vanished"][1].outputs.clear()
    for name, (notebook, _) in versions.items():
        lessons.write(notebook, tmp_path / f"{name}.ipynb")

    command = [sys.executable, "-m", "pytest", "--nbval", "-c", "pyproject.toml", "-rA", tmp_path]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    failed = [line for line in result.stdout.splitlines() if line.startswith("FAILED")]
    assert result.returncode == 1
    assert "3 failed, 13 passed" in result.stdout
    assert [name for name in versions if not any(f"{name}.ipynb" in f for f in failed)] == [
        "unspoilt"
    ]
    assert "ran without an error" in result.stdout
    assert "but got TypeError" in result.stdout
