"""The course outside a checkout: installed, and copied into a learner's folder."""

import shlex
import zipfile
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

import batchlab
from batchlab.cli import main
from batchlab.teaching.copies import copy_lessons
from installs import run
from lesson_faults import LINK
from tools import LESSONS, RECIPES, ROOT, name_of, standalone
from tools.colab import run_lesson

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("source", ["wheel", pytest.param("git_url", marks=pytest.mark.second_run)])
def test_start_copies_lessons_that_run(request, bare, tmp_path, source):
    bare.install(request.getfixturevalue(source))
    folder = tmp_path / "my léssons"
    said = run(bare.command, "start", folder, "--copy-only", cwd=tmp_path)
    assert f"Copied {len(LESSONS)} notebooks" in said and (folder / "guides/rise.css").exists()
    assert all((folder / "recipes" / r.name).read_bytes() == r.read_bytes() for r in RECIPES)
    result = run_lesson(bare.python, folder / LESSONS[8].name)
    assert result.returncode == 0, result.stderr


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("write", [copy_lessons, standalone.build])
def test_links_to_recipes_stay_inside_a_copied_folder(tmp_path, write):
    write(tmp_path)
    targets = [
        (path.parent / file).resolve()
        for path in tmp_path.rglob("*.ipynb")
        for file, _ in LINK.findall(path.read_text(encoding="utf-8"))
        if file.endswith(".py")
    ]
    assert targets and set(targets) <= set(tmp_path.resolve().glob("recipes/*.py"))


def test_start_keeps_edits_and_restores_what_is_missing(tmp_path):
    copy_lessons(tmp_path)
    (tmp_path / LESSONS[1].name).write_text("my edits")
    (tmp_path / "recipes/audio.py").write_text("my edits")
    wanted = contents(tmp_path)
    (tmp_path / "recipes/detection.py").unlink()
    (tmp_path / "guides/predictions.ipynb").unlink()
    (tmp_path / ".batchlab-copying-killed").mkdir()
    assert main(["start", str(tmp_path), "--copy-only"]) == 0
    assert contents(tmp_path) == wanted


def test_older_lessons_are_left_whole_and_the_advice_gives_new_ones_beside_them(tmp_path, capsys):
    folder = tmp_path / "my lessons"
    folder.mkdir()
    for name in ("03_resize.ipynb", "17_recipes.ipynb"):
        nbformat.write(new_notebook(cells=[new_code_cell("my_edit = 1")]), folder / name)
    before = contents(folder)
    assert main(["start", str(folder), "--copy-only"]) == 0
    said = capsys.readouterr().out
    assert "older" in said and contents(folder) == before

    advised = shlex.split(said.partition("run: batchlab ")[2])
    assert main([*advised, "--copy-only"]) == 0
    assert Path(advised[1]).parent == tmp_path and contents(folder) == before
    assert len(list(Path(advised[1]).rglob("*.ipynb"))) == len(LESSONS)


@pytest.mark.parametrize("error", [OSError("No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("target", [".", "new/folder"])
def test_an_interrupted_copy_leaves_nothing_behind(tmp_path, monkeypatch, error, target):
    (tmp_path / LESSONS[1].name).write_text("my edits")
    before, written = contents(tmp_path), []

    def stop_at_the_fifteenth(path, content):
        path.write_text("{")
        written.append(path)
        if len(written) == 15:
            raise error

    monkeypatch.setattr(Path, "write_bytes", stop_at_the_fifteenth)
    with pytest.raises(type(error)):
        copy_lessons(tmp_path / target)
    assert contents(tmp_path) == before


def test_options_for_jupyterlab_are_not_taken_for_the_folder(tmp_path, monkeypatch):
    opened = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "batchlab.teaching.lab.open_lab", lambda *arguments: opened.append(arguments)
    )
    assert main(["start", "--port", "9000"]) == main(["start", "--port=1", "--copy-only"]) == 0
    assert opened == [(Path("batchlab-lessons"), ["--port", "9000"])]
    assert [path.name for path in tmp_path.iterdir()] == ["batchlab-lessons"]


def test_the_wheel_holds_every_lesson_once_and_all_the_data(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    data = (ROOT / "data/files.txt").read_text(encoding="utf-8").splitlines()
    assert {f"batchlab/_data/{file}" for file in [*data, "README.md"]} <= set(names)
    notebooks = sorted(name for name in names if name.endswith(".ipynb"))
    assert notebooks == [f"batchlab/_lessons/{name_of(path)}" for path in LESSONS]


def test_start_inside_the_lessons_folder_makes_no_second_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["start", "--copy-only"]) == 0
    monkeypatch.chdir("batchlab-lessons")
    assert main(["start", "--copy-only"]) == 0
    monkeypatch.chdir("guides")
    assert main(["start", "--copy-only"]) == 0
    assert [folder.name for folder in tmp_path.rglob("batchlab-*")] == ["batchlab-lessons"]


def test_the_version_is_the_same_everywhere(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"batchlab {batchlab.__version__}\n"
    assert f"\nversion: {batchlab.__version__}\n" in (ROOT / "CITATION.cff").read_text()
