"""Each lesson as one file, where batchlab is not installed."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
import pytest
import yaml
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell

from installs import Environment, copy_project, make_repository, run
from lesson_faults import LINK
from tools import LESSONS, ROOT, lessons, links, name_of, standalone


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    target = tmp_path_factory.mktemp("standalone")
    standalone.build(target)
    return target


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    made = Environment(tmp_path_factory.mktemp("environment"))
    kernel = Path(made.variables["JUPYTER_DATA_DIR"], "kernels/bare")
    kernel.mkdir(parents=True)
    script = [str(made.python), "-P", str(ROOT / "tests/helpers/warm_kernels.py")]
    with TemporaryDirectory() as short:  # a socket's path holds about 100 characters
        command = [*script, "start", f"{short}/socket", "{connection_file}"]
        specification = {"argv": command, "language": "python", "display_name": "bare"}
        (kernel / "kernel.json").write_text(json.dumps(specification))
        command = [*script, "serve", f"{short}/socket"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
            try:
                assert server.stdout.readline()
                yield made
            finally:
                server.kill()


@pytest.fixture
def client_for(environment, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", environment.variables["JUPYTER_DATA_DIR"])
    options = {"kernel_name": "bare", "coalesce_streams": True, "timeout": 600}
    options |= {"resources": {"metadata": {"path": tmp_path}}, "shutdown_kernel": "immediate"}

    def client(lesson):
        text = (folder / name_of(lesson)).read_text(encoding="utf-8")
        return NotebookClient(nbformat.reads(text, as_version=4), **options)

    return client


def shown(cell):
    """Left out are objects' addresses, and a traceback's frames, which hold the run's number."""
    outputs = [{**o.get("data", {}), "text/html": o.get("text")} for o in cell.outputs]
    return re.sub(r"Writing|Overwriting| at 0x\w+|(?<=some seconds)\.+", "", json.dumps(outputs))


def test_each_file_is_small_and_holds_only_the_data_that_it_uses(folder):
    assert all((folder / name_of(path)).stat().st_size < 4_000_000 for path in LESSONS)
    assert standalone.data_used(links.load(LESSONS[8])) == ["listener.npz", "recordings.npz"]
    assert not any("PACKED" in path.read_text(encoding="utf-8") for path in LESSONS)


@pytest.mark.second_run
@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_it_runs_alone_and_any_cell_can_run_again(client_for, lesson):
    client = client_for(lesson)
    cells = [(n, cell) for n, cell in enumerate(client.nb.cells) if cell.cell_type == "code"]
    changed = []
    with client.setup_kernel():
        before = {n: shown(client.execute_cell(cell, n)) for n, cell in cells}
        client.allow_errors = True
        for n, cell in reversed(cells):  # so that no cell's inputs are made afresh for it
            tags = cell.metadata.get("tags", [])
            if shown(client.execute_cell(cell, n)) != before[n]:
                errors = [o.evalue for o in cell.outputs if o.output_type == "error"]
                if errors or "nbval-ignore-output" not in tags:
                    changed.append(f"{cell.id} {errors}")
    assert not changed, changed


@pytest.mark.slow
def test_a_skipped_cell_and_a_typo_each_get_their_own_advice(client_for):
    client = client_for(LESSONS[1])
    unpack, setup, *_ = lessons.code_cells(client.nb)
    slips = [new_code_cell(code) for code in ("len(coins)", "torhc.ones(1)", "1 / 0")]
    client.nb.cells, client.allow_errors = [unpack, setup, setup, *slips], True
    client.execute()
    skipped, typo, other = map(shown, client.nb.cells[3:])
    assert skipped.count("Run All Above") == 1 and "Did you mean `torch`" in typo
    assert "Run All Above" not in typo + other


@pytest.mark.second_run
def test_the_workflow_publishes_files_whose_links_work(tmp_path):
    clone, remote = copy_project(tmp_path / "course"), tmp_path / "remote.git"
    make_repository(clone)
    run("git", "init", "--bare", remote)
    run("git", "remote", "add", "origin", remote, cwd=clone)
    workflow = yaml.safe_load((ROOT / ".github/workflows/site.yml").read_text(encoding="utf-8"))
    variables = dict(os.environ, PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    for name, value in workflow["env"].items():
        variables[name] = value.replace("${{ github.repository }}", "OWNER/NAME")
    for step in 2 * workflow["jobs"]["colab"]["steps"]:  # the second push replaces the first
        run("bash", "-ec", step.get("run", ""), cwd=clone, env=variables)
    assert not run("git", "status", "--porcelain", cwd=clone)

    run("git", "clone", "--branch", "colab", remote, tmp_path / "colab")
    notebooks = {
        path.relative_to(tmp_path / "colab").as_posix(): lessons.read(path)
        for path in (tmp_path / "colab").rglob("*.ipynb")
    }
    assert sorted(notebooks) == list(map(name_of, LESSONS))
    start, followed = links.in_colab("OWNER/NAME", ""), 0
    for notebook in notebooks.values():
        prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
        assert not LINK.search(prose)
        for file, id_, anchor in re.findall(rf'{start}(\S+)#scrollTo=(\w+) "[^#]*#([^"]+)', prose):
            [cell] = [cell for cell in notebooks[file].cells if cell.metadata["id"] == id_]
            assert anchor in links.heading_anchor(cell.source)
            followed += 1
    assert followed > 50

    ask = "\nimport batchlab; print(batchlab.explain('stack expects each tensor to be equal size'))"
    script = notebooks[LESSONS[0].name].cells[1].source + ask
    said = subprocess.run([sys.executable], input=script, capture_output=True, text=True).stdout
    assert "Read: https://owner.github.io/NAME/notebooks/01_" in said
