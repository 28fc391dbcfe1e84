"""`diagnose`: read the data, find the facts that count, and write the report."""

import logging
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from torch.utils.data import DataLoader

from batchlab.batching.arguments import whole_number
from batchlab.batching.collate import FieldPath
from batchlab.batching.random_state import random_state_kept
from batchlab.diagnosis import loader_facts
from batchlab.diagnosis.facts import Fact
from batchlab.diagnosis.folder.check import diagnose_folder
from batchlab.diagnosis.report.report import Report
from batchlab.diagnosis.report.write import write_report
from batchlab.diagnosis.roles import checked_roles
from batchlab.diagnosis.scan.scan import Scan, read_all
from batchlab.diagnosis.scan.source import Source
from batchlab.diagnosis.survey import Survey
from batchlab.diagnosis.verdict import facts_that_count

UNDRAWN = "This loader's sampler does not draw them."


def diagnose(
    source: Any,
    *,
    limit: int | None = None,
    progress: bool = True,
    roles: Mapping[Any, str] | None = None,
    isolate: bool = True,
) -> Report:
    """Find which samples break batching, why, and what to change.

    It reads the whole dataset, in the loader's workers if it has any. An interrupt returns what was
    found so far.

    Args:
        source: A `DataLoader`, judged as it is configured; a dataset, judged as if it were batched
            by default; or a folder of images.
        limit: The most samples to read. A stream with no length stops at 100,000 by default.
        progress: Whether a long scan shows a progress bar, and its first error as it is found.
        roles: What some fields are, as in `{"scan": "volume", 1: "mask"}`.
        isolate: Whether a stream is read from a copy, so that yours keeps its place.
    """
    limit = None if limit is None else whole_number("limit", limit)
    given = checked_roles(roles)
    if isinstance(source, str | os.PathLike):
        if given:
            raise ValueError(f"a folder has no fields to give roles to, but got roles={roles!r}")
        return diagnose_folder(os.fspath(source), limit, progress)
    is_data = hasattr(source, "__getitem__") or isinstance(source, Iterable)
    if isinstance(source, type | bytes) or not is_data:
        raise TypeError(f"diagnose takes a DataLoader, a dataset or a folder, but got {source!r}")

    loader = source if isinstance(source, DataLoader) else None
    dataset = source if loader is None else loader.dataset
    with random_state_kept(), _quietly():
        scan = read_all(Source(dataset, loader), limit, progress, isolate)
        if not (scan.samples or scan.stopped or scan.sampler_error):
            raise ValueError(f"there is nothing to check: this {type(dataset).__name__} is empty")
        drawn = [place for place in range(len(scan.samples)) if place not in scan.undrawn]
        survey = Survey(scan, drawn, given)
        facts = [*loader_facts.load_errors(scan, drawn), *loader_facts.set_up(survey)]
        facts += facts_that_count(survey)
        found = [*((fact, survey) for fact in facts), *_undrawn(scan, survey, given)]
        return write_report(survey, found, given)


def _undrawn(
    scan: Scan, drawn: Survey, roles: Mapping[FieldPath, str]
) -> list[tuple[Fact, Survey]]:
    """Warnings, for what shows only among the samples that the sampler never yields."""
    if not scan.undrawn:
        return []
    whole = Survey(scan, list(range(len(scan.samples))), roles)
    known = {(fact.kind, fact.at.path) for fact in drawn.facts}
    facts = list(loader_facts.load_errors(scan, sorted(scan.undrawn)))
    facts += [fact for fact in whole.facts if (fact.kind, fact.at.path) not in known]
    return [(replace(fact, is_warning=True, remark=UNDRAWN), whole) for fact in facts]


@contextmanager
def _quietly() -> Iterator[None]:
    """Some libraries log whole tensors at each batch that fails, and many fail here on purpose."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
