"""The `python` family: the subject's syntax, annotations and standard library exist on every claimed Python."""

from collections.abc import Iterator
from typing import NamedTuple

from compat.analysis.stdlib import table
from compat.analysis.usage import features, syntax
from compat.analysis.usage.conditions import Conditions
from compat.analysis.usage.program import Program, SourceFile, programs
from compat.analysis.usage.reach import PYTHON_TESTS, FailingUse, Level, Reach
from compat.analysis.usage.records import Use, UseSite
from compat.analysis.usage.topics import Topic
from compat.check.context import CheckContext, WheelTargets
from compat.check.providers import providers
from compat.check.tally import Group, Tally
from compat.evidence.findings import Finding
from compat.model.targets import Target
from compat.util.errors import Cancelled, InconclusiveError
from compat.util.wording import listed

_UNIONS_FROM = 10
_HASHED_DEFAULTS_FROM = 11


class _Cause(NamedTuple):
    rule: str
    level: Level
    says: str
    """The message, with `{names}` and `{pythons}` to fill in."""
    fix: str


class _Lack(NamedTuple):
    rule: str
    exception: type[Exception]
    symbol: str
    says: str
    fix: str
    at_most: Level = Level.CERTAIN


def check(audit: CheckContext) -> Iterator[Finding]:
    tally: Tally[_Cause] = Tally()
    for program in programs(audit):
        faults = _syntax_faults(audit, program)
        uses = [*program.uses("feature", "guess", "union", "string-union", "undefined", "default")]
        uses += [(file, use) for file, use in program.uses("import") if _varies(program, use)]
        for served, targets in program.situations():
            situation = _Situation(audit, program, served, targets[0])
            for cause, symbol, site in (*situation.of_syntax(faults), *situation.of_uses(uses)):
                tally.add(cause, symbol, site, targets)
    yield from (_finding(audit, cause, group) for cause, group in tally.groups())
    if beyond := [python for python in audit.pythons if python.minor not in table.minors()]:
        first, *_, last = table.minors()
        yield Finding(
            rule="python/not-known",
            severity="note",
            message=f"Only 3.{first} to 3.{last} are known, so {listed(beyond)} was taken for the nearest of them.",
            pythons=tuple(map(str, beyond)),
        )


def _syntax_faults(audit: CheckContext, program: Program) -> syntax.Faults:
    try:
        faults = syntax.faults(program, {python.minor for python in audit.pythons})
    except Cancelled:
        raise
    except InconclusiveError as failure:
        audit.failed(str(failure))
        return {}
    program.report_unscanned(audit, but={module for module in faults if syntax.NEWEST in faults[module]})
    return faults


def _varies(program: Program, use: Use) -> bool:
    key = None if program.contains(use.module) else features.key_of(use.need)
    return key is not None and any(map(features.varies, _steps(use, key)))


def _steps(use: Use, key: features.Key) -> list[features.Key]:
    """What an import statement needs, outermost first."""
    return [(use.module.partition(".")[0], "."), *features.along(key)]


