"""Looks up names that a module provides on demand: by `__getattr__`, or by replacing itself in `sys.modules`."""

import re
from collections.abc import Iterable

from compat.analysis.names import export_scan
from compat.analysis.names.containers import may_be
from compat.analysis.names.execution import Execution, Raised, StepLimitExceeded
from compat.analysis.names.lookup import NameLookup
from compat.analysis.names.modules import arguments_of
from compat.analysis.names.values import (
    FILE,
    AnyNameIn,
    Collection,
    Defined,
    External,
    LazyLoaderGetattr,
    Module,
    Namespace,
    Opaque,
    Value,
    nested_values,
)
from compat.analysis.names.verdicts import ABSENT, Verdict, any_of, present, unknown

REFUSED = Verdict(state="absent", reason="refused")
"""`__getattr__` knows the name, and raises for it."""

_AFFIX = re.compile(r"""\bname\.(starts|ends)with\(["'](\w+)["']\)""")


def from_getattr(resolver: NameLookup, namespace: Namespace, getter: Value, name: str) -> Verdict:
    """Tell whether the module's `__getattr__` provides the name, by following a call for this one name."""
    run = _run(resolver, namespace, name)
    getter = run.resolve(getter)
    if isinstance(getter, LazyLoaderGetattr):
        if getter.tables is None:
            return resolver.declared(namespace.module, name)
        return _from_tables(getter.tables, name, run, resolver)
    undecided = unknown(f"{namespace.module}.__getattr__ may provide it")
    if not isinstance(getter, Defined):
        return undecided
    if getter.is_class:  # a decorator turns its attributes into the module's
        return present() if re.search(rf"\b{re.escape(name)}\b", getter.text) else ABSENT
    try:
        value = resolver.invoke(getter, [name], {}, run)
    except Raised:
        return REFUSED if run.recognised else ABSENT
    except (StepLimitExceeded, RecursionError):
        return undecided
    if run.recognised or (isinstance(value, Module) and resolver.has_file(value.name)):
        return present(value)
    return undecided


def from_replacement(resolver: NameLookup, namespace: Namespace, instance: Value, name: str) -> Verdict:
    """Tell whether the object that replaces the module has the name.

    An object that is built from tables of names is assumed to provide what they list.
    """
    run = _run(resolver, namespace, name)
    instance = run.resolve(instance)
    if isinstance(instance, Module):
        return resolver.lookup(instance.name, name)
    arguments = arguments_of(instance)
    tables = [value for value in arguments if isinstance(value, Collection) and _lists_names(value)]
    if any(map(_is_file_scan, arguments)):
        tables = [value for value in namespace.names.values() if isinstance(value, Collection)]
        listed = _from_tables(tables, name, run, resolver)
        found = (
            listed
            if listed.state == "present"
            else export_scan.find(resolver.release, namespace.package, name)
        )
    elif tables:
        given = (value for value in arguments if value is not namespace.names.get("__path__"))
        found = _from_tables([value for value in given if isinstance(value, Collection)], name, run, resolver)
    else:
        return unknown(f"{namespace.module} replaces itself with another object")
    if (
        found.state == "absent"
        and isinstance(instance, Opaque)
        and _class_may_provide(run.resolve(instance.parts[0]), name)
    ):
        return unknown(f"the object that replaces {namespace.module} may provide it")
    return found


def _run(resolver: NameLookup, namespace: Namespace, name: str) -> Execution:
    scratch = Namespace(module=namespace.module, package=namespace.package)
    return Execution(import_system=resolver, namespace=scratch, asked=name, follows_all_calls=True)


def _lists_names(table: Collection) -> bool:
    return table.is_mapping and any(isinstance(value, Collection | str) for value in table.entries.values())


def _is_file_scan(value: Value) -> bool:
    """Whether the value is the result of calling one of the release's functions on the module's `__file__`."""
    if not isinstance(value, Opaque) or not value.parts or isinstance(value.parts[0], External | Opaque):
        return False
    return any(part is FILE for part in nested_values(value))


def _class_may_provide(cls: Value, name: str) -> bool:
    """Whether the class has the name, or has a special case for names with its prefix or suffix."""
    if not isinstance(cls, Defined):
        return True
    text = cls.text
    affixes = _AFFIX.findall(text)
    matches = (name.startswith(affix) if end == "starts" else name.endswith(affix) for end, affix in affixes)
    return any(matches) or re.search(rf"""(def |self\.|["']){re.escape(name)}\b""", text) is not None


def _from_tables(tables: Iterable[Value], name: str, run: Execution, resolver: NameLookup) -> Verdict:
    words: list[Value] = []
    for table in tables:
        if not isinstance(table, Collection):
            words.append(table)
            continue
        words += table.entries
        for value in table.entries.values():
            if isinstance(value, Collection):
                words += value.entries
            elif isinstance(value, str) or (table.is_mapping and _lists_names(table)):
                words.append(value)
    if name in words:
        return present()
    undecided = unknown(f"{run.namespace.module} lists its names in a table that is computed")
    return any_of(
        resolver.lookup(word.module, name) if isinstance(word, AnyNameIn) else undecided
        for word in words
        if not isinstance(word, str) and may_be(word, name, run)
    )
