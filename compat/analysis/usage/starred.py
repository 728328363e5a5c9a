"""Finds the names that a module can only have from its one `import *`."""

import ast

from compat.analysis.stdlib import table


def starred_names(tree: ast.Module) -> set[str]:
    """List the names that the module reads and never binds. With several star imports, their source is open."""
    read, bound, stars = set(), set(), 0
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name, ctx=ast.Load()):
                read.add(name)
            case ast.alias(name="*"):
                stars += 1
            case ast.alias():
                bound.add(node.asname or node.name.partition(".")[0])
            case ast.Name(id=name) | ast.arg(arg=name) | ast.MatchMapping(rest=str(name)):
                bound.add(name)
            case _:
                bound.add(getattr(node, "name", ""))
    free = read - bound if stars == 1 else ()
    return {name for name in free if not name.startswith("__") and not table.feature("builtins", name)}
