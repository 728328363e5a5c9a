"""Recognises guards other than `if` and `try`: context managers, checking calls, decorators, docstrings and pragmas."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence

from compat.analysis.source.parsing import dotted_name
from compat.analysis.usage import data_tests
from compat.analysis.usage.guard_kinds import guess, split_words
from compat.analysis.usage.records import TRUE, Term, conjunction, negated
from compat.analysis.usage.scopes import Scope

_EXITING_CALLS = {"exit", "_exit", "quit", "skip", "skipTest", "SkipTest", "fail", "abort"}
_CHECKS = re.compile(
    r"importorskip|optional_(?:import|dep)|try_import|^_*requires?(?:_|$)"
    r"|(?:check|ensure|assert|verify|validate|require|raise).*(?:version|install|avail|backend|dep|import|support)",
    re.I,
)
_OPTIONAL_BLOCK = re.compile(r"import|raises|optional", re.I)
_GATING = re.compile(
    r"require|skip|avail|depend|only|needs|optional|(?:min|max|check|if|since|least).*version|version.*(?:check|guard|gate|least)",
    re.I,
)
_ABOUT_THE_CALLER = {
    *(
        "login",
        "auth",
        "authentication",
        "permission",
        "permissions",
        "role",
        "roles",
        "admin",
        "staff",
        "user",
    ),
    *("token", "jwt", "csrf", "http", "get", "post", "safe", "read", "readonly", "keyword", "rank", "main"),
}
"""Words of decorators, such as `login_required`, that test a call and not the installation."""
_STATED = re.compile(r"Python[ >=]+3\.\d+(?:\+| or | and )|(?:[Rr]equires|[Nn]eeds) [\w .>=-]{1,30}\d\.\d")
_PRAGMA = re.compile(r"# pragma: (>=|<)3\.(\d+) (no )?cover\b")
_VERSION = re.compile(r"\d+\.\d+")


def always_exits(body: Sequence[ast.stmt]) -> bool:
    """Whether control never goes on past the block."""
    match body[-1] if body else None:
        case ast.Raise() | ast.Return() | ast.Continue() | ast.Break():
            return True
        case ast.Expr(value=ast.Call(func=callee)):
            return last_name(callee) in _EXITING_CALLS or last_name(callee).lstrip("_").startswith("raise_")
        case ast.If() as last:
            return always_exits(last.body) and always_exits(last.orelse)
    return False


def of_context(manager: ast.expr) -> list[Term]:
    """Return the guards that a `with` item puts on its block."""
    name = last_name(manager.func if isinstance(manager, ast.Call) else manager)
    if name == "suppress" and isinstance(manager, ast.Call):
        return [Term("caught", " ".join(last_name(argument) or "?" for argument in manager.args))]
    return [Term("caught", "?")] if _OPTIONAL_BLOCK.search(name) else []


def of_cases(node: ast.Match, scope: Scope) -> Iterator[Term]:
    """Yield the test under which each case of a `match` runs. Only values and `_` are understood."""
    subject, earlier = scope.term(node.subject), list[Term]()
    for case in node.cases:
        match case.pattern:
            case ast.MatchValue(value) if not case.guard:
                test = Term("compare", "Eq", (subject, scope.term(value)))
            case ast.MatchAs(pattern=None) if not case.guard:
                test = TRUE
            case _:
                test = Term("other", parts=(subject,))
        yield conjunction([*map(negated, earlier[-8:]), test])
        earlier.append(test)


def of_check(value: ast.expr, scope: Scope) -> list[Term]:
    """Return the guards that a call such as `require_version("a>=2")` puts on the code after it."""
    if not isinstance(value, ast.Call) or not _CHECKS.search(last_name(value.func)):
        return []
    match call := scope.term(value):
        case Term("call", _, (_, *arguments)) if data_tests.takes_data(arguments):
            return []
        case Term("call", _, (Term("attribute", _, (owner,)),)) if not data_tests.is_receiver(owner):
            return []
    return [Term("probe", "available", (call,))]


def checks_the_installation(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    """Whether it is named like a check or a gate, and its code has the words or the imports of one."""
    if not (_CHECKS.search(function.name) or _GATING.search(function.name)):
        return False
    nodes = list(ast.walk(function))
    names = (last_name(node) for node in nodes if isinstance(node, ast.Name | ast.Attribute))
    return bool(guess(names)) or any(isinstance(node, ast.Import | ast.ImportFrom) for node in nodes)


def of_decorators(decorators: list[ast.expr], scope: Scope) -> list[Term]:
    """Return the guards of a definition's decorators. Those of a command declare its options, whatever their names."""
    names = {last_name(getattr(one, "func", one)) for one in decorators}
    return (
        []
        if names & {"command", "group"}
        else [term for one in decorators for term in _of_decorator(one, scope)]
    )


