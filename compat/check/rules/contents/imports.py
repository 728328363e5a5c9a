"""The rules of `contents` that go by imports: every module that the subject imports is there to be had."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from compat.analysis.names.answers import ask
from compat.analysis.names.verdicts import Need
from compat.analysis.source.layout import lineage
from compat.analysis.usage import topics
from compat.analysis.usage.conditions import Conditions
from compat.analysis.usage.program import Program, SourceFile, programs
from compat.analysis.usage.reach import ANY_TESTS, FailingUse, Level, Reach
from compat.analysis.usage.records import Use
from compat.check.context import CheckContext, WheelTargets
from compat.check.needed_names import is_foreign
from compat.check.providers import providers, resembles
from compat.check.tally import Group, Tally
from compat.evidence.findings import Finding
from compat.model.metadata import Dependency
from compat.model.targets import Platform, Target
from compat.util.wording import listed

_OPTIONAL_PARTS = {"contrib", "ext", "extras", "integration", "integrations", "plugin", "plugins", "testing"}


class _Cause(NamedTuple):
    rule: str
    level: Level
    says: str
    """The message, with `{names}` to fill in."""
    fix: str
    dependency: str | None = None


_Failing = Iterator[tuple[_Cause, str, str]]


def check(audit: CheckContext) -> Iterator[Finding]:
    tally: Tally[_Cause] = Tally()
    for program in programs(audit):
        program.report_unscanned(audit, but=())
        imports = list(program.uses("import"))
        foreign = [(file, use) for file, use in imports if _is_foreign(program, file, use)]
        own = [(file, use) for file, use in imports if _may_be_left_out(program, use)]
        for served, targets in program.situations():
            situation = _Situation(audit, program, served, targets[0])
            # A wheel that was built here says nothing of the modules that other systems get.
            is_own = not audit.subject.source or targets[0].platform.system == Platform.current().system
            left_out = situation.left_out(own) if is_own or not program.layout.compiled else ()
            for cause, symbol, site in (*situation.undeclared(foreign), *left_out):
                tally.add(cause, symbol, site, targets)
    yield from (_finding(audit, cause, group) for cause, group in tally.groups())


def _is_foreign(program: Program, file: SourceFile, use: Use) -> bool:
    """Tests and scripts are left alone."""
    if (
        not is_foreign(program, use.module)
        or program.contains(str(use.need))
        or program.is_aside(file.module)
    ):
        return False
    return not (program.owns(use.module.partition(".")[0]) and program.layout.find(use.module).exists)


def _is_named_for(file: SourceFile, module: str) -> bool:
    """Whether the file's path says that it is there for this optional module, or for some such."""
    words = {word for part in file.module.lower().split(".")[1:] for word in (part, *topics.split(part))}
    top = module.partition(".")[0].lower()
    return any(
        word in _OPTIONAL_PARTS or (len(word) > 2 and (top.startswith(word) or top in word)) for word in words
    )


def _may_be_left_out(program: Program, use: Use) -> bool:
    files = program.layout.find(use.module)
    below = files.is_package and use.attributes and not program.layout.find(str(use.need)).exists
    return program.contains(use.module) and bool(below or not files.exists)


