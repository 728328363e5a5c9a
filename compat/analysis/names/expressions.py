"""Interprets expressions and assignments."""

import ast
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

from compat.analysis.names import calls, strings, targets
from compat.analysis.names.containers import as_collection, contains, extend, get_item, set_item
from compat.analysis.names.execution import Execution
from compat.analysis.names.targets import OnTarget
from compat.analysis.names.values import (
    DELETED,
    UNKNOWN,
    Attribute,
    Collection,
    Deferred,
    Defined,
    External,
    Frame,
    Module,
    Opaque,
    PrefixedString,
    Value,
    either,
    is_constant,
    truth,
)
from compat.analysis.stdlib import table

COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FLAG = re.compile(
    r"(?:\w*_)?(?:(?:py|python)\w*?\d+|win(?:32|dows)?|linux|darwin|mac(?:os)?|osx|posix)(?:_\w*)?", re.I
)


def evaluate(node: ast.expr, frame: Frame, run: Execution) -> Value:
    """Return what is known of an expression's value, and apply its effects."""
    run.step()
    match node:
        case ast.Constant(value=value):
            return value if value is None or isinstance(value, str | int) else UNKNOWN
        case ast.Name(id=name):
            loaded = _load(name, frame)
            if isinstance(loaded, Deferred) and not loaded.frame.namespace.finished:
                loaded.frame.namespace.bind("__all__", loaded := run.resolve(loaded))
            return run.resolve(loaded) if isinstance(loaded, Deferred) else loaded
        case ast.Attribute():
            return calls.attribute(evaluate(node.value, frame, run), node.attr)
        case ast.Call():
            return _call(node, frame, run)
        case ast.List() | ast.Tuple() | ast.Set():
            return _sequence(node.elts, frame, run)
        case ast.Dict():
            return _mapping(node, frame, run)
        case ast.Subscript():
            found = _subscript(node, frame, run)
            return run.on_target(found) if callable(found) else found
        case ast.JoinedStr():
            return strings.concatenate([evaluate(part, frame, run) for part in node.values])
        case ast.FormattedValue(conversion=-1, format_spec=None):
            return evaluate(node.value, frame, run)
        case ast.BinOp():
            return combine(evaluate(node.left, frame, run), node.op, evaluate(node.right, frame, run), run)
        case ast.BoolOp():
            return _boolean(node, frame, run)
        case ast.UnaryOp(op=ast.Not()):
            return UNKNOWN if (holds := decide(node.operand, frame, run)) is None else not holds
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number))):
            return -number
        case ast.Compare(ops=[op], comparators=[right]):
            return _comparison(_operand(node.left, frame, run), op, _operand(right, frame, run), run)
        case ast.IfExp():
            if (holds := decide(node.test, frame, run)) is None:
                return either(evaluate(node.body, frame, run), evaluate(node.orelse, frame, run))
            return evaluate(node.body if holds else node.orelse, frame, run)
        case ast.NamedExpr():
            assign(node.target, named := evaluate(node.value, frame, run), frame, run)
            return named
        case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
            made = Collection(is_mapping=isinstance(node, ast.DictComp))
            _comprehend(
                node, node.generators, made, Frame(namespace=frame.namespace, variables={}, outer=frame), run
            )
            return made
        case ast.Yield() | ast.YieldFrom():
            frame.returned.append(UNKNOWN)
    return UNKNOWN


def decide(node: ast.expr, frame: Frame, run: Execution) -> bool | None:
    """Evaluate a test. Return None when it cannot be decided."""
    return truth(_of_flag(evaluate(node, frame, run), run))


def _of_flag(value: Value, run: Execution) -> Value:
    """Look up another module's constant if its name says that it tells Pythons or systems apart."""
    return run.resolve(value) if isinstance(value, Attribute) and _FLAG.fullmatch(value.name) else value


