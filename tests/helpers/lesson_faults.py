"""The faults that can be seen in a lesson without running it."""

import json
import re
from functools import cache

from tools import RECIPES, lessons, name_of
from tools.links import local_links, resolve

MACHINE_PATH = re.compile(
    r"(?<![\w.])/(?:home|root|tmp|work|opt|usr|var|private|Users)/\w|\b[A-Z]:\\+\w"
)
UNCOMPARED = re.compile(r"nbval[-_](ignore|skip)|raises.exception", re.IGNORECASE)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)")


def anchors(notebook):
    """Heading anchors as JupyterLab makes them."""
    prose = (c.source for c in notebook.cells if c.cell_type == "markdown")
    text = re.sub(r"```.*?```", "", "\n".join(prose), flags=re.DOTALL)
    return {heading.replace(" ", "-") for heading in re.findall(r"^#+ (.+)$", text, re.MULTILINE)}


@cache
def _anchors_by_name():
    return {name_of(path): anchors(lessons.read(path)) for path in lessons.LESSONS}


def leads_somewhere(name, anchor):
    """The name is relative to the lessons' folder."""
    if name in [f"../recipes/{recipe.name}" for recipe in RECIPES]:
        return not anchor
    return name in _anchors_by_name() and (not anchor or anchor in _anchors_by_name()[name])


def faults(notebook, name):
    code = lessons.code_cells(notebook)
    uncompared = [c for c in code if UNCOMPARED.search(c.source + str(c.metadata.get("tags")))]
    if 3 * len(uncompared) > len(code):
        yield "more than a third of the cells are uncompared"
    if uncompared and not any("assert " in cell.source for cell in code):
        yield "a result is uncompared, and nothing asserts it"
    for position, cell in enumerate(code, start=1):
        if cell.execution_count != position:
            yield f"cell {position} is not from one run, top to bottom"
        if "execution" in cell.metadata:
            yield f"cell {position} stores timestamps"
        for output in cell.outputs:
            yield from (f"cell {position} {fault}" for fault in _output_faults(cell, output))
    for cell in notebook.cells:
        if MACHINE_PATH.search(cell.source):
            yield f"a machine path in the text of cell {cell.id}"
        prose = local_links(cell.source) if cell.cell_type == "markdown" else ""
        for file, anchor in LINK.findall(prose):
            if not leads_somewhere(resolve(name, file), anchor):
                yield f"dead link to {file}#{anchor}"


def _output_faults(cell, output):
    data = output.get("data", {})
    text = {kind: value for kind, value in data.items() if not kind.startswith("image/")}
    if output.output_type == "error" or output.get("name") == "stderr":
        yield "stores an error or a warning"
    if MACHINE_PATH.search(
        json.dumps([output.get("text"), text], ensure_ascii=False).replace("\\n", " ")
    ):
        yield "shows a machine path"
    if text != data and not cell.metadata.get("mystnb", {}).get("image", {}).get("alt"):
        yield "has a figure without alt text"
