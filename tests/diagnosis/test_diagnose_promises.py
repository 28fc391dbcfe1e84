"""A diagnosis changes nothing, `ok` means that training runs, and the user has the last word."""

import os
import signal
import subprocess
import sys
from collections import OrderedDict

import pytest
import torch
from accelerate import Accelerator
from PIL import Image
from torch.nn.utils.rnn import pack_sequence
from torch.utils.data import (
    DataLoader,
    DistributedSampler,
    IterableDataset,
    WeightedRandomSampler,
    default_collate,
    random_split,
)
from torchvision.io import read_image
from torchvision.transforms.v2 import functional as TF

from batchlab import diagnose
from batchlab.diagnosis.guesses.fields import ROLES
from fix_cases import Samples, noise

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def pasted(fix, loader):
    exec(fix, names := {"loader": loader})
    return names["loader"]


def words(report):
    return " ".join(str(report).split())


def test_a_pasted_skip_stops_once_its_indices_mean_other_samples():
    rows = [None if index in (21, 31) else torch.tensor(index) for index in range(40)]
    fix = diagnose(DataLoader(rows, 4)).fix
    kept = torch.cat(list(pasted(fix, DataLoader(rows, 4)))).tolist()
    assert kept == [index for index in range(40) if index not in (21, 31)]
    cleaned = [row for row in rows if row is not None]
    [split] = random_split(rows, [40], torch.Generator().manual_seed(0))
    for changed in (cleaned, split):
        with pytest.raises(ValueError, match=r"\[21, 31\], which are not broken"):
            pasted(fix, DataLoader(changed, 4))


class Lines(IterableDataset):
    def __init__(self, file):
        self.file = file

    def __iter__(self):
        return map(int, self.file)


@on_linux
def test_a_stream_over_an_open_file_keeps_all_its_rows(tmp_path):
    (tmp_path / "rows").write_text("".join(f"{n}\n" for n in range(5000)))
    with (tmp_path / "rows").open() as file:
        loader = DataLoader(Lines(file), 50)
        assert diagnose(loader).checked == 5000
        with pytest.raises(ValueError, match="would use it up"):
            diagnose(loader, isolate=False)
        assert torch.cat(list(loader)).tolist() == list(range(5000))


def test_a_stream_over_a_pipe_is_refused_before_it_is_read():
    reading, writing = os.pipe()
    with open(writing, "w") as file:  # noqa: PTH123
        file.write("1\n2\n")
    with open(reading) as file:  # noqa: PTH123
        with pytest.raises(ValueError, match="would use it up"):
            diagnose(Lines(file))
        assert file.read() == "1\n2\n"


@on_linux
@pytest.mark.parametrize("count", [65, 3000])
def test_a_dataset_that_edits_its_own_rows_is_unchanged(count):
    rows, cache = [{"label": 1} for _ in range(count)], OrderedDict()

    def load(row):
        row["label"] -= 1
        cache[len(cache)] = row
        return row

    assert diagnose(DataLoader(Samples(rows, load), 4)).ok
    assert rows == [{"label": 1}] * count and not cache


def without_none(batch):
    return default_collate([sample for sample in batch if sample is not None])


def needs_two(batch):
    return torch.stack(batch)[1]


def positive(batch):
    assert min(batch) >= 0
    return torch.tensor(batch)


class Raises:
    def __iter__(self):
        yield [0, 1]
        raise IndexError("no such bucket")


ONES = list(torch.ones(10, 3))
CRASHING = {
    "sorted, but shuffled": lambda: DataLoader(
        [torch.ones(n, 2) for n in range(30, 6, -1)], 4, True, collate_fn=pack_sequence
    ),
    "bad in the dropped batch": lambda: DataLoader(
        [*range(9), -1], 4, True, drop_last=True, collate_fn=positive
    ),
    "a rank's last batch": lambda: DataLoader(
        ONES, 4, sampler=DistributedSampler(ONES, 2, 0), collate_fn=needs_two
    ),
    "filtered away": lambda: DataLoader([1, None] * 8, 2, True, collate_fn=without_none),
    "a sampler that raises": lambda: DataLoader(ONES, batch_sampler=Raises()),
}


@pytest.mark.parametrize("name", CRASHING)
@pytest.mark.parametrize("seed", range(3))
def test_a_loader_that_crashes_in_training_is_not_ok(name, seed):
    torch.manual_seed(seed)
    loader = CRASHING[name]()
    assert not diagnose(loader).ok
    with pytest.raises((RuntimeError, AssertionError, IndexError)):
        [list(loader) for _ in range(20)]


def test_a_none_of_weight_zero_is_a_warning():
    sampler = WeightedRandomSampler([1, 1, 0, 1], 8)
    report = diagnose(DataLoader([1, 2, None, 4], 2, sampler=sampler))
    assert report.ok and [(w.cause, w.indices) for w in report.warnings] == [("none", (2,))]


@on_linux
@pytest.mark.slow
@pytest.mark.parametrize("isolate", [True, False])
def test_ctrl_c_in_a_terminal_gives_the_partial_report(isolate):
    script = f"""
import signal, time, torch, batchlab
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
class Slow:
    def __len__(self):
        return 2000
    def __getitem__(self, index):
        time.sleep(0.02)
        if index == 40:
            print("reading", flush=True)
        return torch.ones(1 if index == 3 else 3, 8, 8)
loader = torch.utils.data.DataLoader(Slow(), 4, num_workers=2)
report = batchlab.diagnose(loader, progress=False, isolate={isolate})
print(report.partial, [finding.cause for finding in report.findings])
"""
    command = [sys.executable, "-c", script]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as run:
        assert run.stdout.readline() == "reading\n"
        os.killpg(run.pid, signal.SIGINT)  # as a terminal does, to every process that it started
        assert run.stdout.read() == "True ['channels']\n"


