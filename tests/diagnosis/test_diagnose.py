"""What `diagnose` promises beyond naming causes."""

import json
import os
import random
import sys
import time
import weakref
from itertools import count

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image, ImageOps
from torch.utils.data import ConcatDataset, DataLoader, IterableDataset, Subset, default_collate
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from batchlab import BucketBatchSampler, diagnose
from loader_cases import Samples, keep_separate
from loader_edge_cases import stack_images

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
        assert diagnose(Samples(range(4), load)).fixed_loader() is None


def test_a_stream_is_known_by_its_places():
    stream = Stream(lambda: ((GREY if i == 6 else GOOD, f"{i}.png") for i in range(10)))
    for source in (stream, DataLoader(stream, 4), DataLoader(stream, 4, collate_fn=stack_images)):
        report = diagnose(source)
        assert summary(report.findings) == [("channels", (0,), (6,))]
        assert (report.findings[0].files, report.checked, report.partial) == (("6.png",), 10, False)


@pytest.mark.slow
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


@pytest.mark.parametrize("collate", [None, keep_separate])
def test_each_sample_of_a_sound_loader_is_loaded_once_and_let_go(collate):
    loads, alive, peak = [], weakref.WeakValueDictionary(), 0

    def load(index):
        nonlocal peak
        loads.append(index)
        alive[index] = image = torch.zeros(3, 8 + index % 7 * bool(collate), 8)
        peak = max(peak, len(alive))
        return image, index

    diagnose(DataLoader(Samples(range(100), load), 4, shuffle=True, collate_fn=collate))
    assert sorted(loads) == list(range(100))
    assert peak <= 8


def test_random_state_and_the_samplers_epoch_are_left_alone():
    class Counting:
        epoch = 0

        def __iter__(self):
            self.epoch += 1
            return iter([[0, 1], [2, 3]])

    def draw(_):
        return torch.rand(1) + random.random() + np.random.rand()

    def states():
        return (
            [torch.get_rng_state().tolist(), generator.get_state().tolist(), random.getstate()],
            [np.random.get_state()[2], sampler.epoch],
        )

    dataset, generator, sampler = Samples(range(4), draw), torch.Generator(), Counting()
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
        (DataLoader([(torch.zeros(3, 64, 64), torch.zeros(8, 8).bool())] * 4, 2), "pair"),
        (DataLoader([GOOD] * 4, 2, collate_fn=lambda b: b, num_workers=1), "collate-fn"),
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
        pixels = np.random.default_rng(index).integers(0, 255, (3, 5), np.uint8)
        photo = Image.fromarray(pixels).resize((80, 48), Image.Resampling.BILINEAR)
        photo.convert("L" if index == 2 else "RGB").save(tmp_path / f"é/{index}.JPG", exif=exif)
    square = v2.Compose([v2.Resize((32, 32)), v2.ToImage()])
    stored = ImageFolder(tmp_path, square, loader=open_as_stored)

    report = diagnose(
        ConcatDataset([[(torch.zeros(3, 32, 32).byte(), 0)], Subset(stored, [5, 2, 4, 0])])
    )
    assert summary(report.findings) == [("channels", (0,), (2,))]
    assert report.findings[0].files == (str(tmp_path / "é/2.JPG"),)
    assert summary(report.warnings) == [("orientation", None, (1, 3))]
    assert "2 (é/2.JPG)" in str(report)
    upright = DataLoader(ImageFolder(tmp_path, loader=open_upright), 2, collate_fn=list)
    assert diagnose(upright).warnings == []


def nested(depth):
    return [nested(depth - 1)] if depth else GOOD


def doubled(depth):
    return [doubled(depth - 1)] * 2 if depth else ()


@pytest.mark.parametrize("collate", [None, list])
def test_samples_that_cannot_be_walked_are_findings(collate, monkeypatch):
    monkeypatch.setattr("batchlab.diagnosis.scan.outline.MOST_PARTS", 1000)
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
    assert next(iter(report.fixed_loader()))[key].shape == (3, *GOOD.shape)


def test_long_lists_are_cut_short_in_text_only():
    report = diagnose([GREY if i % 3 == 0 else GOOD for i in range(3000)])
    assert len(report.findings[0].indices) == 1000
    assert "and 990 more" in str(report) and len(str(report)) < 1500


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
@pytest.mark.slow
def test_a_long_scan_shows_progress(capsys, progress):
    diagnose(Samples([0.4] * 4, lambda pause: time.sleep(pause) or 0), progress=progress)
    assert ("Checking" in capsys.readouterr().err) == progress


