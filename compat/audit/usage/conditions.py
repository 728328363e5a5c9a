"""Whether a guard holds on one target, with one release of one dependency."""

import builtins
import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from packaging.version import Version

from compat.audit.metadata import Dependency
from compat.audit.names.expressions import COMPARISONS
from compat.audit.names.verdicts import Need
from compat.audit.stdlib import table
from compat.audit.usage import features, topics, versions
from compat.audit.usage.program import Program
from compat.audit.usage.records import Term, probed
from compat.audit.usage.topics import Topic
from compat.targets import Target

_DEEPEST = 60
_LITERALS: dict[str, bool | None] = {"True": True, "False": False, "None": None}
_COMPARISONS = {kind.__name__: function for kind, function in COMPARISONS.items()}
_VERSION_NAMES = {"__version__", "VERSION", "version", "version_info", "__version_info__", "__VERSION__"}
_CONVERSIONS = {"bool", "int", "str", "tuple", "parse", "Version", "LooseVersion"}
_SAME_VERSION = {"release", "base_version", "public", "version", "split", "partition", "strip"}


@dataclass(frozen=True)
class Numbers:
    """A version, in whatever form the code holds it."""

    parts: tuple[int, ...]
    is_text: bool = False
    """Whether an index takes a piece of it that is still the version, as after `split("+")`."""


@dataclass(frozen=True)
class Something:
    """An object that is not None: a module, a class or a function."""


Result: TypeAlias = bool | int | str | Numbers | Something | Topic | tuple["Result", ...] | None
"""A topic stands for a value that is not known."""


@dataclass(frozen=True, kw_only=True)
class Installed:
    """The one release of a dependency that is being asked about."""

    names: frozenset[str]
    """The project and its top-level modules, as `versions.spelling` gives them."""
    version: Version
    has: Callable[[Need], bool | None]


