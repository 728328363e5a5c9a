"""Judges whether a class really lacks a member that its statement does not show."""

import ast
import builtins
import collections.abc
import enum
import functools
import io
import re
from collections.abc import Callable, Sequence

from compat.analysis.interfaces import patches, syntax
from compat.analysis.interfaces.model import Class, Function, Instance, Missing, Object, Super
from compat.analysis.names.release import Release
from compat.analysis.names.values import Namespace

_OWN_CALL = re.compile(r"self\.(?<!\wself\.)(\w+)\(")  # a pattern that starts with a literal is much faster
_PLAIN_MODULES = {module.__name__: module for module in (builtins, collections, collections.abc, enum, io)}
_LARGEST_SEARCH = 2**20
_BODY = r"(?:(?:[ )].*)?\n)*?"
_DELEGATES = re.compile(r"\bgetattr\(|\.__getattr__\(")


def lacking(
    release: Release,
    owner: Class | Instance | Super,
    classes: Sequence[Class],
    name: str,
    evaluate: Callable[[ast.expr, Namespace], Object],
) -> Missing:
    """Tell how certain it is that the owner lacks a member which none of its classes' statements binds."""
    cls = classes[0]
    is_exact = isinstance(owner, Instance) and owner.is_exact
    if not is_exact and _is_expected(classes, name):
        return Missing(reason=f"{cls.name} reads it, and leaves it to another class")
    if isinstance(owner, Instance) and not is_exact:
        if _is_mixin(classes):
            return Missing(reason=f"{cls.name} is a mixin")
        if any(
            re.search(rf"^\s+{name}\b.*:", ast.get_docstring(one.syntax.node) or "", re.M) for one in classes
        ):
            return Missing(reason=f"{cls.name} documents it, and may leave it to its subclasses")
        if _is_in_subclass(release, cls, name):
            return Missing(reason=f"a subclass of {cls.name} has it")
    for one in classes:
        for callee in patches.given_to(release, one):
            found = evaluate(callee, one.namespace)
            if isinstance(found, Function) and (
                patches.may_add(release, found.namespace.module, name)
                or patches.derives_names(found.nodes[0])
            ):
                return Missing(reason=f"{ast.unparse(callee)} may add it to {one.name}")
        for decorator in one.syntax.node.decorator_list:
            found = evaluate(getattr(decorator, "func", decorator), one.namespace)
            if isinstance(found, Function) and patches.sets_computed_names(found.nodes[0]):
                return Missing(reason=f"a decorator may add it to {one.name}")
    found = _in_their_code(release, classes, name)
    if found.is_absent and isinstance(owner, Instance) and _is_set_elsewhere(release, name):
        return Missing(reason=f"other code may set it on a {cls.name}")
    return found


def _in_their_code(release: Release, classes: Sequence[Class], name: str) -> Missing:
    cls = classes[0]
    writes = rf"""\.{name}\b *(?::[^=\n]+)?=[^=]|setattr\([^,]+,\s*["']{name}["']"""
    for one in classes:
        files = release.layout.find(one.namespace.module)
        patterns = (writes, rf"setattr\({one.name}, *\w", _patched(name))
        is_written = files.source and any(
            release.matches(files.source, (name.encode(),), p) for p in patterns
        )
        if files.stub and not one.namespace.is_stub:  # native code may set what only the stub has
            is_written = is_written or release.matches(
                files.stub, (name.encode(),), _declares(one.name, name)
            )
        hooks = [
            *one.syntax.members.get("__getattr__", ()),
            *one.syntax.members.get("__getattribute__", ()),
        ]
        delegates = any(one.namespace.is_stub or _may_supply_any(hook) for hook in hooks)
        is_written = is_written or any(map(_keeps_keywords, one.syntax.members.get("__init__", ())))
        if is_written or delegates or name in one.syntax.strings or name in one.syntax.instance_names:
            return Missing(reason=f"{cls.name} may get it at run time")
    in_stub = any(one.namespace.is_stub for one in classes)
    is_proved = not in_stub and all(map(is_closed, classes))
    is_named = any(re.search(rf"""[."']{name}\b""", one.syntax.text) for one in classes)
    return Missing(is_absent=True, is_proved=is_proved, is_gone=is_proved or not is_named, in_stub=in_stub)


