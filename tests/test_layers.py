import re
import subprocess
import sys

import pytest

from tools import ROOT


def test_importing_batchlab_loads_no_notebook_or_plotting_code():
    code = "import sys, batchlab; print(*{'IPython', 'matplotlib'} & set(sys.modules), end='')"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == ""


@pytest.mark.parametrize(
    ("part", "allowed"), [("batching", {"batching"}), ("diagnosis", {"batching", "diagnosis"})]
)
def test_each_part_imports_only_those_below_it(part, allowed):
    files = (ROOT / "notebooks/batchlab" / part).glob("*.py")
    source = "\n".join(file.read_text(encoding="utf-8") for file in files)
    assert set(re.findall(r"^\s*from batchlab\.(\w+)", source, re.MULTILINE)) == allowed
