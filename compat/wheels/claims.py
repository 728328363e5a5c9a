"""Which Pythons and platforms a package claims."""

import re
from collections.abc import Iterable

from compat.index.files import File, parse_requires_python
from compat.locks.request import parse_metadata
from compat.targets import PLATFORMS, Platform, Python

_SYSTEMS = {
    "linux": r"POSIX$|POSIX :: Linux|Unix",
    "macos": r"MacOS",
    "windows": r"Microsoft",
}
_MINORS = range(40)


def claimed_pythons(metadata: str, files: Iterable[File]) -> list[Python]:
    """Those that a classifier or a wheel tag names, and the floor of `Requires-Python`."""
    parsed = parse_metadata(metadata)
    named = (
        re.fullmatch(r"Programming Language :: Python :: 3\.(\d+)", c) for c in parsed.get("classifiers", [])
    )
    claimed = {Python(int(match[1])) for match in named if match}
    for tag in (tag for file in files for tag in file.tags):
        if match := re.fullmatch(r"(?:cp|py)3(\d+)", tag.interpreter):
            claimed.add(Python(int(match[1]), bool(re.fullmatch(r"cp3\d+t", tag.abi))))
    admitted = [
        Python(m)
        for m in _MINORS
        if Python(m).admitted_by(parse_requires_python(parsed.get("requires_python")))
    ]
    if admitted and admitted[0].minor > 0:
        claimed.add(admitted[0])
    return sorted(claimed)


def claimed_platforms(metadata: str, files: Iterable[File]) -> list[Platform]:
    """Those that a classifier or a wheel tag names. A package that names none, or a pure one, claims all."""
    classifiers = parse_metadata(metadata).get("classifiers", [])
    systems = [
        c.removeprefix("Operating System :: ") for c in classifiers if c.startswith("Operating System")
    ]
    tags = {tag.platform for file in files for tag in file.tags}
    named = {
        system
        for system, pattern in _SYSTEMS.items()
        if "OS Independent" in systems or any(re.match(pattern, text) for text in systems)
    }
    if tags <= {"any"}:
        return [platform for platform in PLATFORMS if platform.system in (named or _SYSTEMS)]
    shipped = {platform for platform in PLATFORMS if tags.intersection(platform.tags(baseline=False))}
    unshipped = named - {platform.system for platform in shipped}
    return sorted(shipped | set(map(Platform.parse, unshipped)))