class _Situation:
    def __init__(self, audit: CheckContext, program: Program, served: WheelTargets, target: Target) -> None:
        self._audit, self._program, self._served, self._target = audit, program, served, target
        self._minor = table.nearest(target.python.minor)
        self._conditions = Conditions(
            program=program, target=target, declared=served.metadata.dependencies(target)
        )
        self._reaches: dict[FailingUse, Reach] = {}

    def _reach(self, exception: type[Exception], excused_by: Topic = PYTHON_TESTS) -> Reach:
        failure = FailingUse(exception, excused_by)
        return self._reaches.setdefault(failure, Reach(self._conditions, failure))

    def of_syntax(self, faults: syntax.Faults) -> Iterator[tuple[_Cause, str, str]]:
        minor = min(max(self._target.python.minor, syntax.OLDEST), syntax.NEWEST)
        for module, by_version in faults.items():
            file, nowhere = self._program.files[module], syntax.NEWEST in by_version
            level = self._reach(SyntaxError).level(file, UseSite())
            for fault in by_version.get(syntax.NEWEST, [])[:1] or by_version.get(minor, []):
                reason = fault.message.rstrip(".").replace("{", "{{").replace("}", "}}")
                if nowhere:
                    cause = _Cause(
                        "unparsable", level, f"No Python 3 parses {{names}}: {reason}.", "Correct the file."
                    )
                else:
                    cause = _Cause(
                        "syntax", level, f"Python {{pythons}} cannot parse {{names}}: {reason}.", _RAISE
                    )
                yield cause, module, f"{file.member}:{fault.line}"

    def of_uses(self, uses: list[tuple[SourceFile, Use]]) -> Iterator[tuple[_Cause, str, str]]:
        for file, use in uses:
            if (lack := self._lack(use)) is None:
                continue
            if lack.rule == "platform":
                reach = self._reach(lack.exception, Topic.SYSTEM)
                level = (
                    Level.BRANCH if reach.on_import(file, use.place, self._program.entries) else Level.NEVER
                )
            else:
                level = min(self._reach(lack.exception).level(file, use.place), lack.at_most)
            if level > Level.NEVER and lack.exception is ModuleNotFoundError and lack.rule != "platform":
                level = min(level, self._unless_supplied(use.module))
            if level > Level.NEVER:
                yield _Cause(lack.rule, level, lack.says, lack.fix), lack.symbol, file.site(use)

    def _lack(self, use: Use) -> _Lack | None:
        match use.kind:
            case "union" if self._minor < _UNIONS_FROM:
                says = "Python {pythons} cannot evaluate {names}: `|` joins types from 3.10."
                return _Lack("annotation", TypeError, use.detail, says, _POSTPONE)
            case "string-union":
                says = "Python {pythons} cannot evaluate {names}: `|` does not take a string."
                return _Lack(
                    "annotation", TypeError, use.detail, says, "Put the quotes around the whole type."
                )
            case "undefined":
                says = "Python {pythons} evaluates an annotation where it stands, and {names} is not bound by then."
                return _Lack(
                    "annotation",
                    NameError,
                    use.detail,
                    says,
                    "Quote the annotation, or add `from __future__ import annotations`.",
                )
            case "default" if self._minor >= _HASHED_DEFAULTS_FROM:
                says = "Python {pythons} refuses the default of {names}, which is a mutable dataclass."
                return _Lack("dataclass-default", ValueError, use.detail, says, "Use default_factory.")
            case "import":
                steps = _steps(use, features.key_of(use.need) or (use.module, "."))
                return next(filter(None, (self._lack_of(use, key) for key in steps)), None)
            case "feature" | "guess" if table.has_module(use.module.partition(".")[0], self._minor):
                return self._lack_of(use, (use.module, use.detail))
        return None

    def _lack_of(self, use: Use, key: features.Key) -> _Lack | None:
        feature, (module, name) = table.feature(*key), key
        dotted = module if name == "." else f"{module}.{name}"
        if feature is None or dotted in self._program.defined or self._program.contains(module):
            return None
        if use.kind == "guess" and name.rpartition(".")[2] in self._program.defined:
            return None
        symbol = str(use.need) if use.kind == "import" else dotted.removeprefix("builtins.")
        exception = _exception(use, key)
        if self._minor in feature.minors:
            if feature.systems is None or self._target.platform.system in feature.systems:
                return None
            says = "Importing the package needs {names}, which Python lacks on {systems}."
            return _Lack(
                "platform", exception, symbol, says, "Guard it, or classify the systems that you support."
            )
        later = [minor for minor in feature.minors if minor > self._minor]
        history = f"new in 3.{min(later)}" if later else f"removed in 3.{max(feature.minors) + 1}"
        fix = _RAISE if later else "Use its replacement, or depend on a package that supplies it."
        if name.endswith(".__class_getitem__"):
            says = f"Python {{pythons}} cannot evaluate {{names}}: the subscript is {history}."
            return _Lack(
                "annotation", TypeError, symbol.replace(".__class_getitem__", "[...]"), says, _POSTPONE
            )
        rule = "keyword" if "(" in name else "module" if name == "." else "name"
        says = f"Not in Python {{pythons}}: {{names}}, {history}."
        if use.kind == "guess":
            return _Lack(rule, exception, symbol, says + " The object's type is a guess.", fix, Level.BRANCH)
        return _Lack(rule, exception, symbol + "=)" * ("(" in name), says, fix)

    def _unless_supplied(self, module: str) -> Level:
        """A dependency may supply a module that Python lacks. One that only comes along with another is luck."""
        top = module.partition(".")[0]
        if table.has_module(top, self._minor):
            return Level.CERTAIN
        known, declared = providers(self._audit), self._served.metadata.dependencies(self._target).values()
        required = [one for one in declared if not one.extras]
        if known.having(required, top, self._target):
            return Level.NEVER
        others = [
            *(one for one in declared if one.extras and _may_supply(one.name, top)),
            *known.indirect(required, self._target),
        ]
        return Level.BRANCH if known.having(others, top, self._target) else Level.CERTAIN


def _may_supply(project: str, module: str) -> bool:
    return module in project or project == "setuptools"


_RAISE = "Use what the oldest claimed Python has, guard it, or raise requires-python."
_POSTPONE = "In an annotation, add `from __future__ import annotations`. Elsewhere, use the form in `typing`."


def _exception(use: Use, key: features.Key) -> type[Exception]:
    module, name = key
    if use.kind == "import":
        is_module = name == "." and (module != str(use.need) or not use.attributes)
        return ModuleNotFoundError if is_module else ImportError
    if "(" in name or name.endswith("__"):
        return TypeError
    return NameError if module == "builtins" and "." not in name else AttributeError


def _finding(audit: CheckContext, cause: _Cause, group: Group) -> Finding:
    message = cause.says.format(
        names=group.names, pythons=listed(group.pythons, 12), systems=listed(group.systems)
    )
    if cause.level is Level.GUARDED:
        message += " The library reaches it only behind a guard, if at all."
    return group.finding(
        f"python/{cause.rule}", cause.level.severity, message, cause.fix, among=audit.targets
    )
