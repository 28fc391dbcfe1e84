"""Explain an error as people paste it. The site's `explain.js` takes the same steps."""

import html
import os
import re
import traceback
from dataclasses import dataclass
from pathlib import Path

from batchlab.errors import readings as shapes
from batchlab.errors.known_errors import KNOWN_ERRORS, KnownError
from batchlab.errors.text import address, link, printable, wrap

LONGEST = 5_000_000  # characters, counted from the end
RAGGED = ("stack-size", "list-length")  # the families of samples that differ in shape

_SHAPE = r"(?:torch\.Size\()?[\[(]([\d, ]{0,120})[\])]\)?"
# These are written so that JavaScript reads them alike.
PATTERNS = {
    "colour": r"(?:\x1b|\\x1b|\\u001b|\\033|\^\[|[␛←�])\[[\d;]*[A-Za-z]|\[\d[\d;]{0,20}m",
    "prefix": r"^(?:> ?|\[rank\d+\]: ?|E {3})+",
    "nearby_source": r"^[ \t]+\d+ .*",  # around the line that IPython marks
    "raised": r"(?<!except )(?=\b\w{0,60}(?:Error|Exception):)",
    "frames": r'Traceback \(most|File ["~/]',
    "collating": r"collate\.py|self\.collate_fn\(|\bin [\w.]{0,60}[cC]ollat|data_collator\.py",
    "loading": r"dataloader\.py|fetch\.py|DataLoader worker|\bin __getitem__",
    "elsewhere": r"\bin [\w.]{0,60}forward\b|torch[/\\]+(nn[/\\]+modules|serialization)"
    r"|torch\.(load|save)\(|killed by signal|shared memory|\bcopy\.py",
    "two_shapes": rf"{_SHAPE}(?: ?at entry \d+ and |, ){_SHAPE}",
}


@dataclass(frozen=True, repr=False)
class Explanation:
    """What an error means.

    Attributes:
        family: A short name for the kind of error, such as "stack-size".
        message: Its meaning, and its likely cause.
        lesson: The lesson and section to read.
    """

    family: str
    message: str
    lesson: str

    def __repr__(self) -> str:
        return f"{wrap(f'{self.family}: {self.message}')}\nRead: {address(self.lesson)}"

    def _repr_html_(self) -> str:
        body = f"<b>{self.family}.</b> {html.escape(printable(self.message), quote=False)}"
        classes = "batchlab-report tex2jax_ignore mathjax_ignore"
        return f'<div class="{classes}">{body}<br><b>Read:</b> {link(self.lesson)}</div>'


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
    text = _tidied(error[-LONGEST:])
    # The first frames belong to no error yet. The last error raised is the one that was shown.
    before, *raised = re.split(PATTERNS["raised"], text)
    messages = [re.split(PATTERNS["frames"], part)[0] for part in reversed(raised)] or [before]
    if raised and not re.search(PATTERNS["frames"], before) and "Traceback" not in before:
        messages.append(before)  # a message, followed by other people's errors
    place = _place(text)
    for message in messages:
        for known in KNOWN_ERRORS:
            if place in known.places and re.search(known.pattern, message, re.IGNORECASE):
                return _with_details(known, message, place)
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


def _tidied(text: str) -> str:
    """One line, without what terminals, notebooks, forums and word processors add."""
    text = html.unescape(re.sub(PATTERNS["colour"], "", text))
    text = text.translate(str.maketrans("‘’“”", "''\"\"", "`\ufeff"))
    text = re.sub(r"\\n(?=[ A-Z])", "\n", text) if "\n" not in text.strip() else text
    text = re.sub(PATTERNS["prefix"], "", text, flags=re.MULTILINE)
    if "-->" in text:
        text = re.sub(PATTERNS["nearby_source"], "", text, flags=re.MULTILINE)
    return " ".join(text.split())


def _place(text: str) -> str:
    """Where the error was raised, as far as a traceback shows."""
    for place in ("collating", "loading", "elsewhere"):
        if re.search(PATTERNS[place], text):
            is_death = place == "loading" and re.search("killed by signal|shared memory", text)
            return "elsewhere" if is_death else place
    return "script" if re.search(PATTERNS["frames"], text) else "unknown"


def _with_details(known: KnownError, message: str, place: str) -> Explanation:
    meaning, lesson = known.meaning, known.lesson
    if known.family == "stack-size" and (found := re.search(PATTERNS["two_shapes"], message)):
        a, b = ([int(side) for side in re.findall(r"\d+", shape)] for shape in found.groups())
        if a != b:
            meaning, lesson = _compared(a, b, meaning, place)
    for pattern, detail, section in known.details:
        if found := re.search(pattern, message):
            meaning, lesson = f"{meaning} {detail.format(*found.groups())}", section or lesson
            break
    return Explanation(known.family, meaning, lesson)


def _compared(a: list[int], b: list[int], meaning: str, place: str) -> tuple[str, str]:
    """Which axes differ and the likely cause, and the section on that cause."""
    key, names = shapes.classify(a, b)
    where = f"have {len(a)} and {len(b)} axes"
    may_be_results = len(a) == len(b) and a[1:] == b[1:] and a[0] > b[0] > 0
    if may_be_results and place == "script":
        meaning, key, names = "Tensors of different shapes cannot be stacked.", "short-batch", []
    if len(a) == len(b):
        labels = [f" (the {name})" if name else "" for name in names] or [""] * len(a)
        axes = [f"axis {axis}{labels[axis]}" for axis in range(len(a)) if a[axis] != b[axis]]
        where = f"differ along {' and '.join(axes)}"
    likely, lesson = shapes.READINGS[key]
    if may_be_results and place == "unknown" and a[0] >= 8:
        likely += f" {shapes.OR_SHORT_BATCH}"
    return f"{meaning} {a} and {b} {where}. {likely}", lesson
