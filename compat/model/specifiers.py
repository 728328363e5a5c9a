"""Narrows a declared range to the releases that are not ruled out, and writes it as people do."""

import itertools
from collections.abc import Iterable, Mapping

from packaging.specifiers import Specifier, SpecifierSet
from packaging.version import InvalidVersion, Version

_ORDER = {"==": 0, "===": 0, "~=": 0, ">=": 0, ">": 0, "<": 1, "<=": 1, "!=": 2}


def written(clauses: Iterable[Specifier]) -> str:
    """Write a range in the usual order: the floor, the cap, then the exclusions."""

    def position(clause: Specifier) -> tuple[int, Version, str]:
        try:
            return _ORDER[clause.operator], Version(clause.version.removesuffix(".*")), str(clause)
        except InvalidVersion:
            return _ORDER[clause.operator], Version("0"), str(clause)

    return ",".join(map(str, sorted(set(clauses), key=position)))


def narrowed(declared: SpecifierSet, usable: Mapping[Version, bool]) -> str | None:
    """Write the range that keeps the usable releases and drops the others, or None when none is usable.

    Bad releases at either end move the floor or the cap, so a bad newest release also rules out later ones.
    """
    good = sorted(version for version in usable if usable[version])
    if not good:
        return None
    clauses = list(declared)
    bad = sorted(version for version in usable if not usable[version])
    if not bad:
        return written(declared)
    if all(Version(version.public) in bad for version in good):  # `!=2.0` would exclude `2.0+cpu` too
        return f"=={good[-1]}"
    floor, last = Version(good[0].public), Version(good[-1].public)
    if any(version < floor for version in bad):
        clauses = [c for c in clauses if c.operator not in (">=", ">")] + [Specifier(f">={floor}")]
    if cap := next((Version(v.public) for v in bad if Version(v.public) > last), None):
        exclusive = Specifier(f"<{cap}")  # which leaves out the pre-releases of the cap too
        clauses = [c for c in clauses if c.operator not in ("<", "<=")]
        clauses.append(exclusive if exclusive.contains(last, prereleases=True) else Specifier(f"<={last}"))
    bounds = SpecifierSet(c for c in clauses if c.operator != "!=")
    clauses = [c for c in clauses if c.operator != "!=" or _may_matter(c, bounds)]
    left = [version for version in bad if SpecifierSet(clauses).contains(version, prereleases=True)]
    return written([*clauses, *_holes(left, good)])


def _may_matter(hole: Specifier, bounds: SpecifierSet) -> bool:
    return hole.version.endswith("*") or bounds.contains(hole.version, prereleases=True)


def _holes(bad: list[Version], good: list[Version]) -> list[Specifier]:
    """Exclude the bad releases, with `!=2.3.*` where several of a series are bad and none is good."""
    holes = []
    for series, group in itertools.groupby(bad, key=_series):
        versions, whole = list(group), Specifier(f"!={series}.*")
        if len({v.public for v in versions}) > 1 and all(whole.contains(v, prereleases=True) for v in good):
            holes.append(whole)
        else:
            holes += [
                Specifier(f"!={v}") for v in versions if not v.local or Version(v.public) not in versions
            ]
    return holes


def _series(version: Version) -> str:
    series = f"{version.major}.{version.minor}"
    return f"{version.epoch}!{series}" if version.epoch else series


def tightened(declared: Iterable[Specifier], added: Iterable[Specifier]) -> str:
    """Write a range with more clauses, leaving out the bounds and exclusions that they make needless."""
    clauses, added = set(declared), set(added)
    for operators, tightest in (((">=", ">"), max), (("<", "<="), min)):
        if bounds := [clause for clause in added if clause.operator in operators]:
            added -= set(bounds)
            clauses = {clause for clause in clauses if clause.operator not in operators}
            clauses.add(tightest(bounds, key=lambda clause: (Version(clause.version), clause.operator)))
    within = SpecifierSet(clause for clause in clauses if clause.operator != "!=")
    return written(c for c in clauses | added if c.operator != "!=" or _may_matter(c, within))
