"""`batchlab run`, beside plain Python."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

LOADER = """\
import sys, torch
from helper import ODD

class Data(torch.utils.data.Dataset):
    def __len__(self):
        return 8
    def __getitem__(self, index):
        return torch.ones(1 if index == ODD else 3, 8, 8), index

def main():
    print(sys.argv[1:])
    for batch in torch.utils.data.DataLoader(Data(), 4, num_workers={workers}):
        print("step")

if __name__ == "__main__":
"""


def both(folder, source, *arguments):
    (folder / "helper.py").write_text("ODD = 6")
    (folder / "my train.py").write_text(source)
    commands = [[sys.executable], [sys.executable, "-m", "batchlab", "run"]]
    script = [folder / "my train.py", *arguments]
    plain, ours = (subprocess.run([*c, *script], capture_output=True, text=True) for c in commands)
    assert (ours.returncode, ours.stdout) == (plain.returncode, plain.stdout)
    assert ours.stderr.startswith(plain.stderr)
    return ours.stderr.removeprefix(plain.stderr)


@pytest.mark.parametrize(
    ("workers", "call"), [(0, "main()"), (2, "try: main()\n    except RuntimeError: sys.exit(3)")]
)
def test_a_failing_loader_gets_its_report(tmp_path, workers, call):
    added = both(tmp_path, f"{LOADER.format(workers=workers)}    {call}", "--help", "--", "-x")
    assert "Fault 1: channels" in added and "Sample indices: 6" in added


@pytest.mark.parametrize("source", ["print(__name__)", "raise SystemExit('no')", "1 / 0", "def ("])
def test_any_other_script_runs_as_under_python(tmp_path, source):
    assert both(tmp_path, source) == ""


def test_a_known_error_from_outside_a_loader_is_explained(tmp_path):
    assert "list-to-device" in both(tmp_path, "[].to('cpu')")


@pytest.mark.parametrize(
    ("before", "argument"),
    [
        ("", "multiprocessing_context='spawn'"),
        ("torch.multiprocessing.set_start_method('spawn')", ""),
    ],
)
def test_a_pickling_error_under_spawn_is_the_fault(tmp_path, before, argument):
    (tmp_path / "train.py").write_text(
        f"import torch\nif __name__ == '__main__':\n    {before}\n    list(torch.utils.data."
        f"DataLoader([1, 2], 2, num_workers=1, collate_fn=lambda b: sum(b), {argument}))"
    )
    command = [sys.executable, "-m", "batchlab", "run", tmp_path / "train.py"]
    said = subprocess.run(command, capture_output=True, text=True).stderr
    assert "Fault 1" in said and "PicklingError" in said.partition("Fault 1")[2]


def test_a_stack_error_in_the_model_is_not_put_down_to_the_samples(tmp_path):
    source = (
        "import torch\nclass Net(torch.nn.Module):\n    def forward(self, x):\n"
        "        return torch.stack([x, x[1:]])\n"
        "for batch in torch.utils.data.DataLoader(range(8), 4):\n    Net()(batch)"
    )
    said = " ".join(both(tmp_path, source).split())
    assert "not at fault" in said and "in forward, at line 4 of my train.py" in said
