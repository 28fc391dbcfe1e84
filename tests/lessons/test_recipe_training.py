"""What training needs of the recipes: transforms, splits, and the DataLoader's options."""

import json
from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.ops import masks_to_boxes
from torchvision.transforms import v2

from batchlab.teaching import write_examples
from recipe_files import RECIPES, recipe

pytestmark = pytest.mark.slow

# Object n is drawn in channel n - 1 alone, so the image says where it is.
BOXES = {1: (4, 6, 20, 30), 2: (40, 10, 60, 22), 3: (26, 34, 44, 46)}
DETECTORS = {"coco_loader": "a.json", "yolo_loader": "txt", "voc_loader": "xml"}
DETECTORS |= {"instance_loader": "masks"}
CUT = v2.Lambda(lambda item: v2.functional.crop(item, 4, 24, 40, 40), tv_tensors.TVTensor)
MOVES = {
    "none": None,
    "flip": v2.RandomHorizontalFlip(1),
    "crop": v2.CenterCrop((20, 60)),
    "a crop that loses the first": CUT,
    "the same, sanitised": v2.Compose([CUT, v2.SanitizeBoundingBoxes()]),
    "resize": v2.Resize((96, 96)),
    "all, as floats": v2.Compose(
        [
            v2.ToDtype(torch.float32, True),
            v2.RandomVerticalFlip(1),
            v2.RandomCrop(30),
            v2.Resize(60),
        ]
    ),
    "as in torchvision's tutorial": v2.Compose(
        [v2.RandomHorizontalFlip(1), v2.ToDtype(torch.float, scale=True), v2.ToPureTensor()]
    ),
    "nothing left": v2.CenterCrop(2),
}


def voc_xml(boxes, width=64):
    objects = "".join(
        f"<object><name>{name}</name><part><name>hand</name></part><bndbox><xmin>{a}</xmin>"
        f"<ymin>{b}</ymin><xmax>{c}.0</xmax><ymax>{d}</ymax></bndbox></object>"
        for name, (a, b, c, d) in boxes.items()
    )
    return (
        f"<annotation><size><width>{width}</width><height>48</height></size>{objects}</annotation>"
    )


@pytest.fixture
def scene(tmp_path):
    """Image a has the three objects, and image b has none."""
    for folder in ("images", "masks", "txt", "xml"):
        (tmp_path / folder).mkdir()
    records, objects = [], []
    for stem, boxes in {"a": BOXES, "b": {}}.items():
        image, mask, lines = np.zeros((48, 64, 3), "u1"), np.zeros((48, 64), "u1"), []
        for label, (a, b, c, d) in boxes.items():
            image[b:d, a:c, label - 1], mask[b:d, a:c] = 255, label
            lines.append(
                f"{label - 1} {(a + c) / 128} {(b + d) / 96} {(c - a) / 64} {(d - b) / 48}"
            )
            objects.append({"image_id": stem, "category_id": label, "bbox": [a, b, c - a, d - b]})
        Image.fromarray(image).save(tmp_path / f"images/{stem}.png")
        Image.fromarray(mask).save(tmp_path / f"masks/{stem}.png")
        (tmp_path / f"txt/{stem}.txt").write_text("\n".join(lines))
        (tmp_path / f"xml/{stem}.xml").write_text(voc_xml(boxes))
        records.append({"id": stem, "file_name": f"{stem}.png"})
    kinds = [{"id": label, "name": str(label)} for label in BOXES]
    content = {"images": records, "annotations": objects, "categories": kinds}
    (tmp_path / "a.json").write_text(json.dumps(content))
    return tmp_path


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("name", DETECTORS)
def test_each_box_and_mask_still_covers_its_object(scene, name, move):
    torch.manual_seed(0)
    labels = scene / DETECTORS[name]
    [(images, targets)] = recipe(
        name, scene / "images", labels, shuffle=False, transform=MOVES[move]
    )
    for image, target in zip(images, targets, strict=True):
        drawn = image > 0.5
        present = drawn.flatten(1).any(dim=1)
        boxes = masks_to_boxes(drawn[present]) + torch.tensor([0, 0, 1, 1])
        assert type(image) is type(target["boxes"]) is torch.Tensor and image.max() <= 1
        torch.testing.assert_close(target["boxes"], boxes, atol=0.01, rtol=0)
        torch.testing.assert_close(target["area"], (boxes[:, 2:] - boxes[:, :2]).prod(dim=1))
        assert target["iscrowd"].tolist() == [0] * len(boxes)
        if "masks" in target:
            assert (target["masks"] != drawn[present]).sum() <= 4 * len(boxes)  # the corners
            assert target["labels"].tolist() == [1] * len(boxes)
        else:
            assert target["labels"].tolist() == (present.nonzero()[:, 0] + 1).tolist()


