"""Interprets reads and writes of collections, module dictionaries and `sys.modules`."""

from compat.analysis.names.execution import Execution
from compat.analysis.names.values import (
    UNKNOWN,
    AnyNameIn,
    Attribute,
    Collection,
    Defined,
    External,
    Globals,
    Module,
    Opaque,
    PrefixedString,
    Value,
    is_constant,
)

MODULES = External("sys.modules")


def module_named(name: Value, run: Execution) -> Value:
    """Return the value for a module name: a module of the release, or an external one."""
    if not isinstance(name, str):
        return UNKNOWN
    return Module(name) if run.import_system.owns(name) else External(name)


def as_collection(value: Value, run: Execution) -> Collection:
    """Return what iterating over the value may give."""
    value = run.resolve(value)
    if isinstance(value, Globals):
        return Collection({AnyNameIn(value.module): UNKNOWN}, is_mapping=True, may_lack_entries=True)
    if isinstance(value, Defined) and (members := value.members):
        return Collection(dict.fromkeys(members.entries.values()), may_lack_entries=True)
    if not isinstance(value, Collection):
        return Collection({UNKNOWN: UNKNOWN}, may_lack_entries=True)
    registry = value.bound_to and (
        value.bound_to[0].may_add_to(value.bound_to[1]) or (run.asked and not value.entries)
    )
    if value.escaped or registry:
        return Collection(value.entries | {UNKNOWN: UNKNOWN}, value.is_mapping, may_lack_entries=True)
    return value


def contains(container: Value, key: Value, run: Execution) -> bool | None:
    """Evaluate `key in container`. Return None when it cannot be decided."""
    if isinstance(container, str) and isinstance(key, str):
        return key in container
    if not isinstance(key, str) or container == MODULES:
        return None
    collection = as_collection(container, run)
    if key in collection.entries:
        run.note_match(key)
        return None if collection.may_lack_entries else True
    if UNKNOWN in collection.entries:
        return None
    if set(map(type, collection.entries)) <= {str}:  # as in a long `__all__`, and much faster to tell
        return False
    return None if any(may_be(other, key, run) for other in collection.entries) else False


def may_be(value: Value, text: str, run: Execution) -> bool:
    """Whether the value may be this string."""
    if isinstance(value, AnyNameIn):
        return run.import_system.attribute(value.module, text, run)[0] is not False
    if isinstance(value, PrefixedString):
        return text.startswith(value.prefix)
    return value == text or isinstance(value, Opaque | Attribute | External)


def get_item(container: Value, key: Value, run: Execution) -> Value:
    """Return the value of `container[key]`."""
    if container == MODULES:
        return module_named(key, run)
    if isinstance(container, Attribute) and run.follows_all_calls:
        container = run.resolve(container)
    if isinstance(container, Globals) and isinstance(key, str):
        if run.asked is None:
            own = run.namespace.names if container.module == run.namespace.module else {}
            return own.get(key, Attribute(Module(container.module), key))
        has, value = run.import_system.attribute(container.module, key, run)
        return run.fail("KeyError") if has is False else value
    if isinstance(container, Collection) and container.is_mapping and isinstance(key, str):
        if contains(container, key, run) is False:
            return run.fail("KeyError")
        return container.entries.get(key, UNKNOWN)
    if isinstance(container, Collection) and container.order and isinstance(key, int):
        return container.order[key] if -len(container.order) <= key < len(container.order) else UNKNOWN
    if isinstance(container, Collection):
        for item in container.entries.values():  # the caller may go on to change any of them
            if isinstance(item, Collection):
                item.escaped = True
    return container if isinstance(container, Opaque) else UNKNOWN


def set_item(container: Value, key: Value, value: Value, run: Execution) -> None:
    """Apply `container[key] = value`, or add the value to a list or set."""
    if isinstance(container, Globals):
        run.namespace.writes_to(container.module).bind(key, value)
    elif container == MODULES and isinstance(key, str):
        run.namespace.registered[key] = value
    elif container == MODULES:
        run.namespace.hooked_prefixes.add(key.prefix if isinstance(key, PrefixedString) else "")
    elif isinstance(container, Collection):
        container.may_lack_entries |= run.undecided_branches > 0
        container.add(key if container.is_mapping else value, value if container.is_mapping else None)


def extend(container: Value, more: Value, run: Execution) -> None:
    """Apply `container.update(more)` or `container.extend(more)`."""
    source = as_collection(more, run)
    takes_pairs = not isinstance(container, Collection) or container.is_mapping
    if isinstance(container, Collection) and source.entries and not takes_pairs:
        container.add_all(source.entries)
        container.may_lack_entries |= run.undecided_branches > 0
    for key, value in list(source.entries.items()) if takes_pairs else ():
        if source.is_mapping:
            set_item(container, key, value, run)
        elif isinstance(key, Collection) and key.order and len(key.order) == 2:
            set_item(container, key.order[0], key.order[1], run)
        else:
            set_item(container, UNKNOWN, UNKNOWN, run)
    if isinstance(container, Collection):
        container.may_lack_entries |= source.may_lack_entries


def remove(container: Value, key: Value, run: Execution) -> None:
    """Remove a key from a collection, or mark the collection as inexact when that is not certain."""
    if isinstance(container, Collection):
        container.order = None
        if run.undecided_branches or not is_constant(key):
            container.may_lack_entries = True
        else:
            container.entries.pop(key, None)


def escape(value: Value, run: Execution) -> None:
    """Note that the value is passed to code that is not followed, which may change it in any way."""
    if isinstance(value, Collection):
        value.escaped = True
    elif isinstance(value, Globals):
        run.namespace.writes_to(value.module).bind(UNKNOWN)
    elif value == Module(run.namespace.module):
        run.namespace.bind(UNKNOWN)
    elif value == MODULES:
        run.namespace.hooked_prefixes.add("")
