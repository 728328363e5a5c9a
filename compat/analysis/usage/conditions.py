"""Evaluates guards for one target, with one release of one dependency installed."""

import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from packaging.version import Version

from compat.analysis.names.verdicts import ImportPath
from compat.analysis.stdlib import table
from compat.analysis.usage import data_tests, features, guard_kinds, versions
from compat.analysis.usage.guard_kinds import GuardKind
from compat.analysis.usage.guard_values import (
    ComparableText,
    GuardValue,
    NotNone,
    VersionText,
    VersionValue,
    as_integers,
    call_method,
    combine,
    converted,
    converted_version,
    holds_version,
    truth,
    undecided_kinds,
)
from compat.analysis.usage.guesses import Guesses, implied_kinds
from compat.analysis.usage.program import Program
from compat.analysis.usage.records import FALSE, NONE, OTHER, TRUE, Term, parse_import_path
from compat.model.metadata import Dependency
from compat.model.targets import Target

_MAX_DEPTH = 60
_TORCH_COMPARES_VERSIONS = Version("1.10")
_LITERALS: dict[str, bool | None] = {"True": True, "False": False, "None": None}
_VERSION_NAMES = {"__version__", "VERSION", "version", "version_info", "__version_info__", "__VERSION__"}
_CONVERSION = re.compile(r"bool|int|str|tuple|parse|(Loose|Strict)?Version|_?(parse_version|version_parse)")


@dataclass(frozen=True, kw_only=True)
class InstalledRelease:
    """The one release of a dependency that guards are evaluated against."""

    names: frozenset[str]
    """The project and its top-level modules, as `versions.spelling` gives them."""
    version: Version
    has: Callable[[ImportPath], bool | None]


