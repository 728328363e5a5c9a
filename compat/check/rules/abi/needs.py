"""Finds what the binaries in one of the subject's wheels need from outside that wheel."""

from dataclasses import dataclass

from compat.analysis.binaries import tables
from compat.analysis.binaries.model import Imports, text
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


def needs_of(wheel: Wheel, platform: Platform) -> list[SymbolNeed]:
    """List the needs of each binary in the wheel that has any."""
    imports = {name: tables.read_imports(wheel, name, platform) for name in tables.binaries(wheel, platform)}
    own = {tables.library_name(name, platform): name for name in imports}

    def is_outside(library: str) -> bool:
        return library not in own and not system.is_base(library)

    wanted = {
        name: {
            symbol: library
            for symbol, library in found.symbols.items()
            if (is_outside(library) if library else not system.is_system_symbol(symbol))
        }
        for name, found in imports.items()
    }
    loose = {symbol for symbols in wanted.values() for symbol, library in symbols.items() if not library}
    internal = _defined(wheel, platform, list(imports), loose)
    needs = [
        SymbolNeed(
            site=name,
            libraries=tuple(filter(is_outside, found.libraries)),
            scope=tuple(filter(is_outside, _loaded(found, {key: imports[own[key]] for key in own}))),
            symbols={s: library for s, library in wanted[name].items() if library or s not in internal},
        )
        for name, found in imports.items()
    ]
    return [need for need in needs if need.libraries or need.symbols]


def _defined(wheel: Wheel, platform: Platform, members: list[str], symbols: set[str]) -> set[str]:
    """Find those of the symbols that the wheel itself defines."""
    pending = {symbol.encode() for symbol in symbols}
    for member in members:
        if pending and (exports := tables.read_exports(wheel, member, platform)):
            pending.difference_update(exports.symbols)
    return symbols - set(map(text, pending))


def _loaded(binary: Imports, own: dict[str, Imports]) -> list[str]:
    libraries = list(binary.libraries)
    for library in libraries:
        if library in own:
            libraries += [name for name in own[library].libraries if name not in libraries]
    return libraries
