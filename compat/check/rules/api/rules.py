"""Reports the attributes, calls and subclasses that do not fit an admitted release of a dependency."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from packaging.version import Version

from compat.analysis.interfaces.demands import Demand
from compat.analysis.interfaces.faults import Fault, FaultKind
from compat.analysis.usage.conditions import Conditions
from compat.analysis.usage.program import Program, SourceFile
from compat.analysis.usage.reach import DEPENDENCY_TESTS, FailingUse, Level, Reach
from compat.analysis.usage.records import Term, Use
from compat.check import registry
from compat.check.context import CheckContext
from compat.check.registry import Rule
from compat.check.rules.api.faults import early_overrides, real_faults
from compat.check.shared.grouping import UseGroup, UseGrouper, in_order
from compat.check.shared.lookups import ReleaseLookup, lookups
from compat.check.shared.needed_names import Demands, NeededNames
from compat.check.shared.release_guards import FailingReleases, ReleaseGuards
from compat.evidence.findings import Finding, Unknown
from compat.model.metadata import Dependency
from compat.util.wording import plural

_KINDS: dict[FaultKind, tuple[Rule, str]] = {
    "attribute": (registry.API_MISSING_ATTRIBUTE, "{releases} {lack} {names}."),
    "unlisted": (
        registry.API_MISSING_ATTRIBUTE,
        "{releases} may lack {names}: other releases declare it, and these do not.",
    ),
    "starred": (registry.API_MISSING_ATTRIBUTE, "{releases} {lack} {names}, which `import *` is to supply."),
    "member": (registry.API_MISSING_MEMBER, "{releases} {lack} {names}."),
    "keyword": (registry.API_UNKNOWN_KEYWORD, "In {releases}, the keyword {argument} is unknown to {names}."),
    "missing": (
        registry.API_MISSING_ARGUMENT,
        "In {releases}, the argument {argument} is required by {names}, and is not passed.",
    ),
    "surplus": (
        registry.API_SURPLUS_ARGUMENT,
        "In {releases}, {names} cannot take {argument}.",
    ),
    "override": (
        registry.API_OVERRIDE,
        "In {releases}, calls of {names} pass other arguments than an override takes ({argument}).",
    ),
    "abstract": (registry.API_ABSTRACT_METHOD, "In {releases}, a subclass has to define {names}."),
    "order": (
        registry.API_BASE_ORDER,
        "In {releases}, {names} calls the next base class, and a subclass lists none after it.",
    ),
}


class _GroupKey(NamedTuple):
    kind: FaultKind
    argument: str
    level: Level
    dependency: Dependency


_FailingUse = tuple[_GroupKey, str, str]


def check(context: CheckContext, *, suspects: bool = False) -> Iterator[Finding]:
    for name, found in lookups(context).by_project.items():
        unknowns = list(_unknowns(context, name, found))
        for unknown in unknowns:
            context.record_unknown(unknown)
        read = {lookup.release for lookup in found}
        groups = _failures(found, real_faults(found, suspects=suspects)).groups()
        yield from (_finding(context, key, group, read, unknowns) for key, group in groups)


def _unknowns(context: CheckContext, name: str, found: Sequence[ReleaseLookup]) -> Iterator[Unknown]:
    """Count the attributes that were looked up, and yield those of modules that could not be decided."""
    unknown: defaultdict[str, UseGroup] = defaultdict(UseGroup)
    reasons: dict[str, str] = {}
    looked_up = set()
    last: dict[Version, Demands] = {}
    for lookup in found:
        if last.get(lookup.release) == lookup.needed.demands:  # as for most targets
            continue
        last[lookup.release] = lookup.needed.demands
        for demand, sites in lookup.needed.demands.items():
            described = lookup.descriptions.get(demand.question)
            if described is None or described.state == "unfollowed" or described.remaining >= demand.steps:
                continue
            looked_up.add(described.symbol)
            if described.state == "unknown" and not described.receiver:
                reasons.setdefault(described.symbol, described.reason)
                for file, use in sites:
                    if not lookup.needed.is_imported(described.symbol, file, use):
                        unknown[described.symbol].add(described.symbol, file.site(use), (), lookup.release)
    context.count_names(len(looked_up))
    for symbol, group in unknown.items():
        releases, at = tuple(map(str, sorted(group.releases))), in_order(group.sites)
        yield Unknown(symbol=symbol, dependency=name, releases=releases, sites=at, reason=reasons[symbol])


def _failures(
    found: Sequence[ReleaseLookup], real: Mapping[Version, Mapping[Demand, list[Fault]]]
) -> UseGrouper[_GroupKey]:
    grouper: UseGrouper[_GroupKey] = UseGrouper()
    guards: ReleaseGuards[_FailingUse] = ReleaseGuards()
    overrides = early_overrides(found) if real else {}

    def working(demand: Demand) -> set[Version]:
        return {one.release for one in found if demand not in real.get(one.release, {})}

    for lookup in found:
        needed = lookup.needed
        faults = {d: own for d, own in real.get(lookup.release, {}).items() if d in needed.demands}
        if faults:
            lacking = [need for need, answer in lookup.answers.items() if answer.state == "absent"]
            sites = frozenset((demand, len(needed.demands[demand])) for demand in faults)
            early = overrides.get(lookup.release, ())
            unused = {(file, use.place.within) for one in early for file, use in needed.demands.get(one, ())}
            find = functools.partial(_failing_uses, needed, faults, unused, working)
            for key, symbol, site in guards.failing(lookup, lacking, sites, find):
                grouper.add(key, symbol, site, lookup.targets, lookup.release)
    return grouper


def _failing_uses(
    needed: NeededNames,
    faults: Mapping[Demand, list[Fault]],
    unused: set[tuple[SourceFile, tuple[str, ...]]],
    working: Callable[[Demand], set[Version]],
    conditions: Conditions,
) -> Iterator[_FailingUse]:
    """`unused` are the methods that override nothing yet. Their call of `super()` for the same method counts."""
    reaches: dict[type[Exception], Reach] = {
        exception: Reach(conditions, FailingUse(exception, DEPENDENCY_TESTS))
        for exception in (AttributeError, NameError, TypeError)
    }
    for demand, fault in ((demand, fault) for demand, own in faults.items() for fault in own):
        is_idle = _is_supplied(needed.program, fault) or _is_marker(needed.program, demand, fault)
        for file, use in () if is_idle else needed.demands[demand]:
            level = reaches[fault.exception].level(file, use.place)
            if needed.dependency.extras or not fault.is_proved or use.among > 1:
                level = min(level, Level.BRANCH)
            if (file, use.place.within) in unused and not fault.symbol.endswith(f".{use.place.within[-1]}"):
                level = min(level, Level.GUARDED)
            if fault.kind == "member" and (
                any(_tests_for(guard, fault) for guard in use.place.guards)
                or (not fault.is_proved and _tells_releases_apart(conditions, file, use, working(demand)))
                or _is_passed_on(needed, demand, file, use)
            ):
                level = min(level, Level.GUARDED)
            if level > Level.NEVER and _is_reported_here(needed, fault, file, use):
                key = _GroupKey(fault.kind, fault.argument, level, needed.dependency)
                yield key, fault.symbol, file.site(use)


def _tests_for(guard: Term, fault: Fault) -> bool:
    """Whether the guard asks for the member, as `hasattr(dep.Class, "member")` and `getattr` with a default do."""
    is_test = (
        guard.kind in ("has", "string") and guard.text.rpartition(".")[2] == fault.symbol.rpartition(".")[2]
    )
    return is_test or any(_tests_for(part, fault) for part in guard.parts)


def _tells_releases_apart(
    conditions: Conditions, file: SourceFile, use: Use, working: Iterable[Version]
) -> bool:
    """Whether the use's function has a test that parts this release from all on which the use works.

    Its annotations may then fit just one side.
    """
    near = (other for other in file.scan.uses if use.place.within and other.place.within == use.place.within)
    guards = {guard for other in near for guard in other.place.guards}.difference(use.place.guards)
    decided = {guard: holds for guard in guards if isinstance(holds := conditions.holds(guard), bool)}
    others = [conditions.on_release(version) for version in working] if decided else []
    return bool(others) and any(
        all(one.holds(guard) is (not holds) for one in others) for guard, holds in decided.items()
    )


def _is_passed_on(needed: NeededNames, demand: Demand, file: SourceFile, use: Use) -> bool:
    """Whether it is `Base.m` inside an override of `m`, which a base without that method never calls."""
    hooks = demand.question._replace(aspect="hooks")
    overrides = (site for other, sites in needed.demands.items() if other.question == hooks for site in sites)
    return use.place.within[-1:] == use.attributes[-1:] and any(
        (at, method.place.within) == (file, use.place.within) for at, method in overrides
    )


def _is_supplied(program: Program, fault: Fault) -> bool:
    """Whether the subject itself writes the name into the dependency."""
    is_member_set = fault.kind == "member" and f".{fault.symbol.rpartition('.')[2]}" in program.defined
    return is_member_set or program.assigns(fault.symbol)


def _is_marker(program: Program, demand: Demand, fault: Fault) -> bool:
    """Whether an abstract subclass is empty and never called. Such a class is for annotations."""
    if fault.kind != "abstract" or not demand.subclass or demand.subclass.defines:
        return False
    name = demand.subclass.name.rpartition(".")[2]
    return not any(str(use.need).endswith(f".{name}") for _, use in program.uses("call"))


def _is_reported_here(needed: NeededNames, fault: Fault, file: SourceFile, use: Use) -> bool:
    """Leave out what `import` reports, a member that one type of a union lacks, and a call of a replaced method."""
    if use.kind == "call" and len(use.attributes) > 1 and str(use.need) in file.scan.defined:
        return False
    if fault.kind in ("attribute", "unlisted"):
        return not needed.is_imported(fault.symbol, file, use)
    return fault.kind != "member" or use.among == 1


def _finding(
    context: CheckContext, key: _GroupKey, group: UseGroup, read: set[Version], unknowns: list[Unknown]
) -> Finding:
    rule, template = _KINDS[key.kind]
    releases = FailingReleases(key.dependency, group, read, unknowns)
    argument = f"`{key.argument}`"
    if key.kind == "surplus" and not key.argument.isdigit():
        template = "In {releases}, {names} gets {argument} twice: by position and by name."
    elif key.argument.isdigit():
        argument = plural(int(key.argument), "positional argument")
    message = template.format(releases=releases, lack=releases.lack, names=group.names, argument=argument)
    finding = group.finding(
        rule,
        key.level,
        message + releases.caveats(key.level),
        releases.fix(context, "use"),
        among=context.targets,
        dependency=key.dependency.name,
    )
    return finding.model_copy(update={"argument": key.argument or None})
