"""Finds the paths that a module builds from its own location, or from that of a package."""

import ast
import functools
import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from compat.analysis.source.layout import resolve_relative, with_parents
from compat.analysis.source.parsing import dotted_name
from compat.analysis.usage.assignments import unpacked
from compat.analysis.usage.records import Use, UseContext, UseKind

STARTS = (b"__file__", b"resources", b"get_data", b"DIR", b"ROOT", b"PATH", b"HERE", b"FOLDER")
"""A file without any of these builds no such path."""
_LOCATION = re.compile("|".join(word.decode() for word in STARTS if word.isupper()))

_SAME = {"str", "fspath", "abspath", "realpath", "normpath", "resolve", "absolute", "as_posix"}
_JOINS = {"join", "joinpath", "Path", "PurePath"}
_RESOURCES = {
    "read_text",
    "read_binary",
    "open_text",
    "open_binary",
    "get_data",
    "resource_string",
    "resource_stream",
}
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
_HANDLES = re.compile(
    r"exists|is_?(?:file|dir)|access\(|ma?ke?dirs?|write|save|dump|download|retrieve|extract|touch|unlink|remove|rmtree"
    r"|copy|rename|symlink",
    re.IGNORECASE,
)
_IN_MEMORY = re.compile(r".*(?:deepcopy|dumps|remove(?:prefix|suffix)|std(?:out|err)\.write)|copy\.copy")
_OF_OS: dict[str, ast.expr] = {
    f"{module}.{name}": ast.Constant(getattr(posixpath, name))
    for module in ("os", "os.path")
    for name in ("sep", "pardir", "curdir")
}
_SCRATCH = re.compile(r"[/._](?:cache|te?mp|logs?|outputs?)$", re.IGNORECASE)
_LISTINGS = {"iterdir", "listdir", "scandir", "glob", "rglob"}
_OPENS = re.compile(r"open|file", re.IGNORECASE)
_WRITING_MODE = re.compile(r"[wax][bt+]*")
_Scope = ast.Module | ast.FunctionDef | ast.AsyncFunctionDef


def uses(tree: ast.Module, file: str, places: Mapping[ast.AST, UseContext]) -> Iterator[Use]:
    """Yield a use for each such path. `file` is the module's own, and `places` has the context of each statement.

    A path that starts at a constant of another of the package's modules starts with `<its.dotted.NAME>`.
    """
    paths = _Paths(tree, file)
    for name, held in paths.variables():
        yield Use("location", 0, UseContext(), attributes=(name,), detail=held)
    waiting: list[ast.AST] = [tree]
    while waiting:
        node = waiting.pop()
        path = paths.of(node) if isinstance(node, ast.expr) else None
        resource = paths.resource(node) if isinstance(node, ast.Call) else None
        folder = paths.folder(node) if isinstance(node, ast.Call) and not path else None
        if not (path or resource or folder):
            waiting += ast.iter_child_nodes(node)
            continue
        around = list(paths.around(node))
        place = next((places[one] for one in around if one in places), None)
        kind = "read" if resource else "path" if folder else _kind(node, around)
        if code := paths.handling(around):
            is_related = any(map(paths.handles_own_path, code))
            kind = "optional-path" if is_related else "path" if kind == "read" else None
        if kind == "path" and _SCRATCH.search(path or folder or ""):
            continue
        if (
            kind
            and place
            and isinstance(node, ast.expr)
            and not re.search(r"[*?{%]", found := path or resource or folder or "")
        ):
            yield Use(kind, node.lineno, place, detail=found)


def _name(node: ast.expr) -> str:
    return node.attr if isinstance(node, ast.Attribute) else dotted_name(node) or ""


def _names(node: ast.AST) -> set[str]:
    return {one.id for one in ast.walk(node) if isinstance(one, ast.Name)}


