"""The `python` family: the subject's syntax, annotations and standard library exist on every claimed Python."""

from collections.abc import Iterator

from compat.analysis.stdlib import table
from compat.analysis.usage import syntax
from compat.analysis.usage.conditions import Conditions
from compat.analysis.usage.guard_kinds import GuardKind
from compat.analysis.usage.program import Program, SourceFile
from compat.analysis.usage.reach import PYTHON_TESTS, FailingUse, Level, Reach
from compat.analysis.usage.records import Use, UseContext
from compat.check import registry
from compat.check.context import CheckContext
from compat.check.shared import python_features
from compat.check.shared.grouping import FindingTemplate, TemplatedUse, UseGrouper
from compat.check.shared.programs import (
    TargetGroup,
    programs,
    record_unscanned,
    target_groups,
)
from compat.check.shared.providers import providers
from compat.evidence.findings import Finding
from compat.util.errors import Cancelled, InconclusiveError
from compat.util.wording import listed


def check(context: CheckContext) -> Iterator[Finding]:
    grouper: UseGrouper[FindingTemplate] = UseGrouper()
    for program in programs(context):
        faults = _syntax_faults(context, program)
        uses = [*program.uses("feature", "guess", "union", "string-union", "undefined", "default")]
        uses += [(file, use) for file, use in program.uses("import") if python_features.varies(program, use)]
        for alike in target_groups(context, program):
            checker = _FeatureCheck(context, alike)
            for template, symbol, site in (*checker.syntax_errors(faults), *checker.missing_features(uses)):
                grouper.add(template, symbol, site, alike.targets)
    for template, group in grouper.groups():
        guarded = template.level is Level.GUARDED
        worded = template._replace(message=f"{template.message} {_GUARDED}") if guarded else template
        yield worded.finding(group, among=context.targets)
    if beyond := [python for python in context.pythons if python.minor not in table.minors()]:
        first, *_, last = table.minors()
        yield registry.PYTHON_NOT_KNOWN.finding(
            severity="note",
            message=f"Only 3.{first} to 3.{last} are known, so {listed(beyond)} was taken for the nearest of them.",
            pythons=tuple(map(str, beyond)),
        )


def _syntax_faults(context: CheckContext, program: Program) -> syntax.Faults:
    try:
        faults = syntax.find_errors(program, {python.minor for python in context.pythons})
    except Cancelled:
        raise
    except InconclusiveError as failure:
        context.record_failed_read(str(failure))
        return {}
    record_unscanned(context, program, but={module for module in faults if syntax.NEWEST in faults[module]})
    return faults


class _FeatureCheck:
    """Finds the syntax and the parts of the standard library that one group of targets lacks."""

    def __init__(self, context: CheckContext, group: TargetGroup) -> None:
        self._context, self._group = context, group
        self._program, self._target = group.program, group.target
        self._minor = table.nearest(group.target.python.minor)
        self._conditions = Conditions(program=group.program, target=group.target, declared=group.dependencies)
        self._reaches: dict[FailingUse, Reach] = {}

    def _reach(self, exception: type[Exception], excused_by: GuardKind = PYTHON_TESTS) -> Reach:
        failure = FailingUse(exception, excused_by)
        return self._reaches.setdefault(failure, Reach(self._conditions, failure))

    def syntax_errors(self, faults: syntax.Faults) -> Iterator[TemplatedUse]:
        minor = min(max(self._target.python.minor, syntax.OLDEST), syntax.NEWEST)
        for module, by_version in faults.items():
            file, nowhere = self._program.files[module], syntax.NEWEST in by_version
            level = self._reach(SyntaxError).level(file, UseContext())
            for fault in by_version.get(syntax.NEWEST, [])[:1] or by_version.get(minor, []):
                reason = fault.message.rstrip(".")
                if nowhere:
                    template = FindingTemplate(
                        registry.PYTHON_UNPARSABLE,
                        level,
                        f"No Python 3 parses {{names}}: {reason}.",
                        "Correct the file.",
                    )
                else:
                    template = FindingTemplate(
                        registry.PYTHON_SYNTAX,
                        level,
                        f"Python {{pythons}} cannot parse {{names}}: {reason}.",
                        python_features.RAISE,
                    )
                yield template, module, f"{file.member}:{fault.line}"

    def missing_features(self, uses: list[tuple[SourceFile, Use]]) -> Iterator[TemplatedUse]:
        for file, use in uses:
            if (missing := python_features.missing(self._program, self._target, use)) is None:
                continue
            if missing.rule is registry.PYTHON_PLATFORM:
                reach = self._reach(missing.exception, GuardKind.SYSTEM)
                level = (
                    Level.BRANCH if reach.on_import(file, use.place, self._program.entries) else Level.NEVER
                )
            else:
                level = min(self._reach(missing.exception).level(file, use.place), missing.at_most)
            if (
                level > Level.NEVER
                and missing.exception is ModuleNotFoundError
                and missing.rule is not registry.PYTHON_PLATFORM
            ):
                level = min(level, self._unless_supplied(use.module))
            if level > Level.NEVER:
                yield (
                    FindingTemplate(missing.rule, level, missing.message, missing.fix),
                    missing.symbol,
                    file.site(use),
                )

    def _unless_supplied(self, module: str) -> Level:
        """Rate a module that Python lacks by whether a dependency supplies it.

        It is no fault if a required dependency does, and a warning if only an optional or indirect one does.
        """
        top = module.partition(".")[0]
        if table.has_module(top, self._minor):
            return Level.CERTAIN
        known, declared, required = (
            providers(self._context),
            self._group.dependencies.values(),
            self._group.required,
        )
        if known.providing(required, top, self._target):
            return Level.NEVER
        others = [
            *(one for one in declared if one.extras and _may_supply(one.name, top)),
            *known.indirect(required, self._target),
        ]
        return Level.BRANCH if known.providing(others, top, self._target) else Level.CERTAIN


def _may_supply(project: str, module: str) -> bool:
    return module in project or project == "setuptools"


_GUARDED = "The library reaches it only behind a guard, if at all."
