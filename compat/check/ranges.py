"""True ranges: for each dependency that was read, the declared range beside what is not ruled out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compat.check.context import CheckContext, ReleaseScope, undeclared
from compat.evidence.findings import DependencyRange, Finding, ReleaseStatus
from compat.model import specifiers
from compat.model.metadata import Dependency
from compat.model.targets import Target
from compat.util.wording import listed, spans


@dataclass(kw_only=True)
class _Offer:
    """What one declared range offered, over all the targets for which it is declared."""

    dependency: Dependency
    targets: set[Target] = field(default_factory=set)
    in_scope: set[Version] = field(default_factory=set)
    with_wheel: set[Version] = field(default_factory=set)


def true_ranges(
    audit: CheckContext,
    findings: Sequence[Finding],
    beyond: tuple[CheckContext, Sequence[Finding]] | None = None,
) -> Iterator[DependencyRange]:
    """With `beyond`: the audit of the releases that are not admitted, and what it found."""
    outer = _offers(beyond[0]) if beyond else {}
    for key, offer in sorted(_offers(audit).items()):
        dependency, files = (
            offer.dependency,
            audit.index.files(offer.dependency.name) if offer.in_scope else [],
        )
        admitted = ReleaseScope(pre=audit.scope.pre).releases(dependency, files)
        known = ReleaseScope(pre=audit.scope.pre).releases(undeclared(dependency.name), files)
        inside = dict.fromkeys(admitted, "not-read") | _statuses(audit, offer, findings)
        outside = _statuses(beyond[0], outer[key], beyond[1]) if beyond and key in outer else {}
        # A release without a wheel moves no bound. One that was left out on request stays in.
        usable = {
            v: inside[v] != "ruled-out" for v in inside if v in offer.with_wheel or v not in offer.in_scope
        }
        if not offer.with_wheel and not outside:
            continue
        wider = usable | {v: status != "ruled-out" for v, status in outside.items() if status != "not-read"}
        everything = dict.fromkeys([*known, *outside], "not-admitted") | inside
        yield DependencyRange(
            dependency=dependency.name,
            declared=key[1],
            not_ruled_out=specifiers.narrowed(dependency.specifier, usable) if usable else key[1],
            releases={str(version): everything[version] for version in sorted(everything)},
            pythons=tuple(map(str, sorted({target.python for target in offer.targets}))),
            required=not dependency.extras,
            beyond={str(version): outside[version] for version in sorted(outside)},
            widest=_widest(wider, list(everything)) if outside else None,
        )


def unread(audit: CheckContext, family: str) -> Iterator[Finding]:
    """Says which admitted releases were not read, and why."""
    if sampled := sorted(audit.ledger.sampled):
        yield Finding(
            rule="import/sampled",
            severity="note",
            message=f"Of the optional {listed(sampled)}, only the newest admitted release was read.",
            fix="Name their extras with --extras, or pass --extras all.",
            symbols=tuple(sampled),
        )
    lacking: defaultdict[str, set[Version]] = defaultdict(set)
    read: defaultdict[str, set[Version]] = defaultdict(set)
    for (name, _), offer in _offers(audit).items():
        lacking[name] |= offer.in_scope
        read[name] |= offer.with_wheel
    for name, offered in sorted(lacking.items()):
        public = {version.public for version in read[name]}
        if versions := {version for version in offered if version.public not in public}:
            yield Finding(
                rule=f"{family}/not-read",
                severity="note",
                message=f"{name} {spans(versions, offered)}: not read, for want of a wheel for the targets checked.",
                dependency=name,
                releases=tuple(map(str, sorted(versions))),
            )
        elif not offered and audit.scope.includes(name):
            yield Finding(
                rule=f"{family}/not-read",
                severity="warning",
                message=f"{name}: not read, since no release is admitted{' and asked for' * bool(audit.scope.deps)}.",
                dependency=name,
            )


def _offers(audit: CheckContext) -> dict[tuple[str, str], _Offer]:
    offers: dict[tuple[str, str], _Offer] = {}
    for (dependency, target), wheels in audit.ledger.offered.items():
        key = dependency.name, specifiers.written(dependency.specifier)
        offer = offers.setdefault(key, _Offer(dependency=dependency))
        offer.targets.add(target)
        offer.in_scope.update(wheels)
        offer.with_wheel.update(version for version, file in wheels.items() if file)
    return offers


def _statuses(
    audit: CheckContext, offer: _Offer, findings: Sequence[Finding]
) -> dict[Version, ReleaseStatus]:
    name = offer.dependency.name
    pythons, platforms = {str(t.python) for t in offer.targets}, {str(t.platform) for t in offer.targets}
    relevant = [
        finding
        for finding in findings
        if finding.dependency == name and finding.waived is None
        if pythons.intersection(finding.pythons or pythons)
        and platforms.intersection(finding.platforms or platforms)
    ]
    failing, warned = (
        {release for finding in relevant if finding.severity == severity for release in finding.releases}
        for severity in ("error", "warning")
    )
    doubtful = {
        release
        for unknown in audit.ledger.unknowns
        if unknown.dependency == name
        for release in unknown.releases
    }

    def status(version: Version) -> ReleaseStatus:
        if str(version) in failing:
            return "ruled-out"
        if version not in offer.with_wheel or (name, version) not in audit.ledger.examined:
            return "not-read"
        if str(version) in warned:
            return "warned"
        return "unknown" if str(version) in doubtful else "ok"

    return {version: status(version) for version in offer.in_scope}


def _widest(usable: dict[Version, bool], known: Sequence[Version]) -> str | None:
    """It reaches no further than what was read."""
    if not usable:
        return None
    later = [version for version in known if Version(version.public) > max(usable)]
    bounds = SpecifierSet(f">={min(usable).public}" + (f",<{min(later).public}" if later else ""))
    return specifiers.narrowed(bounds, usable)
