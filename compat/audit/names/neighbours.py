"""The last look before a name is called absent: does a module that is imported along with it put it there?"""

import re
from collections.abc import Iterable

from compat.audit.names.namespace import Namespace
from compat.audit.names.release import Release
from compat.audit.names.verdicts import ABSENT, Verdict, unknown


def may_set(release: Release, importers: Iterable[Namespace], module: str, name: str) -> Verdict:
    owner, word = re.escape(module.rpartition(".")[2]), re.escape(name)
    holder = rf"""(?:\b{owner}(?:_?mod(?:ule)?)?|sys\.modules\[["'][\w.]*\b{owner}["']\])"""
    writes = rf"""{holder}\.{word} *=[^=]|setattr\(\s*{holder},\s*(?:["']{word}["']|[^"'\s])"""
    writes += rf"""|{holder}\.__dict__(?:\.update\(|\[[^\]]+\] *=[^=])"""
    cues = (b"setattr(", b"__dict__", f".{name} =".encode())
    return _search(release, importers, cues, writes, f"may add it to {module}")


def may_register(release: Release, importers: Iterable[Namespace], module: str) -> Verdict:
    word = re.escape(module.rpartition(".")[2])
    registers = r"sys\.modules(?:\[[^\n=]+\] *=[^=]|\.setdefault\(|\.update\()"
    pattern = rf"""meta_path\.(?:append|insert)\(|\A(?=[\s\S]*?[."']{word}["'])[\s\S]*?{registers}"""
    return _search(release, importers, (b"meta_path", b"sys.modules"), pattern, "may make it importable")


def _search(
    release: Release, importers: Iterable[Namespace], cues: tuple[bytes, ...], pattern: str, effect: str
) -> Verdict:
    importers = list(importers)
    names = {name for namespace in importers for name in namespace.imported}
    names = (names | {name.rpartition(".")[0] for name in names}) - {
        importer.module for importer in importers
    }
    members = sorted({source for name in names if name and (source := release.layout.find(name).source)})
    release.fetch(members)
    for member in members:
        content = release.content(member)
        if any(cue in content for cue in cues) and re.search(pattern.encode(), content):
            return unknown(f"{member} {effect}")
    return ABSENT