def test_the_first_fault_of_a_long_scan_is_shown_at_once(capsys):
    shown_at = []

    def load(index):
        time.sleep(0.02)
        shown_at.extend(
            [index] * ("First error, among samples [0, 1, 2, 3]" in capsys.readouterr().err)
        )
        return GREY if index == 2 else GOOD

    diagnose(Samples(range(70), load))
    assert shown_at == [4]


def test_what_was_not_seen_is_said():
    assert "nothing is known of the other 14" in " ".join(
        str(diagnose([GOOD] * 20, limit=6)).split()
    )
    assert "random" in str(diagnose(Samples(range(4), lambda _: torch.rand(2))))
    assert "random" not in str(diagnose([GOOD] * 4))


def test_the_loaders_own_workers_do_the_loading():
    load = lambda _: GOOD if torch.utils.data.get_worker_info().num_workers == 2 else GREY  # noqa: E731
    assert diagnose(DataLoader(Samples(range(8), load), 2, num_workers=2)).ok


def test_a_worker_that_dies_is_a_finding():
    loader = DataLoader(Samples(range(8), lambda i: os._exit(1) if i == 5 else i), 2, num_workers=1)
    report = diagnose(loader)
    assert report.partial and "workers failed" in report.findings[0].message


@pytest.mark.parametrize("workers", [0, 1])
def test_the_file_that_is_named_is_the_fields_own(tmp_path, workers):
    order = [3, 0, 5, 1, 4, 2]
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
    for n in order:
        Image.new("L" if n == 5 else "RGB", (20, 12)).save(tmp_path / f"a/{n}.jpg")
        Image.new("P", (20, 12 + (n == 1))).save(tmp_path / f"b/{n}.png")

    def load(n):
        mask = torch.from_numpy(np.array(Image.open(tmp_path / f"b/{n}.png"))).long()
        return v2.functional.pil_to_tensor(Image.open(tmp_path / f"a/{n}.jpg")), mask

    dataset = Samples(order, load)
    dataset.paths = sorted(tmp_path.glob("a/*"))  # in another order
    report = diagnose(DataLoader(dataset, 2, num_workers=workers))
    named = {f.cause: (f.indices, f.files) for f in report.findings}
    assert named == {
        "channels": ((2,), (str(tmp_path / "a/5.jpg"),)),
        "pair": ((3,), (str(tmp_path / "b/1.png"),)),
    }


def test_a_stream_that_batches_for_itself():
    def batched(samples):
        return Stream(lambda: (default_collate(samples[at : at + 4]) for at in range(0, 10, 4)))

    sound, odd = batched([(GOOD, 0)] * 10), batched([(GOOD, 0)] * 5 + [(GOOD[:, :5], 0)] * 5)
    assert diagnose(sound).ok and diagnose(DataLoader(sound, None)).ok
    for source in (odd, DataLoader(odd, None)):
        [finding] = diagnose(source).findings
        assert finding.cause == "size" and "its own batches" in finding.message


def test_jagged_tensors_and_a_tilde_get_words():
    jagged = torch.nested.nested_tensor([torch.ones(2), torch.ones(3)], layout=torch.jagged)
    assert summary(diagnose([(jagged, 0)] * 4).findings) == [("type", (0,), (0, 1, 2, 3))]
    assert diagnose(DataLoader([jagged] * 4, 2, collate_fn=list)).ok
    with pytest.raises(FileNotFoundError, match="~data"):
        diagnose("~data")


def test_a_stream_with_workers_and_no_length():
    stream = Stream(lambda: (torch.ones(20 + n, 2, 9) for n in range(8)))
    fixed = diagnose(DataLoader(stream, 4, num_workers=1)).fixed_loader()
    assert [int(x.sum()) // 18 for batch in fixed for x in batch] == list(range(20, 28))


def test_an_index_that_is_a_tuple_counts_once_in_all_epochs():
    class Scales(Samples):
        def __getitem__(self, index):
            return torch.zeros(3, index[1], index[1])

    plan = [[(0, 8), (1, 8)], [(2, 16), (3, 16)]]
    report = diagnose(DataLoader(Scales(range(4)), batch_sampler=plan))
    assert (report.ok, report.checked) == (True, 4)
    plan[1][1] = (3, 12)
    assert not diagnose(DataLoader(Scales(range(4)), batch_sampler=plan)).ok


def test_an_error_that_only_resembles_a_known_one_still_gets_advice():
    def collate(batch):
        raise RuntimeError("no positional encoding")

    [finding] = diagnose(DataLoader([GOOD] * 4, 2, collate_fn=collate)).findings
    assert "list of samples" in finding.advice
