"""Imitates the dynamic loader: looks up what the subject's binaries need in one wheel of a dependency."""

import dataclasses
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from compat.analysis.binaries import tables
from compat.cache import entries
from compat.check.rules.abi import system
from compat.check.rules.abi.needs import SymbolNeed
from compat.check.version import rules_version
from compat.index.archive import Wheel
from compat.model.demangling import is_cpp
from compat.model.targets import Platform
from compat.util.files import digest

# A namespace with this many symbols in a library is that library's own, and not one that leaks from a header.
_OWN_NAMESPACE = 200
_NAMESPACE = re.compile(r"_?_Z(?:T[VISTH]|GV|Thn\d+_)?Z?N[KVRO]*(\d{1,3})")


@dataclass(frozen=True, kw_only=True)
class Link:
    """The result of linking one binary with one wheel. A symbol that was found is in none of the lists."""

    libraries: list[str] = field(default_factory=list)
    """Those of its scope that the wheel has."""
    renumbered: list[str] = field(default_factory=list)
    """Those that it has only with another version in the name."""
    absent: list[str] = field(default_factory=list)
    """Proven absent, and shown to be this dependency's to provide."""
    unclaimed: list[str] = field(default_factory=list)
    """Absent, but nothing in this wheel says that they are this dependency's."""
    uncertain: list[str] = field(default_factory=list)
    """Only in a library that the binary does not link, in some copies of one, or perhaps in an unsearched one."""
    kindred: list[str] = field(default_factory=list)
    """Where a symbol is missing: what the wheel's libraries link and it lacks, with a name like theirs."""


def link(wheel: Wheel, needs: Sequence[SymbolNeed], platform: Platform) -> list[Link]:
    """Link each binary with a dependency's wheel, or load the results from the cache."""
    asked = [(need.scope, need.symbols) for need in needs]
    key = digest(wheel.key, platform, asked, rules_version())
    if (kept := entries.load_json("links", key)) is None:
        loader = _Loader(wheel, platform, {symbol for need in needs for symbol in need.symbols})
        entries.save_json("links", key, kept := [dataclasses.asdict(loader.link(need)) for need in needs])
    return [Link(**fields) for fields in kept]


def namespace(symbol: str) -> str | None:
    """Find the outermost C++ namespace or class of a mangled name."""
    match = _NAMESPACE.match(symbol)
    return symbol[match.end() : match.end() + int(match[1])] if match else None


@dataclass(frozen=True, kw_only=True)
class _Library:
    defines: list[str]
    """Of the wanted symbols."""
    partly: list[str]
    """Those that some file of this name lacks."""
    links: list[str]
    reexports: list[str]
    readable: bool
    namespaces: dict[str, int]
    """How many symbols it has in each C++ namespace of the wanted ones."""


