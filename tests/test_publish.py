import json
import re
import subprocess
import sys
import zipfile

import pytest

from installs import build_wheel, copy_project, run
from lesson_faults import LINK
from tools import LESSONS, ROOT, lessons, links

ADDRESS = "https://github.com/OWNER/NAME"


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    copy = copy_project(tmp_path_factory.mktemp("published") / "course")
    run(sys.executable, "-S", "run.py", "publish", "https://github.com/OLD/OLD", "v0", cwd=copy)
    run(sys.executable, "-S", "run.py", "publish", f"{ADDRESS}.git", "v1.2", cwd=copy)
    return copy


def test_lessons_install_from_the_ref_and_link_within_colab(published):
    folder = f"{links.COLAB}/github/OWNER/NAME/blob/v1.2/notebooks/"
    notebooks = {path.name: lessons.read(published / "notebooks" / path.name) for path in LESSONS}
    followed = 0
    for name, notebook in notebooks.items():
        prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
        assert f'PUBLISHED = "git+{ADDRESS}@v1.2"' in notebook.cells[1].source
        assert prose.count(links.BADGE) == 1 and f"[{links.BADGE}]({folder}{name})" in prose
        assert "OLD" not in prose and not LINK.search(prose)
        for file, id_, anchor in re.findall(rf'{folder}(\S+)#scrollTo=(\w+) "[^#]*#([^"]+)', prose):
            [cell] = [cell for cell in notebooks[file].cells if cell.id == id_]
            assert cell.source.lstrip("# ").replace(" ", "-").startswith(anchor)
            followed += 1
    assert followed > 50
    readme = (published / "README.md").read_text(encoding="utf-8")
    assert readme.count(f"[{links.BADGE}]({folder}00_start_here.ipynb)") == 1


def test_the_published_copy_passes_the_static_checks(published):
    run(sys.executable, "-m", "pytest", "tests/test_lessons_static.py", cwd=published)


def test_the_wheel_goes_back_to_local_links_and_nothing_else_has_changed(published, tmp_path):
    wheel = zipfile.ZipFile(build_wheel(tmp_path, published))
    for path in LESSONS:
        cells = json.loads(wheel.read(f"batchlab/_lessons/{path.name}"))["cells"]
        assert cells[2:] == links.with_local_links(path)["cells"][2:]


@pytest.mark.parametrize(
    ("url", "ref"), [("github.com/a/b", "v1"), (ADDRESS, "main"), (ADDRESS, 'v1"; rm')]
)
def test_a_bad_address_is_quoted(published, url, ref):
    command = [sys.executable, "run.py", "publish", url, ref]
    result = subprocess.run(command, cwd=published, capture_output=True, text=True)
    assert result.returncode == 2
    assert repr(ref if url == ADDRESS else url) in result.stderr


def test_saving_a_lesson_unchanged_changes_no_byte(tmp_path):
    links.save(links.load(LESSONS[1]), tmp_path / "copy.ipynb")
    assert (tmp_path / "copy.ipynb").read_bytes() == (ROOT / LESSONS[1]).read_bytes()
