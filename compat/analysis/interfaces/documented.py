"""Finds the keywords that a release's own code and docstrings pass to a function. Its stub may omit some."""

import re
from collections import defaultdict

from compat.analysis.code_version import code_hash
from compat.analysis.names.resolver import Resolver
from compat.analysis.names.side_effects import imported_sources
from compat.cache import entries
from compat.util.files import digest

_CALL = re.compile(rb"\(([^()=]*+=[^()]*+)")
_CALLEE = re.compile(rb"\w+")
_KEYWORD = re.compile(rb"\b(\w++)=(?!=)")


def keywords_shown(resolver: Resolver, module: str) -> dict[str, list[str]]:
    """Collect the keywords of the calls in what the module imports, by the callee's bare name."""
    release = resolver.release
    members = imported_sources(release, resolver.lineage_of(module))
    key = digest(code_hash("interfaces"), list(map(release.wheel.identity, members)))
    shown: dict[str, list[str]] | None = entries.load_json("interfaces", key)
    if shown is None:
        release.fetch(members)
        found: defaultdict[str, set[str]] = defaultdict(set)
        for content in map(release.content, members):
            for call in _CALL.finditer(content):
                if callee := _CALLEE.match(content[max(0, call.start() - 60) : call.start()][::-1]):
                    found[callee[0][::-1].decode()].update(map(bytes.decode, _KEYWORD.findall(call[1])))
        entries.save_json("interfaces", key, shown := {name: sorted(own) for name, own in found.items()})
    return shown
