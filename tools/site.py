"""Build the website from the lessons' stored outputs and the manual."""

import argparse
import base64
import json
import re
import shutil
import subprocess
import sys
from html import escape
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any

from tools import LESSONS, NOTEBOOKS, RECIPES, ROOT, links, name_of, site_errors, standalone

TEMPLATES = ROOT / "docs/site"


def build(target: Path) -> int:
    """Write the site to `target`, and return Sphinx's exit status."""
    with TemporaryDirectory() as folder:
        source, built = Path(folder, "source"), Path(folder, "site")
        _gather(source)
        options = ["--fail-on-warning", "--quiet", "--doctree-dir", str(Path(folder, "doctrees"))]
        command = [sys.executable, "-m", "sphinx", *options, str(source), str(built)]
        if status := subprocess.run(command).returncode:
            return status
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(built, target)
    return 0


def _gather(source: Path) -> None:
    """Lay the pages out as the repository does, so that their relative links hold."""
    shutil.copytree(TEMPLATES, source)
    shutil.copytree(ROOT / "docs", source / "docs", ignore=shutil.ignore_patterns("site"))
    downloads = source / "extra/downloads"
    for folder in (source / "notebooks", source / "recipes", source / "data", downloads):
        folder.mkdir(parents=True)
    shutil.copy(ROOT / "data/README.md", source / "data")
    shutil.copy(ROOT / "CHANGELOG.md", source)
    standalone.build(downloads)
    for lesson in LESSONS:
        links.save(_as_page(lesson), source / "notebooks" / name_of(lesson))
    for recipe in RECIPES:
        (source / f"recipes/{recipe.stem}.md").write_text(_recipe_page(recipe), encoding="utf-8")
    wheel = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", str(downloads)]
    subprocess.run(wheel, cwd=ROOT, check=True, capture_output=True)

    files = [*map(name_of, LESSONS), *(f"recipes/{recipe.name}" for recipe in RECIPES)]
    files += [file.name for file in downloads.glob("*.whl")]
    _fill(source / "downloads.md", files="\n".join(f"- {_download(file, file)}" for file in files))
    for file in [*downloads.rglob("*.ipynb"), *downloads.rglob("*.py")]:  # see reading.js
        arguments = json.dumps([file.name, file.read_text(encoding="utf-8")])
        file.with_name(f"{file.name}.js").write_text(f"saveFile(...{arguments});\n")
    _fill(source / "errors.md", entries=site_errors.index())
    (source / "static/errors-table.js").write_text(site_errors.table())
    _fill(source / "cheat-sheet.md", **_from_the_recipes(source / "decision-chart.png"))
    for page in source.rglob("*.md"):
        page.write_text(_link_to_recipe_pages(page.read_text(encoding="utf-8")), encoding="utf-8")


def _download(file: str, text: str, root: str = "") -> str:
    return f'<a href="{root}downloads/{file}" download="{Path(file).name}">{text}</a>'


def _as_page(lesson: Path) -> Any:
    notebook = links.with_local_links(lesson)
    title, name = notebook["cells"][0], name_of(lesson)
    badges = _download(name, "Download this notebook", "../" * len(Path(name).parts))
    if repository := links.repository(ROOT):
        badges = f'<a href="{links.in_colab(repository, name)}">Open in Colab</a> {badges}'
    links.edit(title, lambda text: f'{text}\n\n<p class="badges">{badges}</p>')
    for cell in notebook["cells"]:
        if cell["cell_type"] == "markdown":
            links.edit(cell, _link_to_recipe_pages)
        for data in (out["data"] for out in cell.get("outputs", []) if "data" in out):
            if html := "".join(data.get("text/html", "")):
                html = re.sub(r'(href="[\w./]+)\.(?:ipynb|py)\b', r"\1.html", html)
                if alt := cell["metadata"].get("mystnb", {}).get("image", {}).get("alt"):
                    html = re.sub(r'(?<= alt=")[^"]*', escape(alt), html)
                data["text/html"] = html
    return notebook


def _recipe_page(recipe: Path) -> str:
    """The script itself, under the first line of its docstring."""
    code = recipe.read_text(encoding="utf-8")
    summary = code.splitlines()[0].strip('"')
    download = _download(f"recipes/{recipe.name}", f"Download {recipe.name}", "../")
    manual = "[The manual](../docs/recipes.md) gives its limits, and how well it does."
    title = recipe.stem.replace("_", " ").capitalize().replace("detr", "with DETR")
    parts = [f"# {title}", f"{summary} {manual}", f'<p class="badges">{download}</p>']
    return "\n\n".join([*parts, f"```python\n{code}```\n"])


def _link_to_recipe_pages(text: str) -> str:
    return links.recipe_links(text, lambda up, name: f"{up}recipes/{name}.md")


def _fill(page: Path, **parts: str) -> None:
    page.write_text(Template(page.read_text(encoding="utf-8")).substitute(parts), encoding="utf-8")


def _from_the_recipes(picture: Path) -> dict[str, str]:
    """The chart and the table that end the guide to choosing a fix."""
    cells = links.with_local_links(NOTEBOOKS / "guides/choosing_a_fix.ipynb")["cells"]
    start = next(i for i, cell in enumerate(cells) if "## A recipe" in "".join(cell["source"]))
    chart, *tables = cells[start + 1 : start + 4]
    picture.write_bytes(base64.b64decode(chart["outputs"][0]["data"]["image/png"]))
    first, second = ("".join(table["source"]).splitlines() for table in tables)
    recipes = "\n".join(first + second[2:]).replace("](", "](notebooks/guides/")
    recipes = recipes.replace("guides/../", "")
    return {"alt": chart["metadata"]["mystnb"]["image"]["alt"], "recipes": recipes}


def main() -> int:
    argparse.ArgumentParser(prog="python run.py site", description=__doc__).parse_args()
    status = build(ROOT / "build/site")
    if not status:
        print(f"Open {(ROOT / 'build/site/index.html').as_uri()}")
    return status


if __name__ == "__main__":
    sys.exit(main())