class _Loader:
    """Searches a wheel's libraries for symbols, smallest first, and only while a symbol is still missing."""

    def __init__(self, wheel: Wheel, platform: Platform, wanted: set[str]) -> None:
        self._wheel = wheel
        self._platform = platform
        self._wanted = sorted(wanted)
        self._members: dict[str, list[str]] = {}
        for member in tables.binaries(wheel, platform):
            self._members.setdefault(tables.library_name(member, platform), []).append(member)
        self._stems = {system.stem(name) for name in self._members if not system.is_bundled(name)}
        self._read: dict[str, _Library] = {}
        self._counts: Counter[str] = Counter()

    def link(self, need: SymbolNeed) -> Link:
        lacking = (name for name in need.scope if name not in self._members and not system.is_bundled(name))
        result = Link(
            libraries=[library for library in need.scope if library in self._members],
            renumbered=[library for library in lacking if system.stem(library) in self._stems],
        )
        for library in result.libraries:
            bound = {symbol for symbol, home in need.symbols.items() if home == library}
            missing, complete = self._search(bound, [library], bound=True)
            if self._platform.system == "linux":
                self._classify(missing, result, claimed=True)
            else:
                (result.absent if complete else result.uncertain).extend(sorted(missing))
        loose = {symbol for symbol, home in need.symbols.items() if home is None}
        self._classify(self._search(loose, result.libraries, bound=False)[0], result, claimed=False)
        partly = {symbol for library in self._read.values() for symbol in library.partly}
        result.uncertain.extend(sorted(partly.intersection(need.symbols).difference(result.uncertain)))
        if self._platform.system == "linux" and (result.absent or result.unclaimed):
            families = set(map(system.family, result.libraries))
            linked = {name for one in result.libraries for name in self._library(one).links}
            result.kindred.extend(
                n for n in sorted(linked - self._members.keys()) if system.family(n) in families
            )
        return result

    def _classify(self, missing: set[str], result: Link, *, claimed: bool) -> None:
        """Sort missing symbols into absent, unclaimed and uncertain.

        A symbol in a library that is not linked is uncertain, since that library may have been loaded
        globally.
        """
        nowhere = self._search(missing, list(self._members), bound=False)[0]
        readable = all(self._library(name).readable for name in result.libraries) if nowhere else True
        for symbol in sorted(missing):
            if symbol not in nowhere or not readable:
                result.uncertain.append(symbol)
            else:
                (result.absent if claimed or self._is_own(symbol, result) else result.unclaimed).append(
                    symbol
                )

    def _search(self, symbols: set[str], roots: list[str], *, bound: bool) -> tuple[set[str], bool]:
        """Find the symbols that the roots and their own libraries lack, and whether all of those were searched."""
        missing, complete, pending, seen = set(symbols), True, set(roots), set(roots)
        while missing and pending:
            pending.remove(name := min(pending, key=self._cost))
            library = self._library(name)
            missing.difference_update(library.defines)
            further = set(library.reexports if bound else library.links) - seen
            complete = complete and library.readable and further <= self._members.keys()
            pending |= further & self._members.keys()
            seen |= further
        return missing, complete

    def _cost(self, name: str) -> tuple[bool, int, str]:
        return name not in self._read, self._wheel.members[self._members[name][0]].stored_size, name

    def _library(self, name: str) -> _Library:
        """Read a library. Several files of one name, such as builds for several CUDAs, count as one."""
        if name not in self._read:
            members = self._members[name]
            identities = [tables.library_identity(self._wheel, member) for member in members]
            key = digest(identities, self._platform, self._wanted, rules_version())
            if (kept := entries.load_json("links", key)) is None:  # other Pythons mostly want the same of it
                entries.save_json("links", key, kept := vars(self._read_library(members)))
            self._read[name] = _Library(**kept)
            self._counts.update(self._read[name].namespaces)
        return self._read[name]

    def _read_library(self, members: list[str]) -> _Library:
        found = [tables.read_exports(self._wheel, member, self._platform) for member in members]
        exports = [one for one in found if one]
        wanted = {symbol.encode() for symbol in self._wanted}
        spaces = set(filter(None, map(namespace, self._wanted)))
        joined = b"\0".join(b"\0".join(one.symbols) for one in exports) if spaces else b""
        copies = Counter(s.decode() for one in exports for s in wanted.intersection(one.symbols))
        return _Library(
            defines=sorted(copies),
            partly=sorted(symbol for symbol, count in copies.items() if count < len(exports)),
            links=[link for one in exports for link in one.links],
            reexports=[link for one in exports for link in one.reexports],
            readable=len(exports) == len(found),
            namespaces={name: joined.count(f"_ZN{len(name)}{name}".encode()) for name in spaces},
        )

    def _is_own(self, symbol: str, result: Link) -> bool:
        """Whether the symbol's name marks it as this dependency's."""
        linked = [library for library in result.libraries if not system.is_runtime(library)]
        names = {self._wheel.file.name.replace("-", "_"), *map(system.stem, linked)}
        if outer := namespace(symbol):
            return outer in names or (bool(linked) and self._counts[outer] >= _OWN_NAMESPACE)
        return bool(linked) and not is_cpp(symbol) and not names.isdisjoint(symbol.split("_"))
