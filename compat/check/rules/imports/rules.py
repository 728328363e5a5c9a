"""Reports the imported modules and names that an admitted release of a dependency lacks."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from packaging.version import Version

from compat.analysis.names.answers import look_up_names
from compat.analysis.names.reader import Reader
from compat.analysis.names.verdicts import Answer, ImportPath
from compat.analysis.usage.conditions import Conditions
from compat.analysis.usage.program import SourceFile
from compat.analysis.usage.reach import DEPENDENCY_TESTS, FailingUse, Level, Reach
from compat.analysis.usage.records import Use, parse_import_path
from compat.check import registry
from compat.check.context import CheckContext
from compat.check.registry import Rule
from compat.check.shared.grouping import UseGroup, UseGrouper, in_order
from compat.check.shared.lookups import ReleaseLookup, lookups
from compat.check.shared.needed_names import LISTED, NeededNames
from compat.check.shared.programs import programs, target_groups
from compat.check.shared.release_guards import FailingReleases, ReleaseGuards
from compat.evidence.findings import Finding, Unknown
from compat.model.metadata import Dependency

_GroupKey = tuple[Rule, Level, Dependency]


def check(context: CheckContext) -> Iterator[Finding]:
    for name, found in lookups(context).by_project.items():
        unknowns = list(_unknowns(context, name, found))
        for unknown in unknowns:
            context.record_unknown(unknown)
        seen = {lookup.release for lookup in found}
        yield from (_finding(context, key, group, seen, unknowns) for key, group in _failures(found).groups())
    asked = {need for needed in lookups(context).needed for need in needed.sites}
    yield from _check_listed(
        context, [need for need in map(parse_import_path, context.imports) if need not in asked]
    )


def _unknowns(context: CheckContext, name: str, found: Sequence[ReleaseLookup]) -> Iterator[Unknown]:
    """Count the names that were looked up, and yield those that could not be decided."""
    releases: defaultdict[ImportPath, set[Version]] = defaultdict(set)
    details: dict[ImportPath, tuple[NeededNames, str]] = {}
    for lookup in found:
        for need in lookup.needed.sites:
            if (answer := lookup.answers[need]).state == "unknown":
                releases[need].add(lookup.release)
                details.setdefault(need, (lookup.needed, answer.reason))
    context.count_names(
        len({need for needed in {lookup.needed for lookup in found} for need in needed.sites})
    )
    for need, (needed, reason) in details.items():
        sites = in_order({file.site(use) for file, use in needed.sites[need]})
        failing = tuple(map(str, sorted(releases[need])))
        yield Unknown(symbol=str(need), dependency=name, releases=failing, sites=sites, reason=reason)


class _NameHistory:
    """Uses the releases that have a name as evidence about those in which it is unknown."""

    def __init__(self, found: Sequence[ReleaseLookup]) -> None:
        self._present: set[ImportPath] = set()
        self._spelled_out: dict[ImportPath, Version] = {}
        for lookup in sorted(found, key=lambda one: one.release):
            for need, answer in lookup.answers.items():
                if answer.state == "present":
                    self._present.add(need)
                if answer.among_computed:
                    self._spelled_out.setdefault(need, lookup.release)

    def suggests_absence(self, need: ImportPath, answer: Answer, release: Version) -> bool:
        """Whether an unknown name is probably absent from this release.

        It is if the stub leaves it out and another release has it, or if a module with computed names spelled
        it out in an earlier release and no longer does.
        """
        vanished = answer.not_in_source and self._spelled_out.get(need, release) < release
        return vanished or (answer.unlisted and need in self._present)


def _failures(found: Sequence[ReleaseLookup]) -> UseGrouper[_GroupKey]:
    grouper: UseGrouper[_GroupKey] = UseGrouper()
    history = _NameHistory(found)
    guards: ReleaseGuards[tuple[_GroupKey, str, str]] = ReleaseGuards()
    for lookup in found:
        needed = lookup.needed
        lacking = {
            need: answer
            for need, answer in lookup.answers.items()
            if answer.state == "absent" or history.suggests_absence(need, answer, lookup.release)
        }
        if lacking.keys().isdisjoint(needed.sites):
            continue
        faults = frozenset(lacking.items()), len(needed.sites)
        find = functools.partial(_failing_uses, needed, lacking)
        for key, symbol, site in guards.failing(lookup, lacking, faults, find):
            grouper.add(key, symbol, site, lookup.targets, lookup.release)
    return grouper


def _failing_uses(
    needed: NeededNames, lacking: Mapping[ImportPath, Answer], conditions: Conditions
) -> Iterator[tuple[_GroupKey, str, str]]:
    reaches: dict[type[Exception], Reach] = {
        exception: Reach(conditions, FailingUse(exception, DEPENDENCY_TESTS))
        for exception in (ImportError, ModuleNotFoundError, AttributeError)
    }
    for need, answer in lacking.items():
        rule = _rule(answer)
        for file, use in needed.sites.get(need, ()):
            if use.kind == "chain" and len(answer.at) <= len(use.detail):
                continue  # the import statement fails first
            level = _level(reaches[_exception(use, answer)], file, use)
            if needed.dependency.extras or rule is registry.IMPORT_UNLISTED_NAME:
                level = min(level, Level.BRANCH)
            if level > Level.NEVER:
                yield (rule, level, needed.dependency), str(need), file.site(use)


def _rule(answer: Answer) -> Rule:
    if answer.state != "absent":
        return registry.IMPORT_UNLISTED_NAME
    return registry.IMPORT_MISSING_MODULE if answer.is_module else registry.IMPORT_MISSING_NAME


def _exception(use: Use, answer: Answer) -> type[Exception]:
    return AttributeError if use.kind == "chain" else ModuleNotFoundError if answer.is_module else ImportError


def _level(reach: Reach, file: SourceFile, use: Use) -> Level:
    return Level.CERTAIN if file is LISTED else reach.level(file, use.place)


def _finding(
    context: CheckContext, key: _GroupKey, group: UseGroup, seen: set[Version], unknowns: list[Unknown]
) -> Finding:
    rule, level, dependency = key
    releases = FailingReleases(dependency, group, seen, unknowns)
    if rule is registry.IMPORT_UNLISTED_NAME:
        message = f"{releases} may lack {group.names}: other releases declare it, and these do not."
    else:
        message = f"{releases} {releases.lack} {group.names}."
    message, fix = message + releases.caveats(level), releases.fix(context, "import")
    return group.finding(rule, level, message, fix, among=context.targets, dependency=dependency.name)


def _check_listed(context: CheckContext, needs: Sequence[ImportPath]) -> Iterator[Finding]:
    """Check the names under `imports:` that no dependency provides: they are the subject's own, or else unknown."""
    grouper: UseGrouper[None] = UseGrouper()
    unknown: dict[ImportPath, str] = {}
    for program in programs(context) if needs else ():
        own = [need for need in needs if program.contains(need.module)]
        for targets in (alike.targets for alike in target_groups(context, program)):
            answers = look_up_names(Reader(program.wheel), targets[:1], own)[targets[0]]
            for need in needs:
                answer = answers.get(
                    need, Answer("unknown", reason="no dependency that was read provides it")
                )
                if answer.state == "absent":
                    grouper.add(None, str(need), "", targets)
                elif answer.state == "unknown":
                    unknown[need] = answer.reason
    context.count_names(len(needs))
    for need, reason in unknown.items():
        context.record_unknown(Unknown(symbol=str(need), reason=reason))
    for _, group in grouper.groups():
        message = f"{context.subject} lacks {group.names}, which `imports:` lists."
        yield group.finding(
            registry.IMPORT_MISSING_NAME, Level.CERTAIN, message, "Correct the list.", among=context.targets
        )
