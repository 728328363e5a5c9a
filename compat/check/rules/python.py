"""The `python` family: the subject's syntax, annotations and standard library exist on every claimed Python."""

from collections.abc import Iterator
from typing import NamedTuple

from compat.analysis.stdlib import table
from compat.analysis.usage import features, syntax
from compat.analysis.usage.conditions import Conditions
from compat.analysis.usage.guard_kinds import GuardKind
from compat.analysis.usage.program import Program, SourceFile
from compat.analysis.usage.reach import PYTHON_TESTS, FailingUse, Level, Reach
from compat.analysis.usage.records import Use, UseContext
from compat.check import registry
from compat.check.context import CheckContext
from compat.check.registry import Rule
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

_UNIONS_FROM = 10
_HASHED_DEFAULTS_FROM = 11


class _MissingFeature(NamedTuple):
    """Something that a use needs and one Python or system lacks."""

    rule: Rule
    exception: type[Exception]
    symbol: str
    message: str
    fix: str
    at_most: Level = Level.CERTAIN


def check(context: CheckContext) -> Iterator[Finding]:
    grouper: UseGrouper[FindingTemplate] = UseGrouper()
    for program in programs(context):
        faults = _syntax_faults(context, program)
        uses = [*program.uses("feature", "guess", "union", "string-union", "undefined", "default")]
        uses += [(file, use) for file, use in program.uses("import") if _varies(program, use)]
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


def _varies(program: Program, use: Use) -> bool:
    key = None if program.contains(use.module) else features.key_of(use.need)
    return key is not None and any(map(features.varies, _steps(use, key)))


def _steps(use: Use, key: features.Key) -> list[features.Key]:
    """List the modules and names that an import statement needs, outermost first."""
    return [(use.module.partition(".")[0], "."), *features.key_prefixes(key)]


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
                        _RAISE,
                    )
                yield template, module, f"{file.member}:{fault.line}"

    def missing_features(self, uses: list[tuple[SourceFile, Use]]) -> Iterator[TemplatedUse]:
        for file, use in uses:
            if (missing := self._missing(use)) is None:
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

    def _missing(self, use: Use) -> _MissingFeature | None:
        match use.kind:
            case "union" if self._minor < _UNIONS_FROM:
                message = "Python {pythons} cannot evaluate {names}: `|` joins types from 3.10."
                return _MissingFeature(registry.PYTHON_ANNOTATION, TypeError, use.detail, message, _POSTPONE)
            case "string-union":
                message = "Python {pythons} cannot evaluate {names}: `|` does not take a string."
                return _MissingFeature(
                    registry.PYTHON_ANNOTATION,
                    TypeError,
                    use.detail,
                    message,
                    "Put the quotes around the whole type.",
                )
            case "undefined":
                message = "Python {pythons} evaluates an annotation where it stands, and {names} is not bound by then."
                return _MissingFeature(
                    registry.PYTHON_ANNOTATION,
                    NameError,
                    use.detail,
                    message,
                    "Quote the annotation, or add `from __future__ import annotations`.",
                )
            case "default" if self._minor >= _HASHED_DEFAULTS_FROM:
                message = "Python {pythons} refuses the default of {names}, which is a mutable dataclass."
                return _MissingFeature(
                    registry.PYTHON_DATACLASS_DEFAULT, ValueError, use.detail, message, "Use default_factory."
                )
            case "import":
                steps = _steps(use, features.key_of(use.need) or (use.module, "."))
                return next(filter(None, (self._missing_feature(use, key) for key in steps)), None)
            case "feature" | "guess" if table.has_module(use.module.partition(".")[0], self._minor):
                return self._missing_feature(use, (use.module, use.detail))
        return None

    def _missing_feature(self, use: Use, key: features.Key) -> _MissingFeature | None:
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
            message = "Importing the package needs {names}, which Python lacks on {systems}."
            return _MissingFeature(
                registry.PYTHON_PLATFORM,
                exception,
                symbol,
                message,
                "Guard it, or classify the systems that you support.",
            )
        later = [minor for minor in feature.minors if minor > self._minor]
        history = f"new in 3.{min(later)}" if later else f"removed in 3.{max(feature.minors) + 1}"
        fix = _RAISE if later else "Use its replacement, or depend on a package that supplies it."
        if name.endswith(".__class_getitem__"):
            message = f"Python {{pythons}} cannot evaluate {{names}}: the subscript is {history}."
            return _MissingFeature(
                registry.PYTHON_ANNOTATION,
                TypeError,
                symbol.replace(".__class_getitem__", "[...]"),
                message,
                _POSTPONE,
            )
        rule = _rule(name)
        message = f"Not in Python {{pythons}}: {{names}}, {history}."
        if use.kind == "guess":
            return _MissingFeature(
                rule, exception, symbol, message + " The object's type is a guess.", fix, Level.BRANCH
            )
        return _MissingFeature(rule, exception, f"{symbol}=)" if "(" in name else symbol, message, fix)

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


def _rule(name: str) -> Rule:
    """Choose the rule for a name as the standard library's table spells it."""
    if "(" in name:
        return registry.PYTHON_KEYWORD
    return registry.PYTHON_MODULE if name == "." else registry.PYTHON_NAME


def _may_supply(project: str, module: str) -> bool:
    return module in project or project == "setuptools"


_GUARDED = "The library reaches it only behind a guard, if at all."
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
