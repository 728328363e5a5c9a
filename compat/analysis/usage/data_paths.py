"""Finds where a module uses a path inside its package, and whether that has to exist."""

import ast
import functools
import posixpath
import re
from collections.abc import Iterator, Mapping

from compat.analysis.source.parsing import FunctionNode, dotted_name
from compat.analysis.usage.guard_kinds import split_words
from compat.analysis.usage.guards import last_name, names_in
from compat.analysis.usage.handlers import caught_by
from compat.analysis.usage.path_values import Paths
from compat.analysis.usage.records import Use, UseContext, UseKind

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
_COPIES = {"copy", "copy2", "copyfile", "copytree"}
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
_HANDLES = re.compile(
    r"exists|\bis ?(?:file|dir)|^access$|ma?ke?dirs?|write|save|dump|download|retrieve|extract|\btouch|unlink|remove"
    r"|rmtree|copy(?!right)|\brename|symlink"
)
_IN_MEMORY = re.compile(r".*(?:deepcopy|dumps|remove(?:prefix|suffix)|std(?:out|err)\.write)|copy\.copy")
_SCRATCH = re.compile(r"[/._](?:cache|te?mp|logs?|outputs?)$", re.IGNORECASE)
_LISTINGS = {"iterdir", "listdir", "scandir", "glob", "rglob"}
_OPENS = re.compile(r"open|file", re.IGNORECASE)
_WRITING_MODE = re.compile(r"[wax][bt+]*")


def uses(tree: ast.Module, file: str, places: Mapping[ast.AST, UseContext]) -> Iterator[Use]:
    """Yield a use for each such path. `file` is the module's own, and `places` has the context of each statement.

    A path that starts at a constant of another of the package's modules starts with `<its.dotted.NAME>`.
    """
    paths = Paths(tree, file)
    handling = _FileHandling(paths)
    for name, held in paths.variables():
        yield Use("location", 0, UseContext(), attributes=(name,), detail=held)
    waiting: list[ast.AST] = [tree]
    while waiting:
        node = waiting.pop()
        path = paths.of(node) if isinstance(node, ast.expr) else None
        resource = paths.resource(node) if isinstance(node, ast.Call) else None
        folder = paths.folder(node) if isinstance(node, ast.Call) and not path else _searched(node, paths)
        if not (path or resource or folder):
            waiting += ast.iter_child_nodes(node)
            continue
        around = list(paths.around(node))
        place = next((places[one] for one in around if one in places), None)
        kind = "read" if resource else "path" if folder else _kind(node, around)
        function = next((one for one in around if isinstance(one, FunctionNode)), None)
        reader = function.name if function and kind == "read" else ""
        if code := handling.around(function or around[-2], reader):
            is_related = any(handling.handles_own_path(one, reader) for one in code)
            kind = "optional-path" if is_related else "path" if kind == "read" else None
        if kind == "path" and (
            _SCRATCH.search(path or folder or "") or (function and _does_without(function))
        ):
            continue
        if (
            kind
            and place
            and isinstance(node, ast.expr)
            and not re.search(r"[*?{%]", found := path or resource or folder or "")
        ):
            yield Use(kind, node.lineno, place, detail=found)


def _searched(node: ast.AST, paths: Paths) -> str | None:
    """Find the folder above all paths of a list, which is a search path. One of them alone may well be missing."""
    if not isinstance(node, ast.List) or not node.elts:
        return None
    match paths.parents[node]:
        case ast.Assign([ast.Name(name)]) if name != "__path__":
            pass
        case ast.Call(callee) if last_name(callee) not in {*_NEEDS_NO_FILE, "extend"}:
            pass
        case _:
            return None
    each = [paths.of(one) or "" for one in node.elts]
    return posixpath.commonpath(each) if all(each) else None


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
            first is node and last_name(callee) in _READS | _COPIES
        ):
            return "read"
        case [ast.withitem() | ast.arguments() | ast.Dict(), *_]:
            return "path"
        case [ast.Call(func=callee), *_] | [ast.keyword(), ast.Call(func=callee), *_]:
            return None if last_name(callee) in _NEEDS_NO_FILE else "path"
        case [ast.Return() | ast.BinOp(op=ast.Div()), *_]:
            return "path"
    return None


