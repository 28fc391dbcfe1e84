"""What `diagnose` promises beyond naming causes."""

import json
import random
import sys
import time
import weakref
from itertools import count

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image, ImageOps
from torch.utils.data import ConcatDataset, DataLoader, IterableDataset, Subset
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from batchlab import BucketBatchSampler, diagnose
from loader_cases import Samples, keep_separate
from more_loader_cases import stack_images

GOOD, GREY = torch.zeros(3, 8, 8), torch.zeros(1, 8, 8)


class Stream(IterableDataset):
    def __init__(self, make):
        self.make = make

    def __iter__(self):
        return self.make()


def summary(findings):
    return [(finding.cause, finding.field, finding.indices) for finding in findings]


def test_separate_faults_are_separate_findings_the_most_serious_first():
    samples = [{"x": GOOD, "y": torch.tensor(1)} for _ in range(12)]
    samples[2]["y"], samples[5]["x"], samples[7]["x"] = torch.tensor(0.5), GREY, GOOD[:, :5, :7]
    report = diagnose(Samples(range(13), samples.__getitem__))
    assert summary(report.findings) == [
        ("load-error", None, (12,)),
        ("channels", ("x",), (5,)),
        ("size", ("x",), (7,)),
        ("dtype", ("y",), (2,)),
    ]
    assert report.checked == 13
    assert str(report).startswith("4 faults in 13 samples.")


def test_when_no_sample_loads_the_fix_does_not_drop_them_all():
    for load in (lambda _: None, lambda _: 1 / 0):
        assert "Subset" not in diagnose(Samples(range(4), load)).findings[0].fix


def test_a_stream_is_known_by_its_places():
    stream = Stream(lambda: ((GREY if i == 6 else GOOD, f"{i}.png") for i in range(10)))
    for source in (stream, DataLoader(stream, 4), DataLoader(stream, 4, collate_fn=stack_images)):
        report = diagnose(source)
        assert summary(report.findings) == [("channels", (0,), (6,))]
        assert (report.findings[0].files, report.checked, report.partial) == (("6.png",), 10, False)


def test_an_endless_stream_or_sampler_stops():
    report = diagnose(Stream(count))
    assert (report.checked, report.partial) == (100_000, True)

    class Forever:
        def __iter__(self):
            return ([i % 4, (i + 1) % 4] for i in count())

    assert diagnose(DataLoader([GOOD] * 4, batch_sampler=Forever())).checked == 4


def test_a_long_plan_over_a_small_dataset_is_read_to_its_end():
    report = diagnose(DataLoader([GOOD, GOOD, GREY], batch_sampler=[[0, 1]] * 9 + [[1, 2]]))
    assert (report.ok, report.partial) == (False, False)


