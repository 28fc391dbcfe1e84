"""The faults that can be seen in a lesson without running it."""

import ast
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
CHANGES_FOLDER = re.compile(r"chdir\(|^\s*[%!](cd|pushd)\b", re.MULTILINE)
WRITING_MAGIC = re.compile(r"%%(writefile|file) +(-a +)?[\w.]")
# Calls that write to a path, which is an argument or what they are called on.
WRITERS = re.compile(
    r"save\w*|\w*write\w*|to_(csv|json|parquet)|mkdir|makedirs|touch|copy(file|tree)"
    r"|\w*TrainingArguments"
)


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


def folder_faults(source):
    """The ways in which a cell's code would change the reader's own folder, or move out of it."""
    if CHANGES_FOLDER.search(source):
        yield "changes the working directory"
    if WRITING_MAGIC.match(source):
        yield f"writes by a bare name: {source.splitlines()[0]}"
    tree = ast.parse(re.sub(r"(?m)^\s*[%!].*", "", source))
    assignments = [node for node in ast.walk(tree) if isinstance(node, ast.Assign)]
    names = {ast.unparse(node.targets[0]) for node in assignments if _is_bare(node.value, set())}
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        if any(_is_bare(path, names) for path in _paths_written(call)):
            yield f"writes by a bare name: {ast.unparse(call)}"


def _paths_written(call):
    owner = [call.func.value] if isinstance(call.func, ast.Attribute) else []
    name = call.func.attr if owner else ast.unparse(call.func)
    named = {keyword.arg: keyword.value for keyword in call.keywords}
    if name == "open":
        modes = [ast.unparse(value) for value in [*call.args, *named.values()]]
        writes = any(re.fullmatch(r"'([wax][bt]?\+?|r[bt]?\+)'", mode) for mode in modes)
        return (owner or call.args[:1]) if writes else []
    if name in ("write", "writelines", "writerow", "writerows", "write_text", "write_bytes"):
        # Their one argument is the content. soundfile's write takes a path, and then more.
        return owner + (call.args[:1] if name == "write" and len(call.args) > 1 else [])
    places = [value for key, value in named.items() if key in ("f", "fp", "path", "output_dir")]
    return [*owner, *call.args[:2], *places] if WRITERS.fullmatch(name) else []


def _is_bare(node, names):
    """Whether this path starts with a literal string, and so in the working directory."""
    if isinstance(node, ast.BinOp):
        return _is_bare(node.left, names)
    if isinstance(node, ast.JoinedStr):
        return _is_bare(node.values[0], names)
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("Path", "path.join")):
        return not node.args or _is_bare(node.args[0], names)
    if isinstance(node, ast.Name):
        return node.id in names
    return isinstance(node, ast.Constant) and isinstance(node.value, str)
