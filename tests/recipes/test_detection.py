"""Both detectors. They read files with the same functions, so one of them is tested for that."""

import json
from argparse import Namespace
from types import SimpleNamespace

import numpy as np
import pytest
import supervision as sv
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torchvision.models import WeightsEnum
from torchvision.models.detection.faster_rcnn import FasterRCNN, FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.rpn import AnchorGenerator
from torchvision.ops import box_convert, masks_to_boxes
from transformers import DetrConfig, DetrForObjectDetection, DetrImageProcessor, ResNetConfig

from recipe_runs import litter, place, run, save, save_on_its_side
from recipes import detection, detection_detr
from tools import ROOT

pytestmark = pytest.mark.slow

# Each object is drawn in a channel of its own, so the image says where it is.
BOXES = {"ant": [4, 6, 20, 30], "bee": [40, 10, 60, 22], "cow": [26, 34, 44, 46]}
SCENES = {"a.PNG": ["ant", "bee", "cow"], "b.png": [], "c.png": ["cow"]}
FORMATS = {"coco": ("coco.json", None), "voc": ("xml", None)}
FORMATS |= {"yolo": ("txt", "data.yaml"), "yolo with classes.txt": ("txt", "txt/classes.txt")}


def voc_xml(names):
    objects = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{a + 1}</xmin><ymin>{b + 1}</ymin>"
        f"<xmax>{c}</xmax><ymax>{d}</ymax></bndbox></object>"
        for name in names
        for a, b, c, d in [BOXES[name]]
    )
    return f"<annotation><size><width>64</width><height>48</height></size>{objects}</annotation>"


def write_scenes(folder, scenes, order=("ant", "bee", "cow")):
    """In every format, with a byte-order mark and Windows' line ends."""

    def write(name, text):
        place(folder / name).write_text(text, encoding="utf-8-sig", newline="\r\n")

    categories = [{"id": 10 * number, "name": name} for number, name in enumerate(order)]
    coco = {"images": [], "annotations": [], "categories": categories}
    for number, (file, names) in enumerate(scenes.items()):
        image, lines = np.zeros((48, 64, 3)), []
        coco["images"].append({"id": number, "file_name": file, "width": 64, "height": 48})
        for name in names:
            (a, b, c, d), label = BOXES[name], order.index(name)
            image[b:d, a:c, list(BOXES).index(name)] = 255
            lines.append(f"{label} {(a + c) / 128} {(b + d) / 96} {(c - a) / 64} {(d - b) / 48}\n")
            item = {"image_id": number, "category_id": 10 * label, "bbox": [a, b, c - a, d - b]}
            coco["annotations"].append(item | {"segmentation": [[a, b, c, b, c, d]]})
        (save if number else save_on_its_side)(folder / "images" / file, image)
        write(f"txt/{file[0]}.txt", "".join(lines))
        write(f"xml/{file[0]}.xml", voc_xml(names))
    write("coco.json", json.dumps(coco))
    write("data.yaml", f"names: {list(order)}\n")
    write("txt/classes.txt", "\n".join(order) + "\n\n")
    litter(folder / "images", ".png")
    return folder


def read(folder, format_, val=None, allow_unpaired=False):
    labels, names = FORMATS[format_]
    train, val = ([f / "images", f / labels] for f in (folder, val or folder))
    names = names and folder / names
    return detection.read_data(
        Namespace(train=train, val=val, names=names, allow_unpaired=allow_unpaired)
    )


@pytest.fixture
def scenes(tmp_path):
    return write_scenes(tmp_path / "[my] scenes", SCENES)


@pytest.mark.parametrize("format_", FORMATS)
def test_each_box_still_covers_its_object_after_augmentation(scenes, format_):
    torch.manual_seed(0)
    classes, train, _ = read(scenes, format_)
    assert classes == list(BOXES) and [len(found) for _, found in train] == [3, 0, 1]
    assert all(found.mask is None for _, found in train)
    shapes, counts = set(), set()
    for _ in range(12):
        batch = [detection.Augmented(train)[index] for index in range(3)]
        for image, target in zip(*detection.list_collate(batch)):
            objects = image[target["labels"] - 1] > 0.4
            boxes = masks_to_boxes(objects) + torch.tensor([0, 0, 1, 1])
            np.testing.assert_allclose(target["boxes"], boxes, atol=0.01)
            shapes.add(image.shape)
            counts.add(len(boxes))
    assert len(shapes) > 5 and {0, 2, 3} <= counts


