"""Finds defaults of dataclass fields that Python rejects since 3.11 because they are unhashable."""

import ast
import re
from collections.abc import Iterator

from compat.analysis.usage.scopes import Scope


def is_unhashable(node: ast.ClassDef, scope: Scope) -> bool:
    """Whether the class is plainly a dataclass whose instances have no hash."""
    if len(node.decorator_list) != 1 or node.keywords or not _is_dataclass(node, scope):
        return False
    options = {keyword.arg for keyword in getattr(node.decorator_list[0], "keywords", ())}
    named = {getattr(part, "name", None) or getattr(part, "id", None) for part in ast.walk(node)}
    return options.isdisjoint({"eq", "frozen", "unsafe_hash", None}) and named.isdisjoint(
        {"__hash__", "__get__"}
    )


def rejected_defaults(node: ast.ClassDef, scope: Scope) -> Iterator[tuple[str, ast.expr]]:
    """Yield the name and the default of each field whose default is unhashable."""
    for field in node.body if _is_dataclass(node, scope) else ():
        if not isinstance(field, ast.AnnAssign) or re.search(
            "ClassVar|InitVar", ast.unparse(field.annotation)
        ):
            continue
        default = field.value
        if isinstance(default, ast.Call) and str(scope.path(default.func)) == "dataclasses.field":
            default = next((keyword.value for keyword in default.keywords if keyword.arg == "default"), None)
        match default:
            case ast.Call(func=ast.Name(id=name)) if (binding := scope.find(name)) and binding.is_unhashable:
                yield f"{node.name}.{ast.unparse(field.target)}", default


def _is_dataclass(node: ast.ClassDef, scope: Scope) -> bool:
    decorators = (one.func if isinstance(one, ast.Call) else one for one in node.decorator_list)
    return any(str(scope.path(one)) == "dataclasses.dataclass" for one in decorators)
