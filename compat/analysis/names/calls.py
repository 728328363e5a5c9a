"""Interprets calls and attribute access: what they return, and how they change namespaces."""

import re
import sys
from collections.abc import Mapping, Sequence

from compat.analysis.names import strings, targets
from compat.analysis.names.containers import (
    MODULES,
    as_collection,
    contains,
    escape,
    extend,
    get_item,
    module_named,
    remove,
    set_item,
)
from compat.analysis.names.execution import Execution
from compat.analysis.names.values import (
    UNKNOWN,
    AnyNameIn,
    Attribute,
    Collection,
    Defined,
    EnumMember,
    External,
    Frame,
    Globals,
    LazyLoaderGetattr,
    Module,
    Opaque,
    Value,
    either,
)
from compat.analysis.source.layout import resolve_relative

_MAX_CALL_DEPTH = 6
_EFFECTS = ("globals()", "setattr(", "sys.modules", "__all__", "exec(", "meta_path", "__dict__", "vars(")
_CALLERS_GLOBALS = re.compile(r"f_(?:globals|locals)(?:\[[^\]\n]+\] *=[^=]|\.update|\.setdefault|\n)")
_DEFINITION = re.compile(r"^(?:def|class) (\w+)[(:]", re.M)
_COPIES = {f"builtins.{name}" for name in ("list", "tuple", "set", "frozenset", "sorted", "reversed", "iter")}
_MAPPINGS = {"builtins.dict", "collections.OrderedDict", "types.MappingProxyType"}
_PLATFORM = External("sys.platform")
_FINDERS = (External("sys.meta_path"), External("sys.path_hooks"))
_CHANGE_ARGUMENTS = ("functools.partial", "operator.", "bisect.", "heapq.", "ctypes.")


def call(
    callee: Value, arguments: Sequence[Value], keywords: Mapping[str, Value], frame: Frame, run: Execution
) -> Value:
    """Return the value of a call. The callee's body is followed only where it may matter for a module's names."""
    given = [*arguments, *keywords.values()]
    if isinstance(callee, External):
        return _call_external(callee.dotted, arguments, keywords, frame, run)
    exposes_module = any(_exposes_module(value, run) for value in given)
    if exposes_module or run.follows_all_calls:
        callee = run.resolve(callee)
        if isinstance(callee, External):
            return _call_external(callee.dotted, arguments, keywords, frame, run)
    if isinstance(callee, Defined) and not callee.is_class:
        text = callee.text
        if exposes_module or run.follows_all_calls or any(mark in text for mark in _EFFECTS):
            if _CALLERS_GLOBALS.search(text):
                run.namespace.bind(UNKNOWN)
            if run.depth < _MAX_CALL_DEPTH:
                return run.import_system.invoke(callee, arguments, keywords, run)
    for value in given:
        escape(value, run)
        for name in (
            _DEFINITION.findall(value) if isinstance(value, str) else ()
        ):  # for an `exec` by another name
            run.namespace.bind(name)
    return Opaque((callee, *given))


def call_method(
    owner: Value,
    method: str,
    arguments: Sequence[Value],
    keywords: Mapping[str, Value],
    frame: Frame,
    run: Execution,
) -> Value:
    """Return the value of `owner.method(...)`, and apply its effects."""
    if isinstance(owner, Attribute) and run.follows_all_calls:
        owner = run.resolve(owner)
    if isinstance(owner, Collection | Globals) or owner == MODULES:
        return _call_container(owner, method, arguments, keywords, run)
    if owner == _PLATFORM and (platform := targets.fact(owner)):
        return run.on_target(lambda on: strings.call_method(str(platform(on)), method, arguments))
    if isinstance(owner, str):
        return strings.call_method(owner, method, arguments)
    if owner in _FINDERS:
        run.namespace.hooked_prefixes.add("")
        return UNKNOWN
    if method == "_convert_":  # the enum module's way of filling the caller's namespace
        run.namespace.bind(UNKNOWN)
    return call(attribute(owner, method), arguments, keywords, frame, run)


def attribute(owner: Value, name: str) -> Value:
    """Return the value of `owner.name`. On a module, the lookup is deferred."""
    if isinstance(owner, External):
        return External(f"{owner.dotted}.{name}")
    if isinstance(owner, Module) and name in ("__dict__", "__name__"):
        return Globals(owner.name) if name == "__dict__" else owner.name
    if isinstance(owner, Module | Attribute):
        return Attribute(owner, name)
    if isinstance(owner, Defined) and name == "__name__":
        return owner.definition.name
    if isinstance(owner, Defined) and name == "__members__":
        return owner.members or UNKNOWN
    if isinstance(owner, EnumMember) and name == "name":
        return owner.name
    return owner if isinstance(owner, Opaque) else UNKNOWN


def set_attribute(owner: Value, name: Value, value: Value, run: Execution) -> None:
    """Apply `owner.name = value`."""
    if isinstance(owner, Attribute) and isinstance(owner.owner, Module):
        submodule = f"{owner.owner.name}.{owner.name}"
        owner = Module(submodule) if run.import_system.has_file(submodule) else owner
    if isinstance(owner, Module):
        run.namespace.writes_to(owner.name).bind(UNKNOWN if name == "__class__" else name, value)
    elif isinstance(value, Globals):
        escape(value, run)