@pytest.mark.parametrize("format_", ["coco", "voc"])
def test_validation_takes_the_training_numbers_by_name(scenes, tmp_path, format_):
    other = write_scenes(tmp_path / "val", {"d.png": ["cow"]}, order=("cow",))
    _, _, [(_, found)] = read(scenes, format_, val=other)
    assert found.class_id.tolist() == [2]
    with pytest.raises(SystemExit, match=r"a\.PNG.*\['ant', 'bee'\]"):
        read(other, format_, val=scenes)


@pytest.mark.parametrize(("format_", "suffix"), [("voc", "xml"), ("yolo", "txt")])
def test_a_misnamed_label_file_is_not_background_unless_you_say_so(scenes, format_, suffix, capsys):
    (scenes / suffix / f"c.{suffix}").rename(scenes / suffix / f"c.png.{suffix}")
    with pytest.raises(SystemExit, match="--allow-unpaired"):
        read(scenes, format_)
    said = capsys.readouterr().err
    assert f"c.{suffix}" in said and f"c.png.{suffix}" in said
    _, train, _ = read(scenes, format_, allow_unpaired=True)
    assert [len(found) for _, found in train] == [3, 0, 0]


@pytest.mark.parametrize("format_", ["voc", "yolo"])
@pytest.mark.parametrize("name", ["val/d.png", "d.gif"])
def test_another_split_or_an_unread_image_is_named(scenes, format_, name):
    save(scenes / "images" / name, np.zeros((48, 64)))
    with pytest.raises(SystemExit, match=name):
        read(scenes, format_, allow_unpaired=True)


@pytest.mark.parametrize(
    ("format_", "file", "old", "new", "said"),
    [
        ("yolo", "txt/c.txt", "0.25", "0,25", r"c\.txt.*0,25"),
        ("yolo", "txt/c.txt", "2 0.546875", "2 35", r"outside .*c\.png"),
        ("yolo", "txt/c.txt", "2 0.5", "3 0.5", r"c\.txt.*class id 3"),
        ("voc", "xml/c.xml", "</annotation>", "", r"c\.xml.*line 1"),
        ("voc", "xml/c.xml", "<xmin>27", "<xmin>27,5", r"c\.xml.*27,5"),
        ("voc", "xml/c.xml", "<name>cow</name>", "", r"c\.xml.*<name>"),
        ("voc", "xml/c.xml", "<width>64", "<width>32", r"c\.xml.*\(32, 48\)"),
        ("coco", "coco.json", '64, "height": 48', '48, "height": 64', r"coco\.json.*a\.PNG"),
        ("coco", "coco.json", '"image_id": 2', '"image_id": "2"', r"coco\.json.*id '2'"),
        ("coco", "coco.json", '"id": 1,', '"id": 2,', r"coco\.json.*duplicate"),
        ("coco", "coco.json", '"category_id": 10', '"category_id": 5', r"coco\.json"),
        ("coco", "coco.json", "[26, 34, 18, 12]", "[0.4, 0.7, 0.3, 0.2]", r"c\.png as fractions"),
        ("coco", "coco.json", '"bee"', "null", r"coco\.json.*10.*no name"),
        ("coco", "coco.json", "b.png", "gone.png", r"gone\.png"),
    ],
)
def test_a_label_that_cannot_be_meant_is_named(scenes, format_, file, old, new, said):
    path = scenes / file
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(SystemExit, match=said):
        read(scenes, format_)


@pytest.mark.parametrize("file", ["txt/c.txt", "txt/classes.txt"])
def test_labels_in_utf_16_are_named(scenes, file):
    (scenes / file).write_text((scenes / file).read_text("utf-8-sig"), encoding="utf-16")
    with pytest.raises(SystemExit, match=file):
        read(scenes, "yolo with classes.txt")