@dataclass(kw_only=True, eq=False)
class Conditions:
    """Evaluates the guards of a program for one target, and caches the results."""

    program: Program
    target: Target
    installed: InstalledRelease | None = None
    declared: Mapping[str, Dependency] = field(default_factory=dict)
    """The declared dependencies. A required one is installed; a test for an optional one is an ordinary branch."""
    _known: dict[Term, GuardValue] = field(default_factory=dict)
    _opened: dict[Term, Term] = field(default_factory=dict)
    _depth: int = 0
    _calling: set[Term] = field(default_factory=set)
    _asked: set[str] = field(default_factory=set)
    """The facts about the target that have mattered."""
    _varying: set[Term] = field(default_factory=set)
    _reads: int = 0
    """How often a fact about the target was read, or a value that depends on one."""

    @property
    def _guesses(self) -> Guesses:
        return Guesses(self.program, self._cached, is_about_a_release=self.installed is not None)

    def on_release(self, version: Version) -> "Conditions":
        """Return the conditions with another release installed, of which only the version is known."""
        installed = self.installed and replace(self.installed, version=version, has=lambda _: None)
        return Conditions(
            program=self.program, target=self.target, installed=installed, declared=self.declared
        )

    def also_hold_on(self, other: Target) -> bool:
        """Whether every guard evaluated so far would have the same result on the other target."""
        return all(_facts(other)[name] == _facts(self.target)[name] for name in self._asked)

    def _fact(self, name: str) -> GuardValue:
        if name in _facts(self.target):
            self._asked.add(name)
            self._reads += 1
        return _facts(self.target).get(name)

    def holds(self, term: Term) -> bool | GuardKind:
        """Return whether the guard holds, or what kind of test it is when that cannot be decided."""
        if (found := truth(self._cached(term))) is not False:
            return found
        if term not in self._opened:
            self._opened[term] = self._without_settings(term)
        return truth(self._cached(self._opened[term]))

    def _without_settings(self, term: Term) -> Term:
        """Leave open the subject's public switches, such as `DEBUG = False`, since a user may set them."""
        if term.kind == "name" and not self.program.is_dependency:
            name = term.text.rpartition(".")[2]
            is_plain = not name.startswith("_") and not guard_kinds.guess([name])
            return OTHER if is_plain and self.program.value_of(term.text) in (TRUE, FALSE, NONE) else term
        return term._replace(parts=tuple(map(self._without_settings, term.parts))) if term.parts else term

    def varies(self, term: Term) -> bool:
        """Whether the guard may have another result on another target."""
        self._cached(term)
        return term in self._varying

    def _cached(self, term: Term) -> GuardValue:
        if term not in self._known:
            reads, self._known[term] = self._reads, guard_kinds.ORDINARY  # in case it is defined by itself
            self._known[term] = self._value(term, {})
            if self._reads > reads:
                self._varying.add(term)
        elif term in self._varying:
            self._reads += 1
        return self._known[term]

    def _value(self, term: Term, given: Mapping[str, GuardValue]) -> GuardValue:
        if self._depth > _MAX_DEPTH:
            return guard_kinds.ORDINARY
        self._depth += 1
        try:
            result = self._evaluate(term, given)
        finally:
            self._depth -= 1
        return result | implied_kinds(term) if isinstance(result, GuardKind) else result

    def _evaluate(self, term: Term, given: Mapping[str, GuardValue]) -> GuardValue:
        match term.kind:
            case "string":
                return term.text
            case "literal":
                if re.fullmatch(r"\d+(\.\d+)?", term.text):
                    return float(term.text) if "." in term.text else int(term.text)
                return _LITERALS.get(term.text, guard_kinds.ORDINARY)
            case "name":
                return self._name(term.text)
            case "local":
                return given.get(term.text, guard_kinds.of_data([term.text]))
            case "attribute":
                found = combine(term, [self._value(term.parts[0], given)])
                return found | self._guesses.of_member(term) if isinstance(found, GuardKind) else found
            case "probe" if term.parts and term.text == "available" and self._guesses.is_idle(term.parts[0]):
                return guard_kinds.ORDINARY
            case "probe" if term.text == "try":
                is_any = data_tests.tries_a_dependency(term.parts, self.program.defined)
                return guard_kinds.ALL if is_any else guard_kinds.OF_THE_TARGET
            case "premise":
                return truth(self._value(term.parts[0], given)) is not False
            case "has":
                return self._has(parse_import_path(term.text))
            case "declared":
                return term.text in self.declared
            case "call":
                return self._call(term, given)
            case "choice":
                test = truth(self._value(term.parts[0], given))
                if isinstance(test, bool):
                    taken, left = term.parts[1:] if test else term.parts[:0:-1]
                    value = self._value(taken, given)
                    is_imported = (
                        taken.kind == "name" and left == NONE
                    )  # None stands in where its import fails
                    return NotNone() if is_imported and value == guard_kinds.ORDINARY else value
                one, other = (self._value(part, given) for part in term.parts[1:])
                return (
                    one
                    if one == other and not isinstance(one, GuardKind)
                    else undecided_kinds(test, one, other)
                )
        return combine(term, [self._value(part, given) for part in term.parts])

    def _name(self, dotted: str) -> GuardValue:
        if (fact := self._fact(dotted)) is not None:
            return fact
        root, _, rest = dotted.partition(".")
        last = dotted.rpartition(".")[2]
        if last == "__name__" and self.program.owns(root):
            is_main = dotted.endswith(".__main__.__name__") or root in self.program.script_files
            return "__main__" if is_main else dotted.removesuffix(".__name__")
        if found := self.program.value_of(dotted):
            value = self._cached(found)
            return value | self._guesses.of_name(dotted) if isinstance(value, GuardKind) else value
        if self.installed and versions.spelling(root) in self.installed.names:
            if rest and all(part in _VERSION_NAMES for part in rest.split(".")):
                return _version_attribute(dotted, self.installed.version)
            if not rest:
                return NotNone()
        if dotted.startswith("sys.version"):
            return GuardKind.PYTHON
        if self.program.owns(root) or (rest and not table.is_module(root)):
            return self._guesses.of_name(dotted)
        return NotNone() if not rest or last[:1].isupper() else guard_kinds.guess([dotted])

    def _has(self, need: ImportPath) -> bool | GuardKind:
        root = need.module.partition(".")[0]
        if key := features.key_of(need):
            if key[0] == "builtins" and not table.feature("builtins", key[1].partition(".")[0]):
                return GuardKind.PRESENCE
            self._asked |= {"sys.version_info", "sys.platform"}
            self._reads += 1
            return _has_feature(key, self.target)
        if self.installed and versions.spelling(root) in self.installed.names:
            found = self.installed.has(need)
            return GuardKind.VERSION | GuardKind.PRESENCE if found is None else found
        if need == ImportPath(root) and (presence := self._presence(root)) is not None:
            return presence
        return GuardKind.PRESENCE | (GuardKind.VERSION if self.program.owns(root) else guard_kinds.ORDINARY)

    def _presence(self, name: str) -> bool | GuardKind | None:
        """Tell whether a declared dependency is installed. Return None if it is not declared."""
        dependency = self.declared.get(name.lower().replace("_", "-"))
        return None if dependency is None else guard_kinds.ORDINARY if dependency.extras else True

    def _call(self, term: Term, given: Mapping[str, GuardValue]) -> GuardValue:
        callee, *parts = term.parts
        if callee.text.endswith(".isinstance"):  # whatever the class is called
            parts = parts[:1]
        arguments = [self._value(part, given) for part in parts]
        owner, _, name = callee.text.rpartition(".")
        if (fact := self._fact(f"{callee.text}()")) is not None:
            return fact
        if callee.text in ("os.getenv", "os.environ.get"):  # a user's setting, whatever it is called
            return guard_kinds.ORDINARY
        is_method = owner and owner not in self.program.files
        receiver = (
            self._value(callee.parts[0], given) if callee.parts else self._name(owner) if is_method else None
        )
        if (
            isinstance(receiver, str | VersionValue)
            and (result := call_method(receiver, name, arguments)) is not None
        ):
            return result
        if (result := self._helper(name, parts, arguments)) is not None:
            return result
        undecided = undecided_kinds(receiver, *arguments) | self._guesses.of_callee(callee, parts)
        undecided |= guard_kinds.of_data(one for one in arguments if isinstance(one, str))
        if function := callee.kind == "name" and self.program.value_of(f"{callee.text}()"):
            result = self._apply(function, parts, arguments)
            if not isinstance(result, GuardKind):
                return result
            undecided |= result
        if name == "map" and len(parts) == 2 and parts[0].text.endswith(".int"):
            if isinstance(arguments[1], tuple):
                return as_integers(arguments[1])
            return converted("tuple", arguments[1])
        found = list(filter(holds_version, arguments))
        if len(found) == 1 and sum(isinstance(one, str | tuple | VersionValue) for one in arguments) == 1:
            return converted_version(name, found[0])
        if len(arguments) == 1 and _CONVERSION.fullmatch(name):
            return converted(name, arguments[0])
        return undecided

    def _apply(self, function: Term, parts: list[Term], arguments: list[GuardValue]) -> GuardValue:
        """Evaluate a call of one of the package's own short functions."""
        if function in self._calling:
            return guard_kinds.ORDINARY
        *names, body = function.parts
        given = list(zip(parts, arguments, strict=True))
        values = {
            name.text: value
            for name, (part, value) in zip(names, given, strict=False)
            if part.kind != "keyword"
        }
        values |= {part.text: value for part, value in given if part.kind == "keyword"}
        self._calling.add(function)
        try:
            return self._value(body, values)
        finally:
            self._calling.remove(function)

    def _helper(self, name: str, parts: list[Term], arguments: list[GuardValue]) -> GuardValue:
        """Evaluate a call that tests a dependency, judging by the function's name and arguments."""
        asked = re.fullmatch(r"_*is_(\w+)_(?:available|installed)", name)
        is_other = asked and not (self.installed and versions.spelling(asked[1]) in self.installed.names)
        if asked and is_other and not parts:
            return self._presence(asked[1])
        if not self.installed:
            return None
        match arguments:
            case [VersionText() as text, str(wanted)] if text == str(self.installed.version):
                return versions.evaluate_comparison(name, wanted, self.installed.version)
        texts = [
            value if type(value) is str else part.text.rpartition(".")[2] if part.kind == "name" else None
            for part, value in zip(parts, arguments, strict=True)
            if part.kind != "keyword" or isinstance(value, str)
        ]
        named = len(texts) == 1 and versions.spelling(texts[0] or "") in self.installed.names
        if named and name.lstrip("_") == "version":
            return VersionText(self.installed.version)
        if named and name.lstrip("_") in ("get_version", "get_distribution", "distribution"):
            return VersionValue(self.installed.version.release, str(self.installed.version))
        return versions.evaluate_helper(name, texts, self.installed.names, self.installed.version)


