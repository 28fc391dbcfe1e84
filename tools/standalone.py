"""Write each lesson as one notebook that carries the helpers and the data that it uses."""

import argparse
import ast
import base64
import io
import re
import shutil
import zipfile
from functools import cache, partial
from pathlib import Path
from typing import Any

from tools import LESSONS, RECIPES, ROOT, links, name_of

PACKAGE, DATA = ROOT / "batchlab", ROOT / "data"
TARGET = ROOT / "build/standalone"

UNPACK = '''\
# @title Unpack the course's helpers (run this cell first)
import base64
import io
import os
import sys
import tempfile
import zipfile

# A zip file of the course's helpers, this lesson's data, and their licences.
PACKED = """
{payload}
"""

if "batchlab" not in sys.modules:
    helpers = tempfile.mkdtemp(prefix="batchlab-")
    zipfile.ZipFile(io.BytesIO(base64.b64decode(PACKED))).extractall(helpers)
    sys.path.insert(0, helpers)
    paths = [helpers, os.environ.get("PYTHONPATH")]  # for the scripts that a lesson starts
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))'''


@cache
def _helpers() -> dict[str, str]:
    """The source behind each teaching helper: a loader's own lines, or else its whole module."""
    sources = {}
    for module in (PACKAGE / "teaching").glob("*.py"):
        text = module.read_text(encoding="utf-8")
        for node in ast.parse(text).body:
            if isinstance(node, ast.FunctionDef):
                sources[node.name] = ast.unparse(node) if module.name == "data.py" else text
    return sources


def data_used(notebook: Any) -> list[str]:
    """The data files that the lesson names, or that a helper which it imports does."""
    code = "\n".join("".join(c["source"]) for c in notebook["cells"] if c["cell_type"] == "code")
    imports = re.compile(r"teaching(?:[\w.]* import (?:\([^)]*\)|.*)|\.\w+)")
    seen: set[str] = set()
    while new := set(re.findall(r"\w+", " ".join(imports.findall(code)))) - seen:
        code += "\n".join(["", *(_helpers().get(name, "") for name in new)])
        seen |= new
    named = set(re.findall(r"""data_path\(f?["']([\w.]+)""", code))
    files = (DATA / "files.txt").read_text(encoding="utf-8").splitlines()
    return [file for file in files if file.split("/")[0] in named]


def _payload(data: list[str], site: str) -> str:
    files = {p.relative_to(PACKAGE).as_posix(): p.read_bytes() for p in PACKAGE.rglob("*.py")}
    credits = ["files.txt", "README.md", "LICENSE-fashion-mnist.txt"]
    files |= {f"_data/{file}": (DATA / file).read_bytes() for file in [*data, *credits]}
    files |= {"_data/site.txt": site.encode(), "LICENSE": (ROOT / "LICENSE").read_bytes()}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in sorted(files.items()):  # with no dates, so that builds are equal
            archive.writestr(zipfile.ZipInfo(f"batchlab/{name}"), content, zipfile.ZIP_DEFLATED)
    return "\n".join(re.findall(".{1,2000}", base64.b64encode(buffer.getvalue()).decode()))


def _unpacking_cell(payload: str) -> dict[str, Any]:
    folded = {"cellView": "form", "jupyter": {"source_hidden": True}}
    return {
        "cell_type": "code",
        "id": "unpack",
        "metadata": folded | {"slideshow": {"slide_type": "skip"}},
        "source": UNPACK.format(payload=payload).splitlines(keepends=True),
        "execution_count": None,
        "outputs": [],
    }


def build(target: Path) -> None:
    """Once the course has an address, links open in Colab, or on the site for a recipe."""
    repository = links.repository(ROOT)
    notebooks = {name_of(path): links.with_local_links(path) for path in LESSONS}
    cell_ids = {
        (file, links.heading_anchor(heading[1])): cell["id"]
        for file, notebook in notebooks.items()
        for cell in notebook["cells"]
        if cell["cell_type"] == "markdown"
        for heading in re.finditer(r"(?m)^#+ (.+)", "".join(cell["source"]))
    }

    def address(own: str, file: str | None, anchor: str | None) -> str:
        file = links.resolve(own, file)
        place = f"#scrollTo={cell_ids[file, anchor]}" if anchor else ""
        return links.in_colab(repository, file) + place

    def recipe_address(up: str, name: str) -> str:
        if repository:
            return f"{links.site(repository)}/recipes/{name}.html"
        return f"{up.removeprefix('../')}recipes/{name}.py"

    (target / "recipes").mkdir(parents=True, exist_ok=True)
    for recipe in RECIPES:
        shutil.copy(recipe, target / "recipes")
    for file, notebook in notebooks.items():
        if any(cell["cell_type"] == "code" for cell in notebook["cells"]):
            payload = _payload(data_used(notebook), links.site(repository))
            notebook["cells"].insert(1, _unpacking_cell(payload))
        for cell in notebook["cells"]:
            cell["metadata"]["id"] = cell["id"]  # where Colab looks for it
            if cell["cell_type"] == "markdown":
                links.edit(cell, partial(links.recipe_links, address=recipe_address))
            if repository and cell["cell_type"] == "markdown":
                links.edit(cell, partial(links.colab_links, address=partial(address, file)))
        links.save(notebook, target / file)


def main() -> None:
    argparse.ArgumentParser(prog="python run.py standalone", description=__doc__).parse_args()
    shutil.rmtree(TARGET, ignore_errors=True)
    build(TARGET)
    print(f"Wrote {len(LESSONS)} lessons to {TARGET}. In Colab, upload one and choose Run all.")


if __name__ == "__main__":
    main()
