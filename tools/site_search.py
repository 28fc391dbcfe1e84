"""A Sphinx extension that indexes the website with Pagefind, one document for each section."""

import base64
import json
import math
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag
from sphinx.application import Sphinx
from sphinx.search.en import SearchEnglish

# Controls, set-up, and what a page keeps folded: solutions, hints and tracebacks.
UNREAD = ".headerlink, .badges, .column-name, .tag_setup, details, [hidden], script, style"
# Code and what it prints, but not error messages. Its names are found, and stay out of excerpts.
CODE = "div:not(.highlight-text) > .highlight"
# These repeat the words of the sections that teach, and would crowd them out.
SIDE_PAGES = re.compile("index|errors|cheat-sheet|downloads|CHANGELOG|(docs|data)/.*|.*/glossary")
SIDE_HEADINGS = {"Exercises", "Key points"}
SIDE_WEIGHT = 0.5
LESSON_WEIGHT = 1.3  # a lesson has the usual case, and a guide a special one
LINKS_WEIGHT = 0.2  # the course links most often to its main answers


class Link(NamedTuple):
    target: str
    words: str


class Section(NamedTuple):
    address: str
    headings: list[str]  # its own first, and the page's last
    prose: str
    code: str
    links: list[Link]


def _sections(name: str, html: str) -> Iterator[Section]:
    """Each section of a built page, without its subsections."""
    html = html[html.index("<article") : html.index("</article>")]
    html = re.sub("</?span[^>]*>", "", html)  # one for each token of code, and slow to parse
    article = BeautifulSoup(html, "html.parser")
    for element in article.select(UNREAD):
        element.extract()
    for section in article.select("section"):
        headings = [_heading(outer) for outer in (section, *section.find_parents("section"))]
        blocks = section.select(f":scope > :not(section) :is({CODE})")
        code = " ".join(block.extract().get_text() for block in blocks)
        _, *body = section.select(":scope > :not(section)")
        links = [link for part in body for link in part.select("a.internal")]
        yield Section(
            address=f"{name}.html#{section['id']}",
            headings=headings,
            prose="".join(map(str, body)),
            code=" ".join(sorted(set(re.findall(r"\w+", code)))),
            links=[_described(link, name, headings[0]) for link in links],
        )


def _heading(section: Tag) -> str:
    return section.find_all(re.compile(r"h\d"), limit=1)[0].get_text()


def _described(link: Tag, page: str, heading: str) -> Link:
    """A link is described by its entry in the glossary, its row in a table, or its own text."""
    target = urljoin(f"{page}.html", str(link["href"]))
    if page.endswith("glossary"):
        return Link(target, f"{heading} {(link.find_parent('p') or link).get_text()}")
    return Link(target, (link.find_parent("tr") or link).get_text(" "))


def _links_by_target(sections: list[Section]) -> dict[str, list[str]]:
    """The words of the links to each section. A link to a page counts for its first section."""
    firsts = {section.address.split("#")[0]: section.address for section in reversed(sections)}
    words = defaultdict(list)
    for section in sections:
        for link in section.links:
            words[firsts.get(link.target, link.target)].append(link.words)
    return words


def _weight(section: Section, links: int) -> float:
    page = section.address.split(".html")[0]
    weight = 1 + LINKS_WEIGHT * math.log1p(links)
    if SIDE_PAGES.fullmatch(page) or SIDE_HEADINGS.intersection(section.headings):
        return weight * SIDE_WEIGHT
    is_lesson = re.match(r"notebooks/\d", page)
    return weight * LESSON_WEIGHT if is_lesson else weight


def _as_document(section: Section, links: list[str]) -> str:
    fields = {
        "title": section.headings[0],
        "page": section.headings[-1],
        "code": section.code,
        "links": " ".join(links),
    }
    head = "".join(
        f'<meta data-pagefind-meta="{field}[content]" content="{escape(text)}">'
        for field, text in fields.items()
    )
    return f'<html lang="en"><head>{head}</head><body>{section.prose}</body></html>'


def _run_pagefind(documents: list[str]) -> dict[str, bytes]:
    """The files that Pagefind needs in the browser. It knows each document by its number."""
    with TemporaryDirectory() as folder:
        for number, document in enumerate(documents):
            Path(folder, f"{number}.html").write_text(document, encoding="utf-8")
        options = ["--silent", "--max-fragments", "1", "--site", folder]
        subprocess.run([sys.executable, "-m", "pagefind", *options], check=True)
        patterns = ["pagefind.js", "pagefind-entry.json", "wasm.en.pagefind", "*.pf_*"]
        files = (file for pattern in patterns for file in Path(folder).rglob(pattern))
        return {file.name: file.read_bytes() for file in files}


def write_index(app: Sphinx, error: Exception | None) -> None:
    """Write it all as one script, since a page from file:// may load a script but fetch nothing."""
    if error:
        return
    sections: list[Section] = []
    for name in sorted(app.env.found_docs - {"search"}):
        sections += _sections(name, (app.outdir / f"{name}.html").read_text(encoding="utf-8"))
    links = _links_by_target(sections)
    documents = [_as_document(section, links[section.address]) for section in sections]
    files = _run_pagefind(documents)
    words = re.findall(r"[^\W_]+", " ".join(documents).lower())
    index = {
        "sections": [
            {"address": section.address, "weight": _weight(section, len(links[section.address]))}
            for section in sections
        ],
        "beginnings": sorted({word[:3] for word in words}),
        "commonWords": sorted(SearchEnglish.stopwords),
        "files": {name: base64.b64encode(content).decode() for name, content in files.items()},
    }
    (app.outdir / "_static/search-index.js").write_text(f"const INDEX = {json.dumps(index)};\n")


def turn_off_sphinx_search(app: Sphinx) -> None:
    app.builder.search = False  # type: ignore[attr-defined]


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", turn_off_sphinx_search)
    app.connect("build-finished", write_index)
