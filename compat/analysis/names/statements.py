"""Interprets statements. Both sides of a branch that cannot be decided are followed, so no name is missed."""

import ast
import enum
import itertools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence

from compat.analysis.names import calls
from compat.analysis.names.containers import as_collection, escape, extend, module_named, remove
from compat.analysis.names.execution import Execution, Raised
from compat.analysis.names.expressions import assign, combine, decide, evaluate, store
from compat.analysis.names.values import (
    DELETED,
    UNKNOWN,
    Collection,
    Deferred,
    Defined,
    External,
    Frame,
    Module,
    Opaque,
    StarImport,
    Value,
    either,
)
from compat.analysis.source.layout import resolve_relative
from compat.analysis.source.outline import Definition
from compat.analysis.source.parsing import dotted_name, is_type_checking
from compat.analysis.stdlib import table

_CATCH_ALL = {"Exception", "BaseException"}
_PARENTS = {"KeyError": "LookupError", "ModuleNotFoundError": "ImportError"}
_CONVERSIONS = {"list", "set", "tuple", "sorted"}
_NEEDED = {"__all__", "__getattr__"}


class Flow(enum.IntEnum):
    """How control leaves a block. When several are possible, the greatest is assumed."""

    RETURN = 0
    BREAK = 1
    CONTINUE = 2
    NEXT = 3


def execute(body: Sequence[ast.stmt], frame: Frame, run: Execution) -> Flow:
    """Follow a block of statements. Raises `Raised` when every path raises."""
    for statement in body:
        if (flow := _execute(statement, frame, run)) is not Flow.NEXT:
            return flow
    return Flow.NEXT


def invoke(
    function: Defined, arguments: Sequence[Value], keywords: Mapping[str, Value], run: Execution
) -> Value:
    """Follow a call of the function, and return what it may return. Raises `Raised` when it cannot return."""
    found = function.definition
    node = found.node if isinstance(found, Definition) else found
    function.frame.namespace.followed.add(id(found))
    if not isinstance(node, ast.FunctionDef):
        for value in (*arguments, *keywords.values()):
            escape(value, run)
        return UNKNOWN
    variables = dict(_parameters(node.args, arguments, keywords, function.frame, run))
    frame = Frame(namespace=function.frame.namespace, variables=variables, outer=function.frame)
    run.depth += 1
    try:
        if execute(node.body, frame, run) is Flow.NEXT:
            frame.returned.append(None)
    except Raised:
        if not frame.returned and run.asked is not None:
            raise
    finally:
        run.depth -= 1
    result = frame.returned.pop() if frame.returned else UNKNOWN
    for other in frame.returned:
        result = either(result, other)
    return result


def _parameters(
    declared: ast.arguments,
    arguments: Sequence[Value],
    keywords: Mapping[str, Value],
    frame: Frame,
    run: Execution,
) -> Iterator[tuple[str, Value]]:
    positional = [*declared.posonlyargs, *declared.args]
    defaults = [
        *[None] * (len(positional) - len(declared.defaults)),
        *declared.defaults,
        *declared.kw_defaults,
    ]
    for at, (parameter, default) in enumerate(
        zip([*positional, *declared.kwonlyargs], defaults, strict=True)
    ):
        if parameter.arg in keywords:
            yield parameter.arg, keywords[parameter.arg]
        elif at < min(len(arguments), len(positional)):
            yield parameter.arg, arguments[at]
        else:
            yield (
                parameter.arg,
                evaluate(default, frame, run) if default and "**" not in keywords else UNKNOWN,
            )
    if declared.vararg:
        yield declared.vararg.arg, Collection.of(arguments[len(positional) :])
    if declared.kwarg:
        yield declared.kwarg.arg, UNKNOWN


def _execute(node: ast.stmt, frame: Frame, run: Execution) -> Flow:
    match node:
        case Definition() | ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            _define(node, frame, run)
        case ast.ImportFrom():
            _import_from(node, frame, run)
        case ast.Import():
            for alias in node.names:
                bound = alias.name if alias.asname else alias.name.partition(".")[0]
                run.namespace.imported.add(alias.name)
                store(alias.asname or bound, module_named(bound, run), frame)
        case ast.Assign():
            _assign(node.targets, node.value, frame, run)
        case ast.AnnAssign() if node.value or frame.namespace.is_stub:
            _assign([node.target], node.value, frame, run)
        case ast.AugAssign():
            _augment(node, frame, run)
        case ast.Expr():
            _discard(evaluate(node.value, frame, run), run)
        case ast.If():
            return _if(node, frame, run)
        case ast.Try() | ast.TryStar():
            flow = _try(node, frame, run)
            return min(flow, execute(node.finalbody, frame, run))
        case ast.For() | ast.While():
            return _loop(node, frame, run)
        case ast.With():
            return _with(node, frame, run)
        case ast.Match():
            blocks = [case.body for case in node.cases]
            return _merge_branches([_block(body, frame, run) for body in [*blocks, []]], frame, run)
        case ast.Delete():
            for target in node.targets:
                _delete(target, frame, run)
        case ast.Global():
            frame.declared_global.update(node.names)
        case ast.Return():
            frame.returned.append(evaluate(node.value, frame, run) if node.value else None)
            return Flow.RETURN
        case ast.Raise(exc=raised):
            raised = raised.func if isinstance(raised, ast.Call) else raised
            raise Raised((raised and dotted_name(raised)) or "")
        case ast.Break() | ast.Continue():
            return Flow.BREAK if isinstance(node, ast.Break) else Flow.CONTINUE
        case _ if isinstance(alias_name := getattr(node, "name", None), ast.Name):  # `type X = ...`
            store(alias_name.id, UNKNOWN, frame)
    return Flow.NEXT


