import numpy as np
import pytest
import timm
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader

from recipe_runs import litter, place, run, save, save_on_its_side
from recipes import segmentation
from recipes.segmentation import IGNORE

pytestmark = pytest.mark.slow

CLASSES = [0, 1, 5]
SIZES = {"a": (40, 70), "b": (90, 36), "c": (64, 64)}


def drawn(height, width):
    """Channel n is lit where the mask has class n, so the image says what its mask is."""
    labels = np.zeros((height, width), int)
    labels[4:20, 6:30], labels[-12:, -16:] = 1, 2
    return np.eye(3)[labels] * 255, np.array(CLASSES)[labels]


class Oracle(nn.Module):
    """Its logits are the image. In black padding it says class 1, which must never be seen."""

    def __init__(self, *_):
        super().__init__()
        self.bias = nn.Parameter(torch.tensor([0, 0.001, 0])[:, None, None])

    def forward(self, images):
        return images + self.bias


@pytest.fixture
def folders(tmp_path):
    for name, size in SIZES.items():
        image, mask = drawn(*size)
        (save_on_its_side if name == "a" else save)(tmp_path / f"images/{name}.PNG", image)
        save(tmp_path / f"masks/{name}.png", mask)
    litter(tmp_path / "masks", ".png")
    return tmp_path / "images", tmp_path / "masks"


@pytest.mark.parametrize("size", [20, 512])
def test_a_crops_labels_stay_on_their_pixels_and_its_padding_is_ignored(folders, size):
    torch.manual_seed(0)
    crops = segmentation.Crops(segmentation.read_pairs(*folders), CLASSES, size, crop=48)
    for index in [0, 1, 2] * 5:
        image, labels = crops[index]
        is_padding = image.sum(dim=0) == 0
        assert image.shape == (3, 48, 48) and torch.equal(labels == IGNORE, is_padding)
        is_pure = image.amax(dim=0) > 0.9  # a resize blends the image at the edges of objects
        assert torch.equal(labels[is_pure], image.argmax(dim=0)[is_pure])


@pytest.mark.parametrize(("size", "wrong"), [(512, 0), (24, 0.03)])
def test_predictions_have_their_files_size_in_any_batch(folders, size, wrong):
    images = segmentation.WholeImages(segmentation.data_files(folders[0]), size)
    loaders = (DataLoader(images, n, collate_fn=segmentation.pad_collate) for n in (1, 3))
    alone, batched = (list(segmentation.predict(Oracle(), loader)) for loader in loaders)
    for one, other, shape in zip(alone, batched, SIZES.values(), strict=True):
        assert torch.equal(one, other)
        assert (np.array(CLASSES)[one] != drawn(*shape)[1]).mean() <= wrong


def test_iou_counts_labeled_pixels_only(tmp_path):
    save(tmp_path / "a.png", [[0, 0, 1, 1, 1, 255]])
    predicted = iter([torch.tensor([[0, 1, 1, 1, 0, 2]])])
    iou = segmentation.class_iou(predicted, [(None, tmp_path / "a.png")], CLASSES)
    np.testing.assert_allclose(iou, [1 / 3, 2 / 4, np.nan])


@pytest.mark.parametrize(
    ("mode", "values", "options"),
    [
        ("P", [0, 7, 9], ["--ignore", 255]),
        ("RGB", [0, 128, 255], ["--ignore", -1]),
        ("I;16", [0, 5, 300], []),
        ("L", [0, 255, 0], []),
        ("1", [0, 255, 0], []),
    ],
)
def test_masks_are_written_as_they_were_given(tmp_path, monkeypatch, mode, values, options):
    monkeypatch.setattr(segmentation, "Segmenter", Oracle)
    for name, size in SIZES.items():
        numbers = np.array(values)[drawn(*size)[0].argmax(axis=2)]
        save(
            tmp_path / f"images/{name}.png",
            np.eye(3)[np.unique(numbers).searchsorted(numbers)] * 255,
        )
        mask = Image.fromarray(numbers.astype("u2" if mode == "I;16" else "u1")).convert(mode)
        if mode == "P":
            mask.putpalette([255 - n for n in range(256) for _ in "RGB"])
        mask.save(place(tmp_path / f"masks/{name}.png"))
    if len(set(values)) == 2:
        monkeypatch.setattr(Oracle, "forward", lambda self, x: (x + self.bias)[:, :2])
    folders = tmp_path / "images", tmp_path / "masks"
    run(segmentation, *folders, *options, "--crop", 32, "--epochs", 1, "--out", tmp_path / "out")
    written, given = (segmentation.load_mask(tmp_path / f"{f}masks/a.png") for f in ("out/", ""))
    assert written.getpalette() == given.getpalette()
    np.testing.assert_array_equal(written, given)


def test_the_network_trains_on_a_crop_with_no_labeled_pixel(monkeypatch):
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, pretrained, **k: create(name, **k))
    model = segmentation.Segmenter("test_resnet", 3)
    batch = torch.rand(2, 3, 64, 96), torch.full((2, 64, 96), IGNORE)
    assert segmentation.train_epoch(model, [batch], torch.optim.SGD(model.parameters())) == 0
    assert model(batch[0]).isfinite().all()


def replace_mask(name, pixels, mode=None):
    def spoil(images, masks):
        (masks / "b.png").unlink()
        Image.fromarray(np.uint8(pixels)).convert(mode).save(masks / name)

    return spoil


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (replace_mask("b_mask.png", np.zeros((90, 36))), r"b\.PNG.*b_mask\.png"),
        (replace_mask("b.jpg", np.zeros((90, 36))), r"b\.jpg: JPEG"),
        (replace_mask("b.gif", np.zeros((90, 36))), r"b\.gif: GIF"),
        (replace_mask("b.png", np.zeros((36, 90))), r"b\.png is \(90, 36\)"),
        (replace_mask("b.png", drawn(90, 36)[0]), r"b\.png.*colors"),
        (replace_mask("b.png", np.zeros((90, 36)), "P"), r"b\.png.*palette"),
        (replace_mask("b.png", np.full((90, 36), 255)), r"\[0, 1, 5, 255\].*--ignore 255"),
        (lambda images, _: save(images / "val/d.png", [[0]]), r"d\.png is in a subfolder"),
        (lambda images, _: save(images / "b.jpg", [[0]]), "same name"),
    ],
)
def test_a_mask_that_would_be_misread_is_named(folders, tmp_path, spoil, said):
    spoil(*folders)
    with pytest.raises(SystemExit, match=said):
        run(segmentation, *folders, "--out", tmp_path / "out")


def test_a_photo_is_not_its_own_mask_and_validation_has_no_new_class(folders, tmp_path):
    with pytest.raises(SystemExit, match="both in"):
        run(segmentation, folders[1], folders[1], "--out", tmp_path / "out")
    for name, size in SIZES.items():
        save(tmp_path / f"val/{name}.png", np.full(size, 3))
    with pytest.raises(SystemExit, match=r"no training mask has: \[3\]"):
        run(
            segmentation, *folders, "--val", folders[0], tmp_path / "val", "--out", tmp_path / "out"
        )