def assign(target: ast.expr, value: Value, frame: Frame, run: Execution) -> None:
    """Assign a value to a name, an attribute, an item or a tuple of these."""
    match target:
        case ast.Name(id=name):
            store(name, value, frame)
        case ast.Attribute():
            calls.set_attribute(evaluate(target.value, frame, run), target.attr, value, run)
        case ast.Subscript(slice=ast.Slice()):
            extend(evaluate(target.value, frame, run), value, run)
        case ast.Subscript():
            set_item(evaluate(target.value, frame, run), evaluate(target.slice, frame, run), value, run)
        case ast.Starred():
            assign(target.value, UNKNOWN, frame, run)
        case ast.Tuple(elts=parts) | ast.List(elts=parts):
            order = value.order if isinstance(value, Collection) else None
            items = order if order and len(order) == len(parts) else [UNKNOWN] * len(parts)
            for part, item in zip(parts, items, strict=True):
                assign(part, item, frame, run)


def store(name: str, value: Value, frame: Frame) -> None:
    """Bind a name in the frame, or in the module if the name is global."""
    if frame.outer is None or name in frame.declared_global:
        frame.namespace.bind(name, value)
    else:
        frame.variables[name] = value


def combine(left: Value, op: ast.operator, right: Value, run: Execution) -> Value:
    """Return the value of a binary operation."""
    if isinstance(left, str) and isinstance(op, ast.Mod):
        return strings.fill(left, "%s", right.order or () if isinstance(right, Collection) else [right])
    joins = isinstance(op, ast.Add | ast.BitOr)
    if joins and (run.follows_all_calls or isinstance(left, Collection) or isinstance(right, Collection)):
        left, right = run.resolve(left), run.resolve(right)
    if joins and (isinstance(left, Collection) or isinstance(right, Collection)):
        extend(joined := as_collection(left, run).copy(), right, run)
        return joined
    if isinstance(op, ast.Sub) and isinstance(left, Collection):
        return Collection(dict(as_collection(left, run).entries), may_lack_entries=True)
    if isinstance(op, ast.Add) and isinstance(left, str | PrefixedString):
        return strings.concatenate([left, right])
    return Opaque((left, right))


def _load(name: str, frame: Frame) -> Value:
    scope: Frame | None = frame
    while scope:
        if name in scope.variables and scope.variables[name] is not DELETED:
            return scope.variables[name]
        scope = scope.outer
    if table.feature("builtins", name):
        return External(f"builtins.{name}")
    return Attribute(Module(frame.namespace.module), name)  # from a star import, or a submodule


def _operand(node: ast.expr, frame: Frame, run: Execution) -> Value | OnTarget:
    """Evaluate an operand. One that depends on the target stays open, since the result may depend on it less."""
    found = _subscript(node, frame, run) if isinstance(node, ast.Subscript) else evaluate(node, frame, run)
    return found if callable(found) else targets.fact(found) or found


def _comparison(left: Value | OnTarget, op: ast.cmpop, right: Value | OnTarget, run: Execution) -> Value:
    def result(one: Value, other: Value) -> Value:
        return UNKNOWN if (holds := _compare(one, op, other, run)) is None else holds

    if not callable(left) and not callable(right):
        return result(left, right)
    return run.on_target(
        lambda on: result(left(on) if callable(left) else left, right(on) if callable(right) else right)
    )


def _sequence(nodes: Sequence[ast.expr], frame: Frame, run: Execution) -> Collection:
    made = Collection.of([evaluate(node, frame, run) for node in nodes if not isinstance(node, ast.Starred)])
    for node in nodes:
        if isinstance(node, ast.Starred):
            extend(made, evaluate(node.value, frame, run), run)
    return made


def _mapping(node: ast.Dict, frame: Frame, run: Execution) -> Collection:
    made = Collection(is_mapping=True)
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            extend(made, evaluate(value, frame, run), run)
        else:
            made.add(evaluate(key, frame, run), evaluate(value, frame, run))
    return made


