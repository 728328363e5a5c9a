"""Says where an exception was raised, in words that an edit elsewhere in the file leaves unchanged.

A frame reads `tests/test_a.py: TestIt.test_all: assert load(name) (#2) [name='half']`: the file, the function,
the statement, which of the function's equal statements it is, and the variables of the loops around it.
"""

from __future__ import annotations

import ast
import copy
import enum
import functools
import itertools
import linecache
import os
import re
import tempfile
import types
import warnings
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

from _compat_tree import INSTALLED, SITE, is_in_wheel

_ROOT = os.getcwd()
_TEMPORARY = tempfile.gettempdir()
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_LONGEST_TEXT = 200
_MOST_FRAMES = 60


def frames_of(error: BaseException) -> list[str]:
    """List the frames in the tests and the wheel, outermost first, and then those of each cause."""
    frames = list(_frames_with_causes(error, set()))
    if len(frames) > _MOST_FRAMES:  # how deep a recursion gets depends on the stack that it began on
        frames = list(dict.fromkeys(frames))
    if len(frames) > _MOST_FRAMES:
        frames[_MOST_FRAMES // 2 : -_MOST_FRAMES // 2] = ["..."]
    return frames


def text_of(error: BaseException) -> str:
    """Return the exception's message, even if its `__str__` is broken."""
    try:
        return str(error)
    except Exception:
        return "<exception str() failed>"


def members_of(error: BaseException) -> tuple[BaseException, ...]:
    """Return the exceptions in a group, be it the built-in class or its backport."""
    is_group = any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__)
    return tuple(getattr(error, "exceptions", ())) if is_group else ()


def stable(text: str, longest: int = _LONGEST_TEXT) -> str:
    """Remove the folders and addresses that differ from run to run, and shorten what is left."""
    text = re.sub(r" at 0x[0-9a-fA-F]+", "", text)
    for folder, name in ((SITE, "<site>"), (_TEMPORARY, "<tmp>"), (_ROOT, "<root>")):
        text = text.replace(folder, name).replace(repr(folder)[1:-1], name)
    text = re.sub(r"(?<=<tmp>)[/\\]+(pytest-of-.*?pytest-\d+([/\\]+popen-gw\d+)?|tmp\w{8})", "", text)
    if len(text) <= longest:
        return text
    return f"{text[:longest]}... ({sha256(ascii(text).encode()).hexdigest()[:8]})"


def own_path(file: str) -> str | None:
    """Return the relative path of a file of the tests or the wheel, and None for any other."""
    if not os.path.isabs(file):
        return None
    file = os.path.normpath(file)
    if file.startswith(INSTALLED):
        return file[len(SITE) + 1 :].replace(os.sep, "/") if is_in_wheel(file) else None
    if file.startswith(os.path.join(_TEMPORARY, "")):
        return stable(file).replace(os.sep, "/")
    on_one_drive = os.path.splitdrive(file)[0] == os.path.splitdrive(_ROOT)[0]
    return os.path.relpath(file, _ROOT).replace(os.sep, "/") if on_one_drive else os.path.basename(file)


def _frames_with_causes(error: BaseException, seen: set[int]) -> Iterator[str]:
    seen.add(id(error))
    entry = error.__traceback__
    while entry:
        frame = _frame(entry)
        if frame:
            yield frame
        entry = entry.tb_next
    if isinstance(error, SyntaxError) and own_path(str(error.filename)):
        yield f"{own_path(str(error.filename))}: {stable((error.text or '').strip())}"
    related = [("including", member) for member in members_of(error)]
    if error.__cause__ is not None:
        related.append(("caused by", error.__cause__))
    elif error.__context__ is not None and not error.__suppress_context__:
        related.append(("while handling", error.__context__))
    for relation, other in related:
        if id(other) not in seen and len(seen) < _MOST_FRAMES:
            yield f"{relation} {type(other).__name__}: {stable(text_of(other))}"
            yield from _frames_with_causes(other, seen)


def _frame(entry: types.TracebackType) -> str | None:
    frame = entry.tb_frame
    file, function = frame.f_code.co_filename, frame.f_code.co_name
    loaded = str(frame.f_globals.get("__file__"))
    if os.path.basename(loaded) == os.path.basename(file) or file.endswith(".pyx"):
        file = os.path.abspath(loaded)  # cached bytecode names the folder that it was compiled in
    path = own_path(file)
    if path is None:
        return None
    try:
        nodes = _nodes_around(_parse(file), entry)
        return f"{path}: {_describe(nodes, frame)}"
    except Exception:  # with no source to read, only the line tells two places apart
        return f"{path}: {function}: line {entry.tb_lineno}"


