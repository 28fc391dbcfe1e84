import random
from itertools import combinations

import numpy as np
import pytest
import torch

from batchlab import BucketBatchSampler


def plans(sizes, ranks, epoch=0, **options):
    samplers = [
        BucketBatchSampler(sizes, num_replicas=ranks, rank=r, **options) for r in range(ranks)
    ]
    for sampler in samplers:
        sampler.set_epoch(epoch)
    assert len({len(sampler) for sampler in samplers} | {len(list(s)) for s in samplers}) == 1
    return [batch for sampler in samplers for batch in sampler]


def padded(sizes, batch):
    return len(batch) * sizes[batch].max(axis=0).prod()


def waste(sizes, batches):
    return 1 - sizes.prod(axis=1).sum() / sum(padded(sizes, batch) for batch in batches)


def long_tailed(count, axes=2, seed=0):
    return np.random.default_rng(seed).lognormal(4, 0.6, (count, axes)).astype(int) + 1


@pytest.mark.parametrize("seed", range(200))
def test_every_sample_once_within_the_limits(seed):
    rng = random.Random(seed)
    ranks, multiple = rng.randint(1, 5), rng.choice([1, 1, 8])
    sizes = long_tailed(rng.randint(2 * ranks, 300), rng.randint(1, 3), seed)
    if rng.random() < 0.3:
        sizes = sizes[np.arange(len(sizes)) % 2]
    rounded = sizes + -sizes % multiple
    budget = int(rounded.max(axis=0).prod() * rng.uniform(2, 6))
    limits = rng.choice([(rng.randint(2, 20), None), (None, budget), (rng.randint(2, 9), budget)])
    options = {"mix": rng.choice([0, 0.05, 0.5, 1]), "drop_last": rng.random() < 0.3}

    batches = plans(
        sizes,
        ranks,
        seed,
        batch_size=limits[0],
        max_elements=limits[1],
        multiple=multiple,
        **options,
    )

    seen = sorted(index for batch in batches for index in batch)
    assert all(1 <= len(batch) <= (limits[0] or len(sizes)) for batch in batches)
    assert limits[1] is None or all(padded(rounded, batch) <= budget for batch in batches)
    if not options["drop_last"]:
        assert seen == list(range(len(sizes)))
    else:
        assert len(set(seen)) == len(seen)
    if limits[1] is None:
        rounding = np.floor if options["drop_last"] else np.ceil
        assert len(batches) == ranks * rounding(len(sizes) / limits[0] / ranks)
        assert not options["drop_last"] or len(seen) == len(batches) * limits[0]


def partitions(items):
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        yield [[items[0]], *rest]
        for place, batch in enumerate(rest):
            yield [*rest[:place], [items[0], *batch], *rest[place + 1 :]]


@pytest.mark.parametrize("seed", range(120))
def test_refuses_only_what_is_impossible(seed):
    rng = np.random.default_rng(seed)
    sizes, ranks = rng.integers(1, 7, (rng.integers(2, 8), 2)), int(rng.integers(2, 5))
    budget = int(sizes.prod(axis=1).max() * rng.uniform(1, 1.6))
    possible = any(
        len(batches) % ranks == 0 and all(padded(sizes, batch) <= budget for batch in batches)
        for batches in partitions(list(range(len(sizes))))
    )
    if not possible:
        with pytest.raises(ValueError, match="equally many batches"):
            plans(sizes, ranks, max_elements=budget)
        return
    for epoch in range(3):
        batches = plans(sizes, ranks, epoch, max_elements=budget)
        assert sorted(index for batch in batches for index in batch) == list(range(len(sizes)))
        assert all(padded(sizes, batch) <= budget for batch in batches)


