"""Lay out text and links, for a terminal or a page. A user's own text stays plain in both."""

import os
import re
from collections.abc import Sequence
from html import escape
from pathlib import Path
from textwrap import fill, indent

from batchlab.paths import DATA

_SITE = DATA / "site.txt"  # a wheel or a standalone lesson holds the address that it was built for


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(names: Sequence[str], most: int) -> str:
    """Such as "a, b and 7 more"."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def printable(text: str) -> str:
    """Spell out control characters, which could otherwise steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def wrap(text: str, margin: str = "") -> str:
    """Break lines, but not inside a shape."""
    glued = re.sub(r"[\[(][\d, ]+[\])]", lambda shape: shape[0].replace(" ", "\0"), printable(text))
    lines = fill(glued, 80 - len(margin), break_long_words=False, break_on_hyphens=False)
    return indent(lines.replace("\0", " "), margin)


def address(lesson: str) -> str:
    """A section on the website if there is one, and else relative to the lessons' folder."""
    built_for = _SITE.read_text(encoding="utf-8") if _SITE.is_file() else ""
    site = os.environ.get("BATCHLAB_SITE", built_for).rstrip("/")
    return f"{site}/notebooks/{lesson.replace('.ipynb', '.html')}" if site else lesson


def link(lesson: str) -> str:
    file, _, anchor = lesson.partition("#")
    target = address(lesson)
    if target == lesson and Path("..", file).is_file():  # the notebook that shows it is a guide
        target = f"../{lesson}"
    title = f"{anchor.replace('-', ' ')}, in {page_name(file)}"
    return f'<a href="{escape(target)}">{escape(title)}</a>'


def page_name(file: str) -> str:
    """How a sentence refers to a notebook."""
    return "the guides" if file.startswith("guides/") else f"lesson {file[:2]}"


def describe(error: BaseException) -> str:
    """An error on one line. Some libraries put whole tensors in theirs, so it is cut short."""
    text = " ".join(str(error).split()).rstrip(".")
    return f"{type(error).__name__}: {text if len(text) <= 400 else text[:400] + '…'}"