@functools.lru_cache(maxsize=64)
def _parse(file: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        module = ast.parse("".join(linecache.getlines(file)))
    if not hasattr(ast, "unparse"):  # Python 3.8
        for node in ast.walk(module):
            vars(node)["file"] = file
    return module


def _nodes_around(module: ast.Module, entry: types.TracebackType) -> list[Any]:
    """List the nodes that enclose the failed instruction, outermost first."""
    positions: Any = getattr(entry.tb_frame.f_code, "co_positions", list)()  # columns came with Python 3.11
    line, end_line, column, end_column = next(
        itertools.islice(positions, entry.tb_lasti // 2, None), (None, None, None, None)
    )

    def encloses(node: Any) -> bool:
        if not hasattr(node, "lineno"):
            return any(map(encloses, ast.iter_child_nodes(node)))
        first = min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])
        if column is None:
            return not isinstance(node, ast.expr) and first <= entry.tb_lineno <= node.end_lineno
        start = (first, node.col_offset if first == node.lineno else 0)
        return start <= (line, column) and (end_line, end_column) <= (node.end_lineno, node.end_col_offset)

    nodes: list[Any] = [module]
    while inner := next(filter(encloses, ast.iter_child_nodes(nodes[-1])), None):
        nodes.append(inner)
    return nodes


def _describe(nodes: list[Any], frame: types.FrameType) -> str:
    last = max(n for n, node in enumerate(nodes) if isinstance(node, ast.stmt))
    statement, expressions = nodes[last], [node for node in nodes[last:] if isinstance(node, ast.expr)]
    scopes = [nodes[0], *(node for node in nodes[:last] if isinstance(node, _SCOPES))]
    text = _header(statement)
    equal = [s for s in _statements(scopes[-1]) if type(s) is type(statement) and _header(s) == text]
    words = f"{'.'.join(scope.name for scope in scopes[1:]) or '<module>'}: {stable(text)}"
    if equal[0] is not statement:
        words += f" (#{equal.index(statement) + 1})"
    if len(expressions) > 1 and _source(expressions[-1]) != text:
        words += f" (at {stable(_source(expressions[-1]))})"
    loops = [
        node
        for node in nodes[nodes.index(scopes[-1]) : last]
        if isinstance(node, (ast.For, ast.AsyncFor)) and statement.lineno <= (node.body[-1].end_lineno or 0)
    ]
    names = [node.id for loop in loops for node in ast.walk(loop.target) if isinstance(node, ast.Name)]
    if frame.f_code.co_name in _COMPREHENSIONS:
        names = [name for name in frame.f_code.co_varnames if name.isidentifier()]
    values = [f"{name}={_plain(frame.f_locals[name])}" for name in names if name in frame.f_locals]
    return f"{words} [{stable(', '.join(values))}]" if values else words


def _statements(node: ast.AST) -> Iterator[ast.stmt]:
    """Yield a scope's own statements in the order of the source."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        if not isinstance(child, (*_SCOPES, ast.expr)):
            yield from _statements(child)


def _header(statement: ast.stmt) -> str:
    """Write the statement without the blocks that it holds."""
    bare = copy.copy(statement)
    for block in _BLOCKS:
        if hasattr(bare, block):
            setattr(bare, block, [])
    return " ".join(_source(bare).split())


def _source(node: Any) -> str:
    if hasattr(ast, "unparse"):
        return ast.unparse(node)
    last = node.lineno if hasattr(node, "body") else node.end_lineno
    return " ".join(line.strip() for line in linecache.getlines(node.file)[node.lineno - 1 : last])


def _plain(value: Any, depth: int = 0) -> str:
    """Write a value that reads the same in every run, or else name its type."""
    kind = type(value)
    if value is None or kind in (bool, int, float, complex, str, bytes):
        return repr(value)
    if kind in (tuple, list, dict) and depth < 3:
        members = itertools.islice(value.items() if kind is dict else value, 20)
        return f"({', '.join(_plain(member, depth + 1) for member in members)})"
    if issubclass(kind, (type, types.FunctionType, types.BuiltinFunctionType)):
        return str(value.__qualname__)
    if issubclass(kind, (enum.Enum, os.PathLike)) or kind.__name__.lower().endswith(("dtype", "device")):
        return str(value)
    return f"<{kind.__name__}>"