@dataclass(kw_only=True, eq=False)
class Conditions:
    program: Program
    target: Target
    installed: Installed | None = None
    declared: Mapping[str, Dependency] = field(default_factory=dict)
    """A required dependency is there. Whether an optional one is, is up to the user like any other choice."""
    _known: dict[Term, Result] = field(default_factory=dict)
    _depth: int = 0
    _calling: set[Term] = field(default_factory=set)
    _asked: set[str] = field(default_factory=set)
    """The facts about the target that have mattered."""

    def also_hold_on(self, other: Target) -> bool:
        """Whether all that has been evaluated would come out the same there."""
        return all(_facts(other)[name] == _facts(self.target)[name] for name in self._asked)

    def _fact(self, name: str) -> Result:
        if name in _facts(self.target):
            self._asked.add(name)
        return _facts(self.target).get(name)

    def holds(self, term: Term) -> bool | Topic:
        if term not in self._known:
            self._known[term] = self._value(term, {})
        return _truth(self._known[term])

    def _value(self, term: Term, given: Mapping[str, Result]) -> Result:
        if self._depth > _DEEPEST:
            return topics.ORDINARY
        self._depth += 1
        try:
            result = self._evaluate(term, given)
        finally:
            self._depth -= 1
        return result | _implied(term) if isinstance(result, Topic) else result

    def _evaluate(self, term: Term, given: Mapping[str, Result]) -> Result:
        match term.kind:
            case "string":
                return term.text
            case "literal":
                return int(term.text) if term.text.isdecimal() else _LITERALS.get(term.text, topics.ORDINARY)
            case "name":
                return self._name(term.text)
            case "local":
                return given.get(term.text, topics.of([term.text]))
            case "has":
                return self._has(probed(term.text))
            case "declared":
                return term.text in self.declared
            case "call":
                return self._call(term, given)
            case "choice":
                test = _truth(self._value(term.parts[0], given))
                if isinstance(test, bool):
                    return self._value(term.parts[1 if test else 2], given)
                one, other = (self._value(part, given) for part in term.parts[1:])
                return one if one == other and not isinstance(one, Topic) else _doubt(test, one, other)
        return _combine(term, [self._value(part, given) for part in term.parts])

    def _name(self, dotted: str) -> Result:
        if (fact := self._fact(dotted)) is not None:
            return fact
        root, _, rest = dotted.partition(".")
        last = dotted.rpartition(".")[2]
        if last == "__name__" and self.program.owns(root):
            return "__main__" if dotted.endswith(".__main__.__name__") else dotted.removesuffix(".__name__")
        if found := self.program.value_of(dotted):
            if found not in self._known:
                self._known[found] = topics.ORDINARY  # in case it is defined by itself
                self._known[found] = self._value(found, {})
            value = self._known[found]
            return value | topics.of([last]) if isinstance(value, Topic) else value
        if self.installed and versions.spelling(root) in self.installed.names:
            if rest and all(part in _VERSION_NAMES for part in rest.split(".")):
                return Numbers(self.installed.version.release)
            if not rest:
                return Something()
        if dotted.startswith("sys.version"):
            return Topic.PYTHON
        if self.program.owns(root) or (rest and not table.is_module(root)):
            return topics.of(dotted.split(".")[-2 if not self.program.owns(root) else -1 :]) or _shape(last)
        return Something() if not rest or last[:1].isupper() else topics.of([dotted])

    def _has(self, need: Need) -> bool | Topic:
        root = need.module.partition(".")[0]
        if key := features.key_of(need):
            if key[0] == "builtins" and not table.feature("builtins", key[1].partition(".")[0]):
                return Topic.PRESENCE
            self._asked |= {"sys.version_info", "sys.platform"}
            return _has_feature(key, self.target)
        if self.installed and versions.spelling(root) in self.installed.names:
            found = self.installed.has(need)
            return Topic.VERSION | Topic.PRESENCE if found is None else found
        if need == Need(root) and (presence := self._presence(root)) is not None:
            return presence
        return Topic.PRESENCE | (Topic.VERSION if self.program.owns(root) else topics.ORDINARY)

    def _presence(self, name: str) -> bool | Topic | None:
        """Of a declared dependency, or else None."""
        dependency = self.declared.get(name.lower().replace("_", "-"))
        return None if dependency is None else topics.ORDINARY if dependency.extras else True

    def _call(self, term: Term, given: Mapping[str, Result]) -> Result:
        callee, *parts = term.parts
        arguments = [self._value(part, given) for part in parts]
        owner, _, name = callee.text.rpartition(".")
        if (fact := self._fact(f"{callee.text}()")) is not None:
            return fact
        is_method = owner and owner not in self.program.files
        receiver = (
            self._value(callee.parts[0], given) if callee.parts else self._name(owner) if is_method else None
        )
        if isinstance(receiver, str | Numbers) and (result := _method(receiver, name, arguments)) is not None:
            return result
        if (result := self._helper(name, parts, arguments)) is not None:
            return result
        doubt = _doubt(receiver, *arguments) | topics.of(
            [name, *(a for a in arguments if isinstance(a, str))]
        )
        if function := callee.kind == "name" and self.program.value_of(f"{callee.text}()"):
            result = self._apply(function, parts, arguments)
            if not isinstance(result, Topic):
                return result
            doubt |= result
        found = [argument for argument in arguments if isinstance(argument, Numbers)]
        if len(found) == 1 and not any(isinstance(argument, str | tuple) for argument in arguments):
            return found[0]  # parse(), Version(), tuple(), map(int, ...) and the like
        if len(arguments) == 1 and name in _CONVERSIONS:
            return _converted(name, arguments[0])
        return doubt

    def _apply(self, function: Term, parts: list[Term], arguments: list[Result]) -> Result:
        """One of the package's own short functions."""
        if function in self._calling:
            return topics.ORDINARY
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

    def _helper(self, name: str, parts: list[Term], arguments: list[Result]) -> Result:
        """A function that tests a dependency, going by how the call reads."""
        asked = re.fullmatch(r"_*is_(\w+)_(?:available|installed)", name)
        is_other = asked and not (self.installed and versions.spelling(asked[1]) in self.installed.names)
        if asked and is_other and not parts:
            return self._presence(asked[1])
        if not self.installed:
            return None
        texts = [
            value if isinstance(value, str) else part.text.rpartition(".")[2] if part.kind == "name" else None
            for part, value in zip(parts, arguments, strict=True)
            if part.kind != "keyword" or isinstance(value, str)
        ]
        named = len(texts) == 1 and versions.spelling(texts[0] or "") in self.installed.names
        if named and name.lstrip("_") in ("version", "get_version", "get_distribution", "distribution"):
            return Numbers(self.installed.version.release)
        return versions.helper_says(name, texts, self.installed.names, self.installed.version)


@functools.cache
def _facts(target: Target) -> dict[str, Result]:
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
        "platform.python_version()": Numbers(version),
        "platform.python_version_tuple()": Numbers(version),
        "six.PY2": False,
        "six.PY3": True,
    }


def _implied(term: Term) -> Topic:
    """What an undecided term is about, going by its parts."""
    if term.kind in ("and", "or", "choice"):
        return topics.ORDINARY
    if term.kind == "not":  # a fallback for a failed import is written for some other version
        tried = term.parts[0].parts if term.parts[0].kind == "and" else term.parts
        return Topic.PYTHON | Topic.VERSION if any(part.kind == "has" for part in tried) else topics.ORDINARY
    names = [part.text for part in term.parts if part.kind == "name"]
    python = (
        Topic.PYTHON
        if any(name.startswith(("sys.version", "sys.hexversion")) for name in names)
        else topics.ORDINARY
    )
    return python | Topic.SYSTEM if "sys.platform" in names else python


def _shape(name: str) -> Topic:
    """A constant whose value is not known may be a test of anything."""
    return (
        Topic.PRESENCE
        if name.isupper() and name.lstrip("_").startswith(("IS_", "USE_", "WITH_"))
        else topics.ORDINARY
    )


