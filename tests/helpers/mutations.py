"""Every small change to a piece of code that a learner might make by mistake."""

import ast
import copy

OPERATORS = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Add],
    ast.Div: [ast.Mult],
    ast.FloorDiv: [ast.Div, ast.Mod],
    ast.BitAnd: [ast.BitOr],
    ast.And: [ast.Or],
    ast.Lt: [ast.LtE, ast.Gt],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.LtE: [ast.Lt],
    ast.GtE: [ast.Gt],
    ast.Eq: [ast.NotEq, ast.Lt, ast.Gt],
    ast.NotEq: [ast.Eq, ast.Lt, ast.Gt],
}
NAMES = {"min": "max", "max": "min", "all": "any", "any": "all", "height": "width", "top": "left"}


def changes(node):
    """Each is a field of the node, and its new value."""
    if isinstance(node, ast.BinOp | ast.BoolOp | ast.AugAssign):
        yield from (("op", other()) for other in OPERATORS.get(type(node.op), []))
    if isinstance(node, ast.Compare) and len(node.ops) == 1:
        yield from (("ops", [other()]) for other in OPERATORS.get(type(node.ops[0]), []))
    if isinstance(node, ast.Constant) and type(node.value) is int:
        yield from (("value", node.value + step) for step in (-1, 1))
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id in NAMES:
        yield "id", NAMES[node.id]
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        yield "op", ast.UAdd()


def mutations(source):
    """Each is the line that changed, and the whole new source."""
    tree = ast.parse(source)
    before = ast.unparse(tree).splitlines()
    for place, node in enumerate(ast.walk(tree)):
        for field, value in changes(node):
            changed = copy.deepcopy(tree)
            setattr(list(ast.walk(changed))[place], field, value)
            after = ast.unparse(changed)
            yield next(b for a, b in zip(before, after.splitlines()) if a != b).strip(), after
