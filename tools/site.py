"""Build the website from the lessons' stored outputs and the manual."""

import argparse
import base64
import json
import re
import shutil
import subprocess
import sys
from itertools import groupby
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

from batchlab.errors.known_errors import COLLATING, FAMILIES, KNOWN_ERRORS
from tools import LESSONS, ROOT, links

TEMPLATES = ROOT / "docs/site"


def build(target: Path) -> int:
    """Write the site to `target`, and return Sphinx's exit status."""
    with TemporaryDirectory() as folder:
        source, built = Path(folder, "source"), Path(folder, "site")
        _gather(source)
        options = ["--fail-on-warning", "--quiet", "--doctree-dir", str(Path(folder, "doctrees"))]
        command = [sys.executable, "-m", "sphinx", *options, str(source), str(built)]
        if status := subprocess.run(command).returncode:
            return status
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(built, target)
    return 0


def _gather(source: Path) -> None:
    """Lay the pages out as the repository does, so that their relative links hold."""
    shutil.copytree(TEMPLATES, source)
    shutil.copytree(ROOT / "docs", source / "docs", ignore=shutil.ignore_patterns("site"))
    downloads = source / "extra/downloads"
    for folder in (source / "notebooks", source / "data", downloads):
        folder.mkdir(parents=True)
    shutil.copy(ROOT / "data/README.md", source / "data")
    for lesson in LESSONS:
        notebook = links.with_local_links(lesson)
        notebook["cells"][1]["metadata"]["tags"].append("hide-input")
        links.save(notebook, source / "notebooks" / lesson.name)
        shutil.copy(lesson, downloads)
    wheel = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", str(downloads)]
    subprocess.run(wheel, cwd=ROOT, check=True, capture_output=True)

    files = [file.name for file in sorted(downloads.iterdir())]
    listing = [f'- <a href="downloads/{file}" download>{file}</a>' for file in files]
    _fill(source / "downloads.md", files="\n".join(listing))
    _fill(source / "errors.md", entries=_error_entries())
    _fill(source / "static/error-search.js", wordings=_wordings_for_search())
    _fill(source / "cheat-sheet.md", **_from_the_recipes(source / "decision-chart.png"))


def _fill(page: Path, **parts: str) -> None:
    page.write_text(Template(page.read_text(encoding="utf-8")).substitute(parts), encoding="utf-8")


def _error_entries() -> str:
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


def _wordings_for_search() -> str:
    rows = [[w.pattern, w.places == COLLATING, w.anchor, w.meaning] for w in KNOWN_ERRORS]
    return json.dumps(rows)


def _from_the_recipes(picture: Path) -> dict[str, str]:
    """The chart and the table that end lesson 11."""
    cells = links.with_local_links(LESSONS[11])["cells"]
    start = next(i for i, cell in enumerate(cells) if "## A recipe" in "".join(cell["source"]))
    chart, *tables = cells[start + 1 : start + 4]
    picture.write_bytes(base64.b64decode(chart["outputs"][0]["data"]["image/png"]))
    first, second = ("".join(table["source"]).splitlines() for table in tables)
    recipes = "\n".join(first + second[2:]).replace("](", "](notebooks/")
    return {"alt": chart["metadata"]["mystnb"]["image"]["alt"], "recipes": recipes}


def main() -> int:
    argparse.ArgumentParser(prog="python run.py site", description=__doc__).parse_args()
    status = build(ROOT / "build/site")
    if not status:
        print(f"Open {(ROOT / 'build/site/index.html').as_uri()}")
    return status


if __name__ == "__main__":
    sys.exit(main())
