"""The faults that can be seen in a lesson without running it."""

import json
import re

from tools import lessons
from tools.links import local_links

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


def leads_somewhere(file, anchor, own=None):
    known = {path.name: path for path in lessons.LESSONS}
    if file and file not in known:
        return False
    return not anchor or anchor in anchors(lessons.read(known[file]) if file else own)


def faults(notebook):
    code = lessons.code_cells(notebook)
    setup = lessons.setup_source(notebook.cells[0].source[2:4])
    if code[0].source != setup or code[0].metadata.get("cellView") != "form":
        yield "the set-up cell has drifted"
    uncompared = [c for c in code if UNCOMPARED.search(c.source + str(c.metadata.get("tags")))]
    if 10 * len(uncompared) > len(code):
        yield "more than one cell in ten is uncompared"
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
            if not leads_somewhere(file, anchor, notebook):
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