def test_added_keypoints_move_and_unscaled_floats_are_refused(scene):
    field = '"labels": rows[:, 0].long() + 1,'
    points = '"points": tv_tensors.KeyPoints(in_pixels[:, :2], canvas_size=(height, width)),'
    exec(RECIPES["yolo_loader"].replace(field, field + points), changed := {})
    make = partial(changed["yolo_loader"], scene / "images", scene / "txt")
    target = make(transform=CUT).dataset[0][1]
    assert target["points"].tolist() == [[26, 12], [11, 36]]
    with pytest.raises(ValueError, match="scale=True"):
        make(transform=v2.ToDtype(torch.float32)).dataset[0]


def test_class_names_numbered_from_0_move_up_with_their_labels(scene):
    names = {0: "a", 1: "b", 2: "c"}
    dataset = recipe("yolo_loader", scene / "images", scene / "txt", classes=names).dataset
    assert [dataset.classes[label] for label in dataset[0][1]["labels"].tolist()] == ["a", "b", "c"]


def test_an_added_field_goes_with_its_boxes(scene):
    field = '"labels": rows[:, 0].long() + 1,'
    exec(RECIPES["yolo_loader"].replace(field, f'{field} "x": rows[:, 1] * 64,'), changed := {})
    make = partial(changed["yolo_loader"], scene / "images", scene / "txt")
    assert make(transform=CUT).dataset[0][1]["x"].tolist() == [50, 35]
    with pytest.raises(ValueError, match=r"'x'.*SanitizeBoundingBoxes"):
        make(transform=MOVES["the same, sanitised"]).dataset[0]


@pytest.mark.parametrize("move", [name for name in MOVES if "sanitised" not in name])
def test_a_segmentation_mask_stays_on_its_pixels(scene, move):
    loader = recipe("segmentation_loader", scene / "images", scene / "masks", transform=MOVES[move])
    image, mask = loader.dataset[0]
    drawn = ((image > 0) * torch.tensor([1, 2, 3])[:, None, None]).sum(dim=0)
    assert (mask != drawn).float().mean() < 0.02 and loader.dataset.classes == [0, 1, 2, 3]


def test_colours_change_before_normalising_and_a_second_normalise_is_refused(scene):
    folders = scene / "images", scene / "masks"
    half = v2.ColorJitter(brightness=(0.5, 0.5))
    image, _ = recipe("segmentation_loader", *folders, transform=half).dataset[0]
    np.testing.assert_allclose(image[0].unique() * 0.229 + 0.485, [0, 0.5], atol=0.01)
    twice = v2.Compose([v2.ToDtype(torch.float32, True), v2.Normalize([0.5], [0.2])])
    with pytest.raises(ValueError, match="leave out Normalize"):
        recipe("segmentation_loader", *folders, transform=twice).dataset[0]


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return write_examples(tmp_path_factory.mktemp("examples"))


PATHS = {
    "classification_loader": ["photos/train"],
    "bucket_loader": ["photos/train"],
    "segmentation_loader": ["coins/images", "coins/masks"],
    "coco_loader": ["receipts", "coco.json"],
    "yolo_loader": ["coins/images", "coins/labels"],
    "voc_loader": ["coins/images", "coins/annotations"],
    "instance_loader": ["coins/images", "coins/instances"],
    "audio_loader": ["sounds"],
    "token_loader": ["tagged.txt"],
    "video_loader": ["clips"],
    "prediction_loader": ["photos/val"],
}


