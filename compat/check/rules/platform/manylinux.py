"""Holds the C library and the symbol versions that a Linux binary needs to auditwheel's policies."""

import functools
import json
import re
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import Any

from compat.analysis.binaries import tables
from compat.analysis.binaries.model import Header
from compat.check import registry
from compat.check.rules.platform.breaches import Breach
from compat.index.archive import Wheel
from compat.model.targets import Platform

_Glibc = tuple[int, ...]
_NEWER_THAN_ANY = (99, 0)


def breaches(
    wheel: Wheel, name: str, header: Header, platform: Platform, tags: Sequence[str], *, is_module: bool
) -> Iterator[Breach]:
    """Yield each version that the oldest system of these tags lacks. A plain `linux` tag promises nothing."""
    promises = [(glibc, tag) for tag in tags if (glibc := _promised(tag))]
    if not promises:
        return
    promised, tag = min(promises)
    if _is_for_musl(wheel, name, header, platform):
        yield Breach(
            registry.PLATFORM_ARCHITECTURE,
            "error" if is_module else "warning",
            f"The tag {tag} promises glibc, and these binaries are built for musl.",
            "Build them in a manylinux image, or give the wheel a musllinux tag.",
            tag,
            name,
        )
    for library, version in header.versions:
        needed = _first_system(version, header.machines[0])
        if needed and needed > promised and not any(one.endswith(f"/{library}") for one in wheel.names):
            yield Breach(
                registry.PLATFORM_SYMBOL_VERSION,
                "error" if is_module else "warning",
                f"Binaries need {{names}}, which the oldest systems of {tag} lack.",
                "Build in that manylinux image, or let auditwheel choose the tag.",
                version,
                name,
            )


def _is_for_musl(wheel: Wheel, name: str, header: Header, platform: Platform) -> bool:
    """Whether it needs musl, in a wheel that has no build of it for glibc."""
    if any(version.startswith("GLIBC_") for _, version in header.versions):
        return False
    if "musl" in name:  # Python picks a module by its name, and a package may pick other files so
        return name.endswith("-linux-musl.so") and name.replace("-musl.so", "-gnu.so") not in wheel.names
    needs = tables.read_imports(wheel, name, platform)
    return bool(needs and any(library.startswith("libc.musl-") for library in needs.libraries))


@functools.cache
def _policies() -> list[dict[str, Any]]:
    """The manylinux policies, oldest first."""
    data = (resources.files("auditwheel") / "policy" / "manylinux-policy.json").read_bytes()
    return sorted(
        (one for one in json.loads(data) if one["name"] != "linux"), key=lambda one: -one["priority"]
    )


def _promised(tag: str) -> _Glibc | None:
    names = (one["name"] for one in _policies() if tag.partition("_")[0] in one["aliases"])
    found = re.match(r"manylinux_(\d+)_(\d+)", next(names, tag))
    return (int(found[1]), int(found[2])) if found else None


@functools.cache
def _first_system(version: str, machine: str) -> _Glibc | None:
    """Find the glibc of the oldest system that has a version. None if no policy speaks of such versions."""
    family, _, number = version.partition("_")
    is_numbered = bool(re.fullmatch(r"\d+(\.\d+)+", number))
    if family == "GLIBC" and is_numbered:
        return tuple(map(int, number.split(".")[:2]))
    offered = [(one["name"], one["symbol_versions"].get(machine, {}).get(family)) for one in _policies()]
    if first := next((name for name, numbers in offered if number in (numbers or ())), None):
        return _promised(first)
    return _NEWER_THAN_ANY if is_numbered and any(numbers for _, numbers in offered) else None