def _has_feature(key: features.Key, target: Target) -> bool | Topic:
    for step in features.along(key):
        found = table.feature(*step)
        if found is None:
            return Topic.PYTHON | Topic.SYSTEM
        if table.nearest(target.python.minor) not in found.minors:
            return False
        if found.systems is not None and target.platform.system not in found.systems:
            return False
    return True


def _truth(value: Result) -> bool | Topic:
    return value if isinstance(value, Topic) else bool(value)


def _doubt(*values: Result) -> Topic:
    found = topics.ORDINARY
    for value in values:
        if isinstance(value, Topic):
            found |= value
        elif isinstance(value, Numbers):
            found |= Topic.VERSION
        elif isinstance(value, tuple):
            found |= _doubt(*value)
    return found


def _combine(term: Term, values: list[Result]) -> Result:
    match term.kind, values:
        case "tuple", _:
            return tuple(values)
        case "keyword", [value]:
            return value
        case "not", [value]:
            return found if isinstance(found := _truth(value), Topic) else not found
        case "and" | "or", _:
            truths = [_truth(value) for value in values]
            if any(found is (term.kind == "or") for found in truths):
                return term.kind == "or"
            return (
                _doubt(*values) if any(isinstance(found, Topic) for found in truths) else term.kind == "and"
            )
        case "compare", [left, right]:
            return _compare(left, term.text, right)
        case "attribute", [Numbers() as version] if term.text in _SAME_VERSION:
            return version
        case "attribute", [Numbers(parts) | tuple(parts)] if (
            term.text in ("major", "minor") and len(parts) > 1
        ):
            return parts[term.text == "minor"]
        case "item", [Numbers(is_text=True) as version, 0]:
            return Numbers(version.parts)
        case "item", [Numbers(parts) | tuple(parts), int(at)] if at < len(parts):
            return parts[at]
        case "slice", [Numbers() | tuple() | str() as whole, int() | None as low, int() | None as high]:
            return Numbers(whole.parts[low:high]) if isinstance(whole, Numbers) else whole[low:high]
        case "probe", [bool(decided)] if term.text != "try":
            return decided
        case "probe", _:
            return topics.EVERY if term.text == "try" else _doubt(*values) | topics.of([term.text])
    return _doubt(*values) | topics.of([term.text])


def _numbers(value: Result) -> tuple[int, ...] | None:
    if isinstance(value, tuple):
        whole = [part for part in value if isinstance(part, int)]
        return tuple(whole) if whole and not any(isinstance(part, Topic) for part in value) else None
    return (
        value.parts
        if isinstance(value, Numbers)
        else versions.numbers(value)
        if isinstance(value, str)
        else None
    )


def _compare(left: Result, operator: str, right: Result) -> Result:
    doubt = _doubt(left, right)
    if isinstance(left, Topic) or isinstance(right, Topic):
        return doubt | topics.of(side for side in (left, right) if isinstance(side, str))
    if operator in ("Is", "IsNot"):
        return (left is right) == (operator == "Is")
    if operator in ("In", "NotIn"):
        if isinstance(left, str) and isinstance(right, str):
            return (left in right) == (operator == "In")
        known = isinstance(right, tuple) and not any(isinstance(v, Topic | Numbers) for v in (left, *right))
        return (left in right) == (operator == "In") if known and isinstance(right, tuple) else doubt
    if isinstance(left, Numbers) or isinstance(right, Numbers):
        one, other = _numbers(left), _numbers(right)
        return _COMPARISONS[operator](*versions.compare(one, other)) if one and other else doubt
    try:
        return doubt if _has_doubt(left) or _has_doubt(right) else _COMPARISONS[operator](left, right)
    except TypeError:
        return doubt


def _has_doubt(value: Result) -> bool:
    return isinstance(value, Topic | Something) or (isinstance(value, tuple) and any(map(_has_doubt, value)))


def _method(receiver: str | Numbers, name: str, arguments: list[Result]) -> Result:
    if isinstance(receiver, Numbers):
        if name == "startswith" and arguments and (start := _numbers(arguments[0])):
            return receiver.parts[: len(start)] == start
        return Numbers(receiver.parts, is_text=arguments[:1] != ["."]) if name in _SAME_VERSION else None
    if name in ("startswith", "endswith", "lower", "upper") and not any(map(_has_doubt, arguments)):
        try:
            result: str | bool = getattr(receiver, name)(*arguments)
        except TypeError:
            return None
        return result
    return None


def _converted(name: str, value: Result) -> Result:
    if name == "bool":
        return _truth(value)
    if isinstance(value, str) and name not in ("str", "tuple"):
        found = versions.numbers(value)
        return topics.ORDINARY if found is None else found[0] if name == "int" else Numbers(found)
    return (
        value | (topics.ORDINARY if hasattr(builtins, name) else Topic.VERSION)
        if isinstance(value, Topic)
        else value
    )
