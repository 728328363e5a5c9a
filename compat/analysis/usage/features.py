"""Recognises uses of standard library features that not every Python version or system has."""

import ast
from collections.abc import Iterator

from compat.analysis.names.verdicts import ImportPath
from compat.analysis.source.annotations import item_types
from compat.analysis.stdlib import table
from compat.analysis.usage.scopes import Scope

Key = tuple[str, str]
"""A module, and a name as the table spells it."""

# Methods whose names alone say what they are called on.
DISTINCTIVE_METHODS: dict[str, Key] = {
    "removeprefix": ("builtins", "str.removeprefix"),
    "removesuffix": ("builtins", "str.removesuffix"),
    "is_relative_to": ("pathlib", "Path.is_relative_to"),
    "with_stem": ("pathlib", "Path.with_stem"),
    "hardlink_to": ("pathlib", "Path.hardlink_to"),
    "add_note": ("builtins", "BaseException.add_note"),
}
_BUILTIN_TYPES = {
    *("bool", "bytes", "bytearray", "complex", "dict", "float", "frozenset", "int", "list", "memoryview"),
    *("object", "range", "set", "slice", "str", "tuple", "type", "Exception", "BaseException"),
}
_TYPE_MODULES = ("typing", "typing_extensions", "collections.abc")
_KEEP_TYPE = {
    "pathlib.Path": {"parent", "resolve", "absolute", "expanduser", "joinpath", "with_name", "with_suffix"},
    "builtins.str": {"strip", "lstrip", "rstrip", "lower", "upper", "replace", "format", "join"},
}
_FACTORIES = {"pathlib.Path.cwd": "pathlib.Path", "pathlib.Path.home": "pathlib.Path"}
_FACTORIES |= {"tarfile.open": "tarfile.TarFile", "asyncio.create_task": "asyncio.Task"}


def key_of(path: ImportPath) -> Key | None:
    """Return the table's key for a dotted path, or None if the path is not in the standard library."""
    if not table.is_module(path.module.partition(".")[0]):
        return None
    module, rest = table.split(str(path))
    return module, ".".join(rest[:2]) or "."


def key_prefixes(key: Key) -> Iterator[Key]:
    """Yield the keys that lead to this one: the module, then the name, then its attribute."""
    module, name = key
    owner = name.partition(".")[0]
    for step in dict.fromkeys((".", owner or ".", name)):
        yield module, step


def varies(key: Key) -> bool:
    """Whether some Python version or system lacks the feature."""
    found = table.feature(*key)
    return found is not None and (found.systems is not None or len(found.minors) < len(table.minors()))


def member(owner: str, name: str) -> Key:
    """Return the key of an attribute of the class with this dotted name."""
    module, _, class_name = owner.rpartition(".")
    return module, f"{class_name}.{name}"


def type_of(node: ast.expr, scope: Scope) -> str | None:
    """Name the standard library class that the value is plainly an instance of, if any."""
    match node:
        case ast.Name(id=name):
            return binding.type if (binding := scope.find(name)) else None
        case ast.Constant(value=str() | bytes() | int() as value):
            return f"builtins.{type(value).__name__}"
        case ast.JoinedStr():
            return "builtins.str"
        case ast.Dict() | ast.DictComp():
            return "builtins.dict"
        case ast.BinOp(op=ast.Div()):
            return "pathlib.Path" if type_of(node.left, scope) == "pathlib.Path" else None
        case ast.Call() if (path := scope.path(node.func)) is not None:
            return _FACTORIES.get(str(path)) or class_named(node.func, scope)
        case ast.Call(func=ast.Attribute() as attribute) | (ast.Attribute(attr="parent") as attribute):
            owner = type_of(attribute.value, scope)
            return owner if owner and attribute.attr in _KEEP_TYPE.get(owner, ()) else None
    return None


def class_named(node: ast.expr | None, scope: Scope) -> str | None:
    """Return the dotted name of the standard library class that the expression refers to, if any."""
    key = node and (path := scope.path(node)) and key_of(path)
    if not key or "." in key[1] or key[0] in _TYPE_MODULES or not table.feature(*key):
        return None
    is_class = (
        key[1] in _BUILTIN_TYPES if key[0] == "builtins" else key[1][0].isupper() and not key[1].isupper()
    )
    return ".".join(key) if is_class else None


def is_standard(node: ast.expr, scope: Scope) -> bool:
    """Whether a type is the standard library's, as is that of its items."""
    if isinstance(node, ast.Subscript):
        return all(is_standard(one, scope) for one in (node.value, *item_types(node)))
    return bool((path := scope.path(node)) and key_of(path))


def is_type(node: ast.expr, scope: Scope) -> bool:
    """Whether the expression is plainly a type, so that `|` on it makes a union."""
    match node:
        case ast.Constant(value=None):
            return True
        case ast.BinOp(op=ast.BitOr()):
            return is_type(node.left, scope) or is_type(node.right, scope)
        case ast.Subscript():
            return (not isinstance(node.value, ast.Name) and is_type(node.value, scope)) or _is_generic(
                node.value, scope
            )
        case ast.Name(id=name) if (binding := scope.find(name)) and binding.is_type:
            return True
    return _is_generic(node, scope) or class_named(node, scope) is not None


def _is_generic(node: ast.expr, scope: Scope) -> bool:
    path = scope.path(node)
    if path is None or not path.attributes:
        return False
    module, _, name = str(path).rpartition(".")
    return name in _BUILTIN_TYPES if module == "builtins" else module in _TYPE_MODULES and name[0].isupper()
