"""Links between lessons, in their two forms.

Colab opens a lesson without its neighbours, so a published link is a full address. Its title keeps
the relative form, to which the site and the wheel return.
"""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

COLAB = "https://colab.research.google.com"
BADGE = f"![Open in Colab]({COLAB}/assets/colab-badge.svg)"

_PUBLISHED = re.compile(rf'\]\({re.escape(COLAB)}/\S+ "([^"]+)"\)')
_LOCAL = re.compile(r"\]\(((\d\d_\w+\.ipynb)?(?:#([^)]+))?)\)")


def local_links(text: str) -> str:
    """The text with relative links, and nothing that has to be fetched."""
    return _PUBLISHED.sub(r"](\1)", text).replace(BADGE, "Open in Colab")


def colab_links(text: str, address: Callable[[str | None, str | None], str]) -> str:
    """The text with each link's `address(file, anchor)` in full."""
    return _LOCAL.sub(lambda m: f']({address(m[2], m[3])} "{m[1]}")', local_links(text))


def heading_anchor(heading: str) -> str:
    """As JupyterLab makes it."""
    return heading.replace(" ", "-")


def load(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def save(notebook: Any, path: Path) -> None:
    """Write a notebook byte for byte as nbformat does, which may not be installed yet."""
    text = json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False)
    path.write_text(text + "\n", encoding="utf-8", newline="\n")


def edit(cell: Any, change: Callable[[str], str]) -> None:
    cell["source"] = change("".join(cell["source"])).splitlines(keepends=True)


def with_local_links(path: Path) -> Any:
    notebook = load(path)
    for cell in notebook["cells"]:
        if cell["cell_type"] == "markdown":
            edit(cell, local_links)
    return notebook
