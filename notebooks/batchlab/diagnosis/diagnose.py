"""The four steps of a diagnosis, in order: observe, guess roles, look up causes, try the fix."""

import logging
import os
import sys
import warnings
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch.utils.data import DataLoader
from tqdm.auto import tqdm

from batchlab.batching.arguments import whole_number
from batchlab.diagnosis import loader_facts
from batchlab.diagnosis.causes import Cause, in_order, look_up, look_up_all
from batchlab.diagnosis.facts import Fact, FieldFact, PlainList
from batchlab.diagnosis.folder import diagnose_folder
from batchlab.diagnosis.report.report import Report
from batchlab.diagnosis.report.write import write_report
from batchlab.diagnosis.scan.loader import Source
from batchlab.diagnosis.scan.scan import Scan, read_all
from batchlab.diagnosis.scan.state import preserved
from batchlab.diagnosis.survey import Survey
from batchlab.diagnosis.trial import Trial
from batchlab.diagnosis.verdict import Judge
from batchlab.errors.text import wrap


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
    is_data = hasattr(source, "__getitem__") or isinstance(source, Iterable)
    if isinstance(source, type | bytes) or not is_data:
        raise TypeError(f"diagnose takes a DataLoader, a dataset or a folder, but got {source!r}")
    loader = getattr(source, "base_dataloader", source)  # accelerate wraps the real one
    data = Source(loader.dataset, loader) if isinstance(source, DataLoader) else Source(source)

    with preserved(data.dataset, data.loader), ExitStack() as stack:
        # Some libraries log whole tensors at each batch that fails, and many fail here on purpose.
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.callback(data.start().close)
        scan = read_all(data, limit, progress, _announce)
        if not scan.samples and not scan.stopped:
            raise ValueError(f"there is nothing to check: this {type(source).__name__} is empty")
        survey = Survey(scan, [p for p in range(len(scan.samples)) if p not in scan.undrawn])
        causes = in_order(_judged(survey) + _undrawn(survey))
        trial = Trial(survey, [cause for cause in causes if not cause.fact.is_warning])
        return write_report(survey, causes, trial)


def _judged(survey: Survey) -> list[Cause]:
    facts = list(loader_facts.load_errors(survey))
    if not survey.scan.crash and not loader_facts.is_already_batched(survey):
        facts += Judge(survey, survey.source.batching).facts()
    return look_up_all([*facts, *loader_facts.set_up(survey)], survey)


def _undrawn(drawn: Survey) -> list[Cause]:
    """Warnings, for what shows only among the samples that the sampler never yields."""

    def kind(fact: FieldFact) -> tuple[Any, ...]:
        return type(fact), fact.at.path, getattr(fact, "axis", None)

    scan = drawn.scan
    if not scan.undrawn:
        return []
    whole, known = Survey(scan), set(map(kind, drawn.facts))
    facts: list[Fact] = list(loader_facts.load_errors(Survey(scan, sorted(scan.undrawn))))
    facts += [fact for fact in whole.facts if kind(fact) not in known]
    return look_up_all([replace(fact, is_warning=True, is_undrawn=True) for fact in facts], whole)


def _announce(scan: Scan) -> None:
    """Say what the first error shows, while the scan goes on."""
    places: Sequence[int]
    if scan.failures:
        places, text = scan.failures[0]
        survey = Survey(scan)
        differences = (fact for fact in survey.facts if not isinstance(fact, PlainList))
        fact = next((fact for fact in differences if set(fact.odd).intersection(places)), None)
        if fact and not survey.has_own_collate:
            cause = look_up(fact, survey)
            places, text = fact.odd, f"{cause.name}: {cause.message()}"
    else:
        place, text = next(iter(scan.errors.items()))
        places = [place]
    indices = [scan.indices[place] for place in places[:8]]
    tqdm.write(wrap(f"First fault, in samples {indices}, {text}"), file=sys.stderr)
