"""Names that a module gives on demand: by `__getattr__`, or through an object that takes its place."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from compat.analysis.names import survey
from compat.analysis.names.containers import may_be
from compat.analysis.names.modules import arguments_of
from compat.analysis.names.namespace import Execution, Exhausted, Namespace, Raised
from compat.analysis.names.values import (
    FILE,
    Collection,
    Defined,
    Listing,
    Module,
    NameIn,
    Opaque,
    Outside,
    Value,
    ingredients,
)
from compat.analysis.names.verdicts import ABSENT, Verdict, any_of, present, unknown

if TYPE_CHECKING:
    from compat.analysis.names.resolver import Resolver

REFUSED = Verdict(state="absent", reason="refused")
"""`__getattr__` knows the name, and raises for it."""

_AFFIX = re.compile(r"""\bname\.(starts|ends)with\(["'](\w+)["']\)""")


def from_getter(resolver: "Resolver", namespace: Namespace, getter: Value, name: str) -> Verdict:
    """Follows `__getattr__` for this one name."""
    run = _run(resolver, namespace, name)
    getter = run.force(getter)
    if isinstance(getter, Listing):
        if getter.tables is None:
            return resolver.declared(namespace.module, name)
        return _from_tables(getter.tables, name, run, resolver)
    undecided = unknown(f"{namespace.module}.__getattr__ may give it")
    if not isinstance(getter, Defined):
        return undecided
    if getter.is_class:  # a decorator turns its attributes into the module's
        return present() if re.search(rf"\b{re.escape(name)}\b", getter.text) else ABSENT
    try:
        value = resolver.invoke(getter, [name], {}, run)
    except Raised:
        return REFUSED if run.recognised else ABSENT
    except (Exhausted, RecursionError):
        return undecided
    if run.recognised or (isinstance(value, Module) and resolver.has_file(value.name)):
        return present(value)
    return undecided


def from_replacement(resolver: "Resolver", namespace: Namespace, instance: Value, name: str) -> Verdict:
    """An object that is made from tables of names is taken to give what they list."""
    run = _run(resolver, namespace, name)
    instance = run.force(instance)
    if isinstance(instance, Module):
        return resolver.lookup(instance.name, name)
    arguments = arguments_of(instance)
    tables = [value for value in arguments if isinstance(value, Collection) and _lists_names(value)]
    if any(map(_is_scan, arguments)):
        tables = [value for value in namespace.names.values() if isinstance(value, Collection)]
        listed = _from_tables(tables, name, run, resolver)
        found = (
            listed if listed.state == "present" else survey.find(resolver.release, namespace.package, name)
        )
    elif tables:
        given = (value for value in arguments if value is not namespace.names.get("__path__"))
        found = _from_tables([value for value in given if isinstance(value, Collection)], name, run, resolver)
    else:
        return unknown(f"{namespace.module} replaces itself with another object")
    if (
        found.state == "absent"
        and isinstance(instance, Opaque)
        and _has_own_rule(run.force(instance.parts[0]), name)
    ):
        return unknown(f"the object that replaces {namespace.module} may give it")
    return found


def _run(resolver: "Resolver", namespace: Namespace, name: str) -> Execution:
    scratch = Namespace(module=namespace.module, package=namespace.package)
    return Execution(world=resolver, namespace=scratch, asked=name, thorough=True)


def _lists_names(table: Collection) -> bool:
    return table.is_mapping and any(isinstance(value, Collection | str) for value in table.entries.values())


def _is_scan(value: Value) -> bool:
    """Whether it is what one of the release's functions makes of the module's place on disk."""
    if not isinstance(value, Opaque) or not value.parts or isinstance(value.parts[0], Outside | Opaque):
        return False
    return any(part is FILE for part in ingredients(value))


def _has_own_rule(maker: Value, name: str) -> bool:
    """Whether the class has the name, or treats names that start or end as it does in a way of their own."""
    if not isinstance(maker, Defined):
        return True
    text = maker.text
    affixes = _AFFIX.findall(text)
    matches = (name.startswith(affix) if end == "starts" else name.endswith(affix) for end, affix in affixes)
    return any(matches) or re.search(rf"""(def |self\.|["']){re.escape(name)}\b""", text) is not None


def _from_tables(tables: Iterable[Value], name: str, run: Execution, resolver: "Resolver") -> Verdict:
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
    doubt = unknown(f"{run.namespace.module} lists its names in a table that is computed")
    return any_of(
        resolver.lookup(word.module, name) if isinstance(word, NameIn) else doubt
        for word in words
        if not isinstance(word, str) and may_be(word, name, run)
    )
