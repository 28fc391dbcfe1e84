import json
import subprocess
import sys
import zipfile

import pytest

from installs import build_wheel, copy_project, run
from tools import LESSONS, ROOT, lessons, links

pytestmark = pytest.mark.slow

ADDRESS = "https://github.com/OWNER/NAME"


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    copy = copy_project(tmp_path_factory.mktemp("published") / "course")
    run(sys.executable, "-S", "run.py", "publish", "https://github.com/OLD/OLD", "v0", cwd=copy)
    run(sys.executable, "-S", "run.py", "publish", f"{ADDRESS}.git", "v1.2", cwd=copy)
    return copy


def test_lessons_install_from_the_ref_get_one_badge_and_keep_their_links(published):
    for path in LESSONS:
        title, setup, *rest = lessons.read(published / "notebooks" / path.name).cells
        assert f'PUBLISHED = "git+{ADDRESS}@v1.2"' in setup.source
        assert title.source.endswith(f"[{links.BADGE}]({links.in_colab('OWNER/NAME', path.name)})")
        assert "OLD" not in title.source and rest == lessons.read(path).cells[2:]
    readme = (published / "README.md").read_text(encoding="utf-8")
    assert readme.count(links.in_colab("OWNER/NAME", LESSONS[0].name)) == 1


def test_the_published_copy_passes_the_static_checks(published):
    run(sys.executable, "-m", "pytest", "tests/lessons/test_lessons_static.py", cwd=published)


def test_the_wheel_goes_back_to_local_links_and_nothing_else_has_changed(published, tmp_path):
    wheel = zipfile.ZipFile(build_wheel(tmp_path, published))
    assert wheel.read("batchlab/_data/site.txt") == b"https://owner.github.io/NAME"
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
