"""Finds what the binaries in one of the subject's wheels need from outside that wheel."""

import functools
from dataclasses import dataclass

from compat.analysis.binaries import tables
from compat.analysis.binaries.model import Imports, text
from compat.analysis.wheel_members import is_in_tests
from compat.check.rules.abi import system
from compat.index.archive import Wheel
from compat.model.targets import Platform


@dataclass(frozen=True, kw_only=True)
class SymbolNeed:
    """The libraries and symbols that one binary needs, except from Python, the base system and its own wheel."""

    site: str
    libraries: tuple[str, ...]
    """Those that it names itself."""
    scope: tuple[str, ...]
    """Those that are loaded with it, through the wheel's own libraries too."""
    symbols: dict[str, str | None]
    """The library that each is bound to, if any."""
    held_apart: frozenset[str] = frozenset()
    """Those that another binary of the wheel defines, which is not loaded with this one."""
    may_share: bool = False
    """Whether the wheel's code may load such a binary so that all others see its symbols."""


def needs_of(wheel: Wheel, platform: Platform) -> list[SymbolNeed]:
    """List the needs of each binary in the wheel that has any."""
    imports = {name: tables.read_imports(wheel, name, platform) for name in tables.binaries(wheel, platform)}
    neighbours = {name: _Neighbours(name, imports, platform) for name in imports}
    loose = {symbol for one in neighbours.values() for symbol, library in one.wanted.items() if not library}
    defined = {name: _defined(wheel, platform, name, loose) for name in imports}
    anywhere = set[str]().union(*defined.values())
    may_share = functools.cache(lambda: _loads_globally(wheel))
    found = []
    for name, own in neighbours.items():
        together = {
            member for other in neighbours.values() if name in other.members for member in other.members
        }
        internal = set[str]().union(*(defined[member] for member in together))
        symbols = {s: library for s, library in own.wanted.items() if library or s not in internal}
        apart = frozenset(s for s, library in symbols.items() if not library and s in anywhere)
        found.append(
            SymbolNeed(
                site=name,
                libraries=tuple(filter(own.is_outside, imports[name].libraries)),
                scope=tuple(filter(own.is_outside, own.libraries)),
                symbols=symbols,
                held_apart=apart,
                may_share=bool(apart) and may_share(),
            )
        )
    return [need for need in found if need.libraries or need.symbols.keys() - need.held_apart]


class _Neighbours:
    """What is loaded with one binary. A library among the tests serves only other test files."""

    def __init__(self, name: str, imports: dict[str, Imports], platform: Platform) -> None:
        visible = (member for member in imports if is_in_tests(name) or not is_in_tests(member))
        self._own = {tables.library_name(member, platform): member for member in visible}
        self.libraries = list(imports[name].libraries)
        for library in self.libraries:
            if library in self._own:
                linked = imports[self._own[library]].libraries
                self.libraries += [one for one in linked if one not in self.libraries]
        self.members = {name, *(self._own[library] for library in self.libraries if library in self._own)}
        self.wanted = {
            symbol: library
            for symbol, library in imports[name].symbols.items()
            if (self.is_outside(library) if library else not system.is_system_symbol(symbol))
        }

    def is_outside(self, library: str) -> bool:
        return library not in self._own and not system.is_base(library)


def _defined(wheel: Wheel, platform: Platform, member: str, symbols: set[str]) -> set[str]:
    """Find those of the symbols that the binary defines."""
    exports = tables.read_exports(wheel, member, platform) if symbols else None
    wanted = {symbol.encode() for symbol in symbols}
    return set(map(text, wanted.intersection(exports.symbols))) if exports else set()


def _loads_globally(wheel: Wheel) -> bool:
    sources = wheel.read_many(name for name in wheel.names if name.endswith(".py"))
    return any(b"RTLD_GLOBAL" in one or b"setdlopenflags" in one for one in sources.values())
