import re
import subprocess
import sys

import pytest

from tools import ROOT


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from batchlab import *", {"IPython", "matplotlib", "transformers", "lightning"}),
        ("from batchlab.cli import main; main(['explain', 'x'])", {"torch", "numpy"}),
    ],
)
@pytest.mark.slow
def test_only_what_is_needed_is_imported(code, unwanted):
    check = f"import sys; {code}; assert not {unwanted} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize(
    ("part", "allowed"),
    [
        ("batching", set()),
        ("errors", {"paths"}),
        ("checking", {"batching", "errors"}),
        ("diagnosis", {"batching", "errors"}),
    ],
)
def test_each_part_imports_only_those_below_it(part, allowed):
    files = (ROOT / "batchlab" / part).rglob("*.py")
    source = "\n".join(file.read_text(encoding="utf-8") for file in files)
    assert set(re.findall(r"^\s*from batchlab\.(\w+)", source, re.MULTILINE)) == {part, *allowed}
