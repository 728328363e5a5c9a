"""Works out which guards a `try` statement puts on its body, its handlers and the code after it."""

import ast
from typing import NamedTuple

from compat.analysis.names.verdicts import ImportPath
from compat.analysis.source.parsing import dotted_name
from compat.analysis.stdlib import table
from compat.analysis.usage.guards import last_name
from compat.analysis.usage.records import OTHER, Term, conjunction, flattened, negated
from compat.analysis.usage.scopes import MAY_RAISE, Scope

_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError"}
_PROBING_ERRORS = {"AttributeError", "NameError", "TypeError", "SyntaxError"}
_ANY_ERROR = {"Exception", "BaseException"}


class TryGuards(NamedTuple):
    """What follows from the way in which the body of a `try` ends."""

    passed: list[Term]
    failed: Term


def outcomes(node: ast.Try | ast.TryStar, imported: list[ImportPath], scope: Scope) -> TryGuards:
    """Find the guards of the `else` and of the handlers. `imported` is what the body itself imports."""
    caught = {name for handler in node.handlers for name in caught_by(handler)}
    if "AttributeError" in caught and (feature := _only_reads(node.body, scope)):
        return TryGuards([scope.has(feature)], negated(scope.has(feature)))
    tried = list(map(scope.has, imported))
    is_specific = bool(caught & (_PROBING_ERRORS if tried else _PROBING_ERRORS | _IMPORT_ERRORS))
    if not tried and caught == {
        "TypeError",
        "ValueError",
    }:  # mostly a conversion, so no more telling than any error
        is_specific, caught = False, _ANY_ERROR
    foreign = [need for need in imported if need.module.partition(".")[0] != scope.module.partition(".")[0]]
    if any(_is_copy(need, handler) for need in foreign for handler in node.handlers):
        return TryGuards(tried, negated(MAY_RAISE))
    if not is_specific and not caught & _ANY_ERROR:
        return TryGuards(tried, negated(conjunction(tried) if tried else MAY_RAISE))
    # The body may be a test of anything that it names.
    named = [
        scope.term(part.value) for part in node.body if isinstance(part, ast.Expr | ast.Assign | ast.Return)
    ]
    if named or not tried:
        is_whole = len(node.body) == len(named) < 4 and OTHER not in named and not caught & _IMPORT_ERRORS
        tried.append(Term("probe", "try", tuple(named) if is_whole else ()))
    if is_specific or imported:
        return TryGuards(tried, negated(conjunction(tried)))
    has_fallback = any(_is_fallback(handler, node.body) for handler in node.handlers)
    return TryGuards(_shown_by(named), negated(conjunction(tried) if has_fallback else MAY_RAISE))


def _only_reads(body: list[ast.stmt], scope: Scope) -> ImportPath | None:
    """Find the name of the standard library that a body only reads, as `os.link` does."""
    match body:
        case [ast.Expr(ast.Attribute() as read)] if path := scope.path(read):
            return path if table.is_module(path.module.partition(".")[0]) else None
    return None


def _is_fallback(handler: ast.ExceptHandler, body: list[ast.stmt]) -> bool:
    """Whether a handler may do the body's work in another way. One that only reports the error does not."""
    is_same_work = not _work(handler.body).isdisjoint(_work(body))
    return not _gives_up(handler) and (is_same_work or any(map(_imports, [*body, *handler.body])))


def _work(body: list[ast.stmt]) -> set[str]:
    """List the names in the statements, and `return` if they give a result."""
    nodes = [node for statement in body for node in ast.walk(statement)]
    returns = {"return" for node in nodes if isinstance(node, ast.Return) and node.value}
    return returns | {node.id for node in nodes if isinstance(node, ast.Name)}


def _is_copy(tried: ImportPath, handler: ast.ExceptHandler) -> bool:
    """Whether the handler imports the original of a vendored copy, as `b.c` is of `a.vendor.b.c`.

    That fallback is written for no other version: it needs the same name.
    """
    imports = (one for one in handler.body if isinstance(one, ast.ImportFrom) and not one.level)
    return any(str(tried).endswith(f".{one.module}.{alias.name}") for one in imports for alias in one.names)


def _shown_by(named: list[Term]) -> list[Term]:
    """Tell what it shows that these expressions raised nothing. Work on the caller's data tests no installation."""
    parts = [part for term in named for part in flattened(term)]
    if not named or any(part.kind == "local" for part in parts):
        return []
    names = (part.text for part in parts if part.kind == "name")
    is_standard = all(
        table.is_module(name.partition(".")[0]) or table.feature("builtins", name.rpartition(".")[2])
        for name in names
    )
    return [Term("probe", "python platform") if is_standard else Term("probe", "try")]


def shown_by(node: ast.Try | ast.TryStar, passed: list[Term]) -> list[Term]:
    """Return the guards on what follows a success. Where every handler gives up, nothing works without it."""
    is_needed = all(map(_gives_up, node.handlers)) and not any(map(_may_go_on, node.handlers))
    return [Term("premise", parts=(one,)) if is_needed and one.kind == "has" else one for one in passed]


def _may_go_on(handler: ast.ExceptHandler) -> bool:
    return any(isinstance(node, ast.Return | ast.Continue | ast.Break) for node in ast.walk(handler))


def catching(node: ast.Try | ast.TryStar) -> list[Term]:
    """Return the guards that the handlers put on the body."""
    return [
        Term("explained" if _gives_up(one) else "caught", " ".join(caught_by(one)))
        for one in node.handlers
        if not _passes_on(one, node.body)
    ]


def _passes_on(handler: ast.ExceptHandler, body: list[ast.stmt]) -> bool:
    """Whether a handler always raises, and shows no sign of expecting a missing name, as one that logs any error."""
    if not _gives_up(handler):
        return False
    if _may_go_on(handler):
        return False
    match handler.body:
        case [ast.Raise(exc=None)]:
            return True
    return _ANY_ERROR.issuperset(caught_by(handler)) and not any(map(_imports, body))


def _imports(statement: ast.stmt) -> bool:
    return any(
        isinstance(node, ast.Import | ast.ImportFrom)
        or (isinstance(node, ast.Call) and "import" in last_name(node.func))
        for node in ast.walk(statement)
    )


def _gives_up(handler: ast.ExceptHandler) -> bool:
    match handler.body[-1]:
        case ast.Expr(value=ast.Call(func=callee)):
            return dotted_name(callee) in ("sys.exit", "os._exit", "exit", "quit")
        case last:
            return isinstance(last, ast.Raise)


def caught_by(handler: ast.ExceptHandler) -> list[str]:
    """Name the exceptions that a handler catches, with `?` for one that has no plain name."""
    if handler.type is None:
        return ["BaseException"]
    return [last_name(node) or "?" for node in getattr(handler.type, "elts", [handler.type])]


def reads_unbound_name(statement: ast.stmt, scope: Scope) -> bool:
    """Whether a statement starts by reading a name that only some host defines, as IPython does `get_ipython`."""
    first = (
        statement.test if isinstance(statement, ast.If | ast.Assert) else getattr(statement, "value", None)
    )
    names = [node for node in ast.walk(first) if isinstance(node, ast.Name)] if first else []
    unbound = {name.id for name in names} - {name.id for name in names if isinstance(name.ctx, ast.Store)}
    return any(
        not scope.find(name) and not table.feature("builtins", name) and name != "__file__"
        for name in unbound
    )
