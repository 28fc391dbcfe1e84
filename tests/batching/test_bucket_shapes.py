import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from batchlab import BucketBatchSampler, bucket_shapes


def cut_off(sizes, shapes):
    stretch = shapes[:, 1] / shapes[:, 0] * sizes[:, 0] / sizes[:, 1]
    return 1 - np.minimum(stretch, 1 / stretch)


@pytest.mark.parametrize("seed", range(60))
def test_shapes_keep_their_limits_and_each_image_gets_the_nearest(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.lognormal(6, rng.choice([0.01, 0.3, 2]), (rng.integers(1, 300), 2)).astype(int) + 1
    count, multiple = int(rng.integers(1, 12)), int(rng.choice([1, 8, 32, 64]))
    pixels = int(multiple**2 * rng.choice([1, 2, 7, 50, 256, 5000]))
    shapes = bucket_shapes(sizes, count, pixels=pixels, multiple=multiple)

    used = np.unique(shapes, axis=0)
    assert shapes.shape == sizes.shape and shapes.dtype == np.int64 and len(used) <= count
    assert shapes.min() > 0 and not (shapes % multiple).any()
    assert shapes.prod(axis=1).max() <= pixels
    best = np.min([cut_off(sizes, shape[None]) for shape in used], axis=0)
    np.testing.assert_allclose(cut_off(sizes, shapes), best, atol=1e-9)
    order = rng.permutation(len(sizes))
    again = bucket_shapes(sizes[order].tolist(), count, pixels=pixels, multiple=multiple)
    assert np.array_equal(again, shapes[order])


def test_photos_lose_little_use_the_budget_and_stack():
    rng = np.random.default_rng(0)
    cameras = rng.choice([(480, 640), (640, 480), (427, 640), (500, 500), (360, 640)], 400)
    sizes = np.concatenate([cameras, rng.integers(300, 640, (100, 2))])
    shapes = bucket_shapes(sizes, pixels=512**2)
    assert cut_off(sizes, shapes).mean() < 0.03 and shapes.prod(axis=1).mean() > 0.9 * 512**2
    images = [torch.empty(0, *shape) for shape in shapes]
    loader = DataLoader(images, batch_sampler=BucketBatchSampler(shapes, 16, groups=shapes))
    assert sum(len(batch) for batch in loader) == 500


@pytest.mark.parametrize(
    ("sizes", "options", "said"),
    [([5, 6], {}, "height, width"), ([(5, 0)], {}, r"\[5, 0\]"),
     ([(5, 5)], {"count": 0}, "count.*0"),
     ([(5, 5)], {"pixels": 512}, "1024.*512"), ([(5, 5)], {"pixels": 1e12}, "at most")],
)  # fmt: skip
def test_bad_input_is_named(sizes, options, said):
    with pytest.raises(ValueError, match=said):
        bucket_shapes(sizes, **{"pixels": 4096, **options})
