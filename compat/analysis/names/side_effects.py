"""Searches the modules that are imported along with a module for code that patches a name into it.

This is the last check before a name is called absent.
"""

import re
from collections.abc import Iterable, Sequence

from compat.analysis.names import compiled
from compat.analysis.names.release import Release
from compat.analysis.names.values import Namespace
from compat.analysis.names.verdicts import ABSENT, Verdict, unknown
from compat.analysis.source.layout import ModuleFiles

_LARGEST_SHELL = 4096
_FINDS_ITSELF = r"(?:(?:current|this)_module\(|import_module\(__name__)\)"
_REGISTERS = r"sys\.modules(?:\[[^\n=]+\] *=[^=]|\.setdefault\(|\.update\()"
_OF_DECORATED = r"setattr\(\s*sys\.modules\[\w+\.__module__\]"
"""How a decorator writes into the module of what it is given."""


def may_set(release: Release, importers: Sequence[Namespace], module: str, name: str) -> Verdict:
    """Return unknown if a module that the `importers` import may set `module.name`, and otherwise absent."""
    owner, word = re.escape(module.rpartition(".")[2]), re.escape(name)
    unloads = rf"""(?:del sys\.modules\[|sys\.modules\.pop\()(?:__name__|["']{re.escape(module)}["'])"""
    if (source := release.layout.find(module).source) and release.matches(source, (b"sys.modules",), unloads):
        return unknown(f"{module} unloads itself, so that another module can take its name")
    if source and release.matches(source, (b"module(",), _FINDS_ITSELF):
        return unknown(f"{module} hands itself to other code")
    holder = rf"""(?:\b{owner}(?:_?mod(?:ule)?)?|sys\.modules\[["'][\w.]*\b{owner}["']\])"""
    writes = rf"""{holder}\.{word} *=[^=]|setattr\(\s*{holder},\s*(?:["']{word}["']|[^"'\s])"""
    writes += rf"""|{holder}\.__dict__(?:\.update\(|\[[^\]]+\] *=[^=])"""
    writes += rf"""|[(,=] *sys\.modules\[["']{re.escape(module)}["']\] *[,)\r\n]"""  # it is handed on
    near = _imported_files(release, importers)
    release.fetch(_sources(near))
    if (found := _by_callers_frame(release, source, _sources(near), module, name)) is not ABSENT:
        return found
    if filler := _native_filler(release, near, module, name):
        return unknown(f"{filler} may add it to {module}")
    exporters = [one for one in _sources(near) if release.matches(one, (b".__module__]",), _OF_DECORATED)]
    if (
        found := _search(
            release, exporters, (name.encode(),), rf"""["']{word}["']""", f"may add it to {module}"
        )
    ) is not ABSENT:
        return found
    assigns = rf"\.{word} *=[^=]"
    generic = rf"setattr\(\s*{holder},|\.__dict__(?:\.update\(|\[[^\]]+\] *=[^=])"
    writers = [
        member
        for member in _sources(near)
        if release.matches(member, (b"setattr(", b"__dict__"), generic)
        or release.matches(member, (b"",), assigns)
    ]
    # Native code can register a class in any module, and its stub is the only sign of that.
    stubs = sorted(files.stub for files in near if files.stub and files.compiled and not files.source)
    declares = rf"\nclass {word}[(:]"
    found = _search(
        release, stubs, (name.encode(),), declares, f"describes native code that may add it to {module}"
    )
    return _search(release, writers, (b"",), writes, f"may add it to {module}") if found is ABSENT else found


def _native_filler(release: Release, near: Iterable[ModuleFiles], module: str, name: str) -> str | None:
    """Find a binary that spells out both a nearly empty submodule and the name, as one does that fills it."""
    files = release.layout.find(module)
    if "." not in module or not files.source or release.members[files.source].size > _LARGEST_SHELL:
        return None
    words = f"\0{module}\0".encode(), f"{name}\0".encode()
    binaries = sorted(
        one.compiled for one in near if one.compiled and compiled.is_small(release, one.compiled)
    )
    return next((one for one in binaries if all(word in release.content(one) for word in words)), None)


def _by_callers_frame(
    release: Release, source: str | None, near: list[str], module: str, name: str
) -> Verdict:
    """Allow for a function that the module gives the name to, and that finds its caller's globals by itself."""
    quoted = rf"""["']{re.escape(name)}["']"""
    if not source or not release.matches(source, (name.encode(),), quoted):
        return ABSENT
    callees = set(re.findall(rf"\b(\w++)\([^()]*?{quoted}".encode(), release.content(source)))
    defines = rf"\ndef (?:{b'|'.join(sorted(callees)).decode()})\(.*\n(?:(?:[ )].*|\r?)\n)*? .*\.f_globals\b"
    return _search(release, near if callees else [], (b".f_globals",), defines, f"may add it to {module}")


def may_register(release: Release, importers: Sequence[Namespace], module: str) -> Verdict:
    """Return unknown if a module that the `importers` import may make `module` importable, else absent."""
    word, members = module.rpartition(".")[2], imported_sources(release, importers)
    effect = "may make it importable"
    if (
        found := _search(release, members, (b"meta_path",), r"meta_path\.(?:append|insert)\(", effect)
    ) is not ABSENT:
        return found
    quoted = rf"""[."']{re.escape(word)}["']"""
    for member in members:
        is_writer = release.matches(member, (b"sys.modules",), _REGISTERS)
        if is_writer and release.matches(member, (word.encode(),), quoted):
            blocks = _registering_blocks(release.content(member))
            if any(re.search(quoted.encode(), block) for block in blocks):
                return unknown(f"{member} {effect}")
    return ABSENT


def _registering_blocks(source: bytes) -> list[bytes]:
    """List a file's top-level statements, but of its functions only those that lead to or from a registration."""
    blocks = re.split(rb"\n(?=[^\s)\]}#])", source)
    functions = {found[1]: block for block in blocks if (found := re.match(rb"def (\w+)", block))}
    related = {name for name, block in functions.items() if re.search(_REGISTERS.encode(), block)}
    related |= {name for name in functions if any(name in functions[one] for one in related)}
    related |= {name for name, block in functions.items() if any(one + b"(" in block for one in related)}
    apart = {block for name, block in functions.items() if name not in related}
    return [block for block in blocks if block not in apart]


def imported_sources(release: Release, importers: Sequence[Namespace]) -> list[str]:
    """List the source files of the modules that the `importers` import."""
    return _sources(_imported_files(release, importers))


def _imported_files(release: Release, importers: Sequence[Namespace]) -> list[ModuleFiles]:
    names = {name for namespace in importers for name in namespace.imported}
    names = (names | {name.rpartition(".")[0] for name in names}) - {
        importer.module for importer in importers
    }
    return [release.layout.find(name) for name in names if name]


def _sources(modules: Iterable[ModuleFiles]) -> list[str]:
    return sorted({files.source for files in modules if files.source})


def _search(
    release: Release, members: list[str], substrings: tuple[bytes, ...], pattern: str, effect: str
) -> Verdict:
    release.fetch(members)
    for member in members:
        if release.matches(member, substrings, pattern):
            return unknown(f"{member} {effect}")
    return ABSENT
