"""Step 4: try a fix on a few real samples, and look again until they end in sound batches."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import MISSING, dataclass, field, fields
from typing import Any

from batchlab import fixes
from batchlab.diagnosis.causes import CAUSES, look_up
from batchlab.diagnosis.evidence import Evidence
from batchlab.diagnosis.mismatches import Places
from batchlab.diagnosis.scan.loader import Batching, Source
from batchlab.diagnosis.scan.reader import MOST_KEPT, Job, Result, is_novel
from batchlab.diagnosis.scan.scan import Scan
from batchlab.diagnosis.survey import Survey
from batchlab.diagnosis.verdict import Judge
from batchlab.fixes.edits import Edit, Step
from batchlab.fixes.fields import path_of
from batchlab.fixes.joins import Join

MOST_LOOKS = 14


@dataclass
class Fix:
    steps: tuple[Step, ...]
    tried: int  # samples
    uncovered: list[Evidence] = field(default_factory=list)  # faults behind the first ones


@dataclass
class Trial:
    source: Source
    first: Survey
    run: Callable[[Job], Result]
    keeps_pixels: bool = False
    looks: int = 0
    obstacle: Evidence | None = None  # a fault behind the others, which only the user can mend

    def find(self, faults: list[Evidence], steps: tuple[Step, ...] = ()) -> Fix | None:
        """Steps after which no fault is left, or None."""
        options = [self._options(e) for e in faults]
        if not all(options):
            stuck = faults[options.index([])]
            self.obstacle = self.obstacle or (stuck if steps and stuck.at.outlines else None)
            return None
        for level in range(max(map(len, options))):
            chosen = [own[min(level, len(own) - 1)] for own in options]
            new = [step for step in _next_steps(faults, chosen) if step not in steps]
            if not new or self.looks >= MOST_LOOKS:
                continue
            tried, left = self._look((*steps, *new))
            if left is None:
                continue
            if fix := self.find(left, (*steps, *new)) if left else Fix((*steps, *new), tried):
                fix.uncovered[:0] = left
                return fix
        return None

    def _options(self, e: Evidence) -> list[list[Step]]:
        resizing = fixes.Resize | fixes.Letterbox
        if any(isinstance(s, Join | fixes.PadSamples) and s.field == e.field for s in e.steps):
            return []  # that way of joining it has failed
        options = [o for o in look_up(e).options(e) if all(map(_can_be_written, o))]
        return [o for o in options if not (self.keeps_pixels and isinstance(o[0], resizing))]

    def _look(self, steps: tuple[Step, ...]) -> tuple[int, list[Evidence] | None]:
        """How many samples were tried, and the faults that are left. None if a step raised."""
        self.looks += 1
        scan, indices = Scan(), self.first.scan.indices
        batches, batching = self._batches(steps)
        for batch in batches:
            scan.add(self.run(Job([indices[place] for place in batch], steps, study=True)))
        scan.planned = [scan.places(indices[place] for place in batch) for batch in batches]
        if scan.errors or not batches:
            return 0, None
        survey = Survey(scan, range(len(scan.indices)), self.first)
        facts = Judge(self.source, survey, self.run, batching, steps).facts()
        left = [
            Evidence(f, survey, self.source, self.first, steps) for f in facts if not f.is_warning
        ]
        return len(scan.indices), in_order(left)

    def _batches(self, steps: tuple[Step, ...]) -> tuple[list[Places], Batching]:
        """Batches that hold a sample of every sort, as the fixed loader could make them."""
        scan, source = self.first.scan, self.source
        skipped = {*scan.places(i for s in steps if isinstance(s, fixes.Skip) for i in s.indices)}
        usable = [p for p in self.first.places if scan.outlines[p] and p not in skipped]
        usable = [p for p in usable if p in scan.kept] if source.is_stream else usable
        failed = next((batch for batch, did in scan.collated if did.error), [])
        chosen = list(
            dict.fromkeys(
                [*self._varied(usable), *(p for p in failed[:16] if p in {*usable}), *usable[:2]]
            )
        )
        if source.batching is Batching.PLANNED:
            planned = [[p for p in batch if p not in skipped] for batch in scan.planned]
            own = [next((batch for batch in planned if place in batch), []) for place in chosen]
            return [list(b) for b in dict.fromkeys(map(tuple, own)) if b][:16], source.batching
        groups = defaultdict(list)
        paths = [path_of(f) for s in steps if isinstance(s, fixes.GroupByShape) for f in s.fields]
        for place in chosen:
            groups[tuple(self.first.leaves[path].shapes.get(place) for path in paths)].append(place)
        size = min(source.batch_size, 16)
        batches = [
            (g * size)[at : at + size] for g in groups.values() for at in range(0, len(g), size)
        ]
        return batches, Batching.PLANNED if paths else source.batching

    def _varied(self, usable: Places) -> Iterator[int]:
        """A sample for each value of each property, and the smallest and largest of each field."""
        seen: dict[Any, set[Any]] = {}
        firsts = {self.first.scan.outlines[place]: place for place in reversed(usable)}
        novel = (
            p
            for o, p in sorted(firsts.items(), key=lambda item: item[1])
            if o and is_novel(o, seen)
        )
        yield from (place for place, _ in zip(novel, range(MOST_KEPT)))
        for leaf in list(self.first.leaves.values())[:MOST_KEPT]:
            if present := [place for place in firsts.values() if place in leaf.shapes]:
                yield from (extreme(present, key=leaf.shapes.__getitem__) for extreme in (min, max))


def in_order(faults: list[Evidence]) -> list[Evidence]:
    """The most serious first. Among sizes or lengths, fields keep their order."""
    alike = {"orientation": "size", "short-edge": "size", "length": "count"}
    causes = [look_up(e).cause for e in faults]
    ranks = [list(CAUSES).index(alike.get(cause, cause)) for cause in causes]
    return [e for _, e in sorted(zip(ranks, faults), key=lambda pair: pair[0])]


def _next_steps(faults: list[Evidence], chosen: list[list[Step]]) -> list[Step]:
    """The steps that are safe to take together. What they leave is found at the next look."""
    whole = [steps for steps in chosen if isinstance(steps[0], fixes.Skip | fixes.DefaultCollate)]
    by_field: dict[Any, list[Step]] = {}
    for e, steps in zip(faults, chosen):
        by_field.setdefault(e.at.path, steps)
    edits = [steps for steps in by_field.values() if isinstance(steps[0], Edit)]
    moves = [
        s for s in edits if isinstance(s[0], fixes.Resize | fixes.Letterbox | fixes.ResizeMask)
    ]
    groups = [steps for steps in chosen if isinstance(steps[0], fixes.GroupByShape)]
    # A resize moves other fields too, so it comes after their own edits, and alone.
    stage = (
        whole or [s for s in edits if s not in moves] or moves[:1] or groups or by_field.values()
    )
    return list(dict.fromkeys(step for steps in stage for step in steps))


def _arguments(step: Any) -> dict[str, Any]:
    """Its arguments as they are written: by name only if they have a default."""
    given = [(f, getattr(step, f.name)) for f in fields(step)]
    return {
        f.name if f.default is not MISSING else str(n): v
        for n, (f, v) in enumerate(given)
        if v != f.default
    }


def _can_be_written(step: Step) -> bool:
    """Whether its arguments read back from their text, as a key that is an object would not."""
    try:
        return all(ast.literal_eval(repr(value)) == value for value in _arguments(step).values())
    except (ValueError, SyntaxError):
        return False


def code(steps: tuple[Step, ...]) -> str:
    """The block to paste. `fixed_loader` runs this very text."""
    lines = []
    for step in steps:
        written = [ascii(v) if n.isdigit() else f"{n}={v!a}" for n, v in _arguments(step).items()]
        effect = "a plain tensor" if getattr(step, "plain", False) else step.__doc__
        lines.append(f"    fixes.{type(step).__name__}({', '.join(written)}),  # {effect}\n")
    return f"from batchlab import fixes\nloader = fixes.apply(\n    loader,\n{''.join(lines)})"
