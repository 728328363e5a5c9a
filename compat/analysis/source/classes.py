"""Parses a class, and leaves the bodies of its methods as text until they are needed.

They are most of its text, and a tree takes a hundred times the memory of its text.
"""

import ast
import functools
import re

from compat.analysis.source.outline import STRING
from compat.analysis.source.parsing import Unparsable, parse

_SHORTEST = 2000
"""A shorter class is parsed whole."""
_INDENT = re.compile(r"^( +)(?:async +)?def ", re.M)
_HEADER_END = re.compile(r":[ \t]*(?:#.*)?\n")
_BODY = "_compat_body_"


class FunctionDef(ast.FunctionDef):
    """A method whose body is parsed on demand. `ast` finds how to treat a node by its class's name."""

    text: str

    @functools.cached_property
    def body(self) -> list[ast.stmt]:  # type: ignore[override]
        try:
            match parse(f"if 1:\n{self.text}").body:
                case [ast.If(body=[ast.FunctionDef(body=body)])]:
                    return body
        except Unparsable:
            pass
        return []


def may_hold(method: ast.AST, *words: str) -> bool:
    """Whether one of the words may be in the method. That is told without parsing its body."""
    return not isinstance(method, FunctionDef) or any(map(method.text.__contains__, words))


def parse_class(text: str) -> ast.stmt:
    """Parse a class statement. Raises `Unparsable`."""
    if len(text) < _SHORTEST or not (indents := _INDENT.findall(text)):
        return parse(text).body[0]
    methods: list[str] = []

    def without_body(match: re.Match[str]) -> str:
        if not match["indent"] or not (end := _HEADER_END.search(match[0])):
            return match[0]
        methods.append(match[0] + "\n")
        return f"{match[0][: end.end()]}{match['indent']} {_BODY}{len(methods) - 1}"

    try:
        node = parse(_methods_at(min(indents, key=len)).sub(without_body, text)).body[0]
    except Unparsable:  # as when a line of a signature ends with a colon
        return parse(text).body[0]
    deferred = 0
    for method in getattr(node, "body", ()):
        match method:
            case ast.FunctionDef(body=[ast.Expr(ast.Name(name))]) if name.startswith(_BODY):
                del method.body
                method.__class__ = FunctionDef
                vars(method)["text"] = methods[int(name.removeprefix(_BODY))]
                deferred += 1
    return node if deferred == len(methods) else parse(text).body[0]


@functools.cache
def _methods_at(indent: str) -> re.Pattern[str]:
    """Match each method with this indentation, and also strings and comments, so that nothing in them counts."""
    deeper = rf"\n(?=[ \t]*[\n\#)\]}}]|{indent}[ \t])"
    method = rf"""^(?P<indent>{indent})def[ ](?:[^"'\#\\\n]++|{deeper}|{STRING}|\#[^\n]*+|\\.)*+"""
    return re.compile(rf"{method}|{STRING}|\#[^\n]*+", re.S | re.M)