def _of_decorator(decorator: ast.expr, scope: Scope) -> list[Term]:
    """Return the guards that a decorator which names a version or a requirement puts on the body."""
    arguments = (
        [*decorator.args, *(k.value for k in decorator.keywords)] if isinstance(decorator, ast.Call) else []
    )
    name = last_name(decorator.func if isinstance(decorator, ast.Call) else decorator)
    texts = [
        item.value for item in arguments if isinstance(item, ast.Constant) and isinstance(item.value, str)
    ]
    if (
        "deprecat" in name.lower()
        or "doc" in name.lower()
        or _ABOUT_THE_CALLER.intersection(split_words(name))
    ):
        return []
    if _GATING.search(name) or (any(map(_VERSION.match, texts[1:])) and texts[0][:1].isalpha()):
        return [Term("probe", "available", (scope.term(decorator),))]
    return []


def of_constructor(cls: ast.ClassDef, scope: Scope) -> Iterator[Term]:
    """Yield what holds in the methods of an instance because `__init__` raises otherwise, before it calls any."""
    for method in (one for one in cls.body if isinstance(one, ast.FunctionDef) and one.name == "__init__"):
        for at, statement in enumerate(method.body):
            match statement:
                case ast.If(test, [*_, ast.Raise()], []):
                    before = [node for one in (method.args, *method.body[:at]) for node in ast.walk(one)]
                    if names_in(test).isdisjoint(_bound(before)) and not any(map(_may_leave, before)):
                        yield Term("premise", parts=(negated(scope.term(test)),))


def names_in(node: ast.AST) -> set[str]:
    return {one.id for one in ast.walk(node) if isinstance(one, ast.Name)}


def _bound(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        match node:
            case ast.arg(name) | ast.Name(name, ast.Store()):
                yield name
            case ast.alias(name, alias):
                yield alias or name.partition(".")[0]


def _may_leave(node: ast.AST) -> bool:
    """Whether it returns, or calls another method."""
    match node:
        case ast.Return() | ast.Call(ast.Attribute(ast.Name("self"))):
            return True
    return False


def of_docstring(function: ast.FunctionDef | ast.AsyncFunctionDef) -> list[Term]:
    """Return a guard if the docstring says which version the function needs: it is for callers who have it."""
    return [Term("local")] if _STATED.search(ast.get_docstring(function, clean=False) or "") else []


def of_pragmas(source: str) -> dict[int, Term]:
    """Map each line with a coverage pragma such as `>=3.14 cover` to a guard.

    It holds on the Pythons that the pragma names. On the others it is undecided, since nothing enforces a comment.
    """
    found = {}
    for match in _PRAGMA.finditer(source):
        version = Term("tuple", parts=(Term("literal", "3"), Term("literal", match[2])))
        test = Term("compare", "GtE", (Term("name", "sys.version_info"), version))
        is_newer = (match[1] == ">=") != bool(match[3])
        choices = test if is_newer else negated(test), Term("probe", "python version")
        found[source.count("\n", 0, match.start()) + 1] = Term("or", parts=choices)
    return found


def last_name(node: ast.expr) -> str:
    """Return the last word of a name or an attribute."""
    return node.attr if isinstance(node, ast.Attribute) else dotted_name(node) or ""
