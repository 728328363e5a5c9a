"""Holds the binaries of each of the subject's wheels to the machines and systems that its tags name."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from compat.analysis.binaries import tables
from compat.analysis.binaries.model import Header
from compat.analysis.wheel_members import compiled_module, is_binary, is_in_tests, is_loadable
from compat.check import registry
from compat.check.context import CheckContext, WheelTargets
from compat.check.rules.platform import extensions, manylinux, stable_abi
from compat.check.rules.platform.breaches import Breach, findings_of
from compat.evidence.findings import Finding
from compat.index.archive import Wheel, installed_path
from compat.model.claims import tagged_platforms
from compat.model.targets import Platform
from compat.util.threads import thread_map

_WORKERS = 3
_SMALLEST_PROGRAM = 4096
_NAMED_MACHINE = re.compile(r"\.cpython-\w+-(\w+)-linux-\w+\.so$")
_DATA_SUFFIX = re.compile(r"\.(?!exe$|bin$)[A-Za-z]\w*")
_NO_BINARIES = "and these files are no binaries: empty, cut short, or pointers of Git LFS."
_FIRST_MACOS = {"aarch64": (11, 0), "x86_64": (10, 0)}


def check(context: CheckContext) -> Iterator[Finding]:
    def read(selected: WheelTargets) -> list[tuple[Breach, Platform]]:
        wheel = selected.wheel
        platforms = tagged_platforms(wheel.file.tags)  # all of them, so that `--os macos` reads both halves
        with context.recording_failed_reads():
            if all(tag.platform == "any" for tag in wheel.file.tags):
                return list(extensions.under_any_tag(context, selected))
            found = context.tasks.run(_wheel_breaches, wheel, platforms) if platforms else []
            return [*found, *extensions.for_other_pythons(context, selected)]
        return []

    return findings_of(zip(context.wheels, thread_map(read, context.wheels, _WORKERS), strict=True))


def _wheel_breaches(wheel: Wheel, platforms: list[Platform]) -> list[tuple[Breach, Platform]]:
    headers = _headers(wheel)
    return [(breach, one) for one in platforms for breach in _breaches(wheel, headers, one)]


def _headers(wheel: Wheel) -> dict[str, Header]:
    """Read the headers of the libraries and programs. A program may have any name without a usual suffix."""
    named = (
        name
        for name, member in wheel.members.items()
        if is_loadable(name)
        or is_binary(name, "linux")
        or (member.size >= _SMALLEST_PROGRAM and not _DATA_SUFFIX.fullmatch(PurePosixPath(name).suffix))
    )
    return {name: header for name in named if (header := tables.read_header(wheel, name))}


def _breaches(wheel: Wheel, headers: Mapping[str, Header], platform: Platform) -> Iterator[Breach]:
    fitting = {
        name: header
        for name, header in headers.items()
        if header.system == platform.system and platform.machine in header.machines
        if not (named := _NAMED_MACHINE.search(name)) or named[1] == platform.native_machine
    }
    tags = [tag.platform for tag in wheel.file.tags if tagged_platforms([tag]) == [platform]]
    tags = tags or [tag.platform for tag in wheel.file.tags if platform in tagged_platforms([tag])]
    yield from _wrong_machines(wheel, headers, fitting, platform, min(tags))
    for name, header in fitting.items():
        if platform.system == "linux":
            yield from manylinux.breaches(wheel, name, header, platform, tags, is_module=bool(_module(name)))
        elif needed := header.macos.get(platform.machine):
            yield from _newer_macos(name, (needed[0], needed[1]), platform, tags)
        is_abi3 = any(tag.abi == "abi3" for tag in wheel.file.tags)
        if is_abi3 and (_module(name) or tables.has_init_function(wheel, name)):
            yield from stable_abi.breaches(wheel, name, platform)


def _module(name: str) -> str | None:
    """Name the extension module that the file is, if its name leaves no doubt of that."""
    module = compiled_module(installed_path(name))
    return module.stem if module and module.is_extension and (module.tag or module.suffix == "pyd") else None


def _stem(name: str) -> str | None:
    module = compiled_module(installed_path(name))
    return module and module.stem


def _wrong_machines(
    wheel: Wheel, headers: Mapping[str, Header], fitting: Mapping[str, Header], platform: Platform, tag: str
) -> Iterator[Breach]:
    """Wheels may carry builds for other machines too, so a binary counts only if nothing stands in for it."""
    modules: defaultdict[str | None, list[str]] = defaultdict(list)
    for name in wheel.names - headers.keys():
        if name.endswith((".so", ".pyd")) and _module(name) and not is_in_tests(name):
            modules[_module(name)].append(name)
    misfits = {_stem(name) for name in headers if name not in fitting}
    for name in headers:
        is_untagged = not _module(name) and _stem(name) in misfits and tables.has_init_function(wheel, name)
        modules[_stem(name) if is_untagged else _module(name)].append(name)
    for module, names in modules.items():
        for name in names if (fitting.keys().isdisjoint(names) if module else not fitting) else ():
            yield Breach(
                registry.PLATFORM_ARCHITECTURE,
                "error" if module else "warning",
                f"The wheel's tag promises {platform.system} on {platform.native_machine}, "
                + ("and these binaries are not built for that." if name in headers else _NO_BINARIES),
                "Build them for it, or correct the tag." if name in headers else "Ship the built files.",
                tag,
                name,
            )


def _newer_macos(name: str, needed: tuple[int, int], platform: Platform, tags: list[str]) -> Iterator[Breach]:
    """From macOS 11 on, a tag names only the major version. The loader does not enforce a library's minimum."""
    tagged = min((int(tag.split("_")[1]), int(tag.split("_")[2])) for tag in tags)
    promised = max(tagged, _FIRST_MACOS[platform.machine])
    if (needed if needed[0] == 10 else (needed[0], 0)) > promised:
        yield Breach(
            registry.PLATFORM_MACOS_VERSION,
            "warning",
            f"The wheel's tag promises macOS {promised[0]}.{promised[1]}, and binaries are built for {{names}}.",
            "Set MACOSX_DEPLOYMENT_TARGET for all that the wheel holds, or raise the tag.",
            f"macOS {needed[0]}.{needed[1]}",
            name,
        )
