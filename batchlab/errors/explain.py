"""Explain an error as people paste it. The site's `explain.js` takes the same steps."""

import html
import os
import re
import traceback
from dataclasses import dataclass
from pathlib import Path

from batchlab.errors.code import code_for_section, code_for_shapes
from batchlab.errors.known_errors import KNOWN_ERRORS, KnownError
from batchlab.errors.pasted import Raised, errors_in
from batchlab.errors.readings import OR_SHORT_BATCH, READINGS, reading_of
from batchlab.errors.shapes import FEW, Shape
from batchlab.errors.text import address, link, printable, wrap

LONGEST = 5_000_000  # characters, counted from the end
RAGGED = ("stack-size", "list-length")  # the families of samples that differ in shape

_SHAPE = r"(?:torch\.Size\()?[\[(]([\d, ]{0,120})[\])]\)?"
TWO_SHAPES = rf"{_SHAPE}(?: ?at entry \d+ and |, ){_SHAPE}"


@dataclass(frozen=True, repr=False)
class Explanation:
    """What an error means.

    Attributes:
        family: A short name for the kind of error, such as "stack-size".
        message: Its meaning, and its likely cause.
        lesson: The lesson and section to read.
        code: An example of the fix, which runs as it is, on the error's own shapes. Or "".
    """

    family: str
    message: str
    lesson: str
    code: str = ""

    def __repr__(self) -> str:
        text = f"{wrap(f'{self.family}: {self.message}')}\nRead: {address(self.lesson)}"
        return f"{text}\n\n{self.code}".rstrip()

    def _repr_html_(self) -> str:
        body = f"<b>{self.family}.</b> {html.escape(printable(self.message), quote=False)}"
        classes = "batchlab-report tex2jax_ignore mathjax_ignore"
        body += f"<br><b>Read:</b> {link(self.lesson)}"
        if self.code:
            code = f'<pre style="white-space:pre-wrap">{html.escape(self.code, quote=False)}</pre>'
            body += f"<details><summary>An example that runs as it is</summary>{code}</details>"
        return f'<div class="{classes}">{body}</div>'


def explain(error: str | BaseException | os.PathLike[str]) -> Explanation | None:
    """Explain an exception, its text or traceback, or the last error in a log file.

    Return None if it is not about batching.
    """
    if isinstance(error, BaseException):
        error = "".join(traceback.format_exception(error))
    elif isinstance(error, os.PathLike) or (isinstance(error, str) and _is_file(error)):
        error = _end_of(Path(error).expanduser())
    if not isinstance(error, str):
        raise TypeError(f"explain takes text, an exception or a file's path, but got {error!r}")
    for raised in errors_in(error[-LONGEST:]):
        place = raised.place
        possible = [known for known in KNOWN_ERRORS if place in known.places]
        for known in possible:
            if re.search(known.pattern, raised.message, re.IGNORECASE):
                return _with_details(known, raised)
    return None


def decoded(log: bytes) -> str:
    if b"\0" in log[-4:] and log[-400:].count(0) > len(log[-400:]) // 3:
        raise ValueError("the input is not UTF-8 text (is it UTF-16?): save it as UTF-8")
    return log.decode("utf-8", errors="replace")


def _is_file(text: str) -> bool:
    return os.path.isfile(os.path.expanduser(text[:4096]))  # noqa: PTH111, PTH113 (never raises)


def _end_of(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - LONGEST, 0))
        return decoded(file.read())


def _with_details(known: KnownError, raised: Raised) -> Explanation:
    meaning, lesson, code = known.meaning, known.lesson, None
    if known.family == "stack-size" and (found := re.search(TWO_SHAPES, raised.message)):
        a, b = (tuple(map(int, re.findall(r"\d+", shape))) for shape in found.groups())
        if a != b:
            meaning, lesson, code = _compared(a, b, meaning, raised.place)
    for pattern, detail, section in known.details:
        if found := re.search(pattern, raised.message):
            meaning, lesson = f"{meaning} {detail.format(*found.groups())}", section or lesson
            break
    if known.says_where and raised.last_frame and raised.place != "collating":
        meaning += f" It was raised {raised.last_frame}."
    code = code_for_section(lesson) if code is None else code
    return Explanation(known.family, meaning, lesson, code)


def _compared(a: Shape, b: Shape, meaning: str, place: str) -> tuple[str, str, str]:
    """Which axes differ and the likely cause, the section on that cause, and its code."""
    key, names = reading_of([a, b])
    where = f"have {len(a)} and {len(b)} axes"
    may_be_results = len(a) == len(b) and a[1:] == b[1:] and a[0] > b[0] > 0
    if may_be_results and place == "script":
        meaning, key, names = "Tensors of different shapes cannot be stacked.", "short-batch", []
    if len(a) == len(b):
        labels = [f" (the {name})" if name else "" for name in names] or [""] * len(a)
        axes = [f"axis {axis}{labels[axis]}" for axis in range(len(a)) if a[axis] != b[axis]]
        where = f"differ along {' and '.join(axes)}"
    likely, lesson, snippet, *_ = READINGS[key]
    if may_be_results and place == "unknown" and a[0] >= FEW:
        likely += f" {OR_SHORT_BATCH}"
    message = f"{meaning} {list(a)} and {list(b)} {where}. {likely}"
    return message, lesson, code_for_shapes(snippet, a, b)