def test_order_depends_on_seed_and_epoch_alone():
    sizes = long_tailed(200)

    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before = states()
    first = plans(sizes, 1, batch_size=8)
    assert states() == before
    assert (
        first
        == plans(torch.tensor(sizes), 1, batch_size=8)
        == plans(sizes.tolist(), 1, batch_size=8)
    )
    assert first != plans(sizes, 1, 1, batch_size=8) != plans(sizes, 1, batch_size=8, seed=1)
    assert plans(sizes, 1, 0, batch_size=8, shuffle=False) == plans(
        sizes, 1, 5, batch_size=8, shuffle=False
    )


def test_a_caller_cannot_spoil_the_plan():
    sampler = BucketBatchSampler(range(1, 9), 4)
    next(iter(sampler)).clear()
    assert [len(batch) for batch in sampler] == [4, 4]


def test_resuming_gives_the_batches_that_were_left():
    whole, resumed = (
        BucketBatchSampler(long_tailed(99), max_elements=90_000, num_replicas=2, rank=1)
        for _ in "ab"
    )
    whole.set_epoch(3)
    resumed.set_epoch(3, start=2)
    assert list(resumed) == list(whole)[2:]
    assert len(resumed) == len(whole) - 2
    for sampler in (whole, resumed):
        sampler.set_epoch(4)
    assert list(resumed) == list(whole)
    resumed.set_epoch(4, start=99)
    with pytest.raises(ValueError, match="start is 99"):
        list(resumed)


def test_drop_last_does_not_always_drop_the_same_samples():
    seen = {
        i
        for epoch in range(9)
        for b in plans(range(1, 12), 1, epoch, batch_size=4, drop_last=True)
        for i in b
    }
    assert seen == set(range(11))


def test_mix_trades_waste_for_new_company():
    sizes = long_tailed(2000)
    wastes, repeats = [], []
    for mix in (0, 0.05, 0.3, 1):
        epochs = [plans(sizes, 1, epoch, batch_size=16, mix=mix) for epoch in (0, 1)]
        first, second = ({p for b in e for p in combinations(sorted(b), 2)} for e in epochs)
        wastes.append(waste(sizes, epochs[0]))
        repeats.append(len(first & second))
    assert wastes == sorted(wastes)
    assert repeats == sorted(repeats, reverse=True)
    assert wastes[1] < wastes[3] / 3
    assert wastes[3] == pytest.approx(waste(sizes, np.arange(2000).reshape(-1, 16)), abs=0.02)


def test_a_few_huge_samples_are_kept_together():
    sizes = np.concatenate(
        [np.random.default_rng(0).integers(90, 110, (984, 2)), [[3000, 3000]] * 16]
    )
    assert list(range(984, 1000)) in map(sorted, BucketBatchSampler(sizes, 16))


@pytest.mark.parametrize(
    ("sizes", "options", "message"),
    [
        ([3, 0], {}, "sample 1 has 0"),
        ([(3, 4), (5, -1)], {}, r"sample 1 has \[5, -1\]"),
        ([3, 2.5], {}, "2.5"),
        ([3, float("nan")], {}, "nan"),
        ([], {}, r"got \[\]"),
        (["a.jpg"], {}, "a.jpg"),
        ([(3, 4), 5], {}, "differ in length"),
        ([3], {"batch_size": None}, "or both"),
        ([3], {"batch_size": 2.5}, "batch_size.*2.5"),
        ([3], {"mix": 2}, "mix.*2"),
        ([(3, 3), (9, 9)], {"max_elements": 100, "multiple": 8}, "sample 1.*256.*100"),
        ([3, 3], {"num_replicas": 2}, "needs a rank"),
        ([3, 3], {"num_replicas": 2, "rank": 2}, "rank.*2"),
        ([3, 3, 3], {"batch_size": 1, "num_replicas": 2, "rank": 0}, "drop_last"),
    ],
)
def test_bad_input_is_named(sizes, options, message):
    with pytest.raises(ValueError, match=message):
        BucketBatchSampler(sizes, **{"batch_size": 2, **options})
