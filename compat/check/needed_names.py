"""What the subject needs from each of its dependencies."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from compat.analysis.names.verdicts import Need
from compat.analysis.stdlib import table
from compat.analysis.usage.conditions import Conditions
from compat.analysis.usage.program import Program, SourceFile
from compat.analysis.usage.reach import DEPENDENCY_TESTS, FailingUse, Level, Reach
from compat.analysis.usage.records import Scan, Use, UseSite, probed
from compat.check.context import CheckContext
from compat.check.providers import providers
from compat.model.metadata import Dependency
from compat.model.targets import Target

LISTED = SourceFile(module="", member="", scan=Scan())
"""Where the names under the matrix's `imports:` are."""

Sites = dict[Need, list[tuple[SourceFile, Use]]]


@dataclass(kw_only=True, eq=False)
class Demand:
    """Of one dependency, by one program, on targets that its code cannot tell apart."""

    program: Program
    dependency: Dependency
    targets: list[Target]
    declared: Mapping[str, Dependency]
    """All of the subject's dependencies there."""
    sites: Sites = field(default_factory=dict)
    probes: set[Need] = field(default_factory=set)
    """What guards test for, which may well be absent."""


def demands(audit: CheckContext, program: Program) -> Iterator[Demand]:
    uses = [(file, use) for file, use in program.uses("import", "chain") if is_foreign(program, use.module)]
    uses += [(LISTED, Use("import", 0, UseSite(), *need)) for need in map(probed, audit.imports)]
    probes = {probed(text) for file in program.files.values() for text in file.scan.probes}
    for served, targets in program.situations():
        sites = _reached(program, uses, targets[0])
        declared = audit.dependencies(served, targets[0])
        wanted = {name: one for name, one in declared.items() if audit.scope.includes(name)}
        foreign = [need for need in sites if is_foreign(program, need.module)]
        owners = providers(audit).owners(map(str, foreign), wanted, targets[0])
        found: dict[Dependency, Demand] = {}
        for need in foreign:
            for owner in owners.get(str(need), ()):
                empty = Demand(
                    program=program,
                    dependency=owner,
                    targets=targets,
                    declared=served.metadata.dependencies(targets[0]),
                )
                found.setdefault(owner, empty).sites[need] = sites[need]
        for demand in found.values():
            tops = {need.module.partition(".")[0] for need in demand.sites}
            demand.probes = {need for need in probes if need.module.partition(".")[0] in tops}
            yield demand


def is_foreign(program: Program, module: str) -> bool:
    top = module.partition(".")[0]
    return not (
        program.contains(module) or table.is_module(top) or program.smuggles(top) or top == "__main__"
    )


def _reached(program: Program, uses: list[tuple[SourceFile, Use]], target: Target) -> Sites:
    """Less the uses that no release can make fail, and those in tests and examples."""
    conditions = Conditions(program=program, target=target)
    reach = {
        "import": Reach(conditions, FailingUse(ImportError, DEPENDENCY_TESTS)),
        "chain": Reach(conditions, FailingUse(AttributeError, DEPENDENCY_TESTS)),
    }
    sites: Sites = defaultdict(list)
    for file, use in uses:
        if not program.is_aside(file.module) and reach[use.kind].of_guards(use.place.guards) > Level.NEVER:
            sites[use.need].append((file, use))
    return sites
