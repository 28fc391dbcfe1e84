"""A report as text and as HTML. Whatever came from the user's data stays plain text in both."""

from collections.abc import Mapping, Sequence
from html import escape
from itertools import takewhile
from pathlib import PurePath
from typing import Any, NamedTuple

from batchlab.diagnosis.report.finding import Finding
from batchlab.errors.text import address, link, printable, wrap

MOST_SAMPLES = 10
_RED, _GREEN = "213,94,0", "0,158,115"
_CODE = "white-space:pre-wrap;overflow-wrap:anywhere;margin:0.2em 0;padding:0.4em;background:#8882"


class Block(NamedTuple):
    sentence: str
    code: str = ""
    lesson: str = ""  # to link to, after an item
    is_an_item: bool = False  # of a list that the block before it opens


class Page(NamedTuple):
    verdict: str
    findings: list[tuple[str, str, Finding]]  # each with its heading and its samples
    blocks: Sequence[Block]
    notes: Mapping[str, str]


def list_samples(indices: Sequence[Any], files: Sequence[str]) -> str:
    listed = list(map(repr, indices[:MOST_SAMPLES]))
    more = [f"and {len(indices) - len(listed):,} more"] if len(indices) > len(listed) else []
    paths = [PurePath(file).parts for file in files[:MOST_SAMPLES]] or [()] * len(listed)
    # Leave out the folders that all share, but for the one that holds the file.
    folders = zip(*(path[:-2] for path in paths if path))
    start = len(list(takewhile(lambda names: len(set(names)) == 1, folders)))
    named = [f"{i} ({'/'.join(p[start:])})" if p else i for i, p in zip(listed, paths)]
    return ", ".join(named + more)


def as_text(page: Page) -> str:
    blocks = [wrap(page.verdict)]
    for heading, samples, f in page.findings:
        said = (f.message, samples and f"Sample indices: {samples}", f"Change: {f.advice}")
        lines = [wrap(line, "  ") for line in said if line]
        blocks.append("\n".join([heading, *lines, f"  Read: {address(f.lesson)}"]))
    blocks.append("\n".join(wrap(f"{name}: {text}") for name, text in page.notes.items()))
    for sentence, code, lesson, is_an_item in page.blocks:
        if is_an_item:  # on one line, so that it can be copied
            blocks[-1] += f"\n- {printable(sentence)}\n  Read: {address(lesson)}"
        else:
            gap = "\n" if code.startswith(" ") else "\n\n"  # an indented line belongs to it
            blocks.append(f"{wrap(sentence)}{gap}{code}".rstrip())
    return "\n\n".join(filter(None, blocks))


def as_html(page: Page, ok: bool) -> str:
    def part(label: str, text: str) -> str:
        return f"<b>{escape(label)}</b> {escape(printable(text), quote=False)} " if text else ""

    paragraphs = [f"<b>{escape(page.verdict)}</b>"]
    for heading, samples, f in page.findings:
        what = part(f"{heading}.", f.message) + part("Sample indices:", samples)
        advice = f"{part('Change:', f.advice)}<b>Read:</b> {link(f.lesson)}"
        paragraphs.append(f"{what}<br>{advice}")
    paragraphs.append("<br>".join(part(f"{name}:", text) for name, text in page.notes.items()))
    for sentence, code, lesson, is_an_item in page.blocks:
        text = escape(printable(sentence), quote=False)
        if is_an_item:
            paragraphs[-1] += f"<br>• {text} <b>Read:</b> {link(lesson)}"
        elif code:
            paragraphs.append(f'{text}<pre style="{_CODE}">{escape(code, quote=False)}</pre>')
        else:
            paragraphs.append(text)
    body = "".join(f'<div style="margin:0.4em 0">{text}</div>' for text in paragraphs if text)
    box = f"border-left:4px solid rgb({_GREEN if ok else _RED});padding:0 0.8em"
    # These classes stop a notebook from reading the dollar signs in a file name as LaTeX.
    classes = "batchlab-report tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}" style="{box};overflow-wrap:anywhere">{body}</div>'
