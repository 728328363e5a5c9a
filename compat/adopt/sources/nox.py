"""Follows the nox session that runs the project's tests, by reading the noxfile's syntax tree."""

import ast
import posixpath
from typing import Any

from compat.adopt.recipe import ROOT, UNKNOWN
from compat.adopt.setup_py import syntax_tree
from compat.adopt.sources.choice import by_promise, first_with_tests
from compat.adopt.walkthrough import Walkthrough
from compat.util.wording import listed

_FILE = "noxfile.py"
_DEEPEST_CALL = 4
_LONGEST_VALUE = 10_000
_SESSION = object()

Scope = dict[str, Any]


def follow(walk: Walkthrough, _: list[str]) -> bool:
    module = syntax_tree(walk.project.text(_FILE))
    functions = [node for node in module.body if isinstance(node, ast.FunctionDef)]
    sessions = {node.name: node for node in functions if any(map(_is_session, node.decorator_list))}

    def enter(run: Walkthrough, name: str) -> None:
        cautious, bold = run.trial(), run.trial()
        _Reading(cautious, module, guess=False).session(sessions[name])
        _Reading(bold, module, guess=True).session(sessions[name])
        _Reading(run, module, guess=not cautious.recipe.commands).session(sessions[name])
        run.recipe.left_out += [
            f"{command.origin}: `{command}`, which runs under a condition that init cannot decide"
            for command in bold.recipe.commands
            if not any(map(command.is_like, run.recipe.commands))
        ]

    return first_with_tests(walk, by_promise(sessions), enter, f"{_FILE}: the other sessions with tests")


def _is_session(decorator: ast.expr) -> bool:
    return _last_name(decorator) == "session"


def _last_name(node: ast.expr) -> str:
    node = node.func if isinstance(node, ast.Call) else node
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


def _words(value: Any) -> list[str]:
    if isinstance(value, list):
        return [word for item in value for word in _words(item)]
    return [value if isinstance(value, str) else UNKNOWN]