def _discard(result: Value, run: Execution) -> None:
    """Handle an unused result. A call that is given the module's name and a table may rebuild the module."""
    callee, *arguments = result.parts if isinstance(result, Opaque) and result.parts else [None]
    is_standard = isinstance(callee, External) and table.is_module(callee.dotted.partition(".")[0])
    if (
        arguments[:1] == [run.namespace.module]
        and not is_standard
        and any(isinstance(a, Collection) for a in arguments)
    ):
        run.namespace.bind(UNKNOWN)
        run.namespace.hooked_prefixes.add(run.namespace.module + ".")


def _define(
    node: Definition | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, frame: Frame, run: Execution
) -> None:
    store(node.name, defined := Defined(node, frame), frame)
    if any(name.endswith("global_enum") for name in decorators(defined)):
        run.namespace.bind(UNKNOWN)


def decorators(defined: Defined) -> list[str]:
    """List the dotted names of a definition's decorators, without their arguments."""
    node = defined.definition
    if isinstance(node, Definition):
        return node.decorators
    found = (dotted_name(item.func if isinstance(item, ast.Call) else item) for item in node.decorator_list)
    return [name for name in found if name]


def _import_from(node: ast.ImportFrom, frame: Frame, run: Execution) -> None:
    name = resolve_relative(node.module, node.level, frame.namespace.package)
    module = module_named(name, run)
    is_itself = module == Module(frame.namespace.module)
    for alias in node.names:
        run.namespace.imported.add(f"{name}.{alias.name}")
        if alias.name == "*":
            frame.namespace.stars.append(StarImport(name or ""))
        elif is_itself and run.import_system.has_file(f"{name}.{alias.name}"):
            found = frame.namespace.names.get(alias.name, Module(f"{name}.{alias.name}"))
            store(alias.asname or alias.name, found, frame)
        elif alias.asname or frame.outer or not is_itself:  # else it needs what it binds
            store(alias.asname or alias.name, calls.attribute(module, alias.name), frame)


def _assign(targets: Sequence[ast.expr], source: ast.expr | None, frame: Frame, run: Execution) -> None:
    parts = targets[0].elts if isinstance(targets[0], ast.Tuple) else targets
    if source and frame.outer is None and frame.namespace.binds_all_once and _joins_exports(targets, source):
        now = Frame(namespace=frame.namespace, variables=dict(frame.variables))
        store("__all__", Deferred(node=source, frame=now), frame)
        return
    before = run.follows_all_calls
    run.follows_all_calls |= any(isinstance(part, ast.Name) and part.id in _NEEDED for part in parts)
    try:
        value = evaluate(source, frame, run) if source else UNKNOWN
    finally:
        run.follows_all_calls = before
    for target in targets:
        assign(target, value, frame, run)


def _joins_exports(targets: Sequence[ast.expr], source: ast.expr) -> bool:
    """Whether it only makes `__all__` out of those of other modules, which a lookup of a name seldom needs."""
    if [getattr(target, "id", "") for target in targets] != ["__all__"]:
        return False
    parts = list(ast.walk(source))
    return any(isinstance(part, ast.Attribute) and part.attr == "__all__" for part in parts) and all(
        dotted_name(part.func) in _CONVERSIONS
        if isinstance(part, ast.Call)
        else not isinstance(part, ast.NamedExpr)
        for part in parts
    )


def _augment(node: ast.AugAssign, frame: Frame, run: Execution) -> None:
    current, more = evaluate(node.target, frame, run), evaluate(node.value, frame, run)
    if isinstance(current, Collection) and isinstance(node.op, ast.Add | ast.BitOr):
        extend(current, more, run)
    else:
        assign(node.target, combine(current, node.op, more, run), frame, run)


def _delete(target: ast.expr, frame: Frame, run: Execution) -> None:
    if isinstance(target, ast.Name):
        store(target.id, DELETED, frame)
    elif isinstance(target, ast.Subscript):
        remove(evaluate(target.value, frame, run), evaluate(target.slice, frame, run), run)
    elif isinstance(target, ast.Tuple | ast.List):
        for part in target.elts:
            _delete(part, frame, run)


def _block(body: Sequence[ast.stmt], frame: Frame, run: Execution) -> Callable[[], Flow]:
    return lambda: execute(body, frame, run)