def test_map_equals_pycocotools_and_a_crowd_is_not_trained_on(tmp_path):
    coco = json.loads((ROOT / "data/coins/coco.json").read_text())
    for item in coco["annotations"]:
        item |= {"iscrowd": int(item["image_id"] == 1), "area": item["bbox"][2] * item["bbox"][3]}
    (tmp_path / "coco.json").write_text(json.dumps(coco))
    _, samples = detection.read_split(
        ROOT / "data/coins/images", tmp_path / "coco.json", None, False
    )
    assert len(samples[1][1]) > 0 == len(detection.Augmented(samples)[1][1]["boxes"])

    rng, predictions, results = np.random.default_rng(0), [], []
    for number, (_, truth) in enumerate(samples):
        picks = rng.integers(len(truth), size=12)
        boxes = truth.xyxy[picks] + rng.uniform(-4, 4, (12, 4)) + [0, 0, 8, 8]
        labels, scores = truth.class_id[picks] ^ (rng.random(12) < 0.2), rng.random(12)
        predictions.append(sv.Detections(boxes, confidence=scores, class_id=labels))
        for box, label, score in zip(sv.xyxy_to_xywh(boxes).tolist(), labels, scores):
            results.append(
                {"image_id": number, "category_id": [1, 5][label], "bbox": box, "score": score}
            )
    truth = COCO(tmp_path / "coco.json")
    theirs = COCOeval(truth, truth.loadRes(results), "bbox")
    theirs.evaluate()
    theirs.accumulate()
    theirs.summarize()
    assert 0.1 < theirs.stats[0] < 0.9
    np.testing.assert_allclose(
        detection.evaluate(predictions, samples), theirs.stats[:2], atol=1e-6
    )


def test_faster_rcnn_takes_coco_weights_trains_and_writes_upright_boxes(
    scenes, tmp_path, monkeypatch
):
    """The download is replaced by untrained weights of the same shapes."""
    coco = detection.make_model("fasterrcnn_mobilenet_v3_large_fpn", 90, 48, from_scratch=True)
    monkeypatch.setattr(WeightsEnum, "get_state_dict", lambda *_, **__: coco.state_dict())
    options = ["--size", 48, "--epochs", 1, "--threshold", 0, "--predict", scenes / "images"]
    run(detection, scenes / "images", scenes / "xml", *options, "--out", tmp_path / "out")
    saved = torch.load(tmp_path / "out/model.pt")["weights"]
    first = "backbone.body.0.0.weight"
    assert torch.equal(saved[first], coco.state_dict()[first])
    assert len(saved["roi_heads.box_predictor.cls_score.bias"]) == 4
    found = json.loads((tmp_path / "out/predictions.json").read_text())[
        str(scenes / "images/a.PNG")
    ]
    assert {item["class"] for item in found} <= set(BOXES)
    assert np.max([item["box"][2:] for item in found], axis=0).tolist() == [64, 48]


@pytest.mark.second_run
def test_a_small_faster_rcnn_learns_the_scenes(tmp_path, monkeypatch, capsys):
    backbone = torch.nn.Sequential(torch.nn.Conv2d(3, 16, 13, 4, 6), torch.nn.ReLU())
    backbone.out_channels = 16
    options = {
        "rpn_anchor_generator": AnchorGenerator([[16]], [[0.6, 1.5]]),
        "box_head": TwoMLPHead(16 * 7 * 7, 32),
        "box_predictor": FastRCNNPredictor(32, 1),
        "box_batch_size_per_image": 32,
    }
    small = FasterRCNN(backbone, min_size=48, max_size=80, **options)
    monkeypatch.setattr(detection, "get_model", lambda *_, **__: small)
    scenes = write_scenes(tmp_path, {f"{name}.png": list(BOXES) for name in "abcdefghij"})
    options = ["--epochs", 60, "--lr", 0.003, "--out", tmp_path / "out"]
    run(detection, scenes / "images", scenes / "coco.json", *options)
    assert float(capsys.readouterr().out.splitlines()[-2].split()[-1]) > 0.9
    found = json.loads((tmp_path / "out/predictions.json").read_text())[
        str(scenes / "images/a.png")
    ]
    best = {item["class"]: item["box"] for item in reversed(found)}
    np.testing.assert_allclose([best[name] for name in BOXES], list(BOXES.values()), atol=4)


