"""Reports where a dependency, as installed today, does not work with the newest release of one of its own."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from packaging.version import Version

from compat.analysis.usage.program import Program
from compat.analysis.usage.reach import Level
from compat.analysis.usage.records import Use
from compat.cache import entries
from compat.check import registry
from compat.check.context import CheckContext, WheelTargets
from compat.check.rules.abi import numpy
from compat.check.rules.indirect.bounds import bounded_faults, loud, rule_of
from compat.check.rules.indirect.undeclared import UndeclaredUses
from compat.check.rules.indirect.walk import Visit, Walk, note_failed_reads
from compat.check.shared.grouping import UseGroup, in_order
from compat.check.shared.programs import programs
from compat.check.shared.solver import plain_install
from compat.check.version import rules_version
from compat.evidence.findings import Finding
from compat.index import sdists
from compat.model.files import File
from compat.model.targets import Python, Target
from compat.util.files import digest
from compat.util.threads import thread_map
from compat.util.wording import listed

_VISITS = 3


def check(context: CheckContext) -> Iterator[Finding]:
    pythons: defaultdict[Finding, list[Python]] = defaultdict(list)
    chosen = dict(sorted(_one_target_each(context).items()))

    undeclared, unbuilt = UndeclaredUses(context), set[File]()

    def on_target(python: Python) -> list[Finding]:
        with context.recording_failed_reads():
            return _on_target(context, undeclared, unbuilt, *chosen[python])
        return []

    # One at a time, since each finds most of its work done by the one before.
    for python, found in zip(chosen, context.tally.map("installs", on_target, chosen, 1), strict=True):
        for finding in found:
            pythons[finding].append(python)
    merged = [
        finding.model_copy(update={"pythons": tuple(map(str, own))}) for finding, own in pythons.items()
    ]
    yield from (_unless_capped(context, unbuilt, finding) for finding in (*merged, *undeclared.findings()))


def _unless_capped(context: CheckContext, unbuilt: set[File], finding: Finding) -> Finding:
    """Make a warning of an error about a project that a dependency without a wheel may keep at an older release."""
    with context.recording_failed_reads():
        for file in sorted(unbuilt, key=str) if finding.severity == "error" and finding.dependency else ():
            if sdists.outline(context.index, file).may_require(finding.dependency or ""):
                message = (
                    f"{finding.message} {file.name} has no wheel, and may need another {finding.dependency}."
                )
                return finding.model_copy(update={"severity": "warning", "message": message})
    return finding


def _one_target_each(context: CheckContext) -> dict[Python, tuple[Program, WheelTargets, Target]]:
    """Choose a target for each Python: on Linux, and on x86-64, where there is one."""
    every = [
        (program, selected, target)
        for program, wheels in programs(context).items()
        for selected in wheels
        for target in selected.targets
    ]
    every.sort(key=lambda one: (one[2].platform.system == "linux", one[2].platform.machine == "x86_64"))
    return {one[2].python: one for one in every}


def _on_target(
    context: CheckContext,
    undeclared: UndeclaredUses,
    unbuilt: set[File],
    program: Program,
    selected: WheelTargets,
    target: Target,
) -> list[Finding]:
    """Check the installed projects. An edit to the subject that enters them as before finds the result cached."""
    installed = plain_install(context, selected, target)
    unbuilt.update(file for file in installed.values() if not file.is_wheel)
    walk = Walk(context, target, installed)
    starts = walk.starts(program)
    undeclared.add(selected, target, {installed[entry.project] for entry in starts})
    key = digest(
        rules_version(),
        repr(context.index.settings),
        (target, context.scope.pre),
        [
            (context.open(file).key if file.is_wheel else file.url, context.shared(_fingerprints)(name))
            for name, file in installed.items()
        ],
        sorted(starts),
        sorted({top for one in programs(context) for top in one.layout.tops}),
    )
    if not context.scope.deps and (kept := entries.load_json("indirect", key)) is not None:
        found = list(map(Finding.model_validate, kept))
    else:
        found = list(_of_visits(context, walk.visits(starts), installed))
        if not context.scope.deps and not context.log.failed_reads:
            entries.save_json("indirect", key, [finding.model_dump() for finding in found])
    sites = {str(entry): own for entry, own in starts.items()}
    return [
        one.model_copy(update={"sites": in_order({site for entry in one.sites for site in sites[entry]})})
        for one in (_unless_shimmed(program, finding) for finding in found)
    ]


def _unless_shimmed(program: Program, finding: Finding) -> Finding:
    """Make a note of a missing name that the subject supplies. Whether it does so in time is not known."""
    if finding.argument or not all(
        program.assigns(one) or program.may_create(one) for one in finding.symbols
    ):
        return finding
    return finding.model_copy(
        update={"severity": "note", "message": f"{finding.message} The package assigns it itself."}
    )


def _fingerprints(context: CheckContext) -> Callable[[str], str]:
    return functools.cache(context.index.fingerprint)


def _of_visits(
    context: CheckContext, visits: Iterable[Visit], installed: Mapping[str, File]
) -> Iterator[Finding]:
    """Yield the findings, which have the subject's entries in place of its sites."""
    for found in thread_map(lambda visit: list(_of_visit(context, visit, installed)), list(visits), _VISITS):
        yield from found


def _of_visit(context: CheckContext, visit: Visit, installed: Mapping[str, File]) -> Iterator[Finding]:
    if context.scope.deps:
        found = list(loud(visit.context))
        context.log.checked |= visit.context.log.checked
    else:
        found = list(bounded_faults(context, visit.context, installed))
    levels = ((finding, _level(visit, finding)) for finding in found)
    yield from (_as_indirect(context, visit, one, level) for one, level in levels if level > Level.NEVER)
    yield from _for_numpy_one(context, visit)
    if not context.scope.deps:
        yield from _unprovided(visit, found)
        yield from _unsupported(visit)
    note_failed_reads(context, visit.context)


