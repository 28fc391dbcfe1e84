"""Install the libraries that only some notebooks need, when such a notebook first runs."""

import importlib
import importlib.util
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from packaging.version import Version

# The oldest that the notebooks run on. A test holds these to the floors in pyproject.toml.
OLDEST = {
    "accelerate": "1.14",
    "datasets": "4.8.4",
    "lightning": "2.5",
    "timm": "1.0",
    "torchdata": "0.11",
    "transformers": "5.15",
}

# Imported, and then upgraded on disk. Only a restart empties it, so running the cell again fails.
_outdated_in_memory: set[str] = set()


def install_missing(*names: str) -> None:
    """Install whichever of these libraries is absent or too old. torch stays as it is."""
    for name in names:
        _refuse_a_namesake(name)
    if missing := [name for name in names if not _is_recent(name)]:
        print("Installing", *missing)
        before = _imported_versions()
        _install(names)
        _outdated_in_memory.update(n for n in before if metadata.version(n) != before[n])
    if _outdated_in_memory:
        raise ImportError(
            f"The install upgraded {', '.join(sorted(_outdated_in_memory))}, which Python had "
            "already imported. Restart, and run the notebook again from the top. In JupyterLab, "
            "choose Kernel, then Restart Kernel. In Colab, choose Runtime, then Restart session."
        )


def _refuse_a_namesake(name: str) -> None:
    """A learner's own `datasets`, beside the notebook, can be imported in the library's place."""
    if name in sys.modules and not getattr(sys.modules[name], "__file__", None):
        del sys.modules[name]  # a plain folder, which the library will beat at the next import
    spec = importlib.util.find_spec(name)
    origin = Path(spec.origin).resolve() if spec and spec.origin else None
    if origin in (Path.cwd() / f"{name}.py", Path.cwd() / name / "__init__.py"):
        raise ImportError(
            f"`import {name}` finds your own {origin}, and not the library. "
            "Move this notebook to another folder, and restart the kernel."
        )


def _is_recent(name: str) -> bool:
    try:
        return Version(metadata.version(name)) >= Version(OLDEST[name])
    except metadata.PackageNotFoundError:
        return False


def _imported_versions() -> dict[str, str]:
    by_module = metadata.packages_distributions()
    imported = {name for module in by_module if module in sys.modules for name in by_module[module]}
    return {name: metadata.version(name) for name in imported}


def _install(names: tuple[str, ...]) -> None:
    wanted = [f"{name}>={OLDEST[name]}" for name in names]  # all of them, so that all still fit
    kept = [f"{name}=={metadata.version(name)}" for name in ("torch", "torchvision", "numpy")]
    command = [sys.executable, "-m", "pip", "install", *wanted, *kept]
    if "BATCHLAB_PINS" in os.environ:  # run.py names the versions that made the stored outputs
        command += ["--constraint", os.environ["BATCHLAB_PINS"]]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise ImportError(f"Could not install {', '.join(names)}:\n{result.stderr}")
    importlib.invalidate_caches()