def _kind(node: ast.AST, around: list[ast.AST]) -> UseKind | None:
    """Tell from what is done with a path whether it has to exist."""
    match around:
        case [ast.Attribute(attr=method), *_]:
            return "read" if method in _READS else None
        case [ast.Call(func=callee, args=[first, *_]), *_] if first is node and _name(callee) in _READS:
            return "read"
        case [ast.Call(func=callee), *_] | [ast.keyword(), ast.Call(func=callee), *_]:
            return None if _name(callee) in _NEEDS_NO_FILE else "path"
        case [ast.Return() | ast.BinOp(op=ast.Div()), *_]:
            return "path"
    return None


class _Paths:
    """Evaluates expressions to paths that start in site-packages."""

    def __init__(self, tree: ast.Module, file: str) -> None:
        self._file, self._tree = file, tree
        self._parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
        self._bound: defaultdict[tuple[ast.AST, str], list[ast.expr | None]] = defaultdict(list)
        self._known: dict[ast.expr, str | None] = {}
        self._handles: dict[ast.AST, list[ast.AST]] = {}
        self._imported: dict[str, str] = {}
        self._modules: set[str] = set()
        """Those of plain `import` statements. What `from` imports may be a string."""
        package = posixpath.dirname(file).replace("/", ".")
        for node, parent in self._parents.items():
            if isinstance(node, ast.alias) and isinstance(parent, ast.ImportFrom):
                module = resolve_relative(parent.module, parent.level, package)
                self._imported[node.asname or node.name] = f"{module}.{node.name}"
            elif isinstance(node, ast.alias):
                top = node.name.partition(".")[0]
                self._imported[node.asname or top] = node.name if node.asname else top
                self._modules.update(with_parents(node.name))
            elif isinstance(node, ast.arg) or (
                isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)
            ):
                value = parent.value if isinstance(parent, ast.Assign | ast.AnnAssign) else None
                if isinstance(parent, ast.Tuple) and isinstance(whole := self._parents[parent], ast.Assign):
                    value = next((one for part, one in unpacked(parent, whole.value) if part is node), None)
                name = node.arg if isinstance(node, ast.arg) else node.id
                self._bound[self._scopes(node)[0], name].append(value)
                if isinstance(owner := self._parents.get(parent), ast.ClassDef):
                    self._bound[owner, name].append(value)
            elif (
                isinstance(node, ast.Attribute)
                and isinstance(node.ctx, ast.Store)
                and (owner := self._owner(node))
            ):
                self._bound[owner, node.attr].append(getattr(parent, "value", None))

    def variables(self) -> Iterator[tuple[str, str]]:
        """Yield the module's constants that hold a path, for other modules that import them."""
        for (scope, name), values in self._bound.items():
            if scope is self._tree and _LOCATION.search(name) and (path := self._only(values)):
                yield name, path

    def _owner(self, node: ast.Attribute) -> ast.AST | None:
        """Find the class around an attribute of `self` or `cls`."""
        classes = (one for one in self.around(node) if isinstance(one, ast.ClassDef))
        return next(classes, None) if dotted_name(node.value) in ("self", "cls") else None

    def _only(self, values: list[ast.expr | None]) -> str | None:
        return self.of(values[0]) if len(values) == 1 and values[0] else None

    def _constant(self, node: ast.expr) -> str | None:
        origin = self._origin(node)
        is_own = origin.partition(".")[0] == self._file.partition("/")[0]
        return f"<{origin}>" if is_own and _LOCATION.search(origin.rpartition(".")[2]) else None

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self._parents:
            yield (node := self._parents[node])

    def _scopes(self, node: ast.AST) -> list[ast.AST]:
        return [one for one in self.around(node) if isinstance(one, _Scope)]

    def handling(self, around: list[ast.AST]) -> list[ast.AST]:
        """List the code around a path, and the code that calls it, which tests for files or makes them."""
        function = next(
            (one for one in around if isinstance(one, ast.FunctionDef | ast.AsyncFunctionDef)), None
        )
        holder = function or around[-2]
        if holder not in self._handles:
            mentions = (
                n for n in self._parents if function and isinstance(n, ast.expr) and _name(n) == function.name
            )
            callers = [
                own[0] if len(own := self._scopes(n)) > 1 else list(self.around(n))[-2] for n in mentions
            ]
            self._handles[holder] = [one for one in {holder, *callers} if self._touches_files(one)]
        return self._handles[holder]

    def handles_own_path(self, code: ast.AST) -> bool:
        """Whether it may do so for the package's files. It does not if it only touches paths that it was given."""
        given = {one.arg for one in ast.walk(code) if isinstance(one, ast.arg)} - {"self", "cls"}
        for node in ast.walk(code):
            if isinstance(node, ast.Assign) and given & _names(node.value) and not self._has_path(node.value):
                given.update(*map(_names, node.targets))
        calls = (one for one in ast.walk(code) if isinstance(one, ast.Call) and self._touches_files(one))
        return any(self._has_path(call) or not given & _names(call) for call in calls)

    def _touches_files(self, code: ast.AST) -> bool:
        """Whether a name in it suggests that it tests for files or makes them, or it opens one for writing."""
        for node in ast.walk(code):
            if node in self._harmless:
                continue
            name = next(
                filter(None, (getattr(node, field, "") for field in ("id", "attr", "name", "arg"))), ""
            )
            if name != self._file.partition("/")[0] and _HANDLES.search(name):
                return True
            if isinstance(node, ast.Call) and _OPENS.search(_name(node.func)):
                given = (*node.args, *(keyword.value for keyword in node.keywords))
                if any(_WRITING_MODE.fullmatch(text) for one in given for text in self._texts([one]) or ()):
                    return True
        return False

    @functools.cached_property
    def _harmless(self) -> set[ast.AST]:
        """The callees that only sound as if they touched files, and the tests of a listed folder's entries."""
        loops = (one for one in self._parents if isinstance(one, ast.For | ast.comprehension))
        listing = (
            one for one in loops if isinstance(one.iter, ast.Call) and _name(one.iter.func) in _LISTINGS
        )
        entries = {name for loop in listing for name in _names(loop.target)}
        return {
            part
            for call in self._parents
            if isinstance(call, ast.Call)
            if _IN_MEMORY.fullmatch(dotted_name(call.func) or "")
            or (_name(call.func) == "copy" and not call.args)
            or (_name(call.func).startswith("is") and entries & _names(call))
            for part in (call.func, getattr(call.func, "value", call.func))
        }

    def _has_path(self, node: ast.AST) -> bool:
        return any(self.of(part) for part in ast.walk(node) if isinstance(part, ast.expr))

    def of(self, node: ast.expr) -> str | None:
        if node not in self._known:
            self._known[node] = None  # in case it is defined by itself
            found = self._evaluate(node)
            found = found and posixpath.normpath(found) + ("/" if found.endswith("/") else "")
            self._known[node] = None if not found or found.startswith(("..", "/")) else found
        return self._known[node]

    def _evaluate(self, node: ast.expr) -> str | None:
        match node:
            case ast.Name("__file__"):
                return self._file
            case ast.Name(name, ast.Load()):
                return self._only(values) if (values := self._values(node, name)) else self._constant(node)
            case ast.Attribute(owner, "parent"):
                return self._joined(owner, [".."])
            case ast.Attribute(_, name, ast.Load()):
                cls = self._owner(node)
                return self._only(self._bound.get((cls, name), [])) if cls else self._constant(node)
            case ast.Subscript(ast.Call(callee, [whole]), ast.Constant(0)) if (
                self._origin(callee) == "os.path.split"
            ):
                return self._joined(whole, [".."])
            case ast.Subscript(ast.Attribute(owner, "parents"), ast.Constant(int(level))) if level < 20:
                return self._joined(owner, [".."] * (level + 1))
            case ast.BinOp(left, ast.Div(), right) if steps := self._texts([right]):
                return self._joined(left, steps)
            case ast.BinOp(left, ast.Add(), right) if steps := self._texts([right]):
                return (start := self.of(left)) and start + steps[0]
            case ast.JoinedStr([ast.FormattedValue(first), ast.Constant(str(text))]):
                return (start := self.of(first)) and start + text
            case ast.Call():
                return self._call(node)
        return None

    def _values(self, node: ast.expr, name: str) -> list[ast.expr | None]:
        return next((self._bound[one, name] for one in self._scopes(node) if (one, name) in self._bound), [])

    def _texts(self, nodes: list[ast.expr]) -> list[str] | None:
        """Give the strings that the expressions are, or that variables are bound to once. None if one is not."""
        spelled = (_OF_OS.get(self._origin(node), node) for node in nodes)
        bound = (self._values(node, node.id) if isinstance(node, ast.Name) else [node] for node in spelled)
        values = (one[0] for one in bound if len(one) == 1)
        found = [one.value for one in values if isinstance(one, ast.Constant) and isinstance(one.value, str)]
        return found if len(found) == len(nodes) else None

    def _call(self, node: ast.Call) -> str | None:
        name, operands = self._origin(node.func).rpartition(".")[2] or _name(node.func), self._operands(node)
        if not operands or (rest := self._texts(operands[1:])) is None:
            return None
        if name in ("files", "resource_filename"):
            return (folder := self._package(operands[0])) and posixpath.join(folder, *rest)
        if name == "with_suffix" and len(rest) == 1:
            return (start := self.of(operands[0])) and posixpath.splitext(start)[0] + rest[0]
        steps = {"dirname": [".."], "with_name": ["..", *rest]}.get(
            name, rest if name in _JOINS | _SAME else None
        )
        return None if steps is None else self._joined(operands[0], steps)

    def folder(self, node: ast.Call) -> str | None:
        """Find the known start of a join whose last parts are computed, as in `join(HERE, "data", name)`."""
        operands = self._operands(node)
        if _name(node.func) not in _JOINS or not operands:
            return None
        known = itertools.takewhile(lambda one: self._texts([one]), operands[1:])
        return (found := self._joined(operands[0], self._texts(list(known)) or [])) and posixpath.normpath(
            found
        )

    def _operands(self, node: ast.Call) -> list[ast.expr]:
        if isinstance(node.func, ast.Attribute) and self.of(node.func.value):
            return [node.func.value, *node.args]
        return node.args

    def resource(self, node: ast.Call) -> str | None:
        """Find the file that a call such as `pkgutil.get_data(__name__, "a.txt")` reads."""
        module, _, name = self._origin(node.func).rpartition(".")
        is_known = re.search(r"resources|pkgutil", module) and name in _RESOURCES
        named = {keyword.arg: keyword.value for keyword in node.keywords}
        given = [
            *node.args,
            *(named[key] for key in ("package", "resource", "resource_name") if key in named),
        ]
        if is_known and len(given) > 1 and (rest := self._texts(given[1:2])):
            return (folder := self._package(given[0])) and posixpath.normpath(f"{folder}/{rest[0]}")
        return None

    def _origin(self, node: ast.expr) -> str:
        """Give the dotted name that an imported name, or an attribute of one, stands for. Empty for any other."""
        first, dot, rest = (dotted_name(node) or "").partition(".")
        return self._imported[first] + dot + rest if first in self._imported else ""

    def _package(self, node: ast.expr) -> str | None:
        """Find the folder of an anchor. If that names a plain module, the folder is named like the module."""
        if isinstance(node, ast.Name) and node.id in ("__package__", "__name__"):
            return posixpath.dirname(self._file)
        dotted = "".join(self._texts([node]) or {self._origin(node)} & self._modules)
        return dotted.replace(".", "/") if dotted.partition(".")[0] == self._file.partition("/")[0] else None

    def _joined(self, owner: ast.expr, steps: list[str]) -> str | None:
        start = self.of(owner)
        if not start or (start.startswith("<") and any(".." in step for step in steps)):
            return None
        return posixpath.join(start, *(step.replace("\\", "/") for step in steps))