def _level(visit: Visit, finding: Finding) -> Level:
    """Rate a fault in a dependency by how the subject gets to it. The guards of an error are known to hold."""
    levels = (
        visit.route.level_at(visit.reaches[exception], file, place, exception)
        for file, use in visit.program.uses("import", "chain", "attribute", "call")
        if file.site(use) in finding.sites
        for exception in [_exception(finding, use)]
        for place in [use.place._replace(guards=()) if finding.severity == "error" else use.place]
    )
    return max(levels, default=Level.BRANCH)


def _exception(finding: Finding, use: Use) -> type[Exception]:
    if use.kind == "import":
        return ModuleNotFoundError if finding.rule == registry.IMPORT_MISSING_MODULE.id else ImportError
    lacking = ("import/", registry.API_MISSING_ATTRIBUTE.id, registry.API_MISSING_MEMBER.id)
    return AttributeError if finding.rule.startswith(lacking) else TypeError


def _as_indirect(context: CheckContext, visit: Visit, finding: Finding, level: Level) -> Finding:
    """Only what fails while the subject's own imports run is an error: it may never call the rest.

    The rest is a note if the dependency came out after a failing release, since it is then mostly unused code.
    """
    is_certain = finding.severity == "error" and level is Level.CERTAIN
    was_known = _came_after(
        context, visit.file, finding.dependency or "", lambda v: str(v) in finding.releases
    )
    bound = finding.fix.partition(", or guard")[0] if finding.fix.startswith("Require") else ""
    made = rule_of(finding).finding(
        severity="error" if is_certain else "note" if was_known else "warning",
        message=f"{finding.message} {_chain(visit)} uses it at {listed(finding.sites, 2)}.",
        fix=f"{bound}, or a release of {visit.file.name} that works with the newer ones."
        if bound
        else f"Require another {visit.file.name}, or try an older {finding.dependency}: none that was read works.",
        symbols=finding.symbols,
        sites=tuple(map(str, visit.route.starts)),
        dependency=finding.dependency,
        releases=finding.releases,
    )
    return made.model_copy(update={"argument": finding.argument})


def _for_numpy_one(context: CheckContext, visit: Visit) -> Iterator[Finding]:
    """Read the binaries of a dependency that is older than NumPy 2. Those of newer ones would cost much more."""
    selected = visit.context.wheels[0]
    if (
        "numpy" not in selected.metadata.dependencies(selected.targets[0])
        or not visit.program.layout.compiled
    ):
        return
    if not _came_after(context, visit.file, "numpy", lambda version: version.major >= 2):
        for finding in numpy.check(visit.context):
            level = visit.route.level_of(numpy.exception_of(selected.wheel, finding))
            if level is Level.NEVER:
                continue
            yield registry.INDIRECT_NUMPY.finding(
                severity=finding.severity if level is Level.CERTAIN else "warning",
                message=f"{finding.message} They are those of {_chain(visit)}.",
                fix=f"Require numpy<2, or a newer {visit.file.name}.",
                symbols=finding.symbols,
                sites=tuple(map(str, visit.route.starts)),
                dependency=finding.dependency,
                releases=finding.releases,
            )


def _unprovided(visit: Visit, found: Iterable[Finding]) -> Iterator[Finding]:
    explained = {symbol.partition(".")[0] for finding in found for symbol in finding.symbols}
    sites: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for file, use, unbuilt in visit.unprovided:
        sites[use.module.partition(".")[0], unbuilt].add(file.site(use))
    for module, unbuilt in sorted(key for key in sites if key[0] not in explained):
        start = (
            f"No wheel installs {module}, though {unbuilt} may." if unbuilt else f"Nothing installs {module}."
        )
        yield registry.INDIRECT_UNDECLARED.finding(
            severity="note" if unbuilt else "error",
            message=f"{start} {_chain(visit)} imports it at {listed(in_order(sites[module, unbuilt]), 2)}.",
            fix=f"Require what provides {module}, or another {visit.file.name}.",
            symbols=(module,),
            sites=tuple(map(str, visit.route.starts)),
        )


def _unsupported(visit: Visit) -> Iterator[Finding]:
    groups: defaultdict[tuple[str, Level], UseGroup] = defaultdict(UseGroup)
    for site, missing, level in visit.unsupported:
        if level > Level.NEVER:
            groups[missing.message, level].add(missing.symbol, site, ())
    for (message, level), group in groups.items():
        said = message.replace("Python {pythons}", "that Python").format(
            names=group.names, systems="that system"
        )
        yield registry.INDIRECT_PYTHON.finding(
            severity="error" if level is Level.CERTAIN else "warning",
            message=f"{said[0].upper()}{said[1:]} {_chain(visit)} uses it at {listed(in_order(group.sites), 2)}.",
            fix=f"Require another {visit.file.name}, or drop that Python.",
            symbols=tuple(sorted(group.symbols)),
            sites=tuple(map(str, visit.route.starts)),
        )


def _chain(visit: Visit) -> str:
    return " -> ".join(f"{file.name} {file.version}" for file in (*visit.route.through, visit.file))


def _came_after(context: CheckContext, file: File, other: str, counts: Callable[[Version], bool]) -> bool:
    """Whether the file's release is known to be later than the first of these releases of another project."""
    own = [f.uploaded for f in context.index.files(file.name) if f.version == file.version and f.uploaded]
    theirs = [f.uploaded for f in context.index.files(other) if f.uploaded and counts(f.version)]
    return bool(own and theirs) and min(own) > min(theirs)
