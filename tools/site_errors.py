"""The site's error index, and the table behind its front page's box. Both come from `explain`."""

import json
import re

from batchlab.errors import code, readings, shapes
from batchlab.errors.explain import TWO_SHAPES
from batchlab.errors.known_errors import FAMILIES, KNOWN_ERRORS
from batchlab.errors.pasted import PATTERNS
from batchlab.errors.text import page_name

ONLY_FROM = {"collating": "a collate function", "loading": "a dataset", "loss": "a model or a loss"}


def index() -> str:
    blocks = []
    for family, title in FAMILIES.items():
        blocks.append(f"## {title}")
        for wording in (known for known in KNOWN_ERRORS if known.family == family):
            file, _, anchor = wording.lesson.partition("#")
            needs_a_traceback = "unknown" not in wording.places
            only = f"If it comes from {ONLY_FROM[wording.places[0]]}: " if needs_a_traceback else ""
            meaning = only + re.sub(r"([_*<\[\]])", r"\\\1", wording.meaning)
            blocks += [
                f"({wording.anchor})=\n```text\n{wording.example}\n```",
                f"{meaning} Read [{anchor.replace('-', ' ')}](notebooks/{wording.lesson}), "
                f"in {page_name(file)}.",
            ]
    return "\n\n".join(blocks)


def table() -> str:
    numbers = {name: value for name, value in vars(shapes).items() if name.isupper()}
    content = {
        "patterns": PATTERNS,
        "twoShapes": TWO_SHAPES,
        "numbers": numbers,
        "errors": [known._asdict() for known in KNOWN_ERRORS],
        "readings": readings.READINGS,
        "orShortBatch": readings.OR_SHORT_BATCH,
        "snippets": {
            path.stem: path.read_text("utf-8") for path in code.SNIPPETS.glob("[a-z]*.py")
        },
        "bySection": code.BY_SECTION,
        "modes": code.MODES,
    }
    return f"const TABLE = {json.dumps(content)};\n"