def test_a_dataset_that_uses_read_image_gets_files_and_advice_for_tensors(tmp_path):
    for index in range(6):
        Image.new("L" if index == 2 else "RGB", (20, 12)).save(tmp_path / f"{index}.png")
    report = diagnose(Samples(sorted(map(str, tmp_path.iterdir())), lambda file: read_image(file)))
    [finding] = report.findings
    assert finding.files == (str(tmp_path / "2.png"),)
    assert "ImageReadMode.RGB" in finding.advice and ".convert" not in str(report)


@pytest.mark.parametrize("crops", [False, True])
def test_a_mask_is_resized_only_if_the_pixels_show_that_its_image_was(tmp_path, crops):
    for index in range(8):
        TF.to_pil_image(TF.resize(noise(index, 3, 6, 8), [60, 80])).save(tmp_path / f"{index}.png")

    def resize_image(path):  # the name must not count
        image = TF.pil_to_tensor(Image.open(path)) / 255
        image = TF.center_crop(image, [32, 32]) if crops else TF.resize(image, [32, 32])
        return {"image": image, "mask": torch.ones(60, 80).long()}

    report = diagnose(DataLoader(Samples(sorted(tmp_path.iterdir()), resize_image), 4))
    assert not report.ok and ("ResizeMask" in report.fix) == (not crops)


def test_a_fixed_loader_keeps_accelerates_wrapper_and_the_first_is_unchanged():
    rows = [torch.ones(length, 13) for length in (20, 31, 25, 40)]
    loader = Accelerator(cpu=True).prepare(DataLoader(rows, 2))
    loader.device = torch.device("meta")  # to see that each batch is moved
    before = dict(vars(loader))
    fixed = diagnose(loader).fixed_loader()
    assert type(fixed) is type(loader) and vars(loader) == before
    assert [(batch.is_meta, batch.shape[1]) for batch in fixed] == [(True, 31), (True, 40)]


PLANES = [{"x": noise(index, 3, 30 + index, 40 - index)} for index in range(8)]


@pytest.mark.parametrize(("role", "step"), [("photo", "Resize"), ("volume", "Pad")])
def test_a_named_role_decides_the_fix_and_is_not_called_probable(role, step):
    report = diagnose(DataLoader(PLANES, 4), roles={"x": role})
    assert f"fixes.{step}(" in report.fix
    assert "probably" not in str(report) and "Guessed" not in str(report)


def test_a_report_that_guessed_shows_the_roles_to_correct():
    assert "roles={'x': 'photo'}" in words(diagnose(DataLoader(PLANES, 4)))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize(
    "shape", [(), (0,), (0, 3), (2, 0), (3, 0, 0), (0, 3, 9, 9), (1, 0, 9, 9, 9)]
)
def test_any_role_on_any_shape_gives_a_report_whose_fix_runs(role, shape):
    rows = [
        (torch.ones(3, 16, 16), noise(n, *(side or n for side in shape))) for n in (9, 14, 20, 9)
    ]
    report = diagnose(DataLoader(rows, 4), roles={1: role}, isolate=False)
    assert not report.ok or not shape
    if (fixed := report.fixed_loader()) is not None:
        assert len(list(fixed)) == len(fixed) > 0


@pytest.mark.parametrize(
    ("roles", "said"),
    [({"x": "cat"}, "'cat'"), ({"y": "photo"}, r"sample\['y'\]"), (["x"], "dict")],
)
def test_wrong_roles_are_refused(roles, said):
    with pytest.raises((ValueError, TypeError), match=said):
        diagnose(PLANES, roles=roles)


def test_a_collate_function_that_edits_tensors_in_place_gets_the_same_report():
    def collate(batch):
        return torch.cat([sample.unsqueeze_(0) for sample in batch])

    samples = [torch.ones(3, 20, 20) for _ in range(11)] + [torch.ones(1, 20, 20)]
    report = diagnose(DataLoader(samples, 4, collate_fn=collate))
    assert [(f.cause, f.indices) for f in report.findings] == [("channels", (11,))]
    assert [batch.shape for batch in report.fixed_loader()] == [(4, 3, 20, 20)] * 3


def test_a_late_label_that_torch_cannot_hold_is_found_beside_large_images():
    image = torch.ones(3, 200, 200)
    assert diagnose(DataLoader([(image, 1)] * 12, 4)).ok
    assert not diagnose(DataLoader([(image, 1)] * 11 + [(image, 2**70)], 4)).ok


def test_the_loop_is_told_when_a_fix_drops_its_collate_function():
    def collate(batch):
        images, labels = zip(batch)
        return torch.stack(images) / 255, labels

    report = diagnose(DataLoader([(torch.ones(3, 8, 8), 1)] * 8, 4, collate_fn=collate))
    assert "DefaultCollate" in report.fix and "no longer runs" in report.loop_changes[0]
    ragged = [(torch.ones(n), 1) for n in range(1, 9)]
    assert diagnose(DataLoader(ragged, 4, collate_fn=collate)).fix == ""
