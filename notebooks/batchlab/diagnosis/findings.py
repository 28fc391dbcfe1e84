"""Gather faults by their root cause, and write each group up with its fix."""

from collections.abc import Mapping, Sequence
from typing import Any

from batchlab.batching.collate import FieldPath
from batchlab.diagnosis.faults import CAUSES, RAGGED, SPATIAL, Fault
from batchlab.diagnosis.report import Finding

MOST_LISTED = 20
SKIPPING = """\
# In the dataset, skip what does not load:
def __iter__(self):
    for record in self.records:
        try:
            sample = self.load(record)
        except Exception as error:
            print("skipped", record, error)
            continue
        if sample is not None:
            yield sample"""
NONE_LOADS = """\
# No sample loads, so the fault is in the dataset's code, such as a path or a missing return.
# This shows the first sample, or its whole traceback:
print(next(iter(dataset)))"""
# What a fix may use, and where that comes from.
IMPORTS = {
    "partial(": "from functools import partial",
    "np.": "import numpy as np",
    "torch.": "import torch",
    "F.interpolate": "import torch.nn.functional as F",
    "Image.Image": "from PIL import Image",
    "ImageOps.": "from PIL import Image, ImageOps",
    "Subset(": "from torch.utils.data import Subset",
    "tv_tensors.": "from torchvision import tv_tensors",
    "v2.": "from torchvision.transforms import v2",
    "TF.": "from torchvision.transforms.v2 import functional as TF",
    "Collate(": "from batchlab import Collate",
    "(pad,": "from batchlab import pad",
}


class Writer:
    """Turns faults, which know samples by their place in the scan, into findings."""

    def __init__(
        self, indices: Sequence[Any], files: Mapping[int, str], is_stream: bool = False
    ) -> None:
        self._indices, self._files, self._is_stream = indices, files, is_stream

    def write(self, faults: list[Fault], dealt_with: Sequence[Fault] = ()) -> list[Finding]:
        """One finding for each root cause, the most serious first."""
        groups = _by_root_cause(faults)
        collate = _collate_code(groups, dealt_with)
        return [self._finding(group, collate) for group in groups]

    def _finding(self, group: list[Fault], collate: str) -> Finding:
        fault, field = group[0], group[0].field
        message = f"{field.code} {fault.message}" if field else fault.message
        followers = dict.fromkeys(f.field.code for f in group if f.field and field)
        if also := list(followers)[1:]:
            more = f" and {len(also) - 5} more" if len(also) > 5 else ""
            message += f" It also affects {', '.join(also[:5])}{more}."
        places = fault.odd
        if all(isinstance(self._indices[place], int) for place in places):
            places = sorted(places, key=self._indices.__getitem__)
        indices = tuple(self._indices[place] for place in places)
        files = tuple(self._files.get(place, "") for place in places)

        lines = list(dict.fromkeys(line for f in group for line in f.edit))
        blocks = [fault.advice] if fault.advice else []
        if lines:
            where = "before you yield `sample`" if self._is_stream else "before you return `sample`"
            blocks.append("\n".join([f"# In the dataset, {where}:", *lines]))
        if any(f.rule for f in group):
            blocks.append(collate)
        code = "\n\n".join(blocks) or self._dropping(indices)
        imports = "\n".join(line for use, line in IMPORTS.items() if use in code)
        return Finding(
            cause=fault.cause,
            field=field.path if field else None,
            indices=indices,
            files=files if any(files) else (),
            message=message,
            fix=f"{imports}\n\n{code}".strip(),
            lesson=fault.lesson or CAUSES[fault.cause],
        )

    def _dropping(self, indices: tuple[Any, ...]) -> str:
        if len(indices) == len(self._indices):
            return NONE_LOADS
        if self._is_stream:
            return SKIPPING
        if len(indices) <= MOST_LISTED:
            broken = "{" + ", ".join(map(repr, indices)) + "}"
        else:
            broken = "set(finding.indices)  # this finding, from report.findings"
        return (
            f"# Mend these samples if you can. To leave them out:\nbroken = {broken}\n"
            "dataset = Subset(dataset, [i for i in range(len(dataset)) if i not in broken])"
        )


def _by_root_cause(faults: list[Fault]) -> list[list[Fault]]:
    groups: list[list[Fault]] = []
    for fault in sorted(faults, key=lambda fault: fault.seriousness):
        root = next((group for group in groups if _follows_from(fault, group)), None)
        if root is None:
            groups.append([fault])
        else:
            root.append(fault)
    return groups


def _follows_from(fault: Fault, group: list[Fault]) -> bool:
    root = group[0]
    if fault.field is None or root.field is None:
        return False
    paths = [member.field.path for member in group if member.field]
    if fault.partner:  # images that are ragged, beside masks that are not
        return (
            root.cause in SPATIAL and fault.partner.path in paths and fault.field.path not in paths
        )
    if fault.odd != root.odd:
        return False
    is_empty = all(0 in fault.field.shapes.get(place, ()) for place in fault.odd)
    if fault.cause == "dtype" and root.cause not in SPATIAL and root.camps:
        return fault.field.path in paths or is_empty or root.cause == "dtype"
    if root.cause == "rank" and fault.cause in RAGGED:
        return is_empty
    is_kin = any(fault.cause in kin and root.cause in kin for kin in (SPATIAL, RAGGED))
    return is_kin or (
        fault.cause == root.cause and (bool(root.camps) or fault.message == root.message)
    )


def _collate_code(groups: list[list[Fault]], dealt_with: Sequence[Fault]) -> str:
    """One collate function for every field that needs it, since a loader takes only one."""
    rules: dict[FieldPath, str] = {}
    # Fields that vary together, such as points and their labels, should travel alike.
    wanted = [
        (f, f.rule and ("list" if g[0].rule == "list" else f.rule)) for g in groups for f in g
    ]
    wanted += [(f, "list" if f.edit else f.rule) for f in dealt_with]
    for fault, rule in wanted:
        if fault.field and rule:
            path = fault.field.path
            # A detector wants each target whole.
            is_target = rule == "list" and len(path) > 1 and fault.field.holders[-1] == "dict"
            path = path[:-1] if is_target and fault.cause in ("count", "rank") else path
            rules[path] = rule if rules.get(path, rule) == rule else "list"
    entries = [
        f"{path[0] if len(path) == 1 and type(path[0]) is not tuple else path!r}: {rule}"
        for path, rule in rules.items()
        if not any(path[:length] in rules for length in range(len(path)))
    ]
    note = " pad gives an object with .data and .mask." * any("(pad," in e for e in entries)
    return f"# Give this to the DataLoader.{note}\ncollate_fn = Collate({{{', '.join(entries)}}})"