def _merge_branches(branches: Sequence[Callable[[], Flow]], frame: Frame, run: Execution) -> Flow:
    """Follow each branch from the same state, then merge the variables of those that do not return."""
    start, variables = dict(frame.variables), frame.variables
    ends: list[tuple[Flow, dict[str, Value]]] = []
    raised = set()
    run.undecided_branches += 1
    try:
        for branch in branches:
            try:
                ends.append((branch(), dict(variables)))
            except Raised as error:
                raised.add(str(error))
            variables.clear()
            variables.update(start)
    finally:
        run.undecided_branches -= 1
    if not ends:
        raise Raised(raised.pop() if len(raised) == 1 else "")
    going = [state for flow, state in ends if flow is not Flow.RETURN] or [start]
    variables.update(going[0])
    for state in going[1:]:
        _merge(state, variables)
    return max(flow for flow, _ in ends)


def _merge(state: dict[str, Value], variables: dict[str, Value]) -> None:
    """Let each variable stand for its value in that state too."""
    differs = map(operator.is_not, state.values(), map(variables.setdefault, state, state.values()))
    for name in itertools.compress(state, differs):  # a module has hundreds, and a branch changes few
        variables[name] = either(variables[name], state[name])


def _if(node: ast.If, frame: Frame, run: Execution) -> Flow:
    if (checking := is_type_checking(node.test)) is not None:
        type_checking, real = (node.body, node.orelse) if checking else (node.orelse, node.body)
        if frame.outer is None and not frame.namespace.is_stub:
            frame.namespace.type_checking += type_checking
        return execute(type_checking if frame.namespace.is_stub else real, frame, run)
    if (holds := decide(node.test, frame, run)) is not None:
        return execute(node.body if holds else node.orelse, frame, run)
    branches = [_block(node.body, frame, run), _block(node.orelse, frame, run)]
    match node.orelse:  # a lone star import brings stand-ins, which must not seem to replace the real names
        case [ast.ImportFrom(names=[ast.alias("*")])]:
            branches.reverse()
    return _merge_branches(branches, frame, run)


def _try(node: ast.Try | ast.TryStar, frame: Frame, run: Execution) -> Flow:
    """Follow a `try`. Any statement of the body may raise, so a handler may see the names of any point in it."""
    returned, reached = len(frame.returned), dict(frame.variables)
    certain: list[str] = []

    def attempt() -> Flow:
        try:
            flow = execute(node.body, frame, run)
        except Raised as error:
            certain.append(str(error))
            raise
        finally:
            reached.update(frame.variables)
        return execute(node.orelse, frame, run) if flow is Flow.NEXT else flow

    def handle(handler: ast.ExceptHandler) -> Callable[[], Flow]:
        def branch() -> Flow:
            if certain and len(frame.returned) == returned and not _catches(handler, certain[0]):
                raise Raised(certain[0])
            _merge(reached, frame.variables)
            # How it words its error binds nothing, and often tells Pythons apart that are otherwise alike.
            return execute(handler.body[-1:] if _only_raises(handler) else handler.body, frame, run)

        return branch

    return _merge_branches([attempt, *map(handle, node.handlers)], frame, run)


def _only_raises(handler: ast.ExceptHandler) -> bool:
    ways_out = ast.Return | ast.Break | ast.Continue
    return isinstance(handler.body[-1], ast.Raise) and not any(
        isinstance(node, ways_out) for node in ast.walk(handler)
    )


def _catches(handler: ast.ExceptHandler, exception: str) -> bool:
    if handler.type is None or exception not in (*_PARENTS, "AttributeError"):
        return True
    named = {dotted_name(part) for part in getattr(handler.type, "elts", [handler.type])}
    return not named.isdisjoint({exception, _PARENTS.get(exception), *_CATCH_ALL})


def _with(node: ast.With, frame: Frame, run: Execution) -> Flow:
    for item in node.items:
        evaluate(item.context_expr, frame, run)
        if item.optional_vars:
            assign(item.optional_vars, UNKNOWN, frame, run)
    if any("suppress" in ast.unparse(item.context_expr) for item in node.items):
        return _merge_branches([_block(node.body, frame, run), _block([], frame, run)], frame, run)
    return execute(node.body, frame, run)


def _loop(node: ast.For | ast.While, frame: Frame, run: Execution) -> Flow:
    source = as_collection(evaluate(node.iter, frame, run) if isinstance(node, ast.For) else UNKNOWN, run)
    # A second round covers what the first may have changed.
    items = [*source.entries, UNKNOWN] if UNKNOWN in source.entries else list(source.entries)
    for item in items:

        def body(item: Value = item) -> Flow:
            if isinstance(node, ast.For):
                assign(node.target, item, frame, run)
            return execute(node.body, frame, run)

        flow = (
            _merge_branches([body, _block([], frame, run)], frame, run) if source.may_lack_entries else body()
        )
        if flow <= Flow.BREAK:
            return Flow.NEXT if flow is Flow.BREAK else flow
    if node.orelse:
        return _merge_branches([_block(node.orelse, frame, run), _block([], frame, run)], frame, run)
    return Flow.NEXT