class _Reading:
    """Evaluates strings and lists of them, and passes the session's calls on. Any other value is `UNKNOWN`."""

    def __init__(self, walk: Walkthrough, module: ast.Module, *, guess: bool) -> None:
        self._walk, self._module = walk, module
        self._guess = guess
        """What a condition counts as when its value is unknown."""
        self._globals: Scope = {"__file__": f"{ROOT}/{_FILE}"}
        self._depth = 0

    def session(self, function: ast.FunctionDef) -> None:
        with self._walk.within(f"{_FILE} ({function.name})"):
            self._block(self._module.body, self._globals)
            for call in function.decorator_list:
                given = self._keywords(call, self._globals) if isinstance(call, ast.Call) else {}
                self._walk.install(self._walk.declared.groups(_words(given.get("uv_groups", []))))
                self._walk.install(self._walk.declared.extras(_words(given.get("uv_extras", []))))
            self._call_function(function, [_SESSION], {})
            parameters = [one.arg for one in function.args.args[1:] if one.arg != "python"]
            if parameters and any(_last_name(call) == "parametrize" for call in function.decorator_list):
                self._walk.leave_out(f"its run for each value of {listed(parameters)}")

    def _block(self, statements: list[ast.stmt], scope: Scope) -> bool:
        """Follow statements. Returns whether one of them returned, which leaves the value under `return`."""
        for node in statements:
            match node:
                case ast.FunctionDef(name=name):
                    scope[name] = node
                case (
                    ast.Assign(targets=[target], value=value)
                    | ast.AnnAssign(target=target, value=ast.expr() as value)
                ):
                    self._assign(target, self._value(value, scope), scope)
                case ast.AugAssign(target=target, op=operator, value=value):
                    self._assign(target, self._value(ast.BinOp(target, operator, value), scope), scope)
                case ast.Expr(value=value):
                    self._value(value, scope)
                case ast.Return(value=result):
                    scope["return"] = self._value(result, scope)
                    return True
                case ast.If(test=test, body=body, orelse=orelse):
                    if self._block(body if self._holds(test, scope) else orelse, scope):
                        return True
                case ast.With(items=items, body=body):
                    with self._walk.within(self._walk.origin):
                        for item in items:
                            self._value(item.context_expr, scope)
                        self._block(body, scope)
                case ast.Try(body=body) | ast.For(body=body):
                    self._block(body, scope)
        return False

    def _assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        match target:
            case ast.Name(id=name):
                scope[name] = value
            case ast.Subscript(value=owner, slice=ast.Constant(value=str(key))):
                if isinstance(mapping := self._value(owner, scope), dict):
                    mapping[key] = _words(value)[0] if value else ""

    def _holds(self, test: ast.expr, scope: Scope) -> bool:
        value = self._value(test, scope)
        return self._guess if isinstance(value, str) and UNKNOWN in value else bool(value)

    def _value(self, node: ast.expr | None, scope: Scope) -> Any:
        match node:
            case ast.Constant(value=value):
                return value
            case ast.Name(id=name):
                return scope.get(name, self._globals.get(name, UNKNOWN))
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return self._items(items, scope)
            case ast.Dict(keys=keys, values=values):
                return {
                    str(self._value(k, scope)): self._value(v, scope)
                    for k, v in zip(keys, values, strict=True)
                    if k
                }
            case ast.JoinedStr(values=parts):
                texts = (
                    self._value(getattr(p, "value", p) if isinstance(p, ast.FormattedValue) else p, scope)
                    for p in parts
                )
                return "".join(text if isinstance(text, str) else UNKNOWN for text in texts)[:_LONGEST_VALUE]
            case ast.BinOp(left=left, op=operator, right=right):
                return _combined(self._value(left, scope), operator, self._value(right, scope))
            case ast.BoolOp(op=ast.Or(), values=choices):
                return next(filter(None, (self._value(choice, scope) for choice in choices)), [])
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                value = self._value(operand, scope)
                return UNKNOWN if value == UNKNOWN else not value
            case ast.IfExp(test=test, body=body, orelse=orelse):
                return self._value(body if self._holds(test, scope) else orelse, scope)
            case ast.Attribute(value=ast.Name(id="os"), attr="environ"):
                return self._walk.variables
            case ast.Attribute(value=owner, attr=name):
                return self._attribute(self._value(owner, scope), name)
            case ast.Call():
                return self._call(node, scope)
        return UNKNOWN

    def _attribute(self, owner: Any, name: str) -> Any:
        if owner is _SESSION:
            return {"env": self._walk.variables, "posargs": [], "interactive": False}.get(name, UNKNOWN)
        return posixpath.dirname(owner) if name == "parent" and str(owner).startswith(f"{ROOT}/") else UNKNOWN

    def _items(self, nodes: list[ast.expr], scope: Scope) -> list[Any]:
        items = []
        for node in nodes:
            value = self._value(node.value if isinstance(node, ast.Starred) else node, scope)
            items += value if isinstance(node, ast.Starred) and isinstance(value, list) else [value]
        return items[:_LONGEST_VALUE]

    def _keywords(self, call: ast.Call, scope: Scope) -> Scope:
        return {keyword.arg: self._value(keyword.value, scope) for keyword in call.keywords if keyword.arg}

    def _call(self, call: ast.Call, scope: Scope) -> Any:
        name, arguments, keywords = (
            _last_name(call),
            self._items(call.args, scope),
            self._keywords(call, scope),
        )
        owner = self._value(call.func.value if isinstance(call.func, ast.Attribute) else call.func, scope)
        if owner is _SESSION:
            self._tell(name, _words(arguments), keywords.get("env"))
        elif isinstance(owner, ast.FunctionDef):
            return self._call_function(owner, arguments, keywords)
        elif isinstance(owner, list) and name in ("append", "extend"):
            owner += _words(arguments)[: _LONGEST_VALUE - len(owner)]
        elif isinstance(owner, list) and name == "insert" and arguments[1:]:
            owner.insert(arguments[0] if isinstance(arguments[0], int) else len(owner), arguments[1])
        elif isinstance(owner, dict) and name in ("update", "setdefault"):
            given = arguments[0] if arguments and isinstance(arguments[0], dict) else {}
            if name == "setdefault" and arguments[1:] and str(arguments[0]) not in owner:
                given = {str(arguments[0]): arguments[1]}
            owner |= {key: "".join(_words(value)) for key, value in (given | keywords).items()}
        elif name == "dict" and not isinstance(call.func, ast.Attribute):
            return {**(arguments[0] if arguments and isinstance(arguments[0], dict) else {}), **keywords}
        elif name == "dependency_groups":
            return [f"--group={group}" for group in _words(arguments[1:])]
        elif name in ("str", "list", "tuple", "Path", "fspath", "abspath") and len(arguments) == 1:
            return arguments[0]
        elif name in ("resolve", "absolute", "copy"):
            return owner
        elif name == "split" and isinstance(owner, str) and arguments in ([], [" "]):
            return owner.split()
        elif name == "join" and ast.unparse(call.func) == "os.path.join":
            return "/".join(_words(arguments))
        return UNKNOWN

    def _call_function(self, function: ast.FunctionDef, arguments: list[Any], keywords: Scope) -> Any:
        if self._depth > _DEEPEST_CALL:
            return UNKNOWN
        signature = function.args
        names = [argument.arg for argument in (*signature.posonlyargs, *signature.args)]
        defaults = [*zip(reversed(names), reversed(signature.defaults), strict=False)]
        defaults += [
            (a.arg, d) for a, d in zip(signature.kwonlyargs, signature.kw_defaults, strict=True) if d
        ]
        scope: Scope = dict.fromkeys(names, UNKNOWN) | {
            name: self._value(node, {}) for name, node in defaults
        }
        scope |= dict(zip(names, arguments, strict=False)) | keywords
        if signature.vararg:
            scope[signature.vararg.arg] = arguments[len(names) :]
        self._depth += 1
        self._block(function.body, scope)
        self._depth -= 1
        return scope.get("return")

    def _tell(self, method: str, words: list[str], env: Any) -> None:
        walk = self._walk
        if method == "install":
            walk.install(walk.installs.of_pip(words, walk.cwd))
        elif method in ("chdir", "cd") and words:
            walk.change_folder(words[0])
        elif method in ("run", "run_install", "run_always"):
            variables = (
                {name: "".join(_words(value)) for name, value in env.items()} if isinstance(env, dict) else {}
            )
            with walk.within(walk.origin, variables):
                walk.command(words)


def _combined(left: Any, operator: ast.operator, right: Any) -> Any:
    if isinstance(operator, ast.Add) and (isinstance(left, list) or isinstance(right, list)):
        return [*_words(left), *_words(right)][:_LONGEST_VALUE]
    if isinstance(left, str) and isinstance(right, str) and isinstance(operator, ast.Add | ast.Div):
        return ("/" if isinstance(operator, ast.Div) else "").join([left, right])[:_LONGEST_VALUE]
    return UNKNOWN
