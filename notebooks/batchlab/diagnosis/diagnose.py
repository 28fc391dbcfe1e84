"""The four steps of a diagnosis, in order: observe, guess roles, look up causes, try the fix."""

import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch.utils.data import DataLoader
from tqdm.auto import tqdm

from batchlab.batching.arguments import whole_number
from batchlab.diagnosis import loader_facts
from batchlab.diagnosis.causes import look_up
from batchlab.diagnosis.evidence import Evidence
from batchlab.diagnosis.folder import diagnose_folder
from batchlab.diagnosis.report.report import Report
from batchlab.diagnosis.report.write import write_report
from batchlab.diagnosis.scan.loader import Batching, Source
from batchlab.diagnosis.scan.reader import Job, Pool, Reader, Result
from batchlab.diagnosis.scan.scan import Scan, read_all
from batchlab.diagnosis.scan.state import preserved
from batchlab.diagnosis.survey import Survey
from batchlab.diagnosis.trial import Trial, in_order
from batchlab.diagnosis.verdict import Judge
from batchlab.errors.text import wrap

Run = Callable[[Job], Result]


def diagnose(source: Any, *, limit: int | None = None, progress: bool = True) -> Report:
    """Find which samples break batching, why, and what to change.

    It reads the whole dataset, in the loader's workers if it has any. An interrupt returns what was
    found so far.

    Args:
        source: A `DataLoader`, judged as it is configured; a dataset, judged as if it were batched
            by default; or a folder of images, of which only the headers are read.
        limit: The most samples to read. A stream with no length stops at 100,000 by default.
        progress: Whether a long scan shows a progress bar, and its first fault as it is found.
    """
    limit = None if limit is None else whole_number("limit", limit)
    if isinstance(source, str | os.PathLike):
        return diagnose_folder(Path(os.path.expanduser(source)), limit, progress)  # noqa: PTH111 ("~data")
    if isinstance(source, DataLoader):
        loader = getattr(source, "base_dataloader", source)  # accelerate wraps the real one
        data = Source(loader.dataset, loader)
    elif isinstance(source, type | bytes) or not (
        hasattr(source, "__getitem__") or isinstance(source, Iterable)
    ):
        raise TypeError(f"diagnose takes a DataLoader, a dataset or a folder, but got {source!r}")
    else:
        data = Source(source)

    with preserved(data.dataset, data.loader), _quiet():
        set_up = data.spawn_errors()  # before anything is opened
        with closing(data.pool()) as pool:
            run = _runner(pool)
            scan = read_all(data, pool, limit, progress, lambda scan: _announce(data, scan))
            if not scan.outlines and not scan.stopped:
                raise ValueError(
                    f"there is nothing to check: this {type(source).__name__} is empty"
                )
            if data.is_stream:
                run = _runner(Pool(Reader(scan.kept, data.collate)))
            survey, found = _judge(data, scan, run, set_up)
            faults = [e for e in found if not e.fact.is_warning]
            trial = Trial(data, survey, run)
            fix = trial.find(faults) if faults and not scan.crash else None
            whole = None
            if fix and any(type(step).__name__ in ("Resize", "Letterbox") for step in fix.steps):
                whole = Trial(data, survey, run, keeps_pixels=True).find(faults)
        return write_report(data, survey, found, (fix, whole), trial.obstacle)


@contextmanager
def _quiet() -> Iterator[None]:
    """Some libraries log whole tensors at each batch that fails, and many fail here on purpose."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)


def _runner(pool: Pool) -> Run:
    def run(job: Job) -> Result:
        [result] = pool.run([job])
        return result

    return run


def _judge(
    source: Source, scan: Scan, run: Run, set_up: dict[str, str]
) -> tuple[Survey, list[Evidence]]:
    """What counts against the samples that the loader draws. The others can only be warned of."""
    everything = range(len(scan.indices))
    drawn = {*everything} - scan.undrawn
    survey, batching = Survey(scan, sorted(drawn)), source.batching
    if source.loader is None and source.is_stream and loader_facts.is_already_batched(survey):
        batching, scan.collated = Batching.NONE, []
    facts = [*loader_facts.load_errors(source, scan, drawn)]
    facts += Judge(source, survey, run, batching).facts() if not scan.crash else []
    facts += loader_facts.set_up(source, survey, set_up)
    found = [Evidence(fact, survey, source, survey) for fact in facts]
    if rest := scan.undrawn:
        wider = Survey(scan, everything)
        known = {(fact.what, fact.at.path, fact.axis) for fact in survey.facts}
        others = [f for f in wider.facts if (f.what, f.at.path, f.axis) not in known]
        for fact in [*loader_facts.load_errors(source, scan, rest), *others]:
            found.append(
                Evidence(replace(fact, is_warning=True, is_undrawn=True), wider, source, wider)
            )
    return survey, in_order(found)


def _announce(source: Source, scan: Scan) -> None:
    """Say what the first error shows, while the scan goes on."""
    failures = [(batch, did.error) for batch, did in scan.collated if did.error]
    places, text = failures[0] if failures else ([min(scan.errors)], scan.errors[min(scan.errors)])
    survey = Survey(scan, range(len(scan.indices)))
    facts = [f for f in survey.facts if {*f.odd} & {*places} and f.what != "plain list"]
    if failures and facts and not Evidence(facts[0], survey, source, survey).has_own_collate:
        e = Evidence(facts[0], survey, source, survey)
        places, text = facts[0].odd, f"{look_up(e).cause}: {look_up(e).message.format(e=e)}"
    indices = [scan.indices[place] for place in places[:8]]
    tqdm.write(wrap(f"First fault, in samples {indices}, {text}"), file=sys.stderr)
