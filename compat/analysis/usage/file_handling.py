"""Finds the code that tests for files or makes them, and so may do without a path."""

import ast
import functools
import re
from collections.abc import Iterator

from compat.analysis.source.parsing import FunctionNode, dotted_name
from compat.analysis.usage.guard_kinds import split_words
from compat.analysis.usage.guards import last_name, names_in
from compat.analysis.usage.path_values import Paths

COPIES = {"copy", "copy2", "copyfile", "copytree"}
_HANDLES = re.compile(
    r"exists|\bis ?(?:file|dir)|^access$|ma?ke?dirs?|write|save|dump|download|retrieve|extract|\btouch|unlink|remove"
    r"|rmtree|copy(?!right)|\brename|symlink"
)
_IN_MEMORY = re.compile(r".*(?:deepcopy|dumps|remove(?:prefix|suffix)|std(?:out|err)\.write)|copy\.copy")
_LISTINGS = {"iterdir", "listdir", "scandir", "glob", "rglob"}
_OPTIONS = re.compile(r"\bparse_(?:known_)?args\(|\bdocopt\(|\bsys\.argv\b")
_OPENS = re.compile(r"open|file", re.IGNORECASE)
_WRITING_MODE = re.compile(r"[wax][bt+]*")


class FileHandling:
    """Searches one module.

    `reader` names a function that plainly reads the path, so that a name such as `retrieve` says nothing of it.
    """

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._given: dict[ast.AST, set[str]] = {}
        self._handles: dict[tuple[ast.AST, str], list[ast.AST]] = {}

    def around(self, holder: ast.AST, reader: str) -> list[ast.AST]:
        """List which of a function or a top-level statement, and the code that calls it, handle files."""
        if (holder, reader) not in self._handles:
            mentions = self._mentions(holder) if isinstance(holder, FunctionNode) else ()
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
        if not reader and _HANDLES.search(" ".join(split_words(getattr(code, "name", "")))):
            return True
        if code not in self._given:
            self._given[code] = self._from_users(code)
        given = self._given[code]
        calls = (
            one for one in ast.walk(code) if isinstance(one, ast.Call) and self._touches_files(one, reader)
        )
        return any(self._has_path(call) or not given & names_in(call) for call in calls)

    def _mentions(self, function: FunctionNode) -> Iterator[ast.expr]:
        """Yield the nodes that may stand for the function. `json.load` is not the module's own `load`."""
        is_method = isinstance(self._paths.parents[function], ast.ClassDef)
        for node in self._paths.parents:
            if isinstance(node, ast.Name) and node.id == function.name:
                yield node
            elif is_method and isinstance(node, ast.Attribute) and node.attr == function.name:
                is_foreign = isinstance(node.value, ast.Constant) or self._paths.origin(node)
                yield from () if is_foreign else [node]

    def _from_users(self, code: ast.AST) -> set[str]:
        """Name the code's parameters and command-line options, and the variables that are made from them."""
        given = {one.arg for one in ast.walk(code) if isinstance(one, ast.arg)} - {"self", "cls"}
        flows = [
            (
                names_in(value),
                set[str]().union(*map(names_in, targets)) - {"self", "cls"},
                _OPTIONS.search(ast.unparse(value)),
            )
            for targets, value in filter(None, map(_binding, ast.walk(code)))
            if not self._has_path(value)
        ]
        while more := {
            name for read, bound, is_option in flows if is_option or read & given for name in bound - given
        }:
            given |= more
        return given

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
                last_name(call.func) in COPIES
                and not any(map(self._has_path, call.args[1:]))
                and not call.keywords
            )
            or (last_name(call.func).startswith("is") and entries & names_in(call))
            for part in (call.func, getattr(call.func, "value", call.func))
        }

    def _has_path(self, node: ast.AST) -> bool:
        return any(self._paths.of(part) for part in ast.walk(node) if isinstance(part, ast.expr))


def _binding(node: ast.AST) -> tuple[list[ast.expr], ast.expr] | None:
    match node:
        case ast.Assign(targets, value):
            return targets, value
        case (
            ast.For(target, value)
            | ast.comprehension(target, value)
            | ast.withitem(value, ast.expr() as target)
        ):
            return [target], value
    return None
