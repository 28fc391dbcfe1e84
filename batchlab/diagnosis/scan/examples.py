"""Keep the first sample to show each difference, to try a collate function or a fix on later."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any

from batchlab.batching.collate import FieldPath
from batchlab.diagnosis.scan.outline import Outline
from batchlab.diagnosis.scan.samples import count_elements

MOST_VALUES = 4  # of one property of one field, such as its width
MOST_KEPT = 48
MOST_ELEMENTS = 100_000_000  # in all that are kept, so that large samples do not fill the memory


class Novelty:
    def __init__(self) -> None:
        self._seen: dict[Hashable, set[Hashable]] = defaultdict(set)
        self._last: Outline | None = None
        self._count = self._elements = 0

    def is_worth_keeping(self, sample: Any, outline: Outline) -> bool:
        if outline == self._last or self._count >= MOST_KEPT or self._elements >= MOST_ELEMENTS:
            return False
        self._last, is_new = outline, False
        for name, value in _properties(outline, ()):
            seen = self._seen[name]
            if value not in seen and len(seen) < MOST_VALUES:
                seen.add(value)
                is_new = True
        if is_new:
            self._count += 1
            self._elements += count_elements(sample)
        return is_new


def _properties(outline: Outline, path: FieldPath) -> Iterator[tuple[Hashable, Hashable]]:
    """Each way in which samples can differ, with this one's value."""
    keys = tuple(key for key, _ in outline.parts) if outline.kind == "dict" else ()
    yield (path, "type"), (outline.type, outline.dtype, outline.refusal, keys)
    yield (path, "rank"), (len(outline.shape), 0 in outline.shape)
    for axis, size in enumerate(outline.shape):
        yield (path, axis), size
    is_a_collection = outline.type == "list" and len(outline.parts) > MOST_VALUES
    for key, part in outline.parts[: MOST_VALUES if is_a_collection else None]:
        yield from _properties(part, (*path, key))
