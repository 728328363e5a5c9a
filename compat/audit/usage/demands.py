"""What the subject needs from each of its dependencies."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from compat.audit.context import Audit
from compat.audit.metadata import Dependency
from compat.audit.names.verdicts import Need
from compat.audit.providers import providers
from compat.audit.stdlib import table
from compat.audit.usage.conditions import Conditions
from compat.audit.usage.program import File, Program
from compat.audit.usage.reach import DEPENDENCY_TESTS, Failure, Level, Reach
from compat.audit.usage.records import Place, Scan, Use, probed
from compat.targets import Target

LISTED = File(module="", member="", scan=Scan())
"""Where the names under the matrix's `imports:` are."""

Sites = dict[Need, list[tuple[File, Use]]]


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


def demands(audit: Audit, program: Program) -> Iterator[Demand]:
    uses = [(file, use) for file, use in program.uses("import", "chain") if is_foreign(program, use.module)]
    uses += [(LISTED, Use("import", 0, Place(), *need)) for need in map(probed, audit.imports)]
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


def _reached(program: Program, uses: list[tuple[File, Use]], target: Target) -> Sites:
    """Less the uses that no release can make fail, and those in tests and examples."""
    conditions = Conditions(program=program, target=target)
    reach = {
        "import": Reach(conditions, Failure(ImportError, DEPENDENCY_TESTS)),
        "chain": Reach(conditions, Failure(AttributeError, DEPENDENCY_TESTS)),
    }
    sites: Sites = defaultdict(list)
    for file, use in uses:
        if not program.is_aside(file.module) and reach[use.kind].of_guards(use.place.guards) > Level.NEVER:
            sites[use.need].append((file, use))
    return sites
