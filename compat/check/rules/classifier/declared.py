"""Checks what the metadata says, by itself and against the wheel tags."""

import difflib
import re
from collections.abc import Iterator

import trove_classifiers
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from compat.check import registry
from compat.check.claims import Claims, texts
from compat.evidence.findings import Finding
from compat.model.claims import (
    PYTHON_PREFIX,
    SYSTEM_CLASSIFIERS,
    system_of,
    tagged_pythons,
    tagged_systems,
)
from compat.model.metadata import parse_requirement
from compat.model.targets import SYSTEM_NAMES, Python
from compat.util.wording import listed


def check(claims: Claims) -> Iterator[Finding]:
    for rule in (
        _invalid,
        _unparsable,
        _excluded,
        _excluded_tags,
        _unlisted_pythons,
        _unlisted_systems,
        _differing,
    ):
        yield from rule(claims)


def _invalid(claims: Claims) -> Iterator[Finding]:
    for text in dict.fromkeys(claims.metadata.classifiers):
        if text in trove_classifiers.classifiers or text.startswith("Private ::"):
            continue
        replacements = trove_classifiers.deprecated_classifiers.get(text)
        close = replacements or difflib.get_close_matches(text[:200], trove_classifiers.classifiers, n=1)
        yield registry.CLASSIFIER_INVALID.finding(
            severity="error" if replacements is None else "warning",
            message=f"'{text}' is {'not a classifier' if replacements is None else 'deprecated'}, "
            "so the public index refuses an upload with it.",
            fix=f"Use '{close[0]}', or remove it." if close else "Remove it.",
            symbols=(text,),
            sites=tuple(claims.metadata.sites("Classifier", text)),
        )


def _unparsable(claims: Claims) -> Iterator[Finding]:
    metadata = claims.metadata
    fields = [
        ("Requires-Dist", text) for text in metadata.values("Requires-Dist") if not parse_requirement(text)
    ]
    for text in metadata.values("Requires-Python"):
        try:
            SpecifierSet(text)
        except InvalidSpecifier:
            fields.append(("Requires-Python", text))
    for name, text in fields:
        yield registry.CLASSIFIER_BAD_METADATA.finding(
            severity="error",
            message=f"'{name}: {text}' does not parse, so installers ignore it or refuse the wheel.",
            fix="Write it with standard version specifiers, such as >=1.2.",
            symbols=(f"{name}: {text}",),
            sites=tuple(metadata.sites(name, text)),
        )


def _excluded(claims: Claims) -> Iterator[Finding]:
    admitted = claims.metadata.requires_python
    excluded = {
        match[1]: match[0]
        for text in claims.metadata.classifiers
        if (match := re.fullmatch(rf"{PYTHON_PREFIX}([23]\.\d{{1,2}}|2)", text))
        and not any(f"{'2.7' if match[1] == '2' else match[1]}.{patch}" in admitted for patch in (0, 99))
    }
    if excluded:
        sites = [site for text in excluded.values() for site in claims.metadata.sites("Classifier", text)]
        yield registry.CLASSIFIER_EXCLUDED_PYTHON.finding(
            severity="error",
            message=f"Classifiers claim Python {listed(excluded)}, which Requires-Python {admitted} excludes.",
            fix="Remove the classifiers, or widen Requires-Python.",
            symbols=tuple(excluded.values()),
            sites=(*sites, *claims.metadata.sites("Requires-Python")),
            pythons=tuple(excluded),
        )


def _excluded_tags(claims: Claims) -> Iterator[Finding]:
    """Report wheel tags for a Python that `Requires-Python` excludes.

    A tag such as cp38-abi3 is a lower bound, so its wheel is of use on later Pythons and only gives a
    warning.
    """
    for exact in (True, False):
        tagged = {
            tag: python
            for tag in claims.tags
            for python in tagged_pythons([tag])
            if exact == (tag.interpreter.startswith("cp") and not tag.abi.startswith("abi3"))
        }
        if excluded := {tag: python for tag, python in tagged.items() if not claims.admits(python)}:
            pythons = sorted(set(excluded.values()))
            yield registry.CLASSIFIER_EXCLUDED_PYTHON.finding(
                severity="error" if exact else "warning",
                message=f"Wheels are tagged for Python {listed(pythons)}, "
                f"which Requires-Python {claims.metadata.requires_python} excludes.",
                fix="Stop building them, or widen Requires-Python."
                if exact
                else "Raise the tag to the floor.",
                symbols=tuple(sorted(map(str, excluded))),
                sites=tuple(claims.metadata.sites("Requires-Python")),
                pythons=texts(pythons),
            )


def _unlisted_pythons(claims: Claims) -> Iterator[Finding]:
    """Report Pythons without a classifier that a tag or the floor claims, or that lie between two claimed ones."""
    minors = [python.minor for python in claims.pythons]
    between = map(Python, range(min(minors), max(minors) + 1)) if minors else ()
    works = [p for p in between if claims.admits(p) and (not claims.is_full_release or claims.tags_for(p))]
    if unlisted := [python for python in works if python not in claims.classified]:
        yield registry.CLASSIFIER_UNLISTED_PYTHON.finding(
            severity="warning" if claims.classified else "note",
            message=f"Python {listed(unlisted)} can install the package, and no classifier says so.",
            fix="Add the classifiers, or leave the versions out of Requires-Python.",
            symbols=tuple(f"{PYTHON_PREFIX}{python}" for python in unlisted),
            sites=claims.sites(unlisted),
            pythons=texts(unlisted),
        )


def _unlisted_systems(claims: Claims) -> Iterator[Finding]:
    named = claims.classified_systems
    is_posix = "posix" in map(system_of, claims.metadata.classifiers)
    covered = {*named, "macos"} if is_posix else set(named)
    if named and not claims.is_pure and (unlisted := sorted(tagged_systems(claims.tags) - covered)):
        yield registry.CLASSIFIER_UNLISTED_OS.finding(
            severity="warning",
            message=f"There are wheels for {listed(SYSTEM_NAMES[name] for name in unlisted)}, "
            "which the Operating System classifiers leave out.",
            fix="Add the classifiers.",
            symbols=tuple(SYSTEM_CLASSIFIERS[name] for name in unlisted),
            sites=tuple(
                dict.fromkeys(s for text in named.values() for s in claims.metadata.sites("Classifier", text))
            ),
            platforms=tuple(unlisted),
        )


def _differing(claims: Claims) -> Iterator[Finding]:
    for field in ("Requires-Python", "Classifier"):
        kinds = {
            frozenset(
                metadata.values(field) if field == "Classifier" else map(str, metadata.requires_python)
            ): file
            for file, metadata in claims.wheels.items()
        }
        if len(kinds) > 1:
            first, second = list(kinds)[:2]
            yield registry.CLASSIFIER_WHEELS_DIFFER.finding(
                severity="warning",
                message=f"{kinds[first].filename} and {kinds[second].filename} differ in {field}: "
                f"{listed(sorted(first ^ second), 4)}. An index shows those of one wheel for all.",
                fix="Build every wheel from the same metadata.",
                symbols=(field,),
                sites=(claims.metadata.path,),
            )
