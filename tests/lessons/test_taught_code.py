"""The code that lessons offer for copying, on files as people really save them."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import ExifTags, Image
from torch import nn

from batchlab import pad, teaching
from tools import lessons
from tools.taught import definitions, lesson

GREYS = np.tile(np.repeat(np.uint8([0, 85, 170, 255]), 8), (16, 1))


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.png", "L"), ("b.GIF", "P"), ("ç.JPG", "CMYK"), ("d.png", "RGBA"), ("e.png", "LA"),
     ("rotated.jpg", "RGB")],
)  # fmt: skip
def test_load_rgb_gives_the_clean_result(tmp_path, name, mode):
    exif = Image.Exif()
    image = Image.fromarray(GREYS).convert(mode)
    if "rotated" in name:
        image, exif[ExifTags.Base.Orientation] = image.transpose(Image.Transpose.ROTATE_90), 6
    image.save(tmp_path / name, exif=exif)
    loaded = np.asarray(definitions("03")["load_rgb"](tmp_path / name))
    np.testing.assert_allclose(loaded, np.dstack([GREYS] * 3), atol=3)


@pytest.mark.parametrize("size", [(1, 900), (900, 1), (7, 7), (300, 451)])
def test_letterbox_always_gives_the_square(size):
    assert definitions("03")["letterbox"](torch.ones(3, *size), 32).shape == (3, 32, 32)


@pytest.mark.parametrize("size", [(5, 5), (32, 64), (33, 70)])
def test_tiles_stitch_at_any_size(size):
    image, blur = torch.rand(3, *size), torch.nn.AvgPool2d(5, stride=1, padding=2)
    stitched = definitions("predictions")["predict_in_tiles"](blur, image, core=16, margin=2)
    torch.testing.assert_close(stitched, blur(image))


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "RGBA", "CMYK"])
def test_the_quick_fix_runs_as_pasted_and_takes_any_photo(mode):
    exec(lessons.code_cells(lesson("00"))[0].source, pasted := {})
    assert pasted["transform"](Image.new(mode, (50, 40))).shape == (3, 224, 224)
    assert pasted["transform"](np.zeros((40, 50, 3), np.uint8)).shape == (3, 224, 224)


def test_a_target_with_no_objects_keeps_its_axes():
    target = definitions("06")["make_target"]([], 5)
    assert (target["boxes"].shape, target["labels"].shape, target["image_id"]) == ((0, 4), (0,), 5)


@pytest.mark.parametrize("count", [1, 7, 64, 500])
def test_the_sampler_by_hand_yields_each_index_once(count):
    sampler = definitions("07")["WidthBuckets"](torch.randint(1, 99, (count,)), 8)
    plan = list(sampler)
    assert sorted(index for batch in plan for index in batch) == list(range(count))
    assert len(plan) == len(sampler)


@pytest.mark.weights
@pytest.mark.slow
def test_the_masked_resnet_gives_each_photo_its_output_alone():
    torch.manual_seed(0)
    photos = [torch.randn(3, *size) for size in [(65, 96), (96, 70), (77, 77), (1, 33)]]
    model, batch = teaching.load_resnet18(), pad(photos, (1, 2), multiple=32)
    alone = torch.cat([model(photo[None]) for photo in photos])
    masked = definitions("batch_size")["masked_resnet18"](model, batch)
    assert (masked - alone).abs().max() < 1e-4 < 1 < (model(batch.data) - alone).abs().max()


@pytest.mark.parametrize("cells", [1, 2, 7])
def test_pool_each_is_adaptive_pooling_of_each_image_alone(cells):
    images = [torch.rand(4, *size) for size in [(5, 9), (13, 3), (1, 1)]]
    batch = pad(images, (1, 2), value=9, multiple=8)
    pooled = definitions("batch_size")["pool_each"](batch.data, batch.sizes, cells)
    alone = torch.stack([F.adaptive_avg_pool2d(image, cells) for image in images])
    torch.testing.assert_close(pooled, alone)


def test_masked_batch_norm_is_batch_norm_of_the_real_pixels():
    images = torch.rand(2, 3, 4, 5)
    batch = pad(images, (1, 2), value=9, multiple=8)
    masked = definitions("batch_size")["masked_batch_norm"](
        nn.BatchNorm1d(3), batch.data, batch.mask
    )
    wanted = pad(nn.BatchNorm2d(3)(images), (1, 2), multiple=8).data
    torch.testing.assert_close(masked, wanted)


@pytest.mark.parametrize("size", [(1, 1), (6, 9)])
@pytest.mark.parametrize("objects", [[], [255], [3, 7]])
def test_an_instance_target_has_a_box_around_each_mask(size, objects):
    numbers = torch.zeros(size, dtype=torch.uint8)
    for row, number in zip(numbers, objects):
        row[-2:] = number
    target = definitions("predictions")["instance_target"](numbers)
    assert target["masks"].shape == (min(len(objects), size[0]), *size)
    assert target["boxes"].shape == (len(target["labels"]), 4)
    for mask, (x1, y1, x2, y2) in zip(target["masks"], target["boxes"].long(), strict=True):
        assert mask[y1:y2, x1:x2].all() and mask.sum() == (x2 - x1) * (y2 - y1) > 0


def test_each_coin_instance_fills_its_labeled_box():
    for (_, numbers), (boxes, _) in zip(teaching.load_coin_instances(), teaching.load_coin_boxes()):
        found = definitions("predictions")["instance_target"](numbers)["boxes"]
        torch.testing.assert_close(found, boxes, atol=2, rtol=0)


def test_a_patch_cuts_a_scan_and_its_mask_alike():
    mask = torch.randint(2, (3, 9, 5))
    patch, own = definitions("beyond")["random_patch"](mask[None].float(), mask, 6)
    assert patch.shape == (1, 6, 6, 6) and (own != 255).sum() == 3 * 6 * 5
    assert torch.equal(patch[0] == 1, own == 1)


def test_a_flow_follows_a_squash():
    flow = torch.tensor([8.0, 6.0])[:, None, None].expand(2, 12, 16)
    squashed = definitions("beyond")["resize_flow"](flow, [6, 4])
    torch.testing.assert_close(squashed, torch.tensor([2.0, 3.0])[:, None, None].expand(2, 6, 4))


@pytest.mark.parametrize("buffer", [1, 10, 100])
def test_a_buffered_stream_yields_each_sample_once(buffer):
    stream = definitions("beyond")["Buffered"](map(torch.ones, range(23)), 4, buffer)
    assert sorted(len(sample) for batch in stream for sample in batch) == list(range(23))


@pytest.mark.parametrize(("device", "wanted"), [("cuda:1", True), ("mps", False), ("cpu", False)])
def test_the_lessons_copy_without_blocking_only_towards_cuda(monkeypatch, device, wanted):
    monkeypatch.setattr(torch.Tensor, "to", lambda _, device, non_blocking=False: non_blocking)
    assert definitions("workers")["to_device"]([torch.zeros(1)], device) == [wanted]
