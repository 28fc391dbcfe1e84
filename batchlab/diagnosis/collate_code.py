"""Write a collate function that applies the fixes, and say what it changes for the loop."""

import re
from collections.abc import Iterator, Mapping, Sequence
from textwrap import indent
from typing import Any, NamedTuple

from batchlab.batching.collate import FieldPath
from batchlab.diagnosis.field import Field
from batchlab.diagnosis.remedies import Fix
from batchlab.errors.text import first_few, plural

MOST_SPELLED_OUT = 8  # keys of a dict. The other columns of a wider one share a line.
IMPORTS = {
    "pad_sequence(": "from torch.nn.utils.rnn import pad_sequence",
    "default_collate(": "from torch.utils.data import default_collate",
    "v2.": "from torchvision.transforms import v2",
}
PAD_TO_LARGEST = """\
def pad_to_largest(tensors, fill=0):
    largest = [max(sizes) for sizes in zip(*(tensor.shape for tensor in tensors))]
    padded = tensors[0].new_full((len(tensors), *largest), fill)
    for row, tensor in zip(padded, tensors):
        row[tuple(slice(size) for size in tensor.shape)] = tensor
    return padded"""


class Extra(NamedTuple):
    """The lengths or the mask of a padded field."""

    key: str | int  # in the batch
    code: str


def is_literal(key: Any) -> bool:
    """Whether its repr is code that gives it back."""
    return type(key) in (str, int) or (type(key) is tuple and all(map(is_literal, key)))


class Collator:
    def __init__(self, fixes: Mapping[FieldPath, Sequence[Fix]], whole: Field) -> None:
        self._whole, self._fixes = whole, _with_whole_targets(fixes)
        self._above = {path[:depth] for path in self._fixes for depth in range(len(path))}
        self._is_dict = () in self._above and whole.usual.kind == "dict"
        # A sample that is one array, or a named tuple, has no room for another part.
        self._has_room = () in self._above and whole.usual.type != "named tuple"
        self._lines: list[str] = []
        self._names: set[str] = set()
        self._extras: dict[FieldPath, Extra] = {}
        self._result = self._joined(whole)

    def code(self) -> str:
        result = self._result
        if self._extras and not self._has_room:
            result = _bracketed(
                "(", [result, *(extra.code for extra in self._extras.values())], ")"
            )
        body = "\n".join([*self._lines, f"return {result}"])
        functions = [PAD_TO_LARGEST] if "pad_to_largest(" in body else []
        functions.append(f"def fixed_collate(samples):\n{indent(body, '    ')}")
        imports = ["import torch", *(line for use, line in IMPORTS.items() if use in body)]
        return "\n\n\n".join(["\n".join(imports), *functions])

    def loop_changes(self) -> list[str]:
        return list(dict.fromkeys(self._loop_changes()))

    def _joined(self, at: Field) -> str:
        """The expression for this field of the batch."""
        if at.path in self._fixes:
            return self._fixed(at)
        if at.path not in self._above:
            return f"default_collate({self._column(at)})"

        parts, kind = list(at.parts()), at.usual.type
        first = f"samples[0]{self._steps_to(at.path)}"
        if at.usual.kind == "dict":
            entries = self._entries(parts, self._steps_to(at.path))
        else:
            entries = [self._joined(part) for part in parts]
        if not at.path and self._has_room:
            extras = self._extras.values()
            entries += [f"{e.key!r}: {e.code}" if self._is_dict else e.code for e in extras]
        if kind == "named tuple":
            return _bracketed(f"type({first})(", entries, ")")
        if at.usual.kind == "list":
            return _bracketed("[", entries, "]")
        # A tokenizer's own mapping has a .to(), which the loop may call.
        is_plain = kind != "BatchEncoding"
        return _bracketed(
            "{" if is_plain else f"type({first})({{", entries, "}" if is_plain else "})"
        )

    def _entries(self, parts: list[Field], steps: str) -> list[str]:
        are_literal = all(is_literal(part.path[-1]) for part in parts)
        if len(parts) <= MOST_SPELLED_OUT and are_literal:
            return [f"{part.path[-1]!r}: {self._joined(part)}" for part in parts]
        changed = [part for part in parts if part.path in self._fixes or part.path in self._above]
        keys = [part.path[-1] for part in changed]
        rest = (
            f"**{{\n    key: default_collate([sample{steps}[key] for sample in samples])\n"
            f"    for key in samples[0]{steps}\n    if key not in {keys!r}\n}}"
        )
        return [*(f"{part.path[-1]!r}: {self._joined(part)}" for part in changed), rest]

    def _steps_to(self, path: FieldPath) -> str:
        """The code that leads from a sample, or from a batch, to this field."""
        code, outline = "", self._whole.usual
        for key in path:
            code += f".{key}" if outline.type == "named tuple" else f"[{key!r}]"
            outline = dict(outline.parts).get(key, outline)
        return code

    def _column(self, at: Field) -> str:
        return f"[sample{self._steps_to(at.path)} for sample in samples]"

    def _fixed(self, at: Field) -> str:
        fixes = self._fixes[at.path]
        join, steps = _join_of(fixes), dict.fromkeys(step for fix in fixes for step in fix.steps)
        values = self._column(at) if at.path else "samples"
        if not steps and join.join == "list":
            return values
        name = self._new_name(at.path)
        self._lines.append(f"{name} = {values}")
        self._lines += [f"{name} = [{step} for value in {name}]" for step in steps]
        if join.join != "pad":
            return name if join.join == "list" else f"default_collate({name})"

        if join.extra:
            code = _extra_code(name, fixes)
            self._extras[at.path] = Extra(self._new_key(at.path, join.extra), code)
        return _padded(name, fixes, join.fill)

    def _new_name(self, path: FieldPath) -> str:
        """Its prefix keeps a key such as "torch" or "for" from meaning anything."""
        word = re.sub(r"\W+", "_", str(path[-1]), flags=re.ASCII).strip("_") if path else "samples"
        name = f"field_{word}" if word[:1].isdigit() else f"all_{word[:30]}"
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name

    def _new_key(self, path: FieldPath, extra: str) -> str | int:
        if not self._is_dict:
            return len(self._extras) + (len(self._whole.usual.parts) if self._has_room else 1)
        key = extra if extra == "attention_mask" else f"{path[-1]}_{extra}"
        taken = {*dict(self._whole.usual.parts), *(other.key for other in self._extras.values())}
        while key in taken:
            key += "_"
        return key

    def _in_batch(self, path: FieldPath) -> str:
        is_wrapped = self._extras and not self._has_room
        return ("batch[0]" if is_wrapped else "batch") + self._steps_to(path)

    def _loop_changes(self) -> Iterator[str]:
        """Each is a sentence, and below it any lines of code."""
        joins = {path: _join_of(fixes) for path, fixes in self._fixes.items()}
        if lists := [self._in_batch(path) for path in joins if joins[path].join == "list"]:
            now = "is now a list" if len(lists) == 1 else "are now lists"
            yield (
                f"{first_few(lists, 4)} {now}, with one entry for each sample. Where your "
                "code takes a whole batch, give it the entries one at a time.\n"
                f"for value in {lists[0]}: ..."
            )
        if self._extras and not self._is_dict:
            yield f"A batch has {plural(len(self._extras), 'more part')} to unpack, at its end."
        for path, fixes in self._fixes.items():
            yield from (fix.loop for fix in fixes if fix.loop)
            if joins[path].fill:
                yield _ignoring(self._in_batch(path), joins[path].fill)
            elif joins[path].extra in ("lengths", "mask"):
                yield _masking(self._in_batch(path), f"batch[{self._extras[path].key!r}]", fixes)