class _Situation:
    def __init__(self, audit: CheckContext, program: Program, served: WheelTargets, target: Target) -> None:
        self._audit, self._program, self._target = audit, program, target
        self._known = providers(audit)
        self._declared = served.metadata.dependencies(target)
        self._required = [one for one in self._declared.values() if not one.extras]
        self._conditions = Conditions(program=program, target=target)
        self._reach = Reach(self._conditions, FailingUse(ModuleNotFoundError, ANY_TESTS))

    def undeclared(self, uses: list[tuple[SourceFile, Use]]) -> _Failing:
        exposed = [(file, use) for file, use in uses if self._reach.level(file, use.place) > Level.GUARDED]
        required = {one.name: one for one in self._required}
        owners = self._known.owners({str(use.need) for _, use in exposed}, required, self._target)
        lacking = [(file, use) for file, use in exposed if str(use.need) not in owners]
        optional = {name: one for name, one in self._declared.items() if one.extras}
        extras = self._known.owners({str(use.need) for _, use in lacking}, optional, self._target)
        integrations = {
            file
            for file, use in lacking
            if not use.place.within and (str(use.need) in extras or _is_named_for(file, use.module))
        }
        indirect: dict[Dependency, str] | None = None
        causes: dict[tuple[str, Level], _Cause] = {}
        for file, use in lacking:
            level, in_extra = self._exposure(file, use, file in integrations), extras.get(str(use.need))
            if in_extra and not self._reach.on_import(file, use.place, self._program.entries):
                continue
            module = self._outermost(use)
            if (module, level) not in causes:
                indirect = (
                    self._known.indirect(self._required, self._target) if indirect is None else indirect
                )
                causes[module, level] = self._cause(module, use, level, indirect, in_extra)
            yield causes[module, level], module, file.site(use)

    def _outermost(self, use: Use) -> str:
        """The top-level module, or the first one below a namespace package that the subject is in too."""
        return next(
            (m for m in lineage(str(use.need)) if not self._program.layout.find(m).exists), use.module
        )

    def _exposure(self, file: SourceFile, use: Use, is_integration: bool) -> Level:
        """An import that nobody meets without asking for a feature may well be meant to be optional."""
        if self._reach.on_import(file, use.place, {*self._program.entries, *self._program.scripts}):
            return Level.CERTAIN
        if use.place.within or is_integration:
            return Level.GUARDED
        return Level.BRANCH if self._reach.level(file, use.place) is Level.CERTAIN else Level.GUARDED

    def _cause(
        self,
        module: str,
        use: Use,
        level: Level,
        indirect: dict[Dependency, str],
        in_extra: list[Dependency] | None,
    ) -> _Cause:
        if through := self._known.having(indirect, str(use.need), self._target):
            name = through[0].name
            says = (
                f"{{names}} is imported but not declared. It comes along with {indirect[through[0]]} today."
            )
            return _Cause("indirect-import", Level.GUARDED, says, f"Add {name} to the dependencies.", name)
        says = _SAYS[level]
        if unread := self._known.unread([*self._required, *indirect], self._target):
            says += f" It may be in {listed(sorted({one.name for one in unread}), 3)}, which has no wheel."
            level = min(level, Level.BRANCH)
        if in_extra:
            says += f" It comes with the extra {listed(sorted(in_extra[0].extras), 3)} alone."
            return _Cause(
                "undeclared-import", level, says, "Require it, or import it later.", in_extra[0].name
            )
        fix = "Add it to the dependencies or to an extra, or guard the import."
        return _Cause("undeclared-import", level, says, fix, module if level > Level.GUARDED else None)

    def left_out(self, uses: list[tuple[SourceFile, Use]]) -> _Failing:
        program, target = self._program, self._target
        scripts = {Need(module): site for module, site in program.scripts.items() if program.contains(module)}
        answers = ask(program.wheel, {target: {*scripts, *(use.need for _, use in uses)}}, set())[target]
        absent = {need: answer for need, answer in answers.items() if answer.state == "absent"}
        absent = {
            need: answer
            for need, answer in absent.items()
            if not self._comes_from(self._declared.values(), answer.at)
        }
        names = Reach(self._conditions, FailingUse(ImportError, ANY_TESTS))
        for file, use in uses:
            if answer := absent.get(use.need):
                level = (self._reach if answer.is_module else names).level(file, use.place)
                if level > Level.NEVER and not (answer.is_module and program.layout.find(answer.at).exists):
                    yield _missing(level, answer.is_module), answer.at, file.site(use)
        for need, site in scripts.items():
            if need in absent:
                yield _missing(Level.CERTAIN, True), absent[need].at, site

    def _comes_from(self, dependencies: Iterable[Dependency], module: str) -> bool:
        """Whether a dependency installs it into the subject's own package."""
        top = module.partition(".")[0]
        related = (one for one in dependencies if resembles(one.name, top))
        offers = ((one, self._known.offer(one, self._target)) for one in related)
        return any(offer.covers(module) if offer else not one.extras for one, offer in offers)


_SAYS = {
    Level.CERTAIN: "Importing or starting the package needs {names}, which no required dependency provides.",
    Level.BRANCH: "Some modules cannot be imported without {names}, which no declared dependency provides.",
    Level.GUARDED: "Functions and optional modules import {names}, which no declared dependency provides.",
}


def _missing(level: Level, is_module: bool) -> _Cause:
    says = "The wheel imports its own {names}, and " + (
        "has no such file." if is_module else "has no such file or name."
    )
    if level is Level.GUARDED:
        says += " The library reaches it only behind a guard, if at all."
    return _Cause("missing-module", level, says, "Include it in the build settings, or correct the import.")


def _finding(audit: CheckContext, cause: _Cause, group: Group) -> Finding:
    message = cause.says.replace("{names}", group.names)
    return group.finding(
        f"contents/{cause.rule}",
        cause.level.severity,
        message,
        cause.fix,
        among=audit.targets,
        dependency=cause.dependency,
    )
