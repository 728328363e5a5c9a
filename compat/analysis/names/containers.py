"""Reading and changing collections, module dictionaries and `sys.modules`."""

from compat.analysis.names.namespace import Execution
from compat.analysis.names.values import (
    UNKNOWN,
    Attribute,
    Collection,
    Defined,
    Globals,
    Module,
    NameIn,
    Opaque,
    Outside,
    Prefixed,
    Value,
    is_constant,
)

MODULES = Outside("sys.modules")


def module_named(name: Value, run: Execution) -> Value:
    if not isinstance(name, str):
        return UNKNOWN
    return Module(name) if run.world.owns(name) else Outside(name)


def as_collection(value: Value, run: Execution) -> Collection:
    """What iterating over the value may give."""
    value = run.force(value)
    if isinstance(value, Globals):
        return Collection({NameIn(value.module): UNKNOWN}, is_mapping=True, loose=True)
    if isinstance(value, Defined) and (members := value.members):
        return Collection(dict.fromkeys(members.entries.values()), loose=True)
    if not isinstance(value, Collection):
        return Collection({UNKNOWN: UNKNOWN}, loose=True)
    registry = value.home and (value.home[0].may_add_to(value.home[1]) or (run.asked and not value.entries))
    if value.escaped or registry:
        return Collection(value.entries | {UNKNOWN: UNKNOWN}, value.is_mapping, loose=True)
    return value


def contains(container: Value, key: Value, run: Execution) -> bool | None:
    if isinstance(container, str) and isinstance(key, str):
        return key in container
    if not isinstance(key, str) or container == MODULES:
        return None
    collection = as_collection(container, run)
    if key in collection.entries:
        run.meets(key)
        return None if collection.loose else True
    return None if any(may_be(other, key, run) for other in collection.entries) else False


def may_be(value: Value, text: str, run: Execution) -> bool:
    """Whether the value may be this string."""
    if isinstance(value, NameIn):
        return run.world.attribute(value.module, text, run)[0] is not False
    if isinstance(value, Prefixed):
        return text.startswith(value.prefix)
    return value == text or isinstance(value, Opaque | Attribute | Outside)


def get_item(container: Value, key: Value, run: Execution) -> Value:
    if container == MODULES:
        return module_named(key, run)
    if isinstance(container, Attribute) and run.thorough:
        container = run.force(container)
    if isinstance(container, Globals) and isinstance(key, str):
        if run.asked is None:
            own = run.namespace.names if container.module == run.namespace.module else {}
            return own.get(key, Attribute(Module(container.module), key))
        has, value = run.world.attribute(container.module, key, run)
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
    if isinstance(container, Globals):
        run.namespace.part_in(container.module).bind(key, value)
    elif container == MODULES and isinstance(key, str):
        run.namespace.registered[key] = value
    elif container == MODULES:
        run.namespace.hooked.add(key.prefix if isinstance(key, Prefixed) else "")
    elif isinstance(container, Collection):
        container.loose |= run.doubt > 0
        container.add(key if container.is_mapping else value, value if container.is_mapping else None)


def extend(container: Value, more: Value, run: Execution) -> None:
    """`update` or `extend`."""
    source = as_collection(more, run)
    takes_pairs = not isinstance(container, Collection) or container.is_mapping
    for key, value in list(source.entries.items()):
        if not takes_pairs:
            set_item(container, None, key, run)
        elif source.is_mapping:
            set_item(container, key, value, run)
        elif isinstance(key, Collection) and key.order and len(key.order) == 2:
            set_item(container, key.order[0], key.order[1], run)
        else:
            set_item(container, UNKNOWN, UNKNOWN, run)
    if isinstance(container, Collection):
        container.loose |= source.loose


def remove(container: Value, key: Value, run: Execution) -> None:
    if isinstance(container, Collection):
        container.order = None
        if run.doubt or not is_constant(key):
            container.loose = True
        else:
            container.entries.pop(key, None)


def escape(value: Value, run: Execution) -> None:
    """Code that is not read gets hold of the value."""
    if isinstance(value, Collection):
        value.escaped = True
    elif isinstance(value, Globals):
        run.namespace.part_in(value.module).bind(UNKNOWN)
    elif value == Module(run.namespace.module):
        run.namespace.bind(UNKNOWN)
    elif value == MODULES:
        run.namespace.hooked.add("")
