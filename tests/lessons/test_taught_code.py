"""The code that lessons offer for copying, on files as people really save them."""

import random

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image
from torch import nn
from torchvision import models

from batchlab import pad
from tools.taught import definitions

GREYS = np.tile(np.repeat(np.uint8([0, 85, 170, 255]), 8), (16, 1))


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.png", "L"), ("b.GIF", "P"), ("ç.JPG", "CMYK"), ("d.png", "RGBA"), ("e.png", "LA"),
     ("f.png", "I;16"), ("g.tif", "I;16B"), ("rotated.jpg", "RGB")],
)  # fmt: skip
def test_load_rgb_gives_the_clean_result(tmp_path, name, mode):
    exif = Image.Exif()
    if mode.startswith("I;16"):
        image = Image.fromarray((GREYS.astype(int) * 257).astype(">u2" if "B" in mode else "<u2"))
    else:
        image = Image.fromarray(GREYS).convert(mode)
    if "rotated" in name:
        image, exif[ExifTags.Base.Orientation] = image.transpose(Image.Transpose.ROTATE_90), 6
    image.save(tmp_path / name, exif=exif)
    loaded = np.asarray(definitions("03")["load_rgb"](tmp_path / name))
    np.testing.assert_allclose(loaded, np.dstack([GREYS] * 3), atol=3)


@pytest.mark.parametrize("size", [(1, 900), (900, 1), (7, 7), (300, 451)])
def test_letterbox_always_gives_the_square(size):
    assert definitions("03")["letterbox"](torch.ones(3, *size), 32).shape == (3, 32, 32)


def test_segmentation_dataset_reads_palette_masks_and_skips_strays(tmp_path):
    for folder in ("images", "masks"):
        (tmp_path / folder).mkdir()
        for stray in (".DS_Store", "._é.JPG", "Thumbs.db"):
            (tmp_path / folder / stray).write_bytes(b"\0")
    Image.fromarray(GREYS).save(tmp_path / "images/é.JPG")
    mask = Image.fromarray(GREYS // 85)
    mask.putpalette([0, 0, 0, 200, 0, 0, 0, 200, 0, 0, 0, 200])
    mask.save(tmp_path / "masks/é.png")
    dataset = definitions("05")["Segmentation"](tmp_path / "images", tmp_path / "masks")
    [(image, classes)] = dataset
    assert image.shape == (3, 16, 32)
    assert classes.unique().tolist() == [0, 1, 2, 3]
    mask.convert("RGB").save(tmp_path / "masks/é.png")
    with pytest.raises(ValueError, match=r"é\.JPG"):
        dataset[0]


@pytest.mark.parametrize("size", [(5, 5), (32, 64), (33, 70)])
def test_tiles_stitch_at_any_size(size):
    image, blur = torch.rand(3, *size), torch.nn.AvgPool2d(5, stride=1, padding=2)
    stitched = definitions("04")["predict_in_tiles"](blur, image, core=16, margin=2)
    torch.testing.assert_close(stitched, blur(image))


def test_box_layouts_accept_a_batch_with_no_objects():
    taught = definitions("06")
    boxes = [
        taught["build_target"](objects, 0)["boxes"] for objects in ([], [{"bbox": [1, 1, 0, 5]}])
    ]
    assert taught["pad_boxes"](boxes)[0].shape == (2, 0, 4)
    assert taught["join_boxes"](boxes).shape == (0, 5)


@pytest.mark.parametrize("count", [1, 7, 64, 500])
def test_every_plan_yields_each_index_once(count):
    taught, rng = definitions("07"), random.Random(count)
    sizes = [(rng.randint(1, 40), rng.randint(1, 40)) for _ in range(count)]
    for plan in [
        taught["grouped"](sizes, 8, rng),
        taught["sorted_plan"](sizes, 8, 0.05, rng),
        taught["budget_plan"](sizes, 1600, rng),
    ]:
        assert sorted(index for batch in plan for index in batch) == list(range(count))
        assert all(plan)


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
    masked = definitions("09")["run_masked"](model, batch)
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
        definitions("09")["run_masked"](small(layer), pad(PHOTOS, (1, 2)))
