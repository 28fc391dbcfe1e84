"""The site's error index, and the table behind its front page's box. Both come from `explain`."""

import json
import re
from itertools import groupby

from batchlab.errors import readings as shapes
from batchlab.errors.explain import PATTERNS
from batchlab.errors.known_errors import COLLATING, FAMILIES, KNOWN_ERRORS
from tools import ROOT, links


def index() -> str:
    blocks = []
    for family, wordings in groupby(KNOWN_ERRORS, key=lambda wording: wording.family):
        blocks.append(f"## {FAMILIES[family]}")
        for wording in wordings:
            file, _, anchor = wording.lesson.partition("#")
            only = "If it comes from a collate function: " * (wording.places == COLLATING)
            meaning = only + re.sub(r"([_*<\[\]])", r"\\\1", wording.meaning)
            blocks += [
                f"({wording.anchor})=\n```text\n{wording.example}\n```",
                f"{meaning} Read [{anchor.replace('-', ' ')}](notebooks/{wording.lesson}), "
                f"in lesson {file[:2]}.",
            ]
    return "\n\n".join(blocks)


def table() -> str:
    sections = [reading.lesson for reading in shapes.READINGS.values()]
    for known in KNOWN_ERRORS:
        sections += [known.lesson, *(section for _, _, section in known.details if section)]
    content = {
        "patterns": PATTERNS,
        "errors": [known._asdict() for known in KNOWN_ERRORS],
        "readings": shapes.READINGS,
        "orShortBatch": shapes.OR_SHORT_BATCH,
        "code": {section: _code(section) for section in sections},
    }
    return f"const TABLE = {json.dumps(content)};\n"


def _code(section: str) -> str:
    """The section's code cells, without those that only draw, or that show the error again."""
    file, anchor = section.split("#")
    found, heading = [], ""
    for cell in links.load(ROOT / "notebooks" / file)["cells"]:
        source = "".join(cell["source"])
        if cell["cell_type"] == "markdown" and (title := re.match("#+ (.+)", source)):
            heading = links.heading_anchor(title[1])
        elif cell["cell_type"] == "code" and heading == anchor and not source.startswith("show"):
            found.append(source)
    return "\n\n".join([code for code in found if "expect_error" not in code] or found)
