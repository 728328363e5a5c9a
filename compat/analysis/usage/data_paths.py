"""Finds where a module uses a path inside its package, and whether that has to exist."""

import ast
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping

from compat.analysis.source.parsing import FunctionNode, dotted_name
from compat.analysis.usage.file_handling import COPIES, FileHandling
from compat.analysis.usage.guards import last_name
from compat.analysis.usage.handlers import caught_by
from compat.analysis.usage.path_values import ARGUMENT, Paths
from compat.analysis.usage.records import OTHER, Use, UseContext, UseKind

_READS = {
    "open",
    "read_text",
    "read_bytes",
    "listdir",
    "iterdir",
    "load",
    "loadtxt",
    "read_csv",
    "CDLL",
    "LoadLibrary",
}
_NEEDS_NO_FILE = {
    "append",
    "insert",
    "print",
    "format",
    "glob",
    "rglob",
    "walk",
    "setdefault",
    "startswith",
    "add_argument",
}
_FILE_NAME = re.compile(r"[\w./-]+\.[A-Za-z]\w{0,7}")
_SCRATCH = re.compile(
    r"[/._](?:cache|te?mp|logs?|outputs?)/?$|[/._]cache\.(?:bin|db|pickle|pkl)$", re.IGNORECASE
)


def uses(tree: ast.Module, file: str, places: Mapping[ast.AST, UseContext]) -> Iterator[Use]:
    """Yield a use for each such path. `file` is the module's own, and `places` has the context of each statement.

    A path that starts at a constant of another of the package's modules starts with `<its.dotted.NAME>`.
    """
    places = dict(places)
    tree.body = [_as_function(one, places) for one in tree.body]
    paths = Paths(tree, file)
    for name, held in paths.variables():
        yield Use("location", 0, UseContext(), attributes=(name,), detail=held)
    finder = _PathUses(paths, places)
    yield from finder.inside(tree)
    yield from (with_parameters := list(finder.of_parameters()))
    helpers = {use.attributes[0] for use in with_parameters}
    yield from (*finder.file_names(helpers), *finder.defaults(helpers))


def _as_function(statement: ast.stmt, places: dict[ast.AST, UseContext]) -> ast.stmt:
    """Turn `name = lambda: ...` into the definition that it stands for, and add the context of its body."""
    match statement:
        case ast.Assign([ast.Name(name)], ast.Lambda(parameters, result)) if statement in places:
            body = ast.copy_location(ast.Return(result), result)
            places[body] = places[statement]._replace(within=(name,))
            function = ast.FunctionDef(name, parameters, [body], [], None, None)
            return ast.copy_location(function, statement)
    return statement


def names_a_file(call: ast.Call) -> bool:
    """Whether one of its arguments is a string such as `words.txt`, or a format string that ends so."""
    arguments = (*call.args, *(keyword.value for keyword in call.keywords))
    given = (one.values[-1] if isinstance(one, ast.JoinedStr) and one.values else one for one in arguments)
    return any(
        _FILE_NAME.fullmatch(one.value)
        for one in given
        if isinstance(one, ast.Constant) and isinstance(one.value, str)
    )


