"""The `import` family: what the subject takes from a dependency exists in every admitted release."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from packaging.version import Version

from compat.analysis.names.answers import ask
from compat.analysis.names.verdicts import Answer, Need
from compat.analysis.usage import versions
from compat.analysis.usage.conditions import Conditions, Installed
from compat.analysis.usage.program import SourceFile as SourceFile
from compat.analysis.usage.program import programs
from compat.analysis.usage.reach import DEPENDENCY_TESTS, FailingUse, Level, Reach
from compat.analysis.usage.records import Use, probed
from compat.check.context import CheckContext
from compat.check.needed_names import LISTED, Demand, demands
from compat.check.readings import Reading, read
from compat.check.tally import Group, Tally, in_order
from compat.evidence.findings import Finding, Unknown
from compat.model import specifiers
from compat.model.metadata import Dependency
from compat.util.wording import listed, spans


class _Cause(NamedTuple):
    rule: str
    level: Level
    dependency: Dependency


def check(audit: CheckContext) -> Iterator[Finding]:
    for program in programs(audit):
        program.report_unscanned(audit, but=())
    wanted = [demand for program in programs(audit) for demand in demands(audit, program)]
    for name, found in read(audit, wanted).items():
        _record_unknowns(audit, name, found)
        seen = {reading.release for reading in found}
        yield from (_finding(audit, cause, group, seen) for cause, group in _failures(found).groups())
    asked = {need for demand in wanted for need in demand.sites}
    yield from _check_listed(audit, [need for need in map(probed, audit.imports) if need not in asked])


def _record_unknowns(audit: CheckContext, name: str, readings: Sequence[Reading]) -> None:
    releases: defaultdict[Need, set[Version]] = defaultdict(set)
    details: dict[Need, tuple[Demand, str]] = {}
    for reading in readings:
        for need in reading.demand.sites:
            if (answer := reading.answers[need]).state == "unknown":
                releases[need].add(reading.release)
                details.setdefault(need, (reading.demand, answer.reason))
    audit.count(len({need for demand in {reading.demand for reading in readings} for need in demand.sites}))
    for need, (demand, reason) in details.items():
        sites = in_order({file.site(use) for file, use in demand.sites[need]})
        failing = tuple(map(str, sorted(releases[need])))
        audit.unknown(
            Unknown(symbol=str(need), dependency=name, releases=failing, sites=sites, reason=reason)
        )


class _History:
    """What the releases that have a name say about those in which it is unknown."""

    def __init__(self, readings: Sequence[Reading]) -> None:
        self._present: set[Need] = set()
        self._spelled_out: dict[Need, Version] = {}
        for reading in sorted(readings, key=lambda one: one.release):
            for need, answer in reading.answers.items():
                if answer.state == "present":
                    self._present.add(need)
                if answer.among_computed:
                    self._spelled_out.setdefault(need, reading.release)

    def suggests_absence(self, need: Need, answer: Answer, release: Version) -> bool:
        """Its stub leaves it out, or it has vanished from a module that spelled it out beside computed names."""
        vanished = answer.untraced and self._spelled_out.get(need, release) < release
        return vanished or (answer.unlisted and need in self._present)


def _failures(readings: Sequence[Reading]) -> Tally[_Cause]:
    tally: Tally[_Cause] = Tally()
    history = _History(readings)
    judged: defaultdict[object, list[tuple[Conditions, list[tuple[_Cause, str, str]]]]] = defaultdict(list)
    for reading in readings:
        demand, target = reading.demand, reading.targets[0]
        lacking = {
            need: answer
            for need, answer in reading.answers.items()
            if answer.state == "absent" or history.suggests_absence(need, answer, reading.release)
        }
        if lacking.keys().isdisjoint(demand.sites):
            continue
        earlier = judged[
            demand.program,
            demand.dependency,
            reading.release,
            frozenset(lacking.items()),
            len(demand.sites),
            frozenset(demand.declared),
        ]
        found = next((found for conditions, found in earlier if conditions.also_hold_on(target)), None)
        if found is None:
            conditions = Conditions(
                program=demand.program,
                target=target,
                declared=demand.declared,
                installed=_installed(reading, lacking),
            )
            earlier.append((conditions, found := list(_judge(demand, lacking, conditions))))
        for cause, symbol, site in found:
            tally.add(cause, symbol, site, reading.targets, reading.release)
    return tally


def _installed(reading: Reading, lacking: Mapping[Need, Answer]) -> Installed:
    def has(need: Need) -> bool | None:
        answer = reading.answers.get(need)
        return False if need in lacking else True if answer and answer.state == "present" else None

    names = [
        reading.demand.dependency.name,
        *{need.module.partition(".")[0] for need in reading.demand.sites},
    ]
    return Installed(names=frozenset(map(versions.spelling, names)), version=reading.release, has=has)


def _judge(
    demand: Demand, lacking: Mapping[Need, Answer], conditions: Conditions
) -> Iterator[tuple[_Cause, str, str]]:
    reaches: dict[type[Exception], Reach] = {
        exception: Reach(conditions, FailingUse(exception, DEPENDENCY_TESTS))
        for exception in (ImportError, ModuleNotFoundError, AttributeError)
    }
    for need, answer in lacking.items():
        rule = (
            "unlisted-name"
            if answer.state != "absent"
            else "missing-module"
            if answer.is_module
            else "missing-name"
        )
        for file, use in demand.sites.get(need, ()):
            if use.kind == "chain" and len(answer.at) <= len(use.detail):
                continue  # the import statement fails first
            level = _level(reaches[_exception(use, answer)], file, use)
            if demand.dependency.extras or rule == "unlisted-name":
                level = min(level, Level.BRANCH)
            if level > Level.NEVER:
                yield _Cause(rule, level, demand.dependency), str(need), file.site(use)


def _exception(use: Use, answer: Answer) -> type[Exception]:
    return AttributeError if use.kind == "chain" else ModuleNotFoundError if answer.is_module else ImportError


def _level(reach: Reach, file: SourceFile, use: Use) -> Level:
    return Level.CERTAIN if file is LISTED else reach.level(file, use.place)


def _finding(audit: CheckContext, cause: _Cause, group: Group, seen: set[Version]) -> Finding:
    dependency = cause.dependency
    admitted = {
        version for version in seen if dependency.specifier.contains(version, prereleases=True)
    } or seen
    where = f"{dependency.name} {spans(group.releases, admitted)}"
    if cause.rule == "unlisted-name":
        message = f"{where} may lack {group.names}: other releases declare it, and these do not."
    else:
        message = f"{where} {'lacks' if len(group.releases) == 1 else 'lack'} {group.names}."
    if dependency.extras:
        message += f" It comes with the extra {listed(sorted(dependency.extras), 3)}."
    if cause.level is Level.GUARDED:
        message += " The library reaches it only behind a guard."
    usable = specifiers.narrowed(dependency.specifier, {v: v not in group.releases for v in admitted})
    fix = (
        f"Require {dependency.name}{usable}, or guard the import."
        if usable
        else "No release that was read has it: change the import."
    )
    if dependency.name in audit.ledger.sampled:
        fix = f"Bound the extra's range: --dep {dependency.name} reads every release."
    return group.finding(
        f"import/{cause.rule}",
        cause.level.severity,
        message,
        fix,
        among=audit.targets,
        dependency=dependency.name,
    )


def _check_listed(audit: CheckContext, needs: Sequence[Need]) -> Iterator[Finding]:
    """The names under `imports:` that are no dependency's: the subject's own, or else unknown."""
    tally: Tally[None] = Tally()
    unknown: dict[Need, str] = {}
    for program in programs(audit) if needs else ():
        own = [need for need in needs if program.contains(need.module)]
        for _, targets in program.situations():
            answers = ask(program.wheel, {targets[0]: own}, set())[targets[0]]
            for need in needs:
                answer = answers.get(
                    need, Answer("unknown", reason="no dependency that was read provides it")
                )
                if answer.state == "absent":
                    tally.add(None, str(need), "", targets)
                elif answer.state == "unknown":
                    unknown[need] = answer.reason
    audit.count(len(needs))
    for need, reason in unknown.items():
        audit.unknown(Unknown(symbol=str(need), reason=reason))
    for _, group in tally.groups():
        message = f"{audit.subject} lacks {group.names}, which `imports:` lists."
        yield group.finding("import/missing-name", "error", message, "Correct the list.", among=audit.targets)
