"""What holds for any loader, tried on seeded random ones."""

import random

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from batchlab import diagnose
from batchlab.diagnosis.roles import ROLES
from fix_cases import tensors
from loader_cases import keep_separate
from loader_edge_cases import stack_images

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # torch's, on such samples


def invent(rng, depth=2):
    if depth and rng.random() < 0.4:
        parts = [invent(rng, depth - 1) for _ in range(rng.randint(0, 3))]
        return rng.choice([parts, tuple(parts), dict(zip("abc", parts))])
    shape = rng.choices([0, 1, 3, 4, 9, 70], k=rng.randint(0, 3))
    arrays = [torch.zeros(shape), torch.zeros(shape).long(), np.zeros(shape, np.uint8)]
    return rng.choice([*arrays, *arrays, None, 1, 0.5, "a", [1] * rng.randint(0, 6)])


@pytest.mark.parametrize("collate", [None, list, keep_separate, stack_images])
@pytest.mark.slow
def test_if_a_report_is_ok_or_has_a_fix_then_real_epochs_run(collate):
    verdicts = set()
    for seed in range(300):
        rng = random.Random(seed)
        kinds = [(invent(rng), invent(rng)) for _ in range(2)]
        kinds.append((kinds[0][0], kinds[1][1]))
        samples = rng.choices(kinds, [4, 1, 1], k=6)
        loader = DataLoader(
            samples, 3, True, collate_fn=collate, generator=torch.Generator().manual_seed(seed)
        )
        report = diagnose(loader)
        verdicts.add(report.ok)
        for finding in report.findings + report.warnings:
            compile(finding.fix, "fix", "exec")
        if (sound := loader if report.ok else report.fixed_loader()) is not None:
            for _ in range(4):
                assert list(sound), seed
    assert verdicts == {True, False}


def records(seed, names="pqr", side=24):
    """Dicts of up to three fields, each of which is ragged or not, with values of its own."""
    rng, values = random.Random(seed), torch.Generator().manual_seed(seed)
    forms = [(None,), (None, 4), (None, side), (side, None), (3, None, None), (1, side, None),
             (2, None), (None, 3, side, side), (1, side, side, None), (side,)]  # fmt: skip
    chosen = [(rng.choice(forms), rng.random() < 0.6) for _ in range(rng.randint(1, 3))]

    def field(form, is_ragged):
        shape = [n or (rng.randint(9, 30) if is_ragged else 12) for n in form]
        return torch.rand(shape, generator=values).add_(1)

    return [{name: field(*kind) for name, kind in zip(names, chosen)} for _ in range(8)]


@pytest.mark.parametrize("seed", range(80))
def test_but_for_a_resize_a_fix_keeps_every_value_whatever_the_roles(seed):
    rng, samples = random.Random(seed), records(seed)
    roles = {name: rng.choice(list(ROLES)) for name in samples[0] if rng.random() < 0.6}
    report = diagnose(DataLoader(samples, 4), roles=roles)
    if not report.fix or "v2." in report.fix:
        return
    batches = list(report.fixed_loader())
    assert report.loop_changes
    for name in samples[0]:
        after = torch.cat([tensor.flatten() for tensor in tensors([b[name] for b in batches])])
        assert torch.equal(after[after != 0], torch.cat([s[name].flatten() for s in samples]))
        if (after == 0).any():
            assert any(f"batch[{name!r}] is padded" in line for line in report.loop_changes)


@pytest.mark.parametrize("seed", range(40))
def test_no_name_changes_a_finding_or_a_fix(seed):
    def outcome(names):
        report = diagnose(DataLoader(records(seed, names), 4))
        fix = report.fix
        for place, name in enumerate(names):
            fix = fix.replace(name, str(place))
        return [(f.cause, names.index(f.field[0]), f.indices) for f in report.findings], fix

    words = ["image", "tokens", "boxes", "label", "points", "video", "audio", "latents", "depth"]
    assert outcome(random.Random(seed).sample(words, 3)) == outcome(["qq0", "qq1", "qq2"])


@pytest.mark.parametrize("seed", range(80))
def test_neither_a_keys_name_nor_a_steady_side_decides_ok(seed):
    is_ragged = len({tuple(v.shape for v in sample.values()) for sample in records(seed)}) > 1
    words = ["melanoma", "image", "tokens", "boxes", "size", "label", "points", "video", "ü 1"]
    for side in (5, 24, 80, 128):
        names = random.Random(f"{seed} {side}").sample(words, 3)
        assert diagnose(DataLoader(records(seed, names, side), 4)).ok == (not is_ragged)


@pytest.mark.parametrize(
    "key",
    [
        "'); import os; ('",
        '"""',
        "a\nraise SystemExit",
        "\\",
        "{e.at}",
        "#\r1/0",
        "\udcff",
        (1, 2),
        7,
        "samples",
        "for",
    ],
)
@pytest.mark.parametrize("role", ["objects", "sequence"])
def test_a_hostile_key_stays_text_in_the_fix(key, role):
    samples = [{key: torch.ones(n), "file": f"{key}.png"} for n in (20, 30, 40)]
    report = diagnose(DataLoader(samples, 3), roles={(key,): role})
    for fix in (report.fix, report.findings[0].fix):
        exec(fix, names := {"loader": DataLoader(samples, 3)})
        assert "os" not in names
        assert [int(row.sum()) for row in next(iter(names["loader"]))[key]] == [20, 30, 40]
