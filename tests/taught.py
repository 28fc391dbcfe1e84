"""Take code out of the lessons, as a reader copying it would."""

import ast
import re
from functools import cache
from itertools import pairwise

from tools import lessons

SOLUTION = re.compile(r"<summary>Solution</summary>\s+```python\n(.*?)```", re.DOTALL)


def lesson(number):
    return lessons.read(next(path for path in lessons.LESSONS if path.name.startswith(number)))


def _is_definition(node):
    if isinstance(node, ast.Assign):  # constants, and the names of types
        return isinstance(node.targets[0], ast.Name) and node.targets[0].id[0].isupper()
    return isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)


@cache
def definitions(number):
    """The imports, constants, functions and classes of a lesson, without running the rest."""
    namespace = {"__name__": __name__}
    for cell in lessons.code_cells(lesson(number))[1:]:
        if not cell.source.startswith("%%"):
            nodes = [node for node in ast.parse(cell.source).body if _is_definition(node)]
            exec(compile(ast.Module(nodes, []), f"lesson {number}", "exec"), namespace)
    return namespace


def exercises(number):
    """Each exercise's name, and the source of the solution in the cell below it."""
    cells = lesson(number).cells
    return {
        name[1]: SOLUTION.search(below.source)[1]
        for cell, below in pairwise(cells)
        if cell.cell_type == "code" and (name := re.search(r'^check\("(\w+)"', cell.source, re.M))
    }
