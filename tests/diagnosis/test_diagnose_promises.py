"""A diagnosis changes nothing, `ok` means that training runs, and the user has the last word."""

import os
import signal
import sqlite3
import subprocess
import sys
import threading
from collections import deque

import pytest
import torch
from PIL import Image
from torch.nn.utils.rnn import pack_sequence
from torch.utils.data import (
    DataLoader,
    DistributedSampler,
    IterableDataset,
    WeightedRandomSampler,
    default_collate,
)
from torchvision.io import read_image

from batchlab import diagnose
from batchlab.diagnosis.roles import ROLES
from fix_cases import Samples, noise

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs process groups")


class Lines(IterableDataset):
    def __init__(self, file):
        self.file = file

    def __iter__(self):
        return map(int, self.file)


@pytest.mark.parametrize("isolate", [True, False])
def test_a_stream_that_would_be_used_up_is_refused(tmp_path, isolate):
    (tmp_path / "rows").write_text("1\n2\n")
    with (tmp_path / "rows").open() as file:
        for stream in (Lines(file), (int(line) for line in file)):
            with pytest.raises(ValueError, match="might use up"):
                diagnose(stream, isolate=isolate)
        assert file.read() == "1\n2\n"


def test_a_stream_keeps_its_place_and_its_arrays_are_not_copied():
    class Queue(IterableDataset):
        def __init__(self):
            self.waiting, self.table, self.lock = deque(range(8)), table, threading.Lock()

        def __iter__(self):
            assert self.table is table
            while self.waiting:
                yield self.table[self.waiting.popleft()]

    table = torch.rand(8, 3)
    stream = Queue()
    report = diagnose(stream)
    assert (report.ok, report.checked) == (True, 8)
    assert torch.equal(torch.stack(list(stream)), table)


def test_a_stream_that_cannot_be_copied_is_read_if_the_user_says_so():
    stream = Lines(["1", "2"])
    stream.connection = sqlite3.connect(":memory:")
    with pytest.raises(ValueError, match="isolate=False"):
        diagnose(stream)
    assert diagnose(stream, isolate=False).checked == 2
    stream.connection.close()


@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=[on_linux, pytest.mark.slow])])
def test_a_lock_that_another_thread_holds_is_no_hang(workers):
    lock = threading.Lock()
    lock.acquire()
    timer = threading.Timer(1, lock.release)
    timer.start()

    def load(index):
        with lock:
            return index

    report = diagnose(
        DataLoader(Samples(range(4), load), 2, num_workers=workers, timeout=2 * workers)
    )
    timer.join()
    assert report.ok == (not workers)
    assert all("lock" in finding.advice for finding in report.findings)


def test_a_stream_over_a_pipe_is_refused_before_it_is_read():
    reading, writing = os.pipe()
    with open(writing, "w") as file:  # noqa: PTH123
        file.write("1\n2\n")
    with open(reading) as file:  # noqa: PTH123
        with pytest.raises(ValueError, match="might use up"):
            diagnose(Lines(file))
        assert file.read() == "1\n2\n"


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
def test_ctrl_c_in_a_terminal_gives_the_partial_report():
    script = """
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
report = batchlab.diagnose(loader, progress=False)
print(report.partial, [finding.cause for finding in report.findings])
"""
    command = [sys.executable, "-c", script]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as run:
        assert run.stdout.readline() == "reading\n"
        os.killpg(run.pid, signal.SIGINT)  # as a terminal does, to every process that it started
        assert run.stdout.read() == "True ['channels']\n"


def test_a_dataset_that_uses_read_image_gets_its_files_named(tmp_path):
    for index in range(6):
        Image.new("L" if index == 2 else "RGB", (20, 12)).save(tmp_path / f"{index}.png")
    report = diagnose(Samples(sorted(map(str, tmp_path.iterdir())), lambda file: read_image(file)))
    [finding] = report.findings
    assert finding.files == (str(tmp_path / "2.png"),)


PLANES = [{"x": noise(index, 3, 30 + index, 40 - index)} for index in range(8)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize(
    "shape", [(), (0,), (0, 3), (2, 0), (3, 0, 0), (0, 3, 9, 9), (1, 0, 9, 9, 9)]
)
def test_any_role_on_any_shape_gives_a_report_whose_fix_runs(role, shape):
    rows = [
        (torch.ones(3, 16, 16), noise(n, *(side or n for side in shape))) for n in (9, 14, 20, 9)
    ]
    report = diagnose(DataLoader(rows, 4), roles={1: role})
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


def test_a_collate_function_that_edits_tensors_in_place_changes_no_sample():
    def collate(batch):
        return torch.cat([sample.unsqueeze_(0).mul_(2) for sample in batch])

    samples = [torch.ones(3, 20, 20) for _ in range(11)] + [torch.ones(1, 20, 20)]
    report = diagnose(DataLoader(samples, 4, collate_fn=collate))
    assert [(f.cause, f.indices) for f in report.findings] == [("channels", (11,))]
    assert all(sample.ndim == 3 and sample.max() == 1 for sample in samples)


def test_a_late_label_that_torch_cannot_hold_is_found_beside_large_images():
    image = torch.ones(3, 200, 200)
    assert diagnose(DataLoader([(image, 1)] * 12, 4)).ok
    assert not diagnose(DataLoader([(image, 1)] * 11 + [(image, 2**70)], 4)).ok