class _FileHandling:
    """Finds the code that tests for files or makes them, and so may do without a path.

    `reader` names a function that plainly reads the path, so that a name such as `retrieve` says nothing of it.
    """

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._handles: dict[tuple[ast.AST, str], list[ast.AST]] = {}

    def around(self, holder: ast.AST, reader: str) -> list[ast.AST]:
        """List which of a function or a top-level statement, and the code that calls it, handle files."""
        if (holder, reader) not in self._handles:
            mentions = (
                n
                for n in self._paths.parents
                if isinstance(holder, FunctionNode)
                and isinstance(n, ast.expr)
                and last_name(n) == holder.name
            )
            callers = [
                own[0] if len(own := self._paths.scopes(n)) > 1 else list(self._paths.around(n))[-2]
                for n in mentions
            ]
            self._handles[holder, reader] = [
                one for one in {holder, *callers} if self._touches_files(one, reader)
            ]
        return self._handles[holder, reader]

    def handles_own_path(self, code: ast.AST, reader: str) -> bool:
        """Whether it may do so for the package's files. It does not if it only touches paths that it was given."""
        given = {one.arg for one in ast.walk(code) if isinstance(one, ast.arg)} - {"self", "cls"}
        for node in ast.walk(code):
            if (
                isinstance(node, ast.Assign)
                and given & names_in(node.value)
                and not self._has_path(node.value)
            ):
                given.update(*map(names_in, node.targets))
        calls = (
            one for one in ast.walk(code) if isinstance(one, ast.Call) and self._touches_files(one, reader)
        )
        return any(self._has_path(call) or not given & names_in(call) for call in calls)

    def _touches_files(self, code: ast.AST, reader: str) -> bool:
        """Whether a name in it suggests that it tests for files or makes them, or it opens one for writing."""
        for node in ast.walk(code):
            if node in self._harmless:
                continue
            name = next(
                filter(None, (getattr(node, field, "") for field in ("id", "attr", "name", "arg"))), ""
            )
            is_plain = name in (reader, self._paths.file.partition("/")[0]) or self._is_uncalled_class(
                node, name
            )
            if not is_plain and _HANDLES.search(" ".join(split_words(name))):
                return True
            if isinstance(node, ast.Call) and _OPENS.search(last_name(node.func)):
                given = (*node.args, *(keyword.value for keyword in node.keywords))
                if any(
                    _WRITING_MODE.fullmatch(text) for one in given for text in self._paths.texts([one]) or ()
                ):
                    return True
        return False

    def _is_uncalled_class(self, node: ast.AST, name: str) -> bool:
        is_called = getattr(self._paths.parents.get(node), "func", None) is node
        return name[:1].isupper() and not name.isupper() and not is_called

    @functools.cached_property
    def _harmless(self) -> set[ast.AST]:
        """The callees that only sound as if they touched files, and the tests of a listed folder's entries."""
        loops = (one for one in self._paths.parents if isinstance(one, ast.For | ast.comprehension))
        listing = (
            one for one in loops if isinstance(one.iter, ast.Call) and last_name(one.iter.func) in _LISTINGS
        )
        entries = {name for loop in listing for name in names_in(loop.target)}
        return {
            part
            for call in self._paths.parents
            if isinstance(call, ast.Call)
            if _IN_MEMORY.fullmatch(dotted_name(call.func) or "")
            or (
                last_name(call.func) in _COPIES
                and not any(map(self._has_path, call.args[1:]))
                and not call.keywords
            )
            or (last_name(call.func).startswith("is") and entries & names_in(call))
            for part in (call.func, getattr(call.func, "value", call.func))
        }

    def _has_path(self, node: ast.AST) -> bool:
        return any(self._paths.of(part) for part in ast.walk(node) if isinstance(part, ast.expr))
