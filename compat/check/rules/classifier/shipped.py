"""Checks that the wheels which exist cover what is claimed."""

import re
from collections import defaultdict
from collections.abc import Iterator

from compat.check import registry
from compat.check.claims import Claims, texts
from compat.check.context import CheckContext
from compat.evidence.findings import Finding, Severity
from compat.model.claims import (
    PYTHON_PREFIX,
    tagged_systems,
)
from compat.model.targets import PLATFORMS, SYSTEM_NAMES, Python
from compat.util.wording import listed

_FREE_THREADING = f"{PYTHON_PREFIX}Free Threading"
_EXTENSION = re.compile(r"(.+)\.(?:cpython-|cp)3(\d+)(t?)m?-[\w-]+\.(?:so|pyd)")
_ANY_PYTHON = (".so", ".abi3.so", ".pyd", ".py")


def check(context: CheckContext, claims: Claims) -> Iterator[Finding]:
    yield from _wrong_tags(context)
    if claims.is_full_release:
        for rule in (_no_wheel, _unclaimed_without_wheel, _no_system, _gaps, _free_threading):
            yield from rule(claims)


def _consequence(claims: Claims) -> str:
    return "so an install there builds from source" if claims.has_sdist else "and there is no sdist"


def _severity(claims: Claims) -> Severity:
    return "warning" if claims.has_sdist else "error"


def _no_wheel(claims: Claims) -> Iterator[Finding]:
    if lacking := [
        python for python in claims.pythons if claims.admits(python) and not claims.tags_for(python)
    ]:
        yield registry.CLASSIFIER_NO_WHEEL.finding(
            severity=_severity(claims),
            message=f"The package claims Python {listed(lacking)}, but no wheel is for it, {_consequence(claims)}.",
            fix="Build the wheels, or drop the claim from the classifiers and Requires-Python.",
            symbols=tuple(f"{PYTHON_PREFIX}{python}" for python in lacking if python in claims.classified),
            sites=claims.sites(lacking),
            pythons=texts(lacking),
        )


def _unclaimed_without_wheel(claims: Claims) -> Iterator[Finding]:
    if lacking := [p for p in claims.admitted if p not in claims.pythons and not claims.tags_for(p)]:
        yield registry.CLASSIFIER_ADMITTED_PYTHON.finding(
            severity="note" if claims.has_sdist else "warning",
            message=f"Nothing excludes Python {listed(lacking)}, but no wheel is for it, {_consequence(claims)}.",
            fix="Build the wheels, or say in Requires-Python that they are not supported.",
            sites=tuple(claims.metadata.sites("Requires-Python")) or (claims.metadata.path,),
            pythons=texts(lacking),
        )


def _no_system(claims: Claims) -> Iterator[Finding]:
    if lacking := sorted(claims.classified_systems.keys() - tagged_systems(claims.tags)):
        classifiers = sorted({claims.classified_systems[system] for system in lacking})
        yield registry.CLASSIFIER_NO_WHEEL.finding(
            severity=_severity(claims),
            message=f"Classifiers claim {listed(SYSTEM_NAMES[system] for system in lacking)}, "
            f"but no wheel is for it, {_consequence(claims)}.",
            fix="Build the wheels, or name only the systems that have them.",
            symbols=tuple(classifiers),
            sites=tuple(site for text in classifiers for site in claims.metadata.sites("Classifier", text)),
            platforms=tuple(lacking),
        )


def _gaps(claims: Claims) -> Iterator[Finding]:
    """Report each Python that has wheels, but not on every platform that other Pythons have them on."""
    pythons = [python for python in claims.pythons if claims.admits(python) and claims.tags_for(python)]
    shipped = [platform for platform in PLATFORMS if any(claims.is_shipped(p, platform) for p in pythons)]
    groups: defaultdict[tuple[Severity, tuple[str, ...]], list[Python]] = defaultdict(list)
    for python in pythons:
        systems = tagged_systems(claims.tags_for(python))
        lacking = [platform for platform in shipped if not claims.is_shipped(python, platform)]
        # One machine less is common, and so is trying free threading on one system first.
        serious = [
            platform for platform in lacking if platform.system not in systems and not python.free_threaded
        ]
        if serious:
            groups[_severity(claims), texts(serious)].append(python)
        if mild := [platform for platform in lacking if platform not in serious]:
            groups["note" if claims.has_sdist else "warning", texts(mild)].append(python)
    for (severity, platforms), group in groups.items():
        yield registry.CLASSIFIER_PLATFORM_GAP.finding(
            severity=severity,
            message=f"There are wheels for Python {listed(group)}, but none for {listed(platforms)}, "
            f"{_consequence(claims)}.",
            fix="Build the missing wheels, or drop that Python.",
            symbols=tuple(sorted({str(tag) for python in group for tag in claims.tags_for(python)})),
            sites=claims.sites(group),
            pythons=texts(group),
            platforms=platforms,
        )


def _free_threading(claims: Claims) -> Iterator[Finding]:
    classifiers = [text for text in claims.metadata.classifiers if text.startswith(_FREE_THREADING)]
    tagged = [python for python in claims.pythons if python.free_threaded]
    possible = [Python(python.minor, True) for python in claims.pythons if python.minor >= 13]
    if classifiers and not claims.is_pure and not tagged and not any(map(claims.tags_for, possible)):
        yield registry.CLASSIFIER_FREE_THREADING.finding(
            severity=_severity(claims),
            message=f"A classifier claims free threading, but no wheel is for it, {_consequence(claims)}. "
            "A free-threaded Python takes no abi3 wheel.",
            fix="Build wheels with a tag such as cp314t, or remove the classifier.",
            symbols=tuple(classifiers),
            sites=tuple(site for text in classifiers for site in claims.metadata.sites("Classifier", text)),
            pythons=texts(possible),
        )
    elif tagged and not classifiers:
        yield registry.CLASSIFIER_FREE_THREADING.finding(
            severity="warning" if claims.classified else "note",
            message=f"There are wheels for Python {listed(tagged)}, and no classifier claims free threading.",
            fix=f"Add '{_FREE_THREADING}', or one of the classifiers below it.",
            symbols=(_FREE_THREADING,),
            sites=(claims.metadata.path,),
            pythons=texts(tagged),
        )


def _wrong_tags(context: CheckContext) -> Iterator[Finding]:
    """Report extension modules that are built for another Python than their wheel installs on.

    It is only a warning, since such a file may be an optional speed-up, or be loaded by its path.
    """
    for selected in context.wheels:
        if context.subject.source and any(tag.platform != "any" for tag in selected.wheel.file.tags):
            continue  # it was built here, and stands for the wheels of other Pythons
        names = selected.wheel.names
        built: defaultdict[str, dict[Python, str]] = defaultdict(dict)
        for match in filter(None, map(_EXTENSION.fullmatch, names)):
            if not any(match[1] + suffix in names for suffix in _ANY_PYTHON):
                built[match[1]][Python(int(match[2]), bool(match[3]))] = match[0]
        pythons = sorted({target.python for target in selected.targets})
        if lacking := [python for python in pythons if any(python not in files for files in built.values())]:
            sites = [name for files in built.values() if set(lacking) - set(files) for name in files.values()]
            yield registry.CLASSIFIER_WRONG_TAG.finding(
                severity="warning",
                message=f"{selected.wheel.file.filename} installs on Python {listed(lacking)}, "
                f"which cannot import {listed(sites, 2)}.",
                fix="Tag the wheel for the Python that its extensions were built for.",
                sites=tuple(sites),
                pythons=texts(lacking),
            )
