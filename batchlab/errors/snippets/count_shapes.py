"""Find which field differs, and in which samples."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import torch

shapes = [(11, 4), (9, 4)]
dataset = [{"x": torch.ones(shape), "label": 0} for shape in shapes]  # put your own here


def fields(value: Any, name: str = "sample") -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for key, part in value.items():
            yield from fields(part, f"{name}[{key!r}]")
    elif isinstance(value, tuple | list):
        yield f"len({name})", str([len(value)])
        for position, part in enumerate(value[:8]):
            yield from fields(part, f"{name}[{position}]")
    else:
        yield name, str(list(value.shape)) if hasattr(value, "shape") else type(value).__name__


indices: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
for index in range(len(dataset)):
    for name, shape in fields(dataset[index]):
        indices[name][shape].append(index)

for name, found in indices.items():
    if len(found) > 1:
        first, second, *_ = found
        print(
            f"{name} is {first} in samples {found[first][:5]}, and {second} in {found[second][:5]}."
        )
        print("For its fix, have this line explained:")
        print(
            f"stack expects each tensor to be equal size, but got {first} at entry 0 and {second}"
        )
