"""Finds the members that a package writes into its classes after their statements, as wrappers of native code do."""

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Collection

from compat.analysis.code_version import code_hash
from compat.analysis.interfaces.model import Class
from compat.analysis.names.release import Release
from compat.analysis.names.resolver import Resolver
from compat.analysis.names.side_effects import imported_sources
from compat.analysis.source.parsing import dotted_name
from compat.cache import entries
from compat.util.files import digest

_ANY_CLASS = ""
_OWNER = rb"(?:(?P<cls>[A-Z]\w*+)|(?:\w*_)?(?:class_?|klass|clazz))"
_ASSIGNED = re.compile(rb"\n *+" + _OWNER + rb"\.(?P<name>(?!__)\w++|__init__) *=[^=]")
_PASSED = re.compile(
    rb"""\(\s*+""" + _OWNER + rb""",\s*["'](?P<name>(?!__)\w++|__init__)["'],\s*(?!None)\w"""
)
_LISTS_MEMBERS = re.compile(r"\.__dict__|\b(?:vars|dir|getmembers)\(")


def patched_members(resolver: Resolver, package: str) -> dict[str, list[str]]:
    """Map each member that the package or a module which it imports may set to the names of the classes."""
    release = resolver.release
    own = release.layout.find(package).source
    members = [*filter(None, [own]), *imported_sources(release, resolver.lineage_of(package))]
    key = digest(code_hash("interfaces"), "patches", list(map(release.wheel.identity, members)))
    patched: dict[str, list[str]] | None = entries.load_json("interfaces", key)
    if patched is None:
        release.fetch(members)
        found: defaultdict[str, set[str]] = defaultdict(set)
        for content in map(release.content, members):
            for pattern in (_ASSIGNED, _PASSED) if b"setattr(" in content else (_ASSIGNED,):
                for match in pattern.finditer(content):
                    found[match["name"].decode()].add(match["cls"].decode() if match["cls"] else _ANY_CLASS)
        entries.save_json("interfaces", key, patched := {name: sorted(own) for name, own in found.items()})
    return patched


def is_among(cls: Class, member: str, patched: Collection[str]) -> bool:
    """Whether the class is one of those whose member is set.

    Many packages set `__init__` on their users' classes, so for an unnamed class that counts only for SWIG's proxies.
    """
    may_be_any = member != "__init__" or "thisown" in cls.syntax.members
    return cls.name in patched or (may_be_any and _ANY_CLASS in patched)


def given_to(release: Release, cls: Class) -> list[ast.expr]:
    """List the functions to which the top level of the class's module passes it first."""
    source = None if cls.namespace.is_stub else release.layout.find(cls.namespace.module).source
    if not source or not release.matches(source, (f"({cls.name}".encode(),), rf"\n[\w.]+\({cls.name}\b"):
        return []
    calls = (one.value for one in release.outline(source)[0] if isinstance(one, ast.Expr))
    return [
        call.func
        for call in calls
        if isinstance(call, ast.Call) and cls.name in map(dotted_name, call.args[:1])
    ]


def may_add(release: Release, module: str, name: str) -> bool:
    """Whether the module spells the name as code does that sets a member: as a string, a keyword or a target."""
    source = release.layout.find(module).source
    return bool(source and release.matches(source, (name.encode(),), rf"""["']{name}["']|\b{name} *=[^=]"""))


@functools.lru_cache(64)
def sets_computed_names(function: ast.AST) -> bool:
    """Whether a function calls `setattr` with a name that it does not spell out."""
    calls = (
        one for one in ast.walk(function) if isinstance(one, ast.Call) and dotted_name(one.func) == "setattr"
    )
    return any(not isinstance(name, ast.Constant) for call in calls for name in call.args[1:2])


def derives_names(function: ast.AST) -> bool:
    """Whether a function lists an object's members and sets computed ones, as for a second spelling of each."""
    return sets_computed_names(function) and bool(_LISTS_MEMBERS.search(ast.unparse(function)))
