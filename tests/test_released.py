"""What a release has offered must go on working. `released.json` only ever grows."""

import inspect
import json
from pathlib import Path

import pytest

import batchlab
from batchlab import teaching
from batchlab.diagnosis.causes import CAUSES
from batchlab.errors.known_errors import FAMILIES, KNOWN_ERRORS
from batchlab.teaching.diagrams import DIAGRAMS
from batchlab.teaching.exercises.trial import EXERCISES
from lesson_faults import anchors
from tools import LESSONS, ROOT, lessons
from tools.commands import BARE_COMMANDS, COMMANDS

RELEASED = json.loads(Path(__file__).with_name("released.json").read_text(encoding="utf-8"))


def interface(module):
    for name in module.__all__:
        thing = getattr(module, name)
        yield from (f"{name}({p})" for p in inspect.signature(thing).parameters if p[0] != "_")
        members = vars(thing) if inspect.isclass(thing) else []
        yield from (f"{name}.{member}" for member in members if member[0] != "_")
        yield name


def offered():
    return {
        "batchlab": list(interface(batchlab)),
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
