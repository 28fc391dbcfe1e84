"""install_missing, where a small stand-in for pip writes packages into a folder of the test's."""

import importlib
import re
import shutil
import subprocess
import sys

import pytest

from batchlab.teaching import libraries
from batchlab.teaching.libraries import install_missing

LIBRARY, DEPENDENCY = "toy_datasets", "toy_arrow"


def put(site, name, version):
    for old in site.glob(f"{name}*"):
        shutil.rmtree(old)
    (site / name).mkdir()
    (site / name / "__init__.py").write_text(f"VERSION = {version!r}")
    info = site / f"{name}-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    (info / "top_level.txt").write_text(name)


@pytest.fixture
def notebook_folder(tmp_path, monkeypatch):
    """The working directory, ahead of an environment that has only an old dependency."""
    site, folder = tmp_path / "site", tmp_path / "notebooks"
    for path in (site, folder):
        path.mkdir()
        monkeypatch.syspath_prepend(path)
    put(site, DEPENDENCY, "18")

    def pip(command, **_):
        put(site, LIBRARY, "5")
        put(site, DEPENDENCY, "21")
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.chdir(folder)
    monkeypatch.setattr(subprocess, "run", pip)
    monkeypatch.setattr(libraries, "_outdated_in_memory", set())
    monkeypatch.setitem(libraries.OLDEST, LIBRARY, "5")
    yield folder
    for name in (LIBRARY, DEPENDENCY):
        sys.modules.pop(name, None)


def test_upgrading_an_imported_package_asks_for_a_restart_until_there_is_one(notebook_folder):
    importlib.import_module(DEPENDENCY)
    for _ in range(2):
        with pytest.raises(ImportError, match=f"upgraded {DEPENDENCY}, .* Restart"):
            install_missing(LIBRARY)


def test_upgrading_a_package_that_is_not_imported_needs_no_restart(notebook_folder):
    install_missing(LIBRARY)
    assert importlib.import_module(DEPENDENCY).VERSION == "21"


@pytest.mark.parametrize("was_imported", [False, True])
def test_a_folder_of_data_is_not_taken_for_the_library(notebook_folder, was_imported):
    (notebook_folder / LIBRARY).mkdir()
    if was_imported:
        importlib.import_module(LIBRARY)
    install_missing(LIBRARY)
    assert importlib.import_module(LIBRARY).VERSION == "5"


@pytest.mark.parametrize("file", [f"{LIBRARY}.py", f"{LIBRARY}/__init__.py"])
def test_the_learners_own_module_of_that_name_is_quoted(notebook_folder, file):
    own = notebook_folder / file
    own.parent.mkdir(exist_ok=True)
    own.touch()
    with pytest.raises(ImportError, match=re.escape(str(own.resolve()))):
        install_missing(LIBRARY)
