"""Finds the names, and the calls and members, that the subject needs from each of its dependencies."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from compat.analysis.interfaces.demands import Demand, demands_of
from compat.analysis.names.verdicts import ImportPath
from compat.analysis.usage.conditions import Conditions
from compat.analysis.usage.program import Program, SourceFile
from compat.analysis.usage.reach import DEPENDENCY_TESTS, FailingUse, Level, Reach
from compat.analysis.usage.records import Scan, Use, UseContext, parse_import_path
from compat.check.context import CheckContext
from compat.check.shared.programs import (
    TargetGroup,
    is_third_party,
    target_groups,
)
from compat.check.shared.providers import providers
from compat.model.metadata import Dependency
from compat.model.targets import Target
from compat.util.threads import stop_if_cancelled

Key = TypeVar("Key")

LISTED = SourceFile(module="", member="", scan=Scan())
"""Where the names under the matrix's `imports:` are."""

Sites = dict[ImportPath, list[tuple[SourceFile, Use]]]
Demands = dict[Demand, list[tuple[SourceFile, Use]]]


@dataclass(kw_only=True, eq=False)
class NeededNames:
    """The names that one program needs from one dependency, on one group of targets."""

    program: Program
    dependency: Dependency
    targets: list[Target]
    declared: Mapping[str, Dependency]
    """All of the subject's dependencies there."""
    sites: Sites = field(default_factory=dict)
    probes: set[ImportPath] = field(default_factory=set)
    """What guards test for, which may well be absent."""
    demands: Demands = field(default_factory=dict)
    """What it does with the names. Empty unless the `api` family runs."""

    def is_imported(self, symbol: str, file: SourceFile, use: Use) -> bool:
        """Whether `sites` has this reading of an attribute. It has none through an alias or a re-export."""
        return not use.place.within and (file, use.line, symbol.rpartition(".")[2]) in self._words

    @functools.cached_property
    def _words(self) -> set[tuple[SourceFile, int, str]]:
        return {
            (file, use.line, word)
            for need, sites in self.sites.items()
            for file, use in sites
            for word in str(need).split(".")
        }


def needed_names(context: CheckContext, program: Program) -> Iterator[NeededNames]:
    """Sort the names that a program imports by the dependency that provides them."""
    uses = [
        (file, use) for file, use in program.uses("import", "chain") if is_third_party(program, use.module)
    ]
    uses += [
        (LISTED, Use("import", 0, UseContext(), *need)) for need in map(parse_import_path, context.imports)
    ]
    probes = {parse_import_path(text) for file in program.files.values() for text in file.scan.probes}
    groups = target_groups(context, program)
    platform = min((group.target.platform for group in groups), key=lambda one: one.system)
    all_demands = demands_of(context.tasks, program, platform) if "api" in context.options.families else {}
    all_demands = {
        d: own for d, own in all_demands.items() if is_third_party(program, d.question.path.module)
    }
    if context.scope.deps:  # guards are slow to evaluate, so first leave out what other dependencies provide
        tops = {use.module for _, use in uses} | {demand.question.path.module for demand in all_demands}
        tops = _in_scope(context, groups, {module.partition(".")[0] for module in tops})
        uses = [(file, use) for file, use in uses if use.module.partition(".")[0] in tops]
        all_demands = {
            d: own for d, own in all_demands.items() if d.question.path.module.partition(".")[0] in tops
        }
    fixed_demands, varying_demands = _split(all_demands, Conditions(program=program, target=groups[0].target))
    for group in groups:
        stop_if_cancelled()
        conditions = Conditions(program=program, target=group.target)
        sites, demands = (
            _reached(uses, conditions),
            fixed_demands | _reached_demands(varying_demands, conditions),
        )
        if (only := group.selected.sites) is not None:
            sites, demands = _at(sites, only), _at(demands, only)
        third_party = [need for need in sites if is_third_party(program, need.module)]
        paths = {*map(str, third_party), *(demand.question.path.module for demand in demands)}
        owners = providers(context).owners(paths, _wanted(context, group), group.target)
        found = {
            owner: NeededNames(
                program=program, dependency=owner, targets=group.targets, declared=group.dependencies
            )
            for owner in dict.fromkeys(owner for path in sorted(owners) for owner in owners[path])
        }
        for need in third_party:
            for owner in owners.get(str(need), ()):
                found[owner].sites[need] = sites[need]
        for demand, places in demands.items():
            for owner in owners.get(demand.question.path.module, ()):
                found[owner].demands[demand] = places
        for needed in found.values():
            tops = {need.module.partition(".")[0] for need in needed.sites}
            needed.probes = {need for need in probes if need.module.partition(".")[0] in tops}
            yield needed


def _wanted(context: CheckContext, group: TargetGroup) -> dict[str, Dependency]:
    declared = context.dependencies(group.selected, group.target)
    return {name: one for name, one in declared.items() if context.scope.includes(name)}


def _in_scope(context: CheckContext, groups: list[TargetGroup], tops: set[str]) -> set[str]:
    """Select the top-level modules that a dependency in scope has."""
    return {
        top for one in groups for top in providers(context).owners(tops, _wanted(context, one), one.target)
    }


def _reached(uses: list[tuple[SourceFile, Use]], conditions: Conditions) -> Sites:
    """Index the uses by name, except those that no release can make fail and those in tests and examples."""
    reach = {
        "import": Reach(conditions, FailingUse(ImportError, DEPENDENCY_TESTS)),
        "chain": Reach(conditions, FailingUse(AttributeError, DEPENDENCY_TESTS)),
    }
    sites: Sites = defaultdict(list)
    for file, use in uses:
        if (
            not conditions.program.is_auxiliary(file.module)
            and reach[use.kind].of_guards(use.place.guards) > Level.NEVER
        ):
            sites[use.need].append((file, use))
    return sites


def _split(demands: Demands, conditions: Conditions) -> tuple[Demands, Demands]:
    """Find the reached uses of the demands that are the same on every target, and the other demands."""
    varying = {
        demand: sites
        for demand, sites in demands.items()
        if any(conditions.varies(guard) for _, use in sites for guard in use.place.guards)
    }
    fixed = {demand: sites for demand, sites in demands.items() if demand not in varying}
    return _reached_demands(fixed, conditions), varying


def _reached_demands(demands: Demands, conditions: Conditions) -> Demands:
    """Keep the uses that the target can reach."""
    reach = Reach(conditions, FailingUse(Exception, DEPENDENCY_TESTS))
    reached = {
        demand: [(file, use) for file, use in sites if reach.of_guards(use.place.guards) > Level.NEVER]
        for demand, sites in demands.items()
    }
    return {demand: sites for demand, sites in reached.items() if sites}


def _at(
    uses: Mapping[Key, list[tuple[SourceFile, Use]]], sites: frozenset[str]
) -> dict[Key, list[tuple[SourceFile, Use]]]:
    kept = {key: [(file, use) for file, use in own if file.site(use) in sites] for key, own in uses.items()}
    return {key: own for key, own in kept.items() if own}
