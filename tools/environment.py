"""Make a virtual environment and keep it in step with its requirements."""

import hashlib
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tools import machine

TORCH = ("torch", "torchvision")
_IDENTITY = "import sys, sysconfig; print(sys.version_info[:2], sysconfig.get_platform())"


class SetupError(Exception):
    """Set-up failed, for a reason that the message gives."""


def prepare(
    folder: Path,
    requirements: Sequence[Path],
    base_python: str = sys.executable,
    cuda: bool = False,
) -> Path:
    """Return the Python of the environment in `folder`, after installing whatever it lacks."""
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    # Each stamp is written last, so an interrupted step is taken again on the next run.
    made = folder / "made.stamp"
    if not (made.exists() and python.exists() and _identity(python) == _identity(base_python)):
        print(f"Making a virtual environment in {folder}", flush=True)
        _run(
            [base_python, "-m", "venv", "--clear", str(folder)],
            "Could not make the environment. On Debian or Ubuntu, install python3-venv first.",
        )
        made.touch()
    if cuda and not (folder / "cuda.stamp").exists():
        _run([python, "-m", "pip", "uninstall", "--yes", *TORCH], "Could not remove torch.")
        for stamp in folder.glob("requirements*.stamp"):
            stamp.unlink()
        (folder / "cuda.stamp").touch()
    for file in requirements:
        _install(python, file, folder / f"{file.stem}.stamp")
    return python


def _identity(python: str | Path) -> bytes:
    return subprocess.run([python, "-S", "-c", _IDENTITY], capture_output=True).stdout


def _install(python: Path, requirements: Path, stamp: Path) -> None:
    # An editable install holds the project's path and metadata, so both count as requirements.
    project = requirements.parent
    inputs = [requirements, *project.glob("pyproject.toml")]
    digest = hashlib.sha256(b"".join([bytes(project), *map(Path.read_bytes, inputs)])).hexdigest()
    if stamp.exists() and stamp.read_text() == digest:
        return
    stamp.unlink(missing_ok=True)
    lines = requirements.read_text(encoding="utf-8").splitlines()
    pins = {line.split("==")[0]: line for line in lines if line[:1].isalpha()}
    print(f"Installing {requirements.name}. This downloads: {', '.join(pins)}.", flush=True)
    if torch := [pins[name] for name in TORCH if name in pins]:
        is_cpu = not stamp.with_stem("cuda").exists() and machine.wants_cpu_build(python)
        if not (is_cpu and _install_cpu_build(python, torch)):
            print("On Linux, torch with CUDA is a download of 3 GB, and takes 6 GB.", flush=True)
    _run(
        [python, "-m", "pip", "install", "-r", requirements.name],
        "The install failed: see pip's message above, then run the same command again.",
        folder=project,
    )
    stamp.write_text(digest)


def _install_cpu_build(python: Path, pins: list[str]) -> bool:
    print(
        "No NVIDIA GPU was found, so torch's CPU build is used. For CUDA, add --cuda.", flush=True
    )
    options = ["--no-deps", "--retries", "1", "--index-url", machine.CPU_INDEX]
    if failed := subprocess.run([python, "-m", "pip", "install", *options, *pins]).returncode:
        print(f"{machine.CPU_INDEX} did not give it, so the usual build follows.", flush=True)
    return not failed


def _run(command: list[str | Path], advice: str, folder: Path | None = None) -> None:
    if subprocess.run(command, cwd=folder).returncode:
        raise SetupError(advice)
