"""Write the lines of code that mend a field."""

from dataclasses import replace

from batchlab.diagnosis.axes import channel_axis
from batchlab.diagnosis.fields import Field


def assign(field: Field, value: str, when: str = "", note: str = "") -> tuple[str, ...]:
    """Statements that set the field to `value`. In `value` and `when`, @ stands for the field."""
    *unfreeze, line = _assignment(field, value.replace("@", field.code))
    line = f"if {when.replace('@', field.code)}:\n    {line}" if when else line
    return (*unfreeze, *([f"# {note}"] if note else []), line)


def _assignment(field: Field, value: str) -> list[str]:
    holder = replace(field, path=field.path[:-1], holders=field.holders[:-1])
    if field.holders[-1:] == ("named tuple",):
        return _assignment(holder, f"{holder.code}._replace({field.path[-1]}={value})")
    is_frozen = field.holders[-1:] == ("tuple",)
    unfreeze = _assignment(holder, f"list({holder.code})") if is_frozen else []
    return [*unfreeze, f"{field.code} = {value}"]


def library(field: Field) -> str:
    return "torch" if field.usual.kind == "tensor" else "np"


def resized(field: Field, size: str, *, is_mask: bool) -> str:
    """An expression for the field at a new height and width, in the layout that it has."""
    shape = field.usual.shape
    channels_last = channel_axis(shape) == len(shape) - 1
    value = "@" if field.usual.kind == "tensor" else "torch.as_tensor(@)"
    value += ".movedim(-1, -3)" if channels_last else ""
    if is_mask:
        value = f"TF.resize(tv_tensors.Mask({value}), {size})"
    elif len(shape) == 2:
        value = f"TF.resize({value}[None], {size})[0]"
    else:
        value = f"TF.resize({value}, {size})"
    return value + (".movedim(-3, -1)" if channels_last else "")


def indexed(axis: int, rank: int, index: str) -> str:
    """An expression that indexes the field along one axis."""
    return f"@[..., {index}]" if 0 < axis == rank - 1 else f"@[{':, ' * axis}{index}]"


def neutral(field: Field) -> str | None:
    """A value that can stand in where the field is missing, if there is an obvious one."""
    usual = field.usual
    if usual.is_array:
        return f"{library(field)}.zeros({usual.shape}, dtype={library(field)}.{usual.dtype})"
    if usual.kind == "number":
        return {"bool": "False", "int64": "0", "float64": "0.0"}.get(
            usual.dtype, f"np.{usual.dtype}(0)"
        )
    return '""' if usual.kind == "text" else None


def tensor_dtype(field: Field) -> str:
    """A dtype that holds every value in the field. An empty one has no say."""
    filled = [outline for outline in field.outlines if 0 not in outline.shape] or [field.usual]
    dtypes = {outline.dtype for outline in filled} - {""}
    if len(dtypes) == 1 and all(outline.is_array for outline in filled):
        return f"torch.{dtypes.pop()}"
    return "torch.float32" if any("float" in dtype for dtype in dtypes) else "torch.int64"
