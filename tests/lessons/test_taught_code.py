"""The code that lessons offer for copying, on files as people really save them."""

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image
from torch import nn
from torchvision import models

from batchlab import pad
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


def with_lively_norms(model):
    """Untrained, a deep network gives nearly the same output for anything."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad():
        model(torch.rand(4, 3, 64, 64))
    return model.eval()


def small(*layers):
    return nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1), *layers, nn.AdaptiveAvgPool2d(2), nn.Flatten())


PHOTOS = [torch.rand(3, *size) for size in [(65, 96), (96, 70), (77, 77)]]


@pytest.mark.parametrize(
    "name", ["resnet18", "mobilenet_v2", "mobilenet_v3_small", "efficientnet_b0", "convnext_tiny"]
)
@torch.no_grad()
@pytest.mark.slow
def test_run_masked_is_exact(name):
    torch.manual_seed(0)
    model, batch = with_lively_norms(models.get_model(name)), pad(PHOTOS, (1, 2))
    alone = torch.cat([model(photo[None]) for photo in PHOTOS])
    masked = definitions("batch_size")["run_masked"](model, batch)
    assert (masked - alone).abs().max() < 1e-3 * (model(batch.data) - alone).abs().max()


@pytest.mark.parametrize(
    "layer",
    [nn.AvgPool2d(3, 1, 1), nn.GroupNorm(2, 4), nn.BatchNorm2d(4), nn.Upsample(scale_factor=2),
     nn.Conv2d(4, 4, 3, padding=1, padding_mode="reflect"), nn.Conv2d(4, 4, 2, padding="same"),
     nn.MaxPool2d(2, ceil_mode=True), nn.AdaptiveMaxPool2d(2), nn.Softmax(dim=3),
     nn.ConvTranspose2d(4, 4, 3)],
    ids=str,
)  # fmt: skip
@pytest.mark.filterwarnings("ignore:Using padding")
def test_run_masked_refuses_what_it_cannot_mask(layer):
    with pytest.raises(ValueError, match="run_masked"):
        definitions("batch_size")["run_masked"](small(layer), pad(PHOTOS, (1, 2)))


@pytest.mark.parametrize(("device", "wanted"), [("cuda:1", True), ("mps", False), ("cpu", False)])
def test_the_lessons_copy_without_blocking_only_towards_cuda(monkeypatch, device, wanted):
    monkeypatch.setattr(torch.Tensor, "to", lambda _, device, non_blocking=False: non_blocking)
    assert definitions("workers")["to_device"]([torch.zeros(1)], device) == [wanted]