def on_examples(examples, name, **options):
    return recipe(name, *(examples / path for path in PATHS[name]), **options)


@pytest.mark.parametrize("name", ["classification", "bucket", "video", "prediction"])
def test_a_flip_flips_the_whole_image_or_clip(examples, name):
    plain, flipped = (
        on_examples(examples, f"{name}_loader", transform=move).dataset[1][0]
        for move in (None, MOVES["flip"])
    )
    assert (flipped - plain.flip(-1)).abs().mean() < 0.3 * (flipped - plain).abs().mean()


@pytest.mark.parametrize("name", RECIPES)
def test_options_do_what_they_say_and_the_loader_reports_once(examples, name, capsys):
    def sizes(**options):
        return list(on_examples(examples, name, collate_fn=len, **options))

    assert sizes(batch_sampler=[[0, 1], [2]]) == [2, 1]
    [line] = capsys.readouterr().out.splitlines()
    assert "samples" in line and line.endswith("Left out: nothing.")
    assert set(sizes(batch_size=2, drop_last=True)) == {2}
    if name != "bucket_loader":
        assert sizes(batch_size=2, sampler=[0, 1, 2]) == [2, 1]
    still, moving = (on_examples(examples, name, batch_size=2, shuffle=s) for s in (False, True))
    assert list(still.batch_sampler) == list(still.batch_sampler)
    assert len(still) == len(list(still.batch_sampler))
    assert len({str(list(moving.batch_sampler)) for _ in range(20)}) > 1


@pytest.mark.parametrize("name", ["classification", "bucket", "audio", "video"])
def test_a_validation_folder_takes_the_training_numbers(examples, name):
    own = on_examples(examples, f"{name}_loader").dataset
    shifted = on_examples(examples, f"{name}_loader", classes=["absent", *own.classes]).dataset
    assert shifted[0][1] == own[0][1] + 1
    with pytest.raises(ValueError, match=rf"{own.classes[0]}.* is of class '{own.classes[0]}'"):
        on_examples(examples, f"{name}_loader", classes=own.classes[1:])


@pytest.mark.parametrize("name", ["coco_loader", "voc_loader"])
def test_validation_boxes_take_the_training_numbers_by_name(scene, name):
    paths = scene / "images", scene / DETECTORS[name]
    loader = recipe(name, *paths, classes={1: "0", 2: "3", 3: "2", 7: "1"})
    assert loader.dataset[0][1]["labels"].tolist() == [7, 3, 2]
    with pytest.raises(ValueError, match=r"a\.(json|xml).*'3'"):
        recipe(name, *paths, classes=["1", "2"])


def test_a_class_that_training_lacks_is_named(scene):
    with pytest.raises(ValueError, match=r"a\.txt has class 2"):
        recipe("yolo_loader", scene / "images", scene / "txt", classes=["a", "b"])
    with pytest.raises(ValueError, match=r"a\.png holds class 3"):
        recipe("segmentation_loader", scene / "images", scene / "masks", classes=[0, 1, 2])


@pytest.mark.parametrize("size", [None, 32])
def test_predictions_come_with_their_paths_and_sizes(scene, size):
    [(images, paths, sizes)] = recipe("prediction_loader", scene / "images", size=size)
    assert [path[-5:] for path in paths] == ["a.png", "b.png"] and sizes.tolist() == [[48, 64]] * 2
    assert images[0].shape == ((3, 32, 32) if size else (3, 48, 64))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (voc_xml(BOXES, width=99), r"a\.png.*labels say \(99, 48\)"),
        (voc_xml({"cat": (9, 9, 3, 12)}), r"a\.xml.*min before its max"),
        (voc_xml({"cat": ("", 9, 3, 12)}), r"a\.xml.*four numbers"),
        (voc_xml(BOXES)[:-5], r"a\.xml.*line 1"),
        ("<annotations></annotations>", r"a\.xml.*<annotations>"),
    ],
)
def test_a_bad_voc_file_is_named(scene, text, said):
    (scene / "xml/a.xml").write_text(text)
    with pytest.raises(ValueError, match=said):
        list(recipe("voc_loader", scene / "images", scene / "xml"))
