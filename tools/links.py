"""The course's addresses, and links between lessons in their two forms.

Colab opens a lesson without its neighbours, so a link there is a full address. Its title keeps the
relative form.
"""

import json
import os
import posixpath
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

COLAB = "https://colab.research.google.com"
BADGE = f"![Open in Colab]({COLAB}/assets/colab-badge.svg)"

_PUBLISHED = re.compile(rf'\]\({re.escape(COLAB)}/\S+ "([^"]+)"\)')
_BADGE_LINE = re.compile(r"\n\n\[(?:!\[)?Open in Colab.*")
_RECIPE = re.compile(r"\]\(([\w./]*?)recipes/(\w+)\.py\)")
_LOCAL = re.compile(r"\]\((((?:\.\./|guides/)?\w+\.ipynb)?(?:#([^)]+))?)\)")


def repository(root: Path) -> str:
    """OWNER/NAME on GitHub, from the workflow or from `publish`. It is empty before either."""
    project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))
    stored: str = project["tool"]["batchlab"]["repository"]
    return os.environ.get("BATCHLAB_REPOSITORY") or stored.removeprefix("https://github.com/")


def site(repository: str) -> str:
    owner, _, name = repository.partition("/")
    host = f"{owner.lower()}.github.io"
    return repository and f"https://{host}" + ("" if name.lower() == host else f"/{name}")


def in_colab(repository: str, file: str) -> str:
    """The standalone lesson, on the branch that the site's workflow writes."""
    return f"{COLAB}/github/{repository}/blob/colab/{file}"


def local_links(text: str) -> str:
    """The text with relative links, and nothing that has to be fetched."""
    return _BADGE_LINE.sub("", _PUBLISHED.sub(r"](\1)", text))


def colab_links(text: str, address: Callable[[str | None, str | None], str]) -> str:
    """The text with each link's `address(file, anchor)` in full."""
    return _LOCAL.sub(lambda m: f']({address(m[2], m[3])} "{m[1]}")', local_links(text))


def recipe_links(text: str, address: Callable[[str, str], str]) -> str:
    """The text with each link to a recipe at `address(way to the repository's root, name)`."""
    return _RECIPE.sub(lambda m: f"]({address(m[1], m[2])})", text)


def resolve(own: str, file: str | None) -> str:
    """The name of the notebook that a link to `file` leads to, from the notebook `own`."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(own), file)) if file else own


def heading_anchor(heading: str) -> str:
    """As JupyterLab makes it."""
    return heading.replace(" ", "-")


def load(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def save(notebook: Any, path: Path) -> None:
    """Write a notebook byte for byte as nbformat does, which may not be installed yet."""
    text = json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n", encoding="utf-8", newline="\n")


def edit(cell: Any, change: Callable[[str], str]) -> None:
    cell["source"] = change("".join(cell["source"])).splitlines(keepends=True)


def with_local_links(path: Path) -> Any:
    notebook = load(path)
    for cell in notebook["cells"]:
        if cell["cell_type"] == "markdown":
            edit(cell, local_links)
    return notebook
