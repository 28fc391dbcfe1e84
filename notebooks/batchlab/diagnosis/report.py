"""What `diagnose` returns."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from batchlab.diagnosis import rendering
from batchlab.diagnosis.faults import RAGGED, SPATIAL

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Finding:
    """One root cause.

    Attributes:
        cause: A short name for it, such as "channels".
        field: The path into a sample. `()` is the whole sample, and None is no field.
        indices: The samples at fault, as indices into the dataset or places in the stream.
        files: The file of each of those samples, or nothing if the dataset names none.
        message: What is wrong.
        fix: Code that mends it.
        lesson: The lesson and section that explain it.
    """

    cause: str
    field: tuple[Hashable, ...] | None
    indices: tuple[Any, ...]
    files: tuple[str, ...]
    message: str
    fix: str
    lesson: str


@dataclass(frozen=True)
class Spread:
    """The sizes to plot, and a way to look at a sample again."""

    title: str
    sizes: Mapping[Any, tuple[int, ...]]  # by index: a (height, width), or one length
    preview: Callable[[Any], Any]


@dataclass(frozen=True, repr=False)
class Report:
    """The result of a diagnosis. Print it, or end a notebook cell with it.

    Attributes:
        findings: The faults, the most serious first.
        warnings: What may be intended, in the same form.
        checked: How many samples were read.
    """

    findings: list[Finding]
    warnings: list[Finding]
    checked: int
    _stopped: str = ""
    _summary: Mapping[str, str] = field(default_factory=dict)
    _spread: Spread | None = field(default=None, compare=False)

    @property
    def ok(self) -> bool:
        """Whether there are no findings."""
        return not self.findings

    @property
    def partial(self) -> bool:
        """Whether the scan stopped before the end of the data."""
        return bool(self._stopped)

    def to_dict(self) -> dict[str, Any]:
        """The report as plain data, which `json.dumps` accepts."""
        return {
            "ok": self.ok,
            "checked": self.checked,
            "partial": self.partial,
            "findings": list(map(_plain_finding, self.findings)),
            "warnings": list(map(_plain_finding, self.warnings)),
            "summary": dict(self._summary),
        }

    def plot(self) -> "Figure":
        """Draw the spread of sizes, and the first few samples at fault."""
        from batchlab.diagnosis.plotting import plot  # so that importing batchlab stays quick

        few = [f for f in self.findings + self.warnings if not self._is_spread(f)]
        odd = {
            index: f.cause for f in reversed(few) for index in f.indices if isinstance(index, int)
        }
        return plot(self._spread, odd)

    def __repr__(self) -> str:
        return rendering.as_text(self._verdict(), self._entries(), self._summary)

    def _repr_html_(self) -> str:
        return rendering.as_html(self._verdict(), self.ok, self._entries(), self._summary)

    def _verdict(self) -> str:
        found = f"{rendering.plural(len(self.findings), 'fault')}" if self.findings else "No fault"
        warned = f", and {rendering.plural(len(self.warnings), 'warning')}" if self.warnings else ""
        stopped = f" The scan is partial: {self._stopped}." if self._stopped else ""
        return f"{found} in {rendering.plural(self.checked, 'sample')}{warned}.{stopped}"

    def _is_spread(self, finding: Finding) -> bool:
        """Whether the samples differ all round, so that none of them is the odd one."""
        is_shape = finding.cause in SPATIAL + RAGGED
        return is_shape and len(finding.indices) > max(self.checked / 2, rendering.MOST_SAMPLES)

    def _samples(self, finding: Finding) -> list[str]:
        if len(finding.indices) == self.checked > 1:
            return [f"all {self.checked:,}"]
        if self._is_spread(finding):
            return [f"most of them ({len(finding.indices):,} of {self.checked:,})"]
        return rendering.list_samples(finding.indices, finding.files)

    def _entries(self) -> list[rendering.Entry]:
        return [
            rendering.Entry(
                f"{label} {number}: {f.cause}",
                f.message,
                self._samples(f),
                f.fix,
                f.lesson,
            )
            for label, findings in (("Fault", self.findings), ("Warning", self.warnings))
            for number, f in enumerate(findings, start=1)
        ]


def _plain_finding(finding: Finding) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, tuple | list):
            return list(map(plain, value))
        return value if value is None or type(value) in (str, int) else repr(value)

    return {name: plain(value) for name, value in vars(finding).items()}
