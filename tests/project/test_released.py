"""What a release has offered must go on working. `released.json` only ever grows."""

import inspect
import json
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

import batchlab
from batchlab import fixes, teaching
from batchlab.diagnosis.causes import CAUSES
from batchlab.errors.known_errors import FAMILIES, KNOWN_ERRORS
from batchlab.teaching.diagrams import DIAGRAMS
from batchlab.teaching.exercises.trial import EXERCISES
from installs import run, trained_briefly
from lesson_faults import anchors
from tools import LESSONS, ROOT, lessons
from tools.colab import run_lesson
from tools.commands import BARE_COMMANDS, COMMANDS

RELEASED = json.loads(Path(__file__).with_name("released.json").read_text(encoding="utf-8"))


def arguments(name, function):
    """Each argument's place, if it may be given by place, and its default, if it has one."""
    for place, p in enumerate(inspect.signature(function).parameters.values()):
        if p.name[0] != "_" and p.name != "self":
            yield f"{name}({p.name})"
            if p.kind is p.POSITIONAL_OR_KEYWORD:
                yield f"{name}({p.name}) at {place}"
            if p.default is not p.empty:
                yield f"{name}({p.name}={getattr(p.default, '__name__', repr(p.default))})"


def interface(module):
    public = [name for name, thing in vars(module).items() if name[0] != "_" and callable(thing)]
    for name in getattr(module, "__all__", public):
        thing = getattr(module, name)
        yield from arguments(name, thing)
        for member, value in vars(thing).items() if inspect.isclass(thing) else []:
            if member[0] != "_":
                yield f"{name}.{member}"
                yield from arguments(f"{name}.{member}", value) if inspect.isfunction(value) else []
        yield name


def offered():
    return {
        "batchlab": list(interface(batchlab)),
        "batchlab.fixes": list(interface(fixes)),
        "batchlab.teaching": list(interface(teaching)),
        "causes and families": [*CAUSES, *FAMILIES],
        "commands": [*COMMANDS, *BARE_COMMANDS],
        "data": (ROOT / "data/files.txt").read_text(encoding="utf-8").splitlines(),
        "diagrams and exercises": [*DIAGRAMS, *EXERCISES],
        "error index": [wording.anchor for wording in KNOWN_ERRORS],
        "lessons": [path.name for path in LESSONS],
        "sections": [f"{p.name}#{a}" for p in LESSONS for a in anchors(lessons.read(p))],
    }


@pytest.mark.parametrize("kind", RELEASED)
def test_nothing_released_has_gone(kind):
    assert set(RELEASED[kind]) - set(offered()[kind]) == set()


def git(*arguments):
    """A clone that lacks a release fails here. In a container, git distrusts the clone's owner."""
    return run("git", "-c", "safe.directory=*", *arguments, cwd=ROOT)


@pytest.mark.second_run
@pytest.mark.parametrize("release", ["15750de", "c995c00"])
def test_learners_copies_from_a_release_still_run(release, tmp_path):
    """They share a kernel, emptied between them, so that torch is imported once."""
    cells = []
    files = git("ls-tree", "--name-only", release, "notebooks/").split()
    for file in (file for file in files if file.endswith(".ipynb")):
        old = git("show", f"{release}:{file}")
        notebook = nbformat.reads(trained_briefly(old), as_version=4)
        cells += [new_code_cell(cell.source) for cell in lessons.code_cells(notebook)]
        cells.append(new_code_cell("%reset -f\n__spec__ = None"))  # which spawn reads
    assert len(cells) > 100
    nbformat.write(new_notebook(cells=cells), tmp_path / "old.ipynb")
    result = run_lesson(Path(sys.executable), tmp_path / "old.ipynb")
    assert result.returncode == 0, result.stderr
