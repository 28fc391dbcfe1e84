"""Faults in what a field holds: its type, its keys and its dtype."""

from collections.abc import Iterator

from batchlab.diagnosis import edits
from batchlab.diagnosis.axes import channel_axis
from batchlab.diagnosis.faults import Fault
from batchlab.diagnosis.fields import Field, Places, commonest, others, tally

STAND_IN = "Choose a value that means 'missing' to your model."

# For each flaw: its cause, what to say, the mended value, and the test for a value that needs it.
FLAWS = {
    "image": ("type", "is a Pillow image, which cannot be stacked.",
              "TF.to_dtype(TF.to_image(@), scale=True)", "isinstance(@, Image.Image)"),
    "path": ("type", "is a path, which default_collate refuses.", "str(@)", ""),
    "record": ("type", "is a {}, and default_collate refuses dataclasses.",
               "vars(@)", "not isinstance(@, dict)"),
    "byte order": ("dtype", "is an {}, in a byte order that torch cannot read.",
                   '@.astype(@.dtype.newbyteorder("="))', ""),
    "strides": ("strides", "is an array that runs backwards through memory, as one does after "
                "[::-1] or np.flip. A tensor cannot.", "@.copy()", ""),
    "grad": ("type", "requires a gradient, so a worker cannot stack it.", "@.detach()", ""),
    "object": ("type", "has the type {}, which default_collate refuses.", "", ""),
    "unreadable": ("type", "cannot be read: it is {}.", "", ""),
    "none": ("none", "is None, which the loader neither skips nor stacks.", "", ""),
}  # fmt: skip


def flaws(field: Field) -> Iterator[Fault]:
    """Values that `default_collate` refuses in any company."""
    sound = field.where(lambda outline: not outline.flaw)
    for flaw, places in field.grouped(lambda outline: outline.flaw).items():
        if not flaw:
            continue
        cause, message, value, when = FLAWS[flaw]
        name = next(outline.type for outline in field.outlines if outline.flaw == flaw)
        note = ""
        if flaw == "none" and field.path and sound.outlines:
            value, when, note = edits.neutral(sound) or "", "@ is None", STAND_IN
        edit = edits.assign(field, value, when, note) if value else ()
        must_go = flaw == "unreadable" or (flaw == "none" and not field.path)
        rule = "" if edit or must_go else "list"
        yield Fault(
            cause, field, sorted(places), message.format(name), edit, rule, aspects=["kind"]
        )


def mixed_kinds(field: Field) -> Iterator[Fault]:
    kinds = field.grouped(lambda outline: outline.kind)
    if len(kinds) == 1:
        return
    usual = field.where(lambda outline: outline.kind == commonest(kinds)).usual
    if all(
        outline.dtype not in ("", "text") or outline.shape == (0,) for outline in field.outlines
    ):
        value = f"torch.as_tensor(@, dtype={edits.tensor_dtype(field)})"
    elif usual.kind == "text" and {o.dtype for o in field.outlines} == {"", "float64"}:
        value = '@ if isinstance(@, str) else ""'  # pandas reads an empty cell as NaN
    elif set(kinds) == {"text", "number"}:
        value = (
            f"{'str' if usual.kind == 'text' else 'float' if 'float' in usual.dtype else 'int'}(@)"
        )
    else:
        value = ""
    yield Fault(
        "type",
        field,
        others(kinds),
        f"has different types: {tally(field.grouped(lambda outline: outline.type))}. "
        "The first sample of a batch decides how all are joined.",
        edits.assign(field, value) if value else (),
        "" if value else "list",
        camps=kinds.values(),
        aspects=["kind"],
    )


def mixed_contents(field: Field, contents: dict[str, Places]) -> Fault:
    message = f"is a list that holds different things: {tally(contents)}."
    return Fault("type", field, others(contents), message, rule="list", camps=contents.values())


def missing_key(holder: Field, part: Field) -> Iterator[Fault]:
    having = {place for places in part.outlines.values() for place in places}
    lacking = [place for place in holder.shapes if place not in having]
    if not lacking:
        return
    odd = sorted(having if len(having) < len(lacking) else lacking)
    key, stand_in = part.path[-1], edits.neutral(part)
    if holder.usual.kind != "dict":
        result = "Every sample must have equally many parts."
        if stand_in and len(having) > len(lacking):
            edit = edits.assign(holder, f"[*@, {stand_in}]", f"len(@) == {key}", STAND_IN)
        else:
            fewest = min(outline.shape[0] for outline in holder.outlines)
            edit = edits.assign(holder, f"@[:{fewest}]", note="This drops the extra parts.")
    else:
        action = f"setdefault({key!r}, {stand_in})" if stand_in else f"pop({key!r}, None)"
        edit = (*([f"# {STAND_IN}"] if stand_in else []), f"{holder.code}.{action}")
        result = "A batch raises KeyError if its first sample has it, and silently drops it if not."
    message = f"is present in {len(having):,} and missing in {len(lacking):,}. {result}"
    yield Fault("keys", part, odd, message, edit, camps=[list(having), lacking], aspects=["key"])


def mixed_dtypes(field: Field) -> Iterator[Fault]:
    dtypes = field.grouped(lambda outline: outline.dtype)
    if len(dtypes) == 1:
        return
    dtype = edits.tensor_dtype(field)
    edit = edits.assign(field, f"torch.as_tensor(@, dtype={dtype})")
    if "uint8" in dtypes and "float" in dtype and channel_axis(field.usual.shape) is not None:
        value = "TF.to_dtype(torch.as_tensor(@), torch.float32, scale=True)"
        edit = edits.assign(field, value, note="This also scales bytes to the range 0 to 1.")
    result = (
        "If a worker stacks them, it casts all to the first one's, which raises or changes values."
        if field.usual.is_array
        else "A batch's dtype then depends on which samples it holds."
    )
    message = f"has different dtypes: {tally(dtypes)}. {result}"
    yield Fault("dtype", field, others(dtypes), message, edit, "", "", dtypes.values(), ["dtype"])


def mixed_box_formats(field: Field) -> Iterator[Fault]:
    formats = field.where(lambda outline: " in " in outline.type).grouped(lambda o: o.type)
    if len(formats) > 1:
        wanted = commonest(formats).rpartition(" ")[2]
        yield Fault(
            "layout",
            field,
            others(formats),
            f"has different box formats: {tally(formats)}. Stacking forgets which is which.",
            edits.assign(field, f'TF.convert_bounding_box_format(@, new_format="{wanted}")'),
            camps=formats.values(),
            lesson="02_default_collate.ipynb#Boxes-and-masks-lose-their-type",
        )


def transposed(field: Field) -> Fault:
    length, is_text = field.usual.shape[0], field.usual.dtype == "text"
    value = f"torch.tensor(@, dtype={edits.tensor_dtype(field)})"
    return Fault(
        "transposed-list",
        field,
        sorted(field.shapes),
        f"is a plain {field.usual.type} of {length}. A batch gets {length} entries, "
        "one for each position, and not one row for each sample.",
        () if is_text else edits.assign(field, value),
        "list" if is_text else "",
        may_be_intended=field.usual.shape in [(1,), (2,)] or field.is_named("size|shape"),
    )