def _ignoring(field: str, fill: int) -> str:
    return (
        f"{field} is int64, and padded with {fill}. Tell the loss so. Give any other loss or "
        "metric only the real positions.\n"
        f"loss = cross_entropy(outputs, {field}, ignore_index={fill})\n"
        f"real = {field} != {fill}"
    )


def _masking(field: str, extra: str, fixes: Sequence[Fix]) -> str:
    """It selects, since a product with a mask can broadcast wrongly, and passes a NaN on."""
    fix, axis = _join_of(fixes), _axes(fixes)[0] + 1
    real, select = f"real = {extra}  # of the same shape", "[real]"
    if fix.extra == "lengths":
        real = f"real = torch.arange({field}.shape[{axis}]) < {extra}[:, None]  # [batch, steps]"
        select = select if axis == 1 else f".movedim({axis}, 1)[real]"
    if fix.is_a_target:
        where, use = "the loss", f"loss = loss_fn(outputs{select}, {field}{select})"
    else:
        where = "every mean, pooling, attention, RNN and loss"
        use = f"real_values = {field}{select}"
    sentence = f"{field} is padded with zeros, which count as data unless {where} leaves them out."
    return "\n".join([sentence, real, use])


def _join_of(fixes: Sequence[Fix]) -> Fix:
    """The one that decides how the field is joined."""
    return max(fixes, key=lambda fix: ("stack", "pad", "list").index(fix.join))


def _axes(fixes: Sequence[Fix]) -> tuple[int, ...]:
    """Those to pad, once a tokenizer's extra axis is off."""
    lost = any("value[0]" in fix.steps for fix in fixes)
    return tuple(axis - lost for axis in _join_of(fixes).axes)


def _extra_code(name: str, fixes: Sequence[Fix]) -> str:
    extra = _join_of(fixes).extra
    if extra == "lengths":
        return f"torch.tensor([value.shape[{_axes(fixes)[0]}] for value in {name}])"
    dtype = "torch.bool" if extra == "mask" else "torch.int64"
    return _padded(f"[torch.ones(value.shape, dtype={dtype}) for value in {name}]", fixes)


def _padded(values: str, fixes: Sequence[Fix], fill: int = 0) -> str:
    if _axes(fixes) == (0,):
        return (
            f"pad_sequence({values}, batch_first=True{f', padding_value={fill}' if fill else ''})"
        )
    return f"pad_to_largest({values}{f', fill={fill}' if fill else ''})"


def _with_whole_targets(fixes: Mapping[FieldPath, Sequence[Fix]]) -> dict[FieldPath, Sequence[Fix]]:
    """A target whose fields only go into lists stays a dict for each sample, for detectors."""
    has_other_fix = {p[:1] for p in fixes if any(f.steps or f.join != "list" for f in fixes[p])}
    return {path if path[:1] in has_other_fix else path[:1]: found for path, found in fixes.items()}


def _bracketed(opening: str, entries: list[str], closing: str) -> str:
    inside = "".join(f"{entry},\n" for entry in entries)
    return f"{opening}\n{indent(inside, '    ')}{closing}"