def test_a_stream_goes_on_after_an_error_if_it_can():
    resumes = diagnose(Stream(lambda: map(lambda i: 1 // (i - 2), range(6))))  # noqa: C417
    dies = diagnose(Stream(lambda: (1 // (i - 2) for i in range(6))))
    assert (resumes.checked, resumes.partial, dies.checked, dies.partial) == (6, False, 3, True)
    assert summary(resumes.findings) == summary(dies.findings) == [("load-error", None, (2,))]


def test_limit_and_interrupt_give_a_partial_report():
    def load(index):
        if index == 8:
            raise KeyboardInterrupt
        return GREY if index == 3 else GOOD

    dataset = Samples(range(20), load)
    for report, checked in [(diagnose(dataset, limit=6), 6), (diagnose(dataset), 8)]:
        assert (report.partial, report.checked, report.findings[0].indices) == (True, checked, (3,))
        assert "partial" in str(report).splitlines()[0]
    assert not diagnose([GOOD] * 3, limit=3).partial


@pytest.mark.parametrize("collate", [None, keep_separate, stack_images])
def test_each_sample_is_loaded_once_and_let_go(collate):
    loads, alive, peak = [], weakref.WeakValueDictionary(), 0

    def load(index):
        nonlocal peak
        loads.append(index)
        alive[index] = image = torch.zeros(3, 8 + index % 7, 8 + index % 5)
        peak = max(peak, len(alive))
        return image, index

    diagnose(DataLoader(Samples(range(100), load), 4, shuffle=True, collate_fn=collate))
    assert sorted(loads) == list(range(100))
    assert peak <= 4


def test_random_state_and_the_samplers_epoch_are_left_alone():
    class Counting:
        epoch = 0

        def __iter__(self):
            self.epoch += 1
            return iter([[0, 1], [2, 3]])

    def draw(_):
        return torch.rand(1) + random.random() + np.random.rand() + dataset.rng.random()

    def states():
        return (
            [torch.get_rng_state().tolist(), generator.get_state().tolist(), random.getstate()],
            [np.random.get_state()[2], dataset.rng.bit_generator.state, sampler.epoch],
        )

    dataset, generator, sampler = Samples(range(4), draw), torch.Generator(), Counting()
    dataset.rng = np.random.default_rng(0)
    before = states()
    diagnose(DataLoader(dataset, 2, shuffle=True, generator=generator))
    diagnose(DataLoader(dataset, batch_sampler=sampler))
    assert states() == before


def test_a_sampler_that_is_only_lucky_this_epoch_is_caught():
    class Lucky:
        def set_epoch(self, epoch):
            self.epoch = epoch

        def __iter__(self):
            return iter([[0, 2], [1, 3]] if getattr(self, "epoch", 0) else [[0, 1], [2, 3]])

    assert not diagnose(DataLoader([GOOD, GOOD, GREY, GREY], batch_sampler=Lucky())).ok


@pytest.mark.parametrize(
    ("loader", "cause"),
    [
        (DataLoader([GOOD, GOOD, GOOD[:, :5, :6]]), "size"),
        (DataLoader([(GOOD, torch.zeros(3, 32, 32))] * 4, 2), "pair"),
        (DataLoader([(torch.zeros(3, 64, 64), torch.zeros(8, 8).bool())] * 4, 2), "pair"),
        (DataLoader([(GREY.byte(), torch.zeros(1, 16, 16).byte())] * 4, 2), "pair"),
        (DataLoader([GOOD] * 4, 2, collate_fn=lambda batch: batch), "collate-fn"),
        (DataLoader(Samples([GOOD] * 4, lambda x: x), 2, num_workers=1), "load-error"),
        (DataLoader([GOOD] * 4, batch_sampler=BucketBatchSampler([(9, 9)] * 4, 2)), "size"),
        (DataLoader([GOOD] * 4, batch_sampler=BucketBatchSampler([(8, 8)] * 3, 2)), "size"),
    ],
)
def test_what_may_be_intended_is_a_warning(loader, cause):
    report = diagnose(loader)
    assert report.ok
    assert [warning.cause for warning in report.warnings] == [cause]
    compile(report.warnings[0].fix, "fix", "exec")


def test_a_class_from_a_cell_is_warned_about_when_there_are_workers(monkeypatch):
    main = type(sys)("__main__")
    main.FromCell = type("FromCell", (Samples,), {"__module__": "__main__"})
    monkeypatch.setitem(sys.modules, "__main__", main)
    dataset = main.FromCell([GOOD] * 4)
    assert "FromCell" in diagnose(DataLoader(dataset, 2, num_workers=1)).warnings[0].message
    assert diagnose(DataLoader(dataset, 2)).warnings == []


def open_as_stored(path):
    return Image.open(path).copy()


def open_upright(path):
    return ImageOps.exif_transpose(Image.open(path))


def test_files_are_named_through_wrappers_and_ignored_rotation_is_noticed(tmp_path):
    (tmp_path / "é").mkdir()
    for index in range(6):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = {4: 6, 5: 3}.get(index, 1)
        Image.new("L" if index == 2 else "RGB", (20, 12)).save(
            tmp_path / f"é/{index}.JPG", exif=exif
        )
    square = v2.Compose([v2.Resize((8, 8)), v2.ToImage()])
    stored = ImageFolder(tmp_path, square, loader=open_as_stored)

    report = diagnose(ConcatDataset([[(GOOD.byte(), 0)], Subset(stored, [5, 2, 4, 0])]))
    assert summary(report.findings) == [("channels", (0,), (2,))]
    assert report.findings[0].files == (str(tmp_path / "é/2.JPG"),)
    assert summary(report.warnings) == [("orientation", None, (1, 3))]
    assert "2 (é/2.JPG)" in str(report)
    assert diagnose(ImageFolder(tmp_path, square, loader=open_upright)).warnings == []


def nested(depth):
    return [nested(depth - 1)] if depth else GOOD


def doubled(depth):
    return [doubled(depth - 1)] * 2 if depth else ()


@pytest.mark.parametrize("collate", [None, list])
def test_samples_that_cannot_be_walked_are_findings(collate, monkeypatch):
    monkeypatch.setattr("batchlab.diagnosis.outline.MOST_PARTS", 1000)
    loop = {"x": GOOD}
    loop["self"] = loop
    for sample, said in [
        (loop, "contains itself"),
        (nested(200), "50 levels"),
        (doubled(40), "parts"),
    ]:
        [finding] = diagnose(DataLoader([GOOD, sample, GOOD], 2, collate_fn=collate)).findings
        assert said in finding.message
        assert finding.indices == (1,)


@pytest.mark.parametrize(
    ("source", "options", "error", "said"),
    [
        ([], {}, ValueError, "empty"),
        (Stream(lambda: iter(())), {}, ValueError, "empty"),
        (42, {}, TypeError, "42"),
        ([GOOD], {"limit": 0}, ValueError, "got 0"),
        (DataLoader([GOOD], batch_sampler=iter([[0]])), {}, ValueError, "only once"),
    ],
)
def test_bad_input_is_refused(source, options, error, said):
    with pytest.raises(error, match=said):
        diagnose(source, **options)


def test_users_text_stays_text():
    key, file = "<script>'\"\n$x$", "<img src=x>\x1b[2J\udcff.png"
    report = diagnose([{key: GREY if i == 1 else GOOD, "file": file} for i in range(3)])
    page = report._repr_html_()
    assert "<script>" not in page and "<img" not in page and "&lt;img" in page
    assert "\x1b" not in str(report)
    assert page.encode() and str(report).encode()
    assert json.loads(json.dumps(report.to_dict()))["findings"][0]["field"] == [key]
    scope = {"sample": {key: GREY}}
    exec(report.findings[0].fix, scope)
    assert scope["sample"][key].shape == GOOD.shape


def test_long_lists_are_cut_short_in_text_only():
    report = diagnose([GREY if i % 3 == 0 else GOOD for i in range(3000)])
    assert len(report.findings[0].indices) == 1000
    assert "and 990 more" in str(report) and len(str(report)) < 1000


def test_plot_draws_every_size_and_the_odd_samples():
    figure = diagnose([GOOD] * 4 + [torch.rand(3, 20, 12)]).plot()
    sizes, picture = figure.axes
    assert [dots.get_offsets().tolist() for dots in sizes.collections] == [[[8, 8]], [[12, 20]]]
    assert picture.get_title().startswith("sample 4")
    assert picture.images[0].get_array().shape == (20, 12, 3)
    [lengths] = diagnose([torch.zeros(n, 13) for n in (5, 9, 9, 30)]).plot().axes
    assert sum(bar.get_height() for bar in lengths.patches) == 4
    assert diagnose([1, 2]).plot().axes == []


@pytest.mark.parametrize("progress", [True, False])
def test_a_long_scan_shows_progress(capsys, progress):
    diagnose(Samples([0.4] * 4, lambda pause: time.sleep(pause) or 0), progress=progress)
    assert ("Checking" in capsys.readouterr().err) == progress


def invent(rng, depth=2):
    if depth and rng.random() < 0.4:
        parts = [invent(rng, depth - 1) for _ in range(rng.randint(0, 3))]
        return rng.choice([parts, tuple(parts), dict(zip("abc", parts))])
    shape = rng.choices([0, 1, 3, 4, 9, 70], k=rng.randint(0, 3))
    leaves = [torch.zeros(shape), torch.zeros(shape).long(), np.zeros(shape, np.uint8)]
    return rng.choice([*leaves, *leaves, None, 1, 0.5, "a", [1] * rng.randint(0, 6)])


@pytest.mark.filterwarnings("ignore::UserWarning")  # torch's, on being given such samples
@pytest.mark.parametrize("collate", [None, list, keep_separate, stack_images])
def test_any_loader_that_raises_has_a_finding(collate):
    for seed in range(400):
        rng = random.Random(seed)
        kinds = [(invent(rng), invent(rng)) for _ in range(2)]
        kinds.append((kinds[0][0], kinds[1][1]))
        loader = DataLoader(rng.choices(kinds, [4, 1, 1], k=6), 3, collate_fn=collate)
        report = diagnose(loader)
        for finding in report.findings + report.warnings:
            compile(finding.fix, "fix", "exec")
        try:
            list(loader)
        except Exception:
            assert not report.ok, seed
