"""Evaluates the paths that a module builds from its own location, or from that of a package."""

import ast
import contextlib
import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from compat.analysis.source.layout import resolve_relative, with_parents
from compat.analysis.source.parsing import FunctionNode, dotted_name
from compat.analysis.usage.assignments import unpacked
from compat.analysis.usage.guards import last_name

STARTS = (
    b"__file__",
    b"__path__",
    b"resources",
    b"get_data",
    b"PackageLoader",
    b"DIR",
    b"ROOT",
    b"PATH",
    b"HERE",
    b"FOLDER",
)
"""A file without any of these builds no such path."""
_LOCATION = re.compile("|".join(word.decode() for word in STARTS if word.isupper()))

ARGUMENT = "\0"
"""Stands in a path for what the callers of a function pass."""
_DEEPEST_TEXT = 5

_FROZEN = re.compile(r"(?:has|get)attr\(sys, '(?:frozen|_MEIPASS)'")
_SAME = {"str", "fspath", "abspath", "realpath", "normpath", "resolve", "absolute", "as_posix", "as_file"}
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
_OF_OS: dict[str, ast.expr] = {
    f"{module}.{name}": ast.Constant(getattr(posixpath, name))
    for module in ("os", "os.path")
    for name in ("sep", "pardir", "curdir")
}
_Scope = ast.Module | ast.FunctionDef | ast.AsyncFunctionDef