class _PathUses:
    """Finds the uses in one module."""

    def __init__(self, paths: Paths, places: Mapping[ast.AST, UseContext]) -> None:
        self._paths, self._places = paths, places
        self._module = paths.file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        self._handling = FileHandling(paths)
        self._with_paths: dict[FunctionNode, None] = {}

    def inside(self, root: ast.AST) -> Iterator[Use]:
        paths, waiting = self._paths, [root]
        while waiting:
            node = waiting.pop()
            path = paths.of(node) if isinstance(node, ast.expr) else None
            resource = paths.resource(node) if isinstance(node, ast.Call) else None
            folder = None if path else _known_start(node, paths)
            found = path or resource or folder
            may_be_one = found or (isinstance(node, ast.Call) and paths.resource_arguments(node))
            if may_be_one and (function := self._function(node)):
                self._with_paths[function] = None
            if not found or not isinstance(node, ast.expr):
                waiting += ast.iter_child_nodes(node)
                continue
            kind = "read" if resource else "path" if folder else _kind(node, list(paths.around(node)))
            kind, place = self._allowing_for_handling(node, kind, found), self._place(node)
            if kind and place and not re.search(r"[*?{%]", found):
                yield Use(kind, node.lineno, place, detail=found)

    def of_parameters(self) -> Iterator[Use]:
        """Yield the paths that have a parameter in them. Each names the function, the parameter and its position."""
        names = Counter(one.name for one in self._paths.parents if isinstance(one, FunctionNode))
        for function in [one for one in self._with_paths if names[one.name] == 1]:
            declared = [one.arg for one in (*function.args.posonlyargs, *function.args.args)]
            for position, name in enumerate(one for one in declared if one not in ("self", "cls")):
                with self._paths.given(function, name):
                    found = [use for use in self.inside(function) if ARGUMENT in use.detail]
                yield from (use._replace(attributes=(function.name, name), steps=position) for use in found)

    def defaults(self, helpers: set[str]) -> Iterator[Use]:
        """Yield the strings that these functions of the module get from callers who pass nothing."""
        for function in (one for one in self._with_paths if one.name in helpers):
            declared = (*function.args.posonlyargs, *function.args.args)
            place = UseContext((*(self._place(function.body[0]) or UseContext()).guards, OTHER))
            for parameter, default in zip(reversed(declared), reversed(function.args.defaults), strict=False):
                for text in self._paths.texts([default]) or ():
                    callee = f"{self._module}.{function.name}"
                    yield Use("file-name", default.lineno, place, callee, (parameter.arg,), text)

    def file_names(self, helpers: set[str]) -> Iterator[Use]:
        """Yield the strings that go to these functions of the module, and the file names that go to another's."""
        paths = self._paths
        for call in (one for one in paths.parents if isinstance(one, ast.Call)):
            if not (callee := self._callee(call, helpers)) or not (place := self._place(call)):
                continue
            around, reader = list(paths.around(call)), last_name(call.func)
            handling = self._handling.around(self._function(call) or around[-2], reader)
            if any(self._handling.handles_own_path(one, reader) for one in handling):
                continue
            place = place._replace(guards=(*place.guards, OTHER)) if handling else place
            kind: UseKind = "read-name" if _kind(call, around) == "read" else "file-name"
            for key, value in (*enumerate(call.args), *((one.arg, one.value) for one in call.keywords)):
                for text in paths.texts([value]) or ():
                    yield Use(kind, call.lineno, place, callee, (str(key),), text)

    def _callee(self, call: ast.Call, helpers: set[str]) -> str | None:
        if imported := self._paths.origin(call.func):
            is_own = imported.partition(".")[0] == self._module.partition(".")[0]
            return imported if is_own and names_a_file(call) else None
        name = re.sub(r"^(?:self|cls)\.", "", dotted_name(call.func) or "")
        return f"{self._module}.{name}" if name in helpers else None

    def _function(self, node: ast.AST) -> FunctionNode | None:
        return next((one for one in self._paths.around(node) if isinstance(one, FunctionNode)), None)

    def _place(self, node: ast.AST) -> UseContext | None:
        return next((self._places[one] for one in self._paths.around(node) if one in self._places), None)

    def _allowing_for_handling(self, node: ast.expr, kind: UseKind | None, path: str) -> UseKind | None:
        function = self._function(node)
        reader = function.name if function and kind == "read" else ""
        if code := self._handling.around(function or list(self._paths.around(node))[-2], reader):
            is_related = any(self._handling.handles_own_path(one, reader) for one in code)
            kind = "optional-path" if is_related else kind and "path"
        is_spared = kind == "path" and (_SCRATCH.search(path) or (function and _does_without(function)))
        return None if is_spared else kind


def _known_start(node: ast.AST, paths: Paths) -> str | None:
    if isinstance(node, ast.Call):
        return paths.folder(node)
    return paths.divided(node) if isinstance(node, ast.BinOp) else _searched(node, paths)


def _searched(node: ast.AST, paths: Paths) -> str | None:
    """Find the folder above the package's paths in a list, which is a search path. One among others may be missing."""
    if not isinstance(node, ast.List) or not node.elts:
        return None
    match paths.parents[node]:
        case ast.Assign([ast.Name(name)]) if name != "__path__":
            pass
        case ast.Call(callee) if last_name(callee) not in {*_NEEDS_NO_FILE, "extend"}:
            pass
        case _:
            return None
    own = [path for one in node.elts if (path := paths.of(one))]
    return posixpath.commonpath(own) if len(own) >= min(2, len(node.elts)) else None


def _does_without(function: ast.AST) -> bool:
    """Whether it has a handler that goes on when a file is missing."""
    handlers = (one for one in ast.walk(function) if isinstance(one, ast.ExceptHandler))
    return any(
        "FileNotFoundError" in caught_by(one) and not isinstance(one.body[-1], ast.Raise) for one in handlers
    )


def _kind(node: ast.AST, around: list[ast.AST]) -> UseKind | None:
    """Tell from what is done with a path whether it has to exist."""
    match around:
        case [ast.BoolOp(ast.Or()) | ast.IfExp() as choice, *outer]:  # a default
            return _kind(choice, outer) and "path"
        case [ast.Attribute(attr=method), *_]:
            return "read" if method in _READS else None
        case [ast.Call(func=callee, args=[first, *_]), *_] if (
            first is node and last_name(callee) in _READS | COPIES
        ):
            return "read"
        case [ast.keyword("file"), ast.Call(func=callee), *_] if last_name(callee) == "open":
            return "read"
        case [ast.withitem() | ast.arguments() | ast.Dict(), *_]:
            return "path"
        case [ast.Call(func=callee), *_] | [ast.keyword(), ast.Call(func=callee), *_]:
            return None if last_name(callee) in _NEEDS_NO_FILE else "path"
        case [ast.Return() | ast.BinOp(op=ast.Div()), *_]:
            return "path"
    return None
