"""Make a virtual environment and keep it in step with its requirements."""

import hashlib
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path


class SetupError(Exception):
    """Set-up failed, for a reason that the message gives."""


def prepare(folder: Path, requirements: Sequence[Path], base_python: str = sys.executable) -> Path:
    """Return the Python of the environment in `folder`, after installing whatever it lacks."""
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    # Each stamp is written last, so an interrupted step is taken again on the next run.
    made = folder / "made.stamp"
    if not (made.exists() and python.exists()):
        print(f"Making a virtual environment in {folder}", flush=True)
        for stamp in folder.glob("*.stamp"):
            stamp.unlink()
        _run(
            [base_python, "-m", "venv", str(folder)],
            "Could not make the environment. On Debian or Ubuntu, install python3-venv first.",
        )
        made.touch()
    for file in requirements:
        _install(python, file, folder / f"{file.stem}.stamp")
    return python


def _install(python: Path, requirements: Path, stamp: Path) -> None:
    # An editable install holds the project's path and metadata, so both count as requirements.
    project = requirements.parent
    inputs = [requirements, *project.glob("pyproject.toml")]
    digest = hashlib.sha256(b"".join([bytes(project), *map(Path.read_bytes, inputs)])).hexdigest()
    if stamp.exists() and stamp.read_text() == digest:
        return
    stamp.unlink(missing_ok=True)
    lines = requirements.read_text(encoding="utf-8").splitlines()
    names = [line.split("==")[0] for line in lines if line[:1].isalpha()]
    print(f"Installing {requirements.name}. This downloads: {', '.join(names)}.", flush=True)
    if "torch" in names:
        print("On Linux, torch is a download of about 3 GB and takes 6 GB on disk.", flush=True)
    _run(
        [str(python), "-m", "pip", "install", "-r", requirements.name],
        "The install failed: see pip's message above, then run the same command again.",
        folder=project,
    )
    stamp.write_text(digest)


def _run(command: list[str], advice: str, folder: Path | None = None) -> None:
    if subprocess.run(command, cwd=folder).returncode:
        raise SetupError(advice)
