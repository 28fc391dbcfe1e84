"""Take code out of the lessons, as a reader copying it would, for tests and benchmarks."""

import ast
import re
from functools import cache
from itertools import pairwise
from typing import Any

from nbformat import NotebookNode

from tools import lessons

CHECK = re.compile(r'\b(?:check|yours_or_ours)\("(\w+)"')
SOLUTION = re.compile(r"<summary>Solution</summary>\s+```python\n(.*?)```", re.DOTALL)


def lesson(name: str) -> NotebookNode:
    """The notebook whose file name starts so, as in "05" or "predictions"."""
    return lessons.read(next(path for path in lessons.LESSONS if path.name.startswith(name)))


def written_files(name: str) -> dict[str, str]:
    """The files that the lesson's cells write, by name."""
    sources = (cell.source for cell in lessons.code_cells(lesson(name)))
    found = (re.match(r"%%writefile_temp (\S+)\n(.*)", source, re.DOTALL) for source in sources)
    return {match[1]: match[2] + "\n" for match in found if match}


def _is_definition(node: ast.stmt, own_files: dict[str, str]) -> bool:
    if isinstance(node, ast.Assign):  # constants, and the names of types
        is_constant = isinstance(node.targets[0], ast.Name) and node.targets[0].id[0].isupper()
        return is_constant and not isinstance(node.value, ast.BinOp)
    if isinstance(node, ast.Import):
        return f"{node.names[0].name}.py" not in own_files
    if isinstance(node, ast.ImportFrom):
        return f"{node.module}.py" not in own_files
    return isinstance(node, ast.FunctionDef | ast.ClassDef)


@cache
def definitions(name: str) -> dict[str, Any]:
    """The imports, constants, functions and classes of a lesson, without running the rest."""
    namespace: dict[str, Any] = {"__name__": __name__}
    own_files = written_files(name)
    for cell in lessons.code_cells(lesson(name)):
        if not cell.source.startswith("%%"):
            nodes = [n for n in ast.parse(cell.source).body if _is_definition(n, own_files)]
            exec(compile(ast.Module(nodes, []), f"lesson {name}", "exec"), namespace)
    return namespace


def exercises(name: str) -> dict[str, str]:
    """Each exercise's name, and the source of the solution in the cell below it."""
    return {
        checked[1]: solution[1]
        for cell, below in pairwise(lesson(name).cells)
        if cell.cell_type == "code" and (checked := CHECK.search(cell.source))
        if (solution := SOLUTION.search(below.source))
    }
