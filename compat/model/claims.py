"""Which Pythons, systems and CUDA versions a package claims, by its classifiers, wheel tags and metadata."""

import re
from collections.abc import Iterable

from packaging.tags import Tag

from compat.model.files import File
from compat.model.metadata import parse_metadata
from compat.model.targets import PLATFORMS, SYSTEM_NAMES, Platform, Python

PYTHON_PREFIX = "Programming Language :: Python :: "
SYSTEM_PREFIX = "Operating System :: "
CUDA_PREFIX = "Environment :: GPU :: NVIDIA CUDA"
SYSTEM_CLASSIFIERS = {
    "linux": f"{SYSTEM_PREFIX}POSIX :: Linux",
    "macos": f"{SYSTEM_PREFIX}MacOS",
    "windows": f"{SYSTEM_PREFIX}Microsoft :: Windows",
}

_SYSTEM_PATTERNS = {
    "linux": r"POSIX :: Linux",
    "macos": r"MacOS( :: MacOS X)?",
    "windows": r"Microsoft( :: Windows.*)?",
    "posix": r"POSIX|Unix",
    "any": r"OS Independent",
}
_SYSTEM_GROUPS = {"posix": ("linux",), "any": tuple(SYSTEM_NAMES)}
_PLATFORM_TAGS = {"linux": r"(many|musl)?linux", "macos": "macosx", "windows": "win"}
_MINORS = range(40)


def classified_pythons(classifiers: Iterable[str]) -> list[Python]:
    """List the minor versions that the classifiers name."""
    matches = (re.fullmatch(rf"{PYTHON_PREFIX}3\.(\d\d?)", text) for text in classifiers)
    return sorted({Python(int(match[1])) for match in matches if match})


def tagged_pythons(tags: Iterable[Tag]) -> set[Python]:
    """Find the minor versions that the wheel tags name."""
    return {
        Python(int(match[1]), bool(re.fullmatch(r"cp3\d+t", tag.abi)))
        for tag in tags
        if (match := re.fullmatch(r"(?:cp|py)3(\d+)", tag.interpreter))
    }


def claimed_pythons(metadata: str, files: Iterable[File]) -> list[Python]:
    """List the Pythons that a classifier or a wheel tag names, and the floor of `Requires-Python`."""
    parsed = parse_metadata(metadata)
    claimed = {*classified_pythons(parsed.classifiers), *tagged_pythons(_tags(files))}
    floor = next((minor for minor in _MINORS if Python(minor).admitted_by(parsed.requires_python)), 0)
    return sorted({*claimed, Python(floor)} if floor else claimed)


def system_of(classifier: str) -> str | None:
    """Read a classifier as `linux`, `macos`, `windows`, `posix` or `any`. None for any other classifier."""
    fitting = (
        name
        for name, text in _SYSTEM_PATTERNS.items()
        if re.fullmatch(SYSTEM_PREFIX + f"({text})", classifier)
    )
    return next(fitting, None)


def classified_systems(classifiers: Iterable[str]) -> dict[str, str]:
    """Map each system that the classifiers claim to the most specific classifier that does. POSIX claims Linux."""
    claimed: dict[str, str] = {}
    for classifier in sorted(classifiers, key=lambda text: system_of(text) != "any"):
        if name := system_of(classifier):
            claimed |= dict.fromkeys(_SYSTEM_GROUPS.get(name, (name,)), classifier)
    return claimed


def tagged_systems(tags: Iterable[Tag]) -> set[str]:
    """Find the systems that the wheel tags are for, on any machine or C library."""
    platforms = {tag.platform for tag in tags}
    return {
        system
        for system, pattern in _PLATFORM_TAGS.items()
        if "any" in platforms or any(re.match(pattern, platform) for platform in platforms)
    }


def tagged_platforms(tags: Iterable[Tag]) -> list[Platform]:
    """List the platforms that have a wheel of their own."""
    names = {tag.platform for tag in tags}
    return [platform for platform in PLATFORMS if names.intersection(platform.tags(baseline=False))]


def claimed_platforms(metadata: str, files: Iterable[File]) -> list[Platform]:
    """List the platforms that a classifier or a wheel tag names. A pure package that names none claims all."""
    named, tags = classified_systems(parse_metadata(metadata).classifiers), _tags(files)
    if all(tag.platform == "any" for tag in tags):
        return [platform for platform in PLATFORMS if platform.system in (named or SYSTEM_NAMES)]
    shipped = tagged_platforms(tags)
    unshipped = named.keys() - {platform.system for platform in shipped}
    return sorted({*shipped, *map(Platform.parse, unshipped)})


def classified_cuda_majors(classifiers: Iterable[str]) -> list[int]:
    """List the major versions of CUDA that the classifiers name. They skip some minor versions."""
    matches = (re.search(r":: (\d+)[\d.]*$", text) for text in classifiers if text.startswith(CUDA_PREFIX))
    return sorted({int(match[1]) for match in matches if match})


def _tags(files: Iterable[File]) -> set[Tag]:
    return {tag for file in files for tag in file.tags}
