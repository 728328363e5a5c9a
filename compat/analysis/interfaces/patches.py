"""Finds the members that a package writes into its classes after their statements, as wrappers of native code do."""

import re
from collections import defaultdict

from compat.analysis.code_version import code_hash
from compat.analysis.names.resolver import Resolver
from compat.analysis.names.side_effects import imported_sources
from compat.cache import entries
from compat.util.files import digest

ANY_CLASS = ""

_OWNER = rb"(?:(?P<cls>[A-Z]\w*+)|(?:\w*_)?(?:class_?|klass|clazz))"
_ASSIGNED = re.compile(rb"\n *+" + _OWNER + rb"\.(?P<name>(?!__)\w++) *=[^=]")
_PASSED = re.compile(rb"""\(\s*+""" + _OWNER + rb""",\s*["'](?P<name>(?!__)\w++)["'],\s*(?!None)\w""")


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
                    found[match["name"].decode()].add(match["cls"].decode() if match["cls"] else ANY_CLASS)
        entries.save_json("interfaces", key, patched := {name: sorted(own) for name, own in found.items()})
    return patched
