"""A report as text and as HTML. Whatever came from the user's data stays plain text in both."""

import re
from collections.abc import Mapping, Sequence
from html import escape
from itertools import takewhile
from pathlib import PurePath
from textwrap import fill, indent
from typing import Any, NamedTuple

MOST_SAMPLES = 10
MOST_ENTRIES = 12
_RED, _GREEN = "213,94,0", "0,158,115"
_CODE = "white-space:pre-wrap;overflow-wrap:anywhere;margin:0.4em 0;padding:0.5em;background:#8882"


class Entry(NamedTuple):
    heading: str
    message: str
    samples: list[str]
    fix: str
    lesson: str


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """Spell out control characters, which could otherwise steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def list_samples(indices: Sequence[Any], files: Sequence[str]) -> list[str]:
    """The first few samples: one line for each if they have files, and else one for all."""
    listed = list(map(repr, indices[:MOST_SAMPLES]))
    more = [f"and {len(indices) - len(listed):,} more"] if len(indices) > len(listed) else []
    if not files:
        return [", ".join(listed + more)] if listed else []
    paths = [PurePath(file).parts for file in files[:MOST_SAMPLES]]
    # Leave out the folders that all share, but for the one that holds the file.
    folders = zip(*(path[:-2] for path in paths if path))
    start = len(list(takewhile(lambda names: len(set(names)) == 1, folders)))
    return [f"{i} ({'/'.join(p[start:])})" if p else i for i, p in zip(listed, paths)] + more


def wrap(text: str, margin: str = "") -> str:
    """Break lines, but not inside a shape."""
    glued = re.sub(r"\[[\d, ]+\]", lambda shape: shape[0].replace(" ", "\0"), printable(text))
    lines = fill(glued, 80 - len(margin), break_long_words=False, break_on_hyphens=False)
    return indent(lines.replace("\0", " "), margin)


def _more(entries: list[Entry]) -> str:
    hidden = len(entries) - MOST_ENTRIES
    return f"{hidden:,} more are in report.findings and report.warnings." if hidden > 0 else ""


def _code(fix: str) -> str:
    return "\n".join(map(printable, fix.split("\n")))


def as_text(verdict: str, entries: list[Entry], summary: Mapping[str, str]) -> str:
    blocks = [verdict]
    for entry in entries[:MOST_ENTRIES]:
        lines = [entry.heading, wrap(entry.message, "  ")]
        samples = f"\n{' ' * 11}".join(map(printable, entry.samples))
        lines += [f"  Samples: {samples}"] if samples else []
        lines += ["  Fix:", indent(_code(entry.fix), "    "), f"  Read: {entry.lesson}"]
        blocks.append("\n".join(lines))
    blocks += [_more(entries), "\n".join(f"{name}: {text}" for name, text in summary.items())]
    return "\n\n".join(filter(None, blocks))


def as_html(verdict: str, ok: bool, entries: list[Entry], summary: Mapping[str, str]) -> str:
    def line(label: str, text: str) -> str:
        body = f"<b>{escape(label)}</b> {escape(printable(text), quote=False)}"
        return f'<div style="margin:0.3em 0">{body}</div>' if text else ""

    parts = [f"<div><b>{escape(verdict)}</b></div>"]
    for entry in entries[:MOST_ENTRIES]:
        parts += [
            '<div style="margin-top:0.9em">',
            line(f"{entry.heading}.", entry.message),
            line("Samples:", ", ".join(entry.samples)),
            f'<pre style="{_CODE}">{escape(_code(entry.fix))}</pre>',
            line("Read:", entry.lesson),
            "</div>",
        ]
    parts += [line("", _more(entries)), '<div style="margin-top:0.9em">' if summary else "<div>"]
    parts += [*(line(f"{name}:", text) for name, text in summary.items()), "</div>"]
    box = f"border-left:4px solid rgb({_GREEN if ok else _RED});padding:0.4em 0.8em"
    # These classes stop a notebook from reading the dollar signs in a file name as LaTeX.
    classes = "batchlab-report tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}" style="{box};overflow-wrap:anywhere">{"".join(parts)}</div>'