def test_a_failed_download_names_the_way_out(monkeypatch):
    def offline(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr(detection, "get_model", offline)
    with pytest.raises(SystemExit, match=r"no network.*--from-scratch"):
        detection.make_model("fasterrcnn_resnet50_fpn", 3, 48, from_scratch=False)


@pytest.fixture
def processor():
    return DetrImageProcessor(size={"shortest_edge": 96, "longest_edge": 160})


def blue_box(pixel_values, pixel_mask):
    """Where each image is blue, in DETR's terms: as fractions of its unpadded part."""
    boxes = masks_to_boxes(pixel_values[:, 2] > 0.4) + torch.tensor([0, 0, 1, 1])
    sizes = torch.stack([pixel_mask[:, 0].sum(1), pixel_mask[:, :, 0].sum(1)], dim=1)
    return box_convert(boxes / sizes.repeat(1, 2), "xyxy", "cxcywh")


def test_detr_is_taught_and_answers_in_fractions_of_the_unpadded_image(tmp_path, processor):
    paths, box = [tmp_path / f"{name}.png" for name in "abc"], [10, 20, 30, 44]
    for path, size in zip(paths, [(48, 72), (90, 60), (48, 48)]):
        image = np.zeros((*size, 3))
        image[20:44, 10:30, 2] = 255
        save_on_its_side(path, image)

    target = {"boxes": torch.tensor([box]), "labels": torch.tensor([0])}
    batch = [(detection_detr.load_rgb(path), target) for path in paths]
    inputs, labels = detection_detr.detr_collate(processor, batch)
    taught = torch.cat([label["boxes"] for label in labels])
    np.testing.assert_allclose(taught, blue_box(**inputs), atol=0.01)

    class Oracle(torch.nn.Module):
        def forward(self, **inputs):
            boxes = blue_box(**inputs)[:, None]
            return SimpleNamespace(logits=torch.zeros(len(boxes), 1, 2), pred_boxes=boxes)

    for batch_size in (1, 2, 3):
        found = detection_detr.predict(Oracle(), processor, paths, batch_size)
        np.testing.assert_allclose([each.xyxy[0] for each in found], [box] * 3, atol=0.5)


@pytest.fixture
def tiny_detr():
    torch.manual_seed(0)
    backbone = ResNetConfig(embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, out_indices=[4])
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 5}
    names = {0: "N/A", 1: "Cow", 2: "ant", 3: "dog"}
    return DetrForObjectDetection(DetrConfig(backbone_config=backbone, id2label=names, **sizes))


def test_detr_keeps_what_it_knows_of_a_class_by_name(tiny_detr):
    features = torch.randn(32)
    before = tiny_detr.class_labels_classifier(features)
    detection_detr.use_classes(tiny_detr, ["ant", "bee", "cow"])
    after = tiny_detr.class_labels_classifier(features)
    torch.testing.assert_close(after[[0, 2, 3]], before[[2, 1, 4]])


def test_detr_trains_and_its_saved_model_predicts_the_same(scenes, tmp_path, tiny_detr, processor):
    tiny_detr.save_pretrained(tmp_path / "0/model")
    processor.save_pretrained(tmp_path / "0/model")
    for number, epochs in enumerate([1, 0]):
        options = ["--model", tmp_path / f"{number}/model", "--out", tmp_path / str(number + 1)]
        options += ["--epochs", epochs, "--size", 64, "--threshold", 0]
        run(detection_detr, scenes / "images", scenes / "coco.json", *options)
    trained, again = (json.loads((tmp_path / f"{n}/predictions.json").read_text()) for n in "12")
    assert trained == again and len(trained[str(scenes / "images/a.PNG")]) == 5


@pytest.mark.second_run
def test_pretrained_detr_finds_the_same_boxes_in_a_padded_batch_as_alone():
    model = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    size = {"shortest_edge": 320, "longest_edge": 533}
    processor = DetrImageProcessor.from_pretrained("facebook/detr-resnet-50", size=size)
    detection_detr.use_classes(model, ["cup", "cat", "spoon", "dining table"])
    paths = [ROOT / f"data/photos/{name}.jpg" for name in ("cat", "coffee", "rocket")]
    alone, batched = (detection_detr.predict(model, processor, paths, size) for size in (1, 3))
    for place_, label in [(0, 1), (1, 0)]:
        one, other = (found[place_][found[place_].class_id == label] for found in (alone, batched))
        assert min(one.confidence.max(), other.confidence.max()) > 0.9
        best = [each.xyxy[[each.confidence.argmax()]] for each in (one, other)]
        assert sv.box_iou_batch(*best) > 0.85