def _version_attribute(dotted: str, version: Version) -> GuardValue:
    """Model an attribute that holds a dependency's version. Only `__version__` is sure to be a string."""
    if dotted == "torch.__version__" and version >= _TORCH_COMPARES_VERSIONS:
        return ComparableText(version)
    if dotted.endswith(".__version__"):
        return VersionText(version)
    return VersionValue(version.release, str(version))


@functools.cache
def _facts(target: Target) -> dict[str, GuardValue]:
    markers, version = target.markers(), (3, target.python.minor, 99)
    return {
        "sys.version_info": version,
        "sys.version_info.major": 3,
        "sys.version_info.minor": version[1],
        "sys.hexversion": 0x030063F0 | version[1] << 16,
        "sys.platform": markers["sys_platform"],
        "sys.implementation.name": "cpython",
        "os.name": markers["os_name"],
        "platform.system()": markers["platform_system"],
        "platform.python_implementation()": "CPython",
        "sys.version": VersionText(f"3.{version[1]}.99 "),
        "platform.python_version()": VersionText(f"3.{version[1]}.99"),
        "platform.python_version_tuple()": tuple(map(VersionText, version)),
        "six.PY2": False,
        "six.PY3": True,
    }


def _has_feature(key: features.Key, target: Target) -> bool | GuardKind:
    for step in features.key_prefixes(key):
        found = table.feature(*step)
        if found is None:
            return GuardKind.PYTHON | GuardKind.SYSTEM
        if table.nearest(target.python.minor) not in found.minors:
            return False
        if found.systems is not None and target.platform.system not in found.systems:
            return False
    return True
