"""One entry of a report."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from batchlab.errors.text import wrap


@dataclass(frozen=True)
class Finding:
    """One root cause.

    Attributes:
        cause: A short name for it, such as "channels".
        field: The path into a sample. `()` is the whole sample, and None is no field.
        indices: The samples at fault, as indices into the dataset or places in the stream. There
            are none if the sizes differ all round.
        files: The file of each of those samples, with "" where it is not known, or nothing.
        message: What is wrong.
        fix: The advice as a comment, and below it the report's fix if there is one.
        lesson: The lesson and section that explain it.
        advice: What to change in your own code.
    """

    cause: str
    field: tuple[Hashable, ...] | None
    indices: tuple[Any, ...]
    files: tuple[str, ...]
    message: str
    fix: str
    lesson: str
    advice: str = ""


def make_finding(
    *,
    cause: str,
    field: tuple[Hashable, ...] | None = None,
    indices: Sequence[Any],
    files: Sequence[str],
    message: str,
    advice: str,
    lesson: str,
    code: str = "",
) -> Finding:
    fix = f"{wrap(advice, '# ')}\n{code}".strip()
    known_files = tuple(files) if any(files) else ()
    return Finding(cause, field, tuple(indices), known_files, message, fix, lesson, advice)
