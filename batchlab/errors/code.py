"""The code that goes with an explanation, set to its shapes. The site's `code.js` follows it."""

import re
from pathlib import Path

from batchlab.errors.shapes import Shape

SNIPPETS = Path(__file__).with_name("snippets")
MODES = {1: "L", 3: "RGB", 4: "RGBA"}  # of a photo's file, by its channels
# For an error that quotes no shapes.
BY_SECTION = {
    "01_reproduce_the_errors.ipynb#Count-every-shape": "count_shapes",
    "01_reproduce_the_errors.ipynb#The-same-bug-with-another-message": "count_shapes",
    "03_resize.ipynb#Convert-grayscale-and-RGBA-images-to-RGB": "resize",
    "03_resize.ipynb#Squash-or-letterbox": "resize",
    "05_padding.ipynb#Dynamic-padding": "pad_every_axis",
    "05_padding.ipynb#Pad-segmentation-masks-and-use-ignore_index": "ignore_index",
    "06_custom_collate.ipynb#Move-a-list-batch-to-the-GPU": "move_lists",
    "08_sequences.ipynb#Pad-with-pad_sequence": "pad_one_axis",
    "guides/losses_and_gradients.ipynb#Dice-loss-with-ignore_index": "ignore_index",
}


def code_for_section(lesson: str) -> str:
    return _filled(BY_SECTION.get(lesson, ""))


def code_for_shapes(snippet: str, a: Shape, b: Shape) -> str:
    """Where a snippet does not suit these shapes, one that does takes its place."""
    shapes = str([a, b])
    differing = [axis for axis, (m, n) in enumerate(zip(a, b)) if m != n]
    if snippet == "resize":
        files = [_file_for(a), _file_for(b)]
        if all(files) and 3 in (len(a), len(b)):  # two bare matrices may be masks
            return _filled(snippet, images=f"[{', '.join(files)}]")
        is_size_alone = len(a) == len(b) and all(min(a[n], b[n]) > max(MODES) for n in differing)
        has_bands = len(a) == 3 and len(differing) == 1 and a[differing[0]] == min(a)
        snippet = "pad_every_axis" if is_size_alone and not has_bands else "count_shapes"
    if snippet == "pad_one_axis":
        if len(differing) == 1:
            return _filled(snippet, shapes=shapes, axis=str(differing[0]))
        snippet = "pad_every_axis"
    if snippet == "mix_down":
        return _filled(snippet, shapes=shapes, axis="0" if max(a[0], b[0]) == 2 else "1")
    if snippet == "restore_rows":
        fewer, more = sorted([a, b], key=len)
        if fewer in ((0,), more[1:]) and all(more[1:]):
            return _filled(snippet, shapes=shapes, row=str(more[1:]))
        snippet = "count_shapes"
    return _filled(snippet, shapes=shapes)


def _file_for(shape: Shape) -> str:
    """Code for an image that would load with this shape, if one would."""
    if len(shape) == 2:
        shape = (1, *shape)
    elif len(shape) == 3 and shape[0] not in MODES:
        shape = (shape[2], *shape[:2])
    if len(shape) != 3 or shape[0] not in MODES:
        return ""
    return f'Image.new("{MODES[shape[0]]}", ({shape[2]}, {shape[1]}))'


def _filled(snippet: str, **values: str) -> str:
    """The snippet, with these values in place of those that its names are given."""
    code = (SNIPPETS / f"{snippet}.py").read_text(encoding="utf-8") if snippet else ""
    for name, value in values.items():
        code = re.sub(rf"(?m)^{name} = .*?(?=  #|$)", f"{name} = {value}", code)
    return code
