"""Decodes and parses files written for any Python 3, whichever version runs compat."""

import ast
import io
import re
import threading
import tokenize
import warnings
from typing import Literal

from compat.analysis.source.lowering import lower

LARGEST_SOURCE = 8 * 2**20
"""The largest file that is parsed, in bytes. A tree takes about a hundred times the size of its text."""
TOO_DEEP = "it is nested too deeply"

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef

_FILENAME = "<compat-audit>"
_lock = threading.Lock()  # Python 3.11's parser keeps its recursion depth where threads share it


class Unparsable(Exception):
    """A file cannot be decoded or parsed. The message says why, worded as the end of a sentence."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line or 1


def decode(content: bytes) -> str:
    """Decode a source file as Python would, and normalise its line ends. Raises `Unparsable`."""
    if len(content) > LARGEST_SOURCE:
        raise Unparsable(f"it is larger than {LARGEST_SOURCE >> 20} MB")
    try:
        text = content.decode(tokenize.detect_encoding(io.BytesIO(content).readline)[0])
    except (SyntaxError, UnicodeError, LookupError):
        raise Unparsable("it is not text in the encoding that it declares, or in UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def parse(text: str) -> ast.Module:
    """Parse a module. Syntax newer than the host is rewritten first, keeping every name and line number."""
    try:
        return _parse(text)
    except Unparsable as problem:
        try:
            return _parse(lower(text))
        except (Unparsable, RecursionError):
            raise problem from None


def _parse(text: str) -> ast.Module:
    try:
        with _lock:
            if not warnings.filters or getattr(warnings.filters[0][3], "pattern", "") != _FILENAME:
                warnings.filterwarnings("ignore", module=_FILENAME)  # such as for invalid escapes
            return ast.parse(text, _FILENAME)
    except SyntaxError as error:
        raise Unparsable(error.msg, error.lineno) from None
    except ValueError as error:
        raise Unparsable(str(error)) from None
    except (RecursionError, MemoryError):
        raise Unparsable(TOO_DEEP) from None


def dotted_name(node: ast.AST) -> str | None:
    """Return the text of an expression like `a.b.c`, or None if it is not a chain of attributes on a name."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(parts)]) if isinstance(node, ast.Name) else None


def is_type_checking(test: ast.expr) -> bool | None:
    """Return True for `TYPE_CHECKING`, False for `not TYPE_CHECKING`, and None for any other test."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return None if (inner := is_type_checking(test.operand)) is None else not inner
    name = test.id if isinstance(test, ast.Name) else test.attr if isinstance(test, ast.Attribute) else ""
    return True if name.endswith("TYPE_CHECKING") or name.partition("_")[0] == "MYPY" else None


def shared_names(text: str, keyword: Literal["global", "nonlocal"]) -> frozenset[str]:
    """List the variables that some function in the source declares with this keyword."""
    found = re.finditer(rf"{keyword} ([\w, ]+)(?=[\n#;])", text)
    statements = (one for one in found if _starts_statement(text, one.start()))
    return frozenset(name.strip() for one in statements for name in one[1].split(","))


def _starts_statement(text: str, at: int) -> bool:
    before = text[text.rfind("\n", 0, at) + 1 : at].strip()
    return not before or before.endswith((":", ";"))
