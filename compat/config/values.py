"""The values of axes, normalised so that every spelling of one gives the same cell."""

import re

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from compat.errors import did_you_mean
from compat.redact import split_credentials
from compat.targets import Platform, Python

KEYWORDS = ("lowest", "latest", "all")
FIXED_AXES = ("python", "os", "backend", "extras")
OLDEST_PYTHON = Python(8)
NO_EXTRAS = "none"


def python(text: str) -> str:
    if text.strip().lower() == "claimed":
        return "claimed"
    parsed = Python.parse(text)
    if parsed < OLDEST_PYTHON:
        raise ValueError(f"Python {parsed} is too old: cells need {OLDEST_PYTHON} or later.")
    return str(parsed)


def platform(text: str) -> str:
    return str(Platform.parse(text))


def backend(text: str) -> str:
    name = text.strip().lower()
    if not re.fullmatch(r"cpu|cuda|cu\d{2,3}", name):
        raise ValueError(f"'{text}' is not a torch backend. Use cpu, cuda, or a CUDA version such as cu128.")
    return name


def project_name(text: str) -> str:
    try:
        return canonicalize_name(text.strip(), validate=True)
    except InvalidName:
        raise ValueError(f"'{text}' is not a package name.") from None


def extras(text: str) -> str:
    """A set of extras, written `a+b`, or `none`."""
    names = {project_name(name) for name in re.split(r"[+,\s]+", text) if name} - {NO_EXTRAS}
    return "+".join(sorted(names)) or NO_EXTRAS


def is_location(text: str) -> bool:
    """Whether the text is a path or a URL, and not a version or a requirement."""
    return bool(re.search(r"[/\\]|^\.{1,2}$|^git[+@]|\.(whl|zip|tar\.gz)$", text))


def pin(text: str) -> str:
    """A dependency's value: a keyword, a version, a specifier, a path or a git URL."""
    text = text.strip()
    if text.lower() in KEYWORDS:
        return text.lower()
    if is_location(text):
        return text
    bare = text.removeprefix("==").strip()
    try:
        return str(Version(bare))
    except InvalidVersion:
        pass
    try:
        if text:
            return str(SpecifierSet(f"=={bare}" if re.fullmatch(r"[\d.]+\*", bare) else text))
    except InvalidSpecifier:
        pass
    hint = f" {did_you_mean(text, KEYWORDS)}" if text.isalpha() else ""
    raise ValueError(
        f"'{text}' is not a version, a specifier, lowest, latest, all, a path or a git URL.{hint}"
    )


def label(value: str) -> str:
    """A value as it is shown and stored: without the credentials that a URL may hold."""
    return split_credentials(value)[0] if "://" in value else value


def axis_name(text: str) -> str:
    return text.lower() if text.lower() in FIXED_AXES else project_name(text)


def axis_value(axis: str, text: str) -> str:
    return {"python": python, "os": platform, "backend": backend, "extras": extras}.get(axis, pin)(text)


def requirement(text: str) -> str:
    try:
        parsed = Requirement(text)
    except InvalidRequirement:
        raise ValueError(f"'{text}' is not a requirement. Write it like 'numpy>=2,<3', in quotes.") from None
    parsed.name = canonicalize_name(parsed.name)
    return str(parsed)


def specifier(text: str) -> str:
    """A range of versions. A bare version means that one."""
    try:
        return str(SpecifierSet(f"=={text}" if text[:1].isdigit() else text))
    except InvalidSpecifier:
        raise ValueError(f"'{text}' is not a version or a specifier such as '>=2,<3'.") from None


def import_name(text: str) -> str:
    module, colon, name = text.strip().partition(":")
    if not all(part.isidentifier() for part in [*module.split("."), *(name.split(".") if colon else [])]):
        raise ValueError(f"'{text}' is not an import. Write 'package.module' or 'package.module:name'.")
    return text.strip()


def size(text: str) -> int:
    """Bytes, from `500MB`, `20 GB` and the like."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([kmgt]?)i?b?", text.strip().lower())
    if not match:
        raise ValueError(f"'{text}' is not a size. Write it like 500MB or 20GB.")
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))
