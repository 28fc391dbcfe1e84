"""What `diagnose` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from batchlab.diagnosis.report import render
from batchlab.diagnosis.report.finding import Finding
from batchlab.errors.text import plural

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from torch.utils.data import DataLoader

MOST_ENTRIES = 12  # findings that are printed. The rest would only scroll the first out of view.


class Spread(NamedTuple):
    """What a report's figure is drawn from."""

    title: str
    sizes: Mapping[int, tuple[int, ...]]  # by index: a (height, width), or one length
    pictures: Mapping[int, Any]  # of some samples at fault: an array, an image or a path


@dataclass(frozen=True, repr=False)
class Report:
    """The result of a diagnosis. Print it, or end a notebook cell with it.

    Attributes:
        findings: The faults, the most serious first.
        warnings: What may be intended, in the same form.
        checked: How many samples were read.
        fix: A block to paste below `loader = ...`, in plain PyTorch. It is empty if there is no
            fault, or if one must be fixed in your own code.
        loop_changes: What your loop must change if you paste it.
    """

    findings: list[Finding]
    warnings: list[Finding]
    checked: int
    _stopped: str = ""
    _summary: Mapping[str, str] = field(default_factory=dict)
    _spread: Spread | None = field(default=None, compare=False)
    fix: str = ""
    _blocks: tuple[render.Block, ...] = ()  # to show below the findings
    _names: Mapping[str, Any] | None = field(default=None, compare=False)  # that `fix` needs
    loop_changes: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether there are no findings."""
        return not self.findings

    @property
    def partial(self) -> bool:
        """Whether the scan stopped before the end of the data."""
        return bool(self._stopped)

    def fixed_loader(self) -> "DataLoader[Any] | None":
        """The loader that `fix` builds, if it builds one. Your own is left as it is."""
        if not self.fix or self._names is None:
            return None
        names = dict(self._names)
        exec(self.fix, names)
        loader: DataLoader[Any] = names["loader"]
        return loader

    def to_dict(self) -> dict[str, Any]:
        """The report as plain data, which `json.dumps` accepts."""
        return {
            "ok": self.ok,
            "checked": self.checked,
            "partial": self.partial,
            "findings": _plain(self.findings),
            "warnings": _plain(self.warnings),
            "summary": dict(self._summary),
            "fix": self.fix,
            "loop_changes": list(self.loop_changes),
        }

    def plot(self) -> "Figure":
        """Draw the spread of sizes, and the first few samples at fault."""
        from batchlab.diagnosis.report.plot import plot  # matplotlib is slow to import

        entries = reversed(self.findings + self.warnings)
        odd = {i: f.cause for f in entries for i in f.indices if isinstance(i, int)}
        return plot(self._spread, odd)

    def __repr__(self) -> str:
        return render.as_text(self._page())

    def _repr_html_(self) -> str:
        return render.as_html(self._page(), self.ok)

    def _page(self) -> render.Page:
        found = plural(len(self.findings), "fault") if self.findings else "No fault"
        warned = f", and {plural(len(self.warnings), 'warning')}" if self.warnings else ""
        stopped = f" The scan is partial: {self._stopped}." if self._stopped else ""
        entries = [
            (f"{label} {n}: {f.cause}", self._samples(f), f)
            for label, findings in (("Fault", self.findings), ("Warning", self.warnings))
            for n, f in enumerate(findings, start=1)
        ]
        verdict = f"{found} in {plural(self.checked, 'sample')}{warned}.{stopped}"
        more = f"{len(entries) - MOST_ENTRIES:,} are in report.findings and report.warnings"
        notes = {"More": more, **self._summary} if len(entries) > MOST_ENTRIES else self._summary
        return render.Page(verdict, entries[:MOST_ENTRIES], self._blocks, notes)

    def _samples(self, finding: Finding) -> str:
        if len(finding.indices) == self.checked > 1:
            return f"all {self.checked:,}"
        return render.list_samples(finding.indices, finding.files)


def _plain(value: Any) -> Any:
    if isinstance(value, Finding):
        return {name: _plain(part) for name, part in vars(value).items()}
    if isinstance(value, tuple | list):
        return list(map(_plain, value))
    return value if value is None or type(value) in (str, int) else repr(value)
