"""Works out true ranges: for each dependency that was read, the part of its range that is not ruled out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compat.check import registry
from compat.check.context import CheckContext, ReleaseScope, undeclared
from compat.check.registry import Rule
from compat.evidence.findings import DependencyRange, Finding, ReleaseStatus
from compat.index.archive import described_files
from compat.model import specifiers
from compat.model.metadata import Dependency
from compat.model.targets import Target
from compat.util.wording import listed, spans

_MOST_NAMED = 3


@dataclass(kw_only=True)
class _DeclaredRange:
    """One declared range of a dependency and its releases, over all the targets for which it is declared."""

    dependency: Dependency
    targets: set[Target] = field(default_factory=set)
    in_scope: set[Version] = field(default_factory=set)
    with_wheel: set[Version] = field(default_factory=set)


def true_ranges(
    context: CheckContext,
    findings: Sequence[Finding],
    beyond: tuple[CheckContext, Sequence[Finding]] | None = None,
) -> Iterator[DependencyRange]:
    """Work out the true range for each declared one, from the findings.

    `beyond` is the context in which the releases outside the declared ranges were read, and its findings.
    """
    outer = _declared_ranges(beyond[0]) if beyond else {}
    for key, declared in sorted(_declared_ranges(context).items()):
        dependency = declared.dependency
        files = list(described_files(context.index, dependency.name)) if declared.in_scope else []
        admitted = ReleaseScope(pre=context.scope.pre).releases(dependency, files)
        known = ReleaseScope(pre=context.scope.pre).releases(undeclared(dependency.name), files)
        inside = dict.fromkeys(admitted, "not-read") | _statuses(context, declared, findings)
        outside = _statuses(beyond[0], outer[key], beyond[1]) if beyond and key in outer else {}
        # A release without a wheel moves no bound. One that was left out on request stays in.
        usable = {
            v: inside[v] != "ruled-out"
            for v in inside
            if v in declared.with_wheel or v not in declared.in_scope
        }
        if not declared.with_wheel and not outside:
            continue
        wider = usable | {v: status != "ruled-out" for v, status in outside.items() if status != "not-read"}
        everything = dict.fromkeys([*known, *outside], "not-admitted") | inside
        yield DependencyRange(
            dependency=dependency.name,
            declared=key[1],
            not_ruled_out=specifiers.narrowed(dependency.specifier, usable) if usable else key[1],
            releases={str(version): everything[version] for version in sorted(everything)},
            pythons=tuple(map(str, sorted({target.python for target in declared.targets}))),
            required=not dependency.extras,
            beyond={str(version): outside[version] for version in sorted(outside)},
            widest=_widest(wider, list(everything)) if outside else None,
        )


def unread(context: CheckContext, not_read: Rule) -> Iterator[Finding]:
    """Report which admitted releases were not read, and why."""
    if sampled := sorted(context.log.sampled):
        yield registry.IMPORT_SAMPLED.finding(
            severity="note",
            message=f"Of the optional {listed(sampled)}, only the newest admitted release was read.",
            fix="Name their extras with --extras, or pass --extras all.",
            symbols=tuple(sampled),
        )
    lacking: defaultdict[str, set[Version]] = defaultdict(set)
    read: defaultdict[str, set[Version]] = defaultdict(set)
    for (name, _), declared in _declared_ranges(context).items():
        lacking[name] |= declared.in_scope
        read[name] |= declared.with_wheel
    required = {dependency.name for dependency, _ in context.log.candidates if not dependency.extras}
    for name, in_scope in sorted(lacking.items()):
        public = {version.public for version in read[name]}
        if versions := {version for version in in_scope if version.public not in public}:
            yield not_read.finding(
                severity="note" if read[name] or name not in required else "warning",
                message=f"{name} {spans(versions, in_scope)}: not read, since no wheel fits the targets.",
                dependency=name,
                releases=tuple(map(str, sorted(versions))),
            )
    without = [name for name in sorted(lacking) if not lacking[name] and context.scope.includes(name)]
    yield from _without_releases(context, not_read, without, required)


def _without_releases(
    context: CheckContext, not_read: Rule, names: list[str], required: set[str]
) -> Iterator[Finding]:
    """Report each dependency that has no release to read. Many optional ones share a finding."""
    reason = (
        f"not read, since no release is {'admitted and asked for' if context.scope.deps else 'admitted'}."
    )
    if len(optional := [name for name in names if name not in required]) > _MOST_NAMED:
        message = f"The optional {listed(optional, _MOST_NAMED)}: {reason}"
        yield not_read.finding(severity="warning", message=message, symbols=tuple(optional))
        names = [name for name in names if name in required]
    for name in names:
        yield not_read.finding(severity="warning", message=f"{name}: {reason}", dependency=name)


def _declared_ranges(context: CheckContext) -> dict[tuple[str, str], _DeclaredRange]:
    found: dict[tuple[str, str], _DeclaredRange] = {}
    for (dependency, target), wheels in context.log.candidates.items():
        key = dependency.name, specifiers.written(dependency.specifier)
        declared = found.setdefault(key, _DeclaredRange(dependency=dependency))
        declared.targets.add(target)
        declared.in_scope.update(wheels)
        declared.with_wheel.update(version for version, file in wheels.items() if file)
    return found


def _statuses(
    context: CheckContext, declared: _DeclaredRange, findings: Sequence[Finding]
) -> dict[Version, ReleaseStatus]:
    name = declared.dependency.name
    pythons = {str(target.python) for target in declared.targets}
    platforms = {str(target.platform) for target in declared.targets}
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
        for unknown in context.log.unknowns
        if unknown.dependency == name
        for release in unknown.releases
    }

    def status(version: Version) -> ReleaseStatus:
        if str(version) in failing:
            return "ruled-out"
        if version not in declared.with_wheel or (name, version) not in context.log.checked:
            return "not-read"
        if str(version) in warned:
            return "warned"
        return "unknown" if str(version) in doubtful else "ok"

    return {version: status(version) for version in declared.in_scope}


def _widest(usable: dict[Version, bool], known: Sequence[Version]) -> str | None:
    """Write the widest range of usable releases, reaching no further than those that were read."""
    if not usable:
        return None
    later = [version for version in known if Version(version.public) > max(usable)]
    bounds = SpecifierSet(f">={min(usable).public}" + (f",<{min(later).public}" if later else ""))
    return specifiers.narrowed(bounds, usable)