def _exposes_module(value: Value, run: Execution) -> bool:
    """Whether a function that is given the value could change or list a module."""
    if isinstance(value, Attribute):
        return isinstance(value.owner, Module) and run.import_system.has_file(
            f"{value.owner.name}.{value.name}"
        )
    if isinstance(value, Collection):
        return value is run.namespace.names.get("__all__")
    return isinstance(value, Module | Globals) or value == run.namespace.module


def _call_external(
    name: str, arguments: Sequence[Value], keywords: Mapping[str, Value], frame: Frame, run: Execution
) -> Value:
    first, second, third = [*arguments, None, None, None][:3]
    if name in _COPIES:
        source = as_collection(first, run) if arguments else Collection.of([])
        order = source.order if name.endswith(("list", "tuple")) else None
        return Collection(
            dict.fromkeys(source.entries), order=order, may_lack_entries=source.may_lack_entries
        )
    if name in _MAPPINGS:
        made = Collection(dict(keywords.items()), is_mapping=True)
        extend(made, first if arguments else Collection(), run)
        return made
    match name.removeprefix("builtins."):
        case "globals":
            return Globals(frame.namespace.module)
        case "locals" | "vars" if not arguments:
            return UNKNOWN if frame.outer else Globals(frame.namespace.module)
        case "vars":
            return attribute(run.resolve(first), "__dict__")
        case "dir":
            owner = (
                run.resolve(first)
                if arguments
                else UNKNOWN
                if frame.outer
                else Module(frame.namespace.module)
            )
            return (
                Collection({AnyNameIn(owner.name): None}, may_lack_entries=True)
                if isinstance(owner, Module)
                else UNKNOWN
            )
        case "getattr" | "hasattr":
            return _get_attribute(name.endswith("hasattr"), first, second, arguments[2:], run)
        case "setattr":
            set_attribute(first if isinstance(second, str) else run.resolve(first), second, third, run)
        case "exec":
            escape(second if len(arguments) > 1 else Globals(frame.namespace.module), run)
        case "str" | "sys.intern" if isinstance(first, str):
            return first
        case "typing.cast":
            return second
        case "importlib.import_module" if isinstance(first, str):
            return _import_module(first, keywords.get("package", second), run)
        case "lazy_loader.attach" | "lazy_loader.attach_stub":
            tables = (*arguments[1:], *keywords.values()) if name.endswith("attach") else None
            return Collection.of([LazyLoaderGetattr(tables), UNKNOWN, UNKNOWN])
        case _ if name.partition(".")[0] not in sys.stdlib_module_names or name.startswith(_CHANGE_ARGUMENTS):
            for value in (*arguments, *keywords.values()):
                escape(value, run)
    return Opaque((External(name), *arguments, *keywords.values()))


def _get_attribute(
    only_asks: bool, owner: Value, name: Value, default: Sequence[Value], run: Execution
) -> Value:
    if not isinstance(name, str):
        return UNKNOWN
    if not run.follows_all_calls:
        return UNKNOWN if only_asks or default else attribute(owner, name)
    owner = run.resolve(owner)
    has, value = (
        run.import_system.attribute(owner.name, name, run) if isinstance(owner, Module) else (None, UNKNOWN)
    )
    if has:
        run.note_match(name)
    if only_asks:
        return UNKNOWN if has is None else has
    if has is False:
        return default[0] if default else run.fail("AttributeError")
    return value if has else UNKNOWN


def _import_module(name: str, package: Value, run: Execution) -> Value:
    level = len(name) - len(name.lstrip("."))
    full = resolve_relative(name[level:], level, package if isinstance(package, str) else "")
    found = module_named(full, run)
    if isinstance(found, Module) and run.asked is not None and not run.import_system.has_file(found.name):
        parent = found.name.rpartition(".")[0]
        return run.fail("ModuleNotFoundError") if parent == run.namespace.module else UNKNOWN
    return found


def _call_container(
    owner: Value, method: str, arguments: Sequence[Value], keywords: Mapping[str, Value], run: Execution
) -> Value:
    first, second = [*arguments, None, None][:2]
    match method:
        case "append" | "add" | "insert":
            set_item(owner, None, second if method == "insert" else first, run)
        case "extend" | "update":
            for more in (*arguments, Collection(dict(keywords.items()), is_mapping=True)):
                extend(owner, more, run)
        case "setdefault" | "__setitem__":
            kept = owner.entries.get(first, second) if isinstance(owner, Collection) else second
            set_item(owner, first, kept, run)
            return kept
        case "remove" | "discard":
            remove(owner, first, run)
        case "get" | "pop":
            has = contains(owner, first, run)
            found = second if has is False else get_item(owner, first, run)
            return either(found, second) if has is None and owner != MODULES else found
        case "keys" | "values" | "items" | "copy":
            return _view(as_collection(owner, run), method)
        case "union":
            united = as_collection(owner, run).copy()
            for more in arguments:
                extend(united, more, run)
            return united
        case "sort" | "reverse" if isinstance(owner, Collection):
            owner.order = None
    return UNKNOWN


def _view(source: Collection, method: str) -> Collection:
    if method == "copy":
        return source.copy()
    pairs = (Collection.of(pair) for pair in source.entries.items())
    items = source.entries if method == "keys" else source.entries.values() if method == "values" else pairs
    return Collection(dict.fromkeys(items), may_lack_entries=source.may_lack_entries)
