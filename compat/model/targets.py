"""Targets: a Python on a platform, which wheels have to fit and markers are evaluated for."""

import functools
import platform as host
import re
import sys
import sysconfig
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

from packaging import tags
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compat.util.wording import did_you_mean

# The oldest systems that a lock has to install on.
GLIBC = (2, 28)
MACOS = (14, 0)
# A cell names a minor version, and stands for a late patch release of it.
_LATE_PATCH = 99

_SYSTEMS = {
    **dict.fromkeys(("linux", "ubuntu", "debian", "manylinux"), "linux"),
    **dict.fromkeys(("macos", "mac", "macosx", "osx", "darwin"), "macos"),
    **dict.fromkeys(("windows", "win", "win32", "win64"), "windows"),
}
_MACHINES = {
    **dict.fromkeys(("x86_64", "x86-64", "amd64", "x64", "intel"), "x86_64"),
    **dict.fromkeys(("aarch64", "arm64", "arm"), "aarch64"),
}
SYSTEM_NAMES = {"linux": "Linux", "macos": "macOS", "windows": "Windows"}
_USUAL_MACHINE = {"linux": "x86_64", "macos": "aarch64", "windows": "x86_64"}


@dataclass(frozen=True, order=True)
class Python:
    """A CPython minor version, written `3.13` or, free-threaded, `3.13t`."""

    minor: int
    free_threaded: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `3.11`, `py311`, `cp313t`, `Python 3.11` and the like."""
        match = re.fullmatch(r"(?:c?python|py|cp)?[ -]?3\.?(\d{1,2})(t?)", text.strip().lower())
        if not match:
            raise ValueError(f"'{text}' is not a Python 3 minor version. Write it like 3.12 or 3.13t.")
        return cls(int(match[1]), bool(match[2]))

    def __str__(self) -> str:
        return f"3.{self.minor}t" if self.free_threaded else f"3.{self.minor}"

    @property
    def full_version(self) -> Version:
        return Version(f"3.{self.minor}.{_LATE_PATCH}")

    @property
    def abi(self) -> str:
        threading = "t" if self.free_threaded else ""
        pymalloc = "m" if self.minor < 8 else ""
        return f"cp3{self.minor}{threading}{pymalloc}"

    def admitted_by(self, requires_python: SpecifierSet) -> bool:
        """Whether the range holds for this minor version's first or late patch releases."""
        return _admits(requires_python, self)


@functools.cache
def _admits(requires_python: SpecifierSet, python: Python) -> bool:
    return python.full_version in requires_python or f"3.{python.minor}.0" in requires_python


@dataclass(frozen=True, order=True)
class Platform:
    """A system and a machine, written `linux` or, off the system's usual machine, `linux-aarch64`."""

    system: str
    machine: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `linux`, `Ubuntu`, `win`, `macos-x86_64`, `ubuntu-24.04-arm` and the like."""
        name, _, rest = re.sub(r"-(latest|[\d.]+)(?=-|$)", "", text.strip().lower()).partition("-")
        if name not in _SYSTEMS:
            raise ValueError(f"'{text}' is not an operating system. {did_you_mean(name, _USUAL_MACHINE)}")
        if rest and rest not in _MACHINES:
            raise ValueError(f"'{text}' names an unknown machine. Use {name}-x86_64 or {name}-aarch64.")
        return cls(_SYSTEMS[name], _MACHINES.get(rest, _USUAL_MACHINE[_SYSTEMS[name]]))

    @classmethod
    def current(cls) -> Self:
        """The platform of this interpreter. On Windows `platform.machine` names the hardware, whatever it runs."""
        name = sysconfig.get_platform().removeprefix("win-") if sys.platform == "win32" else host.machine()
        machine = name.lower()
        return cls(_SYSTEMS.get(sys.platform, sys.platform), _MACHINES.get(machine, machine))

    def __str__(self) -> str:
        usual = _USUAL_MACHINE.get(self.system) == self.machine
        return self.system if usual else f"{self.system}-{self.machine}"

    @property
    def native_machine(self) -> str:
        """The machine as the system itself spells it."""
        if self.system == "windows":
            return {"x86_64": "AMD64", "aarch64": "ARM64"}[self.machine]
        return "arm64" if (self.system, self.machine) == ("macos", "aarch64") else self.machine

    def tags(self, *, baseline: bool) -> list[str]:
        """List the platform tags, best first: of the oldest supported system with `baseline`, else of any version."""
        if self.system == "windows":
            return [f"win_{self.native_machine.lower()}"]
        if self.system == "macos":
            return list(tags.mac_platforms(MACOS if baseline else (40, 0), self.native_machine))
        names = [f"manylinux_2_{minor}" for minor in range(GLIBC[1] if baseline else 60, 4, -1)]
        names += ["manylinux2014", "manylinux2010", "manylinux1", "linux"]
        return [f"{name}_{self.machine}" for name in names]


PLATFORMS = tuple(Platform(system, machine) for system in _USUAL_MACHINE for machine in ("x86_64", "aarch64"))


@dataclass(frozen=True, order=True)
class Target:
    python: Python
    platform: Platform

    def __str__(self) -> str:
        return f"Python {self.python} on {self.platform}"

    def rank(self, wheel_tags: Iterable[tags.Tag], *, baseline: bool = False) -> int | None:
        """Rank how well a wheel fits, lower being better. Returns None when it does not fit."""
        return ranking(self, baseline)(frozenset(wheel_tags))

    def markers(self, extra: str = "") -> dict[str, str]:
        """Return the environment in which to evaluate a requirement's marker."""
        system = self.platform.system
        return {
            "extra": extra,
            "implementation_name": "cpython",
            "implementation_version": str(self.python.full_version),
            "os_name": "nt" if system == "windows" else "posix",
            "platform_machine": self.platform.native_machine,
            "platform_python_implementation": "CPython",
            "platform_release": "",
            "platform_system": {"macos": "Darwin"}.get(system, system.title()),
            "platform_version": "",
            "python_full_version": str(self.python.full_version),
            "python_version": f"3.{self.python.minor}",
            "sys_platform": {"macos": "darwin", "windows": "win32"}.get(system, system),
        }


def supported_tags(python: Python, platforms: list[str]) -> list[tags.Tag]:
    """List the wheel tags that this Python accepts on those platform tags, best first."""
    version = (3, python.minor)
    return [
        *tags.cpython_tags(version, [python.abi], platforms),
        *tags.compatible_tags(version, f"cp3{python.minor}", platforms),
    ]


@functools.cache
def ranking(target: Target, baseline: bool) -> Callable[[frozenset[tags.Tag]], int | None]:
    """Return `Target.rank` for one target, which is quicker for many wheels."""
    supported = supported_tags(target.python, target.platform.tags(baseline=baseline))
    ranks = {tag: rank for rank, tag in enumerate(supported)}
    return functools.cache(lambda own: min((ranks[tag] for tag in own if tag in ranks), default=None))
