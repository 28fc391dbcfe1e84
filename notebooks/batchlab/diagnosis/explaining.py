"""Explain an error as people paste it."""

import html
import re
import traceback
from dataclasses import dataclass

from batchlab.diagnosis.axes import channel_axis, is_table, varying
from batchlab.diagnosis.faults import CAUSES
from batchlab.diagnosis.fields import Field
from batchlab.diagnosis.outline import Outline, Shape
from batchlab.diagnosis.rendering import wrap
from batchlab.diagnosis.shapes import Hints, shape_faults
from batchlab.diagnosis.wordings import WORDINGS, Where, Wording

LONGEST = 5_000_000  # characters

_COLOUR = re.compile(r"(?:\x1b|\\x1b|\\u001b|\\033|\^\[|[␛←�])\[[\d;]*[A-Za-z]|\[\d[\d;]{0,20}m")
_PREFIX = re.compile(r"^(?:> ?|\[rank\d+\]: ?|E {3})+", re.MULTILINE)
_NEARBY_SOURCE = re.compile(r"^[ \t]+\d+ .*", re.MULTILINE)  # around the line that IPython marks
_RAISED = re.compile(r"(?<!except )(?=\b\w{0,60}(?:Error|Exception):)")
_FRAMES = re.compile(r"Traceback \(most|File [\"~/]")
_COLLATING = re.compile(r"collate\.py|self\.collate_fn\(|\bin [\w.]{0,60}collat", re.IGNORECASE)
_ELSEWHERE = re.compile(
    r"\bin [\w.]{0,60}forward\b|torch[/\\]+(nn[/\\]+modules|serialization)|torch\.(load|save)\("
    r"|killed by signal|shared memory|\bcopy\.py"
)
_SHAPE = r"(?:torch\.Size\()?[\[(]([\d, ]{0,120})[\])]\)?"
_TWO_SHAPES = re.compile(rf"{_SHAPE} ?at entry \d+ and {_SHAPE}")
_OLD_SIZES = re.compile(r"dimension 0\W+Got (\d+) and (\d+) in dimension ([1-9])\b", re.IGNORECASE)
_FOUND = re.compile(r"(?:found (?:<(?:class|type) ')?|argument 0, but got )([\w.]{1,80})")

LIKELY = {
    "size": "The images differ in size: resize, crop or pad them.",
    "short-edge": "The shorter sides agree, as after Resize with one number. Give it two.",
    "orientation": "One image is upright and the other wide. Resize with two numbers.",
    "channels": "The channels differ, as with grey or RGBA among RGB, or stereo among mono.",
    "layout": "The same axes are in another order, as with channels first against channels last.",
    "rank": "One has lost an axis, as an empty list, a squeezed box or a grey image does.",
    "count": "These are probably different numbers of objects, such as boxes or labels. "
    "They need a collate function, and no resize will help.",
    "length": "These are probably sequences of different lengths, which need padding.",
}
TYPE_ADVICE = {
    "PIL": "Add v2.ToImage() or ToTensor() to the transforms.",
    "NoneType": "Return a neutral value, or drop such samples.",
    "Path": "Return str(path).",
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
        return f"{wrap(f'{self.family}: {self.message}')}\nRead: {self.lesson}"


def explain(error: str | BaseException) -> Explanation | None:
    """Explain an exception, or its text or traceback. Return None if it is not about batching."""
    if isinstance(error, BaseException):
        error = "".join(traceback.format_exception(error))
    if not isinstance(error, str):
        raise TypeError(f"explain takes text or an exception, but got {error!r}")
    if len(error) > LONGEST:
        raise ValueError(f"explain takes up to {LONGEST:,} characters, but got {len(error):,}")
    text = _tidied(error)
    # The first frames belong to no error yet. The last error raised is the one that was shown.
    before, *raised = _RAISED.split(text)
    messages = [_FRAMES.split(part, maxsplit=1)[0] for part in reversed(raised)] or [before]
    is_collating = bool(_COLLATING.search(text))
    allowed = {
        Where.ANYWHERE: True,
        Where.COLLATING: is_collating,
        Where.NOT_ELSEWHERE: is_collating or not _ELSEWHERE.search(text),
    }
    if raised and not _FRAMES.search(before) and "Traceback" not in before:
        messages.append(before)  # a message, followed by other people's errors
    for message in messages:
        for wording in WORDINGS:
            if allowed[wording.where] and re.search(wording.pattern, message, re.IGNORECASE):
                return _with_details(wording, message)
    return None


def _tidied(text: str) -> str:
    """One line, without what terminals, notebooks, forums and word processors add."""
    text = html.unescape(_COLOUR.sub("", text)).translate(
        str.maketrans("‘’“”", "''\"\"", "`\ufeff")
    )
    text = re.sub(r"\\n(?=[ A-Z])", "\n", text) if "\n" not in text.strip() else text
    text = _PREFIX.sub("", text)
    if "-->" in text:
        text = _NEARBY_SOURCE.sub("", text)
    return " ".join(text.split())


def _with_details(wording: Wording, message: str) -> Explanation:
    detail, lesson = "", wording.lesson
    if shapes := _TWO_SHAPES.search(message):
        first, second = (tuple(map(int, re.findall(r"\d+", shape))) for shape in shapes.groups())
        if first != second:
            detail, lesson = _compare(first, second)
    elif old := _OLD_SIZES.search(message):
        name = {"1": "channels", "2": "height", "3": "width"}.get(old[3])
        detail = f"They have {old[1]} against {old[2]} along a sample's axis {int(old[3]) - 1}"
        detail += f", which for an image is the {name}." if name else "."
    elif wording.family == "unbatchable-type" and (found := _FOUND.search(message)):
        advice = next((text for part, text in TYPE_ADVICE.items() if part in found[1]), "")
        detail = f"Here it is {found[1]}. {advice}"
    return Explanation(wording.family, f"{wording.meaning} {detail}".strip(), lesson)


def _compare(first: Shape, second: Shape) -> tuple[str, str]:
    """Which axes differ and the likely cause, and the section on that cause."""
    field = Field.of([Outline("tensor", "Tensor", shape, "float32") for shape in (first, second)])
    sides = [side for side in first if side > 4]
    faults = list(shape_faults(field, Hints(resized_to=frozenset([min(sides, default=0)]))))
    if len(first) != len(second):
        where = f"have {len(first)} and {len(second)} axes"
    else:
        names = _axis_names(first) if faults[0].cause != "layout" else {}
        axes = [f"axis {axis}{names.get(axis, '')}" for axis in varying([first, second])]
        where = f"differ along {' and '.join(axes)}"
    likely = " ".join(LIKELY[fault.cause] for fault in faults)
    lesson = faults[0].lesson or CAUSES[faults[0].cause]
    return f"{list(first)} and {list(second)} {where}. {likely}", lesson


def _axis_names(shape: Shape) -> dict[int, str]:
    channels = channel_axis(shape)
    if channels is None:
        return {len(shape) - 2: " (the rows)"} if is_table(shape) else {}
    height, width = [axis for axis in range(len(shape)) if axis != channels][-2:]
    return {channels: " (the channels)", height: " (the height)", width: " (the width)"}