def _patched(name: str) -> str:
    """Return a pattern for a method outside its class, which a decorator adds to the class that `self` names."""
    return rf"\n@.+\n(?:async )?def {name}\((?:self|cls) *:"


@functools.lru_cache(64)
def _keeps_keywords(init: ast.AST) -> bool:
    """Whether a constructor makes an attribute of each keyword that it gets."""
    rest = isinstance(init, ast.FunctionDef) and init.args.kwarg
    kept = (
        rf"in {rest.arg}\.items\(\):\s+setattr\(self,|self\.__dict__\.update\(\**{rest.arg}\)" if rest else ""
    )
    return bool(kept and re.search(kept, ast.unparse(init)))


def _is_mixin(classes: Sequence[Class]) -> bool:
    """Whether it cannot be set up, and calls several methods that only a class beside it can have."""
    if any("__init__" in one.syntax.members for one in classes):
        return False
    defined = {name for one in classes for name in (*one.syntax.members, *one.syntax.instance_names)}
    called = {name for one in classes for name in _OWN_CALL.findall(one.syntax.text)}
    return len(called - defined) > 2


@functools.cache
def standard_members(dotted: str) -> set[str] | None:
    """List the members of a standard class, if it is one whose instances have no others."""
    module, _, name = dotted.rpartition(".")
    found = getattr(_PLAIN_MODULES.get(module), name, None)
    if not isinstance(found, type) or name.startswith("User"):
        return None
    return {member for one in found.__mro__ for member in vars(one)}


def _is_expected(classes: Sequence[Class], name: str) -> bool:
    """Whether the classes read the member themselves, and so count on another class to bring it."""
    texts = (one.syntax.text for one in classes if f".{name}" in one.syntax.text)
    return any(re.search(rf"\b(?:self|cls)\.{name}\b", text) for text in texts)


def _is_set_elsewhere(release: Release, name: str) -> bool:
    """Whether any module sets the attribute on an object other than `self`. A large release is not searched."""
    if release.source_size > _LARGEST_SEARCH:
        return False
    sources = [member for _, member in release.layout.sources()]
    release.fetch(sources)
    sets = rf"\.{name}(?<!\bself\.{name}) *=[^=]|{_patched(name)}"
    return any(
        release.matches(member, (f".{name}".encode(), f"def {name}(".encode()), sets) for member in sources
    )


def _is_in_subclass(release: Release, cls: Class, name: str) -> bool:
    """Whether a subclass in the class's own module defines the method."""
    source = release.layout.find(cls.namespace.module).source
    derived = rf"\nclass \w+\([^)]*\b{cls.name}\b[^)]*\):.*\n{_BODY} +(?:async )?def {name}\("
    return bool(source and release.matches(source, (f"def {name}(".encode(),), derived))


@functools.lru_cache(64)
def _may_supply_any(hook: ast.AST) -> bool:
    """Whether a `__getattr__` asks another object, or ends with a result of its own for whatever name is left."""
    has_default = isinstance(hook, ast.FunctionDef) and _ends_with_result(hook.body)
    return has_default or bool(_DELEGATES.search(ast.unparse(hook)))


def _ends_with_result(body: list[ast.stmt]) -> bool:
    match body[-1] if body else None:
        case ast.Return() as last:
            return "__getattribute__" not in ast.unparse(last)
        case ast.If(orelse=rest):
            return _ends_with_result(rest)
    return False


def _declares(cls: str, member: str) -> str:
    """Return a pattern for a stub that gives the class this variable or property."""
    return rf"\nclass {cls}\b.*\n{_BODY} +(?:{member} *:|@\w*property\n +def {member}\()"


def is_closed(cls: Class) -> bool:
    """Whether a class has just the members that its statement shows."""
    node = cls.syntax.node
    metaclasses = {syntax.last_name(keyword.value) for keyword in node.keywords} - {"ABCMeta"}
    decorators = syntax.decorator_names(node) - {"dataclass", "final", "total_ordering"}
    return not (metaclasses or decorators or cls.syntax.is_dynamic)
