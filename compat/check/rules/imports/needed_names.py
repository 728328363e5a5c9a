"""Finds the names that the subject needs from each of its dependencies."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from compat.analysis.names.verdicts import ImportPath
from compat.analysis.usage.conditions import Conditions
from compat.analysis.usage.program import Program, SourceFile
from compat.analysis.usage.reach import DEPENDENCY_TESTS, FailingUse, Level, Reach
from compat.analysis.usage.records import Scan, Use, UseContext, parse_import_path
from compat.check.context import CheckContext
from compat.check.shared.programs import (
    is_third_party,
    target_groups,
)
from compat.check.shared.providers import providers
from compat.model.metadata import Dependency
from compat.model.targets import Target

LISTED = SourceFile(module="", member="", scan=Scan())
"""Where the names under the matrix's `imports:` are."""

Sites = dict[ImportPath, list[tuple[SourceFile, Use]]]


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


def needed_names(context: CheckContext, program: Program) -> Iterator[NeededNames]:
    """Sort the names that a program imports by the dependency that provides them."""
    uses = [
        (file, use) for file, use in program.uses("import", "chain") if is_third_party(program, use.module)
    ]
    uses += [
        (LISTED, Use("import", 0, UseContext(), *need)) for need in map(parse_import_path, context.imports)
    ]
    probes = {parse_import_path(text) for file in program.files.values() for text in file.scan.probes}
    for group in target_groups(context, program):
        sites = _reached(program, uses, group.target)
        declared = context.dependencies(group.selected, group.target)
        wanted = {name: one for name, one in declared.items() if context.scope.includes(name)}
        third_party = [need for need in sites if is_third_party(program, need.module)]
        owners = providers(context).owners(map(str, third_party), wanted, group.target)
        found: dict[Dependency, NeededNames] = {}
        for need in third_party:
            for owner in owners.get(str(need), ()):
                empty = NeededNames(
                    program=program, dependency=owner, targets=group.targets, declared=group.dependencies
                )
                found.setdefault(owner, empty).sites[need] = sites[need]
        for needed in found.values():
            tops = {need.module.partition(".")[0] for need in needed.sites}
            needed.probes = {need for need in probes if need.module.partition(".")[0] in tops}
            yield needed


def _reached(program: Program, uses: list[tuple[SourceFile, Use]], target: Target) -> Sites:
    """Index the uses by name, except those that no release can make fail and those in tests and examples."""
    conditions = Conditions(program=program, target=target)
    reach = {
        "import": Reach(conditions, FailingUse(ImportError, DEPENDENCY_TESTS)),
        "chain": Reach(conditions, FailingUse(AttributeError, DEPENDENCY_TESTS)),
    }
    sites: Sites = defaultdict(list)
    for file, use in uses:
        if (
            not program.is_auxiliary(file.module)
            and reach[use.kind].of_guards(use.place.guards) > Level.NEVER
        ):
            sites[use.need].append((file, use))
    return sites