def _subscript(node: ast.Subscript, frame: Frame, run: Execution) -> Value | OnTarget:
    owner = _operand(node.value, frame, run)
    key: Value | slice
    if isinstance(node.slice, ast.Slice):
        low, high = (
            evaluate(part, frame, run) if part else None for part in (node.slice.lower, node.slice.upper)
        )
        key = slice(low, high, node.slice.step)
    else:
        key = evaluate(node.slice, frame, run)
    return (lambda on: _item(owner(on), key, run)) if callable(owner) else _item(owner, key, run)


def _item(owner: Value, key: Value | slice, run: Execution) -> Value:
    if not isinstance(key, slice):
        if isinstance(owner, str) and isinstance(key, int):
            return owner[key] if -len(owner) <= key < len(owner) else UNKNOWN
        return get_item(owner, key, run)
    if not key.step and isinstance(key.start, int | None) and isinstance(key.stop, int | None):
        if isinstance(owner, str):
            return owner[key]
        if isinstance(owner, Collection) and owner.order is not None:
            return Collection.of(owner.order[key])
    return (
        Collection(dict(as_collection(owner, run).entries), may_lack_entries=True)
        if run.follows_all_calls
        else UNKNOWN
    )


def _boolean(node: ast.BoolOp, frame: Frame, run: Execution) -> Value:
    stops_at, undecided = isinstance(node.op, ast.Or), False
    value: Value = UNKNOWN
    for part in node.values:
        value = _of_flag(evaluate(part, frame, run), run)
        if truth(value) is stops_at:
            return value if not undecided or isinstance(value, bool) else UNKNOWN
        undecided |= truth(value) is None
    return UNKNOWN if undecided else value


def _compare(left: Value, op: ast.cmpop, right: Value, run: Execution) -> bool | None:
    if isinstance(op, ast.In | ast.NotIn):
        if isinstance(right, Attribute) and not run.follows_all_calls:
            return None
        holds = contains(right, left, run)
        return None if holds is None else holds == isinstance(op, ast.In)
    if isinstance(op, ast.Is | ast.IsNot):
        if left is right and isinstance(left, Opaque) and left.parts == (External("builtins.object"),):
            return isinstance(op, ast.Is)  # a sentinel
        known = right is None and (is_constant(left) or isinstance(left, Collection | Module | Defined))
        return (left is None) == isinstance(op, ast.Is) if known else None
    sides = [side.order if isinstance(side, Collection) and side.order else (side,) for side in (left, right)]
    if type(left) is not type(right) or not all(is_constant(item) for side in sides for item in side):
        return None
    if left == right:
        run.note_match(left)
    try:
        return COMPARISONS[type(op)](*sides)
    except TypeError:
        return None


def _call(node: ast.Call, frame: Frame, run: Execution) -> Value:
    owner = evaluate(node.func.value if isinstance(node.func, ast.Attribute) else node.func, frame, run)
    arguments: list[Value] = []
    for argument in node.args:
        if isinstance(argument, ast.Starred):  # how many they are is not known
            arguments += [UNKNOWN] * 8
        else:
            arguments.append(evaluate(argument, frame, run))
    keywords = {keyword.arg or "**": evaluate(keyword.value, frame, run) for keyword in node.keywords}
    if isinstance(node.func, ast.Attribute):
        return calls.call_method(owner, node.func.attr, arguments, keywords, frame, run)
    return calls.call(owner, arguments, keywords, frame, run)


def _comprehend(
    node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp,
    loops: Sequence[ast.comprehension],
    made: Collection,
    frame: Frame,
    run: Execution,
) -> None:
    if not loops:
        if isinstance(node, ast.DictComp):
            made.add(evaluate(node.key, frame, run), evaluate(node.value, frame, run))
        else:
            made.add(evaluate(node.elt, frame, run))
        return
    outermost = frame.outer if frame.outer and loops is node.generators else frame
    source = as_collection(evaluate(loops[0].iter, outermost, run), run)
    made.may_lack_entries |= source.may_lack_entries
    for item in list(source.entries):
        assign(loops[0].target, item, frame, run)
        tests = [decide(test, frame, run) for test in loops[0].ifs]
        if False not in tests:
            made.may_lack_entries |= None in tests
            _comprehend(node, loops[1:], made, frame, run)