class Paths:
    """Evaluates expressions to paths that start in site-packages."""

    def __init__(self, tree: ast.Module, file: str) -> None:
        self.file, self._tree = file, tree
        self.parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
        self._bound: defaultdict[tuple[ast.AST, str], list[ast.expr | None]] = defaultdict(list)
        self._classes = [node for node in self.parents if isinstance(node, ast.ClassDef)]
        self._known: dict[ast.expr, str | None] = {}
        self._imported: dict[str, str] = {}
        self._modules: set[str] = set()
        """Those of plain `import` statements. What `from` imports may be a string."""
        package = posixpath.dirname(file).replace("/", ".")
        for node, parent in self.parents.items():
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
                if isinstance(parent, ast.Tuple) and isinstance(whole := self.parents[parent], ast.Assign):
                    value = next((one for part, one in unpacked(parent, whole.value) if part is node), None)
                if isinstance(parent, ast.withitem) and isinstance(entered := parent.context_expr, ast.Call):
                    value = entered if last_name(entered.func) in ("as_file", "path") else None
                if self._is_for_frozen_app(node) or (isinstance(parent, ast.AnnAssign) and not value):
                    continue
                name = node.arg if isinstance(node, ast.arg) else node.id
                self._bound[self.scopes(node)[0], name].append(value)
                if isinstance(owner := self.parents.get(parent), ast.ClassDef):
                    self._bound[owner, name].append(value)
            elif (
                isinstance(node, ast.Attribute)
                and isinstance(node.ctx, ast.Store)
                and (owner := self._owner(node))
            ):
                self._bound[owner, node.attr].append(getattr(parent, "value", None))

    def _is_for_frozen_app(self, target: ast.AST) -> bool:
        """Whether it is assigned directly under a test of `sys.frozen`, which an installed wheel does not pass."""
        statement = self.parents[target]
        branch = self.parents.get(statement)
        if (
            not isinstance(branch, ast.If)
            or statement not in branch.body
            or not isinstance(statement, ast.Assign)
        ):
            return False
        return bool(_FROZEN.match(ast.unparse(branch.test)))

    def variables(self) -> Iterator[tuple[str, str]]:
        """Yield the module's constants that hold a path, for other modules that import them."""
        for (scope, name), values in self._bound.items():
            if scope is self._tree and _LOCATION.search(name) and (path := self._only(values)):
                yield name, path

    def _owner(self, node: ast.Attribute) -> ast.ClassDef | None:
        """Find the class around an attribute of `self` or `cls`."""
        classes = (one for one in self.around(node) if isinstance(one, ast.ClassDef))
        return next(classes, None) if dotted_name(node.value) in ("self", "cls") else None

    def _of_attribute(self, cls: ast.ClassDef, name: str) -> list[ast.expr | None]:
        """List the values of an attribute. One that the class leaves open is that of its subclasses or its bases."""
        own = self._bound.get((cls, name), [])
        if any(not isinstance(one, ast.Constant) or one.value is not None for one in own):
            return own
        related = (one for one in self._classes if _derives(one, cls) or (not own and _derives(cls, one)))
        return [value for one in related for value in self._bound.get((one, name), [])]

    def _only(self, values: list[ast.expr | None]) -> str | None:
        return self.of(values[0]) if len(values) == 1 and values[0] else None

    def _constant(self, node: ast.expr) -> str | None:
        origin = self.origin(node)
        is_own = origin.partition(".")[0] == self.file.partition("/")[0]
        return f"<{origin}>" if is_own and _LOCATION.search(origin.rpartition(".")[2]) else None

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def scopes(self, node: ast.AST) -> list[ast.AST]:
        return [one for one in self.around(node) if isinstance(one, _Scope)]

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
                return self.file
            case ast.Name(name, ast.Load()):
                return self._only(values) if (values := self._values(node, name)) else self._constant(node)
            case ast.Attribute(owner, "parent"):
                return self._joined(owner, [".."])
            case ast.Attribute(_, name, ast.Load()):
                cls = self._owner(node)
                return self._only(self._of_attribute(cls, name)) if cls else self._constant(node)
            case ast.Subscript(ast.Name("__path__"), ast.Constant(0)):
                return posixpath.dirname(self.file)
            case ast.Subscript(ast.Call(callee, [whole]), ast.Constant(0)) if (
                self.origin(callee) == "os.path.split"
            ):
                return self._joined(whole, [".."])
            case ast.Subscript(ast.Attribute(owner, "parents"), ast.Constant(int(level))) if level < 20:
                return self._joined(owner, [".."] * (level + 1))
            case ast.BinOp(left, ast.Div(), right) if steps := self.texts([right]):
                return self._joined(left, steps)
            case ast.BinOp(left, ast.Add(), right) if steps := self.texts([right]):
                return (start := self.of(left)) and start + steps[0]
            case ast.BinOp(ast.Constant(str(text)), ast.Mod(), ast.Tuple([first]) | first):
                return self._formatted(text, ("%s",), first)
            case ast.JoinedStr([ast.FormattedValue(first), ast.Constant(str(text))]):
                return (start := self.of(first)) and start + text
            case ast.Call():
                return self._call(node)
        return None

    def _formatted(self, text: str, fields: tuple[str, ...], value: ast.expr) -> str | None:
        rest = next((text.removeprefix(field) for field in fields if text.startswith(field)), None)
        return rest and (start := self.of(value)) and start + rest

    def _values(self, node: ast.expr, name: str) -> list[ast.expr | None]:
        return next((self._bound[one, name] for one in self.scopes(node) if (one, name) in self._bound), [])

    def texts(self, nodes: list[ast.expr]) -> list[str] | None:
        """Give the strings that the expressions are, or that variables are bound to once. None if one is not."""
        found = [text for node in nodes if (text := self._text(node, _DEEPEST_TEXT)) is not None]
        return found if len(found) == len(nodes) else None

    def _text(self, node: ast.expr, depth: int) -> str | None:
        match _OF_OS.get(self.origin(node)) or self._value(node):
            case ast.Constant(str(literal)):
                return literal
            case ast.FormattedValue(value, format_spec=None, conversion=-1):
                parts = [value]
            case ast.JoinedStr(parts):
                pass
            case ast.BinOp(left, ast.Add(), right):
                parts = [left, right]
            case _:
                return None
        found = [text for part in parts if depth and (text := self._text(part, depth - 1)) is not None]
        return "".join(found) if len(found) == len(parts) else None

    def _value(self, node: ast.expr) -> ast.expr:
        """Give what a variable is bound to, if that happens once, or else the node itself."""
        values = self._values(node, node.id) if isinstance(node, ast.Name) else []
        return (values[0] if len(values) == 1 else None) or node

    @contextlib.contextmanager
    def given(self, function: FunctionNode, parameter: str) -> Iterator[None]:
        """Evaluate as if the parameter were `ARGUMENT`. One that the function binds again stays unknown."""
        bound, known = self._bound[function, parameter], self._known
        self._bound[function, parameter], self._known = [ast.Constant(ARGUMENT), *bound[1:]], {}
        yield
        self._bound[function, parameter], self._known = bound, known

    def _call(self, node: ast.Call) -> str | None:
        name, operands = (
            self.origin(node.func).rpartition(".")[2] or last_name(node.func),
            self._operands(node),
        )
        match node:
            case ast.Call(
                ast.Attribute(between, "join"), [ast.List([first, *more]) | ast.Tuple([first, *more])]
            ):
                is_path = self.texts([between]) == ["/"]
                return self._joined(first, steps) if is_path and (steps := self.texts(more)) else None
            case ast.Call(ast.Attribute(ast.Constant(str(text)), "format"), [first]):
                return self._formatted(text, ("{}", "{0}"), first)
        if self.origin(node.func) == "os.path.join":  # an absolute path discards what comes before it
            operands = list(itertools.dropwhile(lambda one: not self.of(one), operands))
        if not operands or (rest := self.texts(operands[1:])) is None:
            return None
        if name in ("files", "resource_filename") or self.origin(node.func).endswith("resources.path"):
            return (folder := self._package(operands[0])) and posixpath.join(folder, *rest)
        if name == "with_suffix" and len(rest) == 1:
            return (start := self.of(operands[0])) and posixpath.splitext(start)[0] + rest[0]
        parts = {"dirname": [".."], "with_name": ["..", *rest]}.get(
            name, rest if name in _JOINS | _SAME else None
        )
        return None if parts is None else self._joined(operands[0], parts)

    def folder(self, node: ast.Call) -> str | None:
        """Find the known start of a join whose last parts are computed, as in `join(HERE, "data", name)`."""
        if (given := self.resource_arguments(node)) and "/" in (
            start := _literal_start(self._value(given[1]))
        ):
            return (package := self._package(given[0])) and f"{package}/{start.rpartition('/')[0]}"
        operands = self._operands(node)
        if last_name(node.func) not in _JOINS or not operands:
            return None
        known = self.texts(list(itertools.takewhile(lambda one: self.texts([one]), operands[1:]))) or []
        starts = [_literal_start(self._value(one)) for one in operands[1 + len(known) :]]
        return (found := self._joined(operands[0], [*known, *starts[:1]])) and posixpath.normpath(found)

    def divided(self, node: ast.BinOp) -> str | None:
        """Find the known start of `HERE / f"data/{name}"`."""
        start = _literal_start(self._value(node.right)) if isinstance(node.op, ast.Div) else ""
        return (found := start and self._joined(node.left, [start])) and posixpath.normpath(found)

    def _operands(self, node: ast.Call) -> list[ast.expr]:
        if isinstance(node.func, ast.Attribute) and self.of(node.func.value):
            return [node.func.value, *node.args]
        return node.args

    def resource(self, node: ast.Call) -> str | None:
        """Find the file that a call such as `pkgutil.get_data(__name__, "a.txt")` reads."""
        if self.origin(node.func) in ("jinja2.PackageLoader", "jinja2.loaders.PackageLoader"):
            return self._templates(node)
        if (given := self.resource_arguments(node)) and (rest := self.texts(given[1:2])):
            return (folder := self._package(given[0])) and posixpath.normpath(f"{folder}/{rest[0]}")
        return None

    def _templates(self, node: ast.Call) -> str | None:
        """Find the folder of a `PackageLoader`, which refuses to start without it."""
        given = _arguments(node, "package_name", "package_path")
        package, rest = given and self._package(given[0]), self.texts(given[1:2])
        return (
            posixpath.normpath(f"{package}/{rest[0] if rest else 'templates'}")
            if package and rest is not None
            else None
        )

    def resource_arguments(self, node: ast.Call) -> list[ast.expr]:
        """List the anchor and the name, if it is such a call."""
        module, _, name = self.origin(node.func).rpartition(".")
        is_known = re.search(r"resources|pkgutil", module) and name in _RESOURCES
        given = _arguments(node, "package", "resource", "resource_name")
        return given if is_known and len(given) > 1 else []

    def origin(self, node: ast.expr) -> str:
        """Give the dotted name that an imported name, or an attribute of one, stands for. Empty for any other."""
        first, dot, rest = (dotted_name(node) or "").partition(".")
        return self._imported[first] + dot + rest if first in self._imported else ""

    def _package(self, node: ast.expr) -> str | None:
        """Find the folder of an anchor. If that names a plain module, the folder is named like the module.

        What `from` imports may be a module or a string, which only the other files tell.
        """
        if isinstance(node, ast.Name) and node.id in ("__package__", "__name__"):
            return posixpath.dirname(self.file)
        dotted = "".join(texts := self.texts([node]) or ()) or self.origin(node)
        if dotted.partition(".")[0] != self.file.partition("/")[0]:
            return None
        return dotted.replace(".", "/") if texts or dotted in self._modules else f"<{dotted}>"

    def _joined(self, owner: ast.expr, steps: list[str]) -> str | None:
        start = self.of(owner)
        if not start or (start.startswith("<") and any(".." in step for step in steps)):
            return None
        return posixpath.join(start, *(step.replace("\\", "/") for step in steps))


def _arguments(call: ast.Call, *names: str) -> list[ast.expr]:
    """List the positional arguments, and then the keywords of these names."""
    named = {keyword.arg: keyword.value for keyword in call.keywords}
    return [*call.args, *(named[name] for name in names if name in named)]


def _derives(cls: ast.ClassDef, base: ast.ClassDef) -> bool:
    return base.name in map(dotted_name, cls.bases)


def _literal_start(text: ast.expr) -> str:
    """Give the part of a computed string that comes before its first field."""
    match text:
        case ast.Constant(str(value)):
            return re.split("[{%]", value)[0]
        case ast.BinOp(first) | ast.JoinedStr([first, *_]) | ast.Call(ast.Attribute(first, "format")):
            return _literal_start(first)
        case ast.Call(callee, [ast.Constant(str(folder)), _, *_]) if last_name(callee) == "join":
            return f"{folder}/"
    return ""
