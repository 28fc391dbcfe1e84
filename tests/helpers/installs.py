"""Copies of the project, and environments without it, made with no download."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from tools import ROOT


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy_project(target):
    made = shutil.ignore_patterns(".git", ".venv", "build", "dist", "__pycache__", ".*_cache")
    return shutil.copytree(ROOT, target, ignore=made)


def make_repository(folder):
    git = ["git", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "-m", "Test"], ["tag", "v0"]):
        run(*git, *command, cwd=folder)
    return f"git+{folder.as_uri()}@v0"


def build_wheel(folder, project=ROOT):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=project)
    return next(folder.glob("*.whl"))


class Environment:
    """A new virtual environment that borrows this one's packages, batchlab excepted, by links."""

    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.python, self.command = folder / "bin/python", folder / "bin/batchlab"
        [self.packages] = folder.glob("lib/*/site-packages")
        for package in Path(sysconfig.get_path("purelib")).iterdir():
            if "batchlab" not in package.name:
                (self.packages / package.name).symlink_to(package)
        for name in ("share", "etc"):  # JupyterLab's own files
            (folder / name).symlink_to(Path(sys.prefix, name))
        self.variables = {
            **{key: value for key, value in os.environ.items() if key != "BATCHLAB_SOURCE"},
            "PIP_NO_INDEX": "1",
            "PIP_NO_BUILD_ISOLATION": "0",  # which, in pip's spelling, turns isolation off
            **{f"JUPYTER_{kind}_DIR": str(folder / kind) for kind in ("CONFIG", "DATA", "RUNTIME")},
        }

    def install(self, source):
        run(self.python, "-m", "pip", "install", "--no-deps", source, env=self.variables)
        return self
