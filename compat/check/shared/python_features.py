"""Tells which parts of the language and the standard library a use needs, and a Python or a system lacks."""

from typing import NamedTuple

from compat.analysis.stdlib import table
from compat.analysis.usage import features
from compat.analysis.usage.program import Program
from compat.analysis.usage.reach import Level
from compat.analysis.usage.records import Use
from compat.check import registry
from compat.check.registry import Rule
from compat.model.targets import Target

RAISE = "Use what the oldest claimed Python has, guard it, or raise requires-python."
_POSTPONE = "In an annotation, add `from __future__ import annotations`. Elsewhere, use the form in `typing`."
_UNIONS_FROM = 10
_HASHED_DEFAULTS_FROM = 11


class MissingFeature(NamedTuple):
    """Something that a use needs and one Python or system lacks."""

    rule: Rule
    exception: type[Exception]
    symbol: str
    message: str
    fix: str
    at_most: Level = Level.CERTAIN


def varies(program: Program, use: Use) -> bool:
    key = None if program.contains(use.module) else features.key_of(use.need)
    return key is not None and any(map(features.varies, _steps(use, key)))


def _steps(use: Use, key: features.Key) -> list[features.Key]:
    """List the modules and names that an import statement needs, outermost first."""
    return [(use.module.partition(".")[0], "."), *features.key_prefixes(key)]


def missing(program: Program, target: Target, use: Use) -> MissingFeature | None:
    """Tell what the use needs and the target lacks, whatever guards it has."""
    minor = table.nearest(target.python.minor)
    match use.kind:
        case "union" if minor < _UNIONS_FROM:
            message = "Python {pythons} cannot evaluate {names}: `|` joins types from 3.10."
            return MissingFeature(registry.PYTHON_ANNOTATION, TypeError, use.detail, message, _POSTPONE)
        case "string-union":
            message = "Python {pythons} cannot evaluate {names}: `|` does not take a string."
            return MissingFeature(
                registry.PYTHON_ANNOTATION,
                TypeError,
                use.detail,
                message,
                "Put the quotes around the whole type.",
            )
        case "undefined":
            message = (
                "Python {pythons} evaluates an annotation where it stands, and {names} is not bound by then."
            )
            return MissingFeature(
                registry.PYTHON_ANNOTATION,
                NameError,
                use.detail,
                message,
                "Quote the annotation, or add `from __future__ import annotations`.",
            )
        case "default" if minor >= _HASHED_DEFAULTS_FROM:
            message = "Python {pythons} refuses the default of {names}, which is a mutable dataclass."
            return MissingFeature(
                registry.PYTHON_DATACLASS_DEFAULT, ValueError, use.detail, message, "Use default_factory."
            )
        case "import":
            steps = _steps(use, features.key_of(use.need) or (use.module, "."))
            return next(filter(None, (_missing_feature(program, target, use, key) for key in steps)), None)
        case "feature" | "guess" if table.has_module(use.module.partition(".")[0], minor):
            return _missing_feature(program, target, use, (use.module, use.detail))
    return None


def _missing_feature(program: Program, target: Target, use: Use, key: features.Key) -> MissingFeature | None:
    minor = table.nearest(target.python.minor)
    feature, (module, name) = table.feature(*key), key
    dotted = module if name == "." else f"{module}.{name}"
    if feature is None or dotted in program.defined or program.contains(module):
        return None
    if use.kind == "guess" and name.rpartition(".")[2] in program.defined:
        return None
    symbol = str(use.need) if use.kind == "import" else dotted.removeprefix("builtins.")
    exception = _exception(use, key)
    if minor in feature.minors:
        if feature.systems is None or target.platform.system in feature.systems:
            return None
        message = "Importing the package needs {names}, which Python lacks on {systems}."
        return MissingFeature(
            registry.PYTHON_PLATFORM,
            exception,
            symbol,
            message,
            "Guard it, or classify the systems that you support.",
        )
    later = [one for one in feature.minors if one > minor]
    history = f"new in 3.{min(later)}" if later else f"removed in 3.{max(feature.minors) + 1}"
    fix = RAISE if later else "Use its replacement, or depend on a package that supplies it."
    if name.endswith(".__class_getitem__"):
        message = f"Python {{pythons}} cannot evaluate {{names}}: the subscript is {history}."
        return MissingFeature(
            registry.PYTHON_ANNOTATION,
            TypeError,
            symbol.replace(".__class_getitem__", "[...]"),
            message,
            _POSTPONE,
        )
    rule = _rule(name)
    message = f"Not in Python {{pythons}}: {{names}}, {history}."
    if use.kind == "guess":
        return MissingFeature(
            rule, exception, symbol, message + " The object's type is a guess.", fix, Level.BRANCH
        )
    return MissingFeature(rule, exception, f"{symbol}=)" if "(" in name else symbol, message, fix)


def _rule(name: str) -> Rule:
    """Choose the rule for a name as the standard library's table spells it."""
    if "(" in name:
        return registry.PYTHON_KEYWORD
    return registry.PYTHON_MODULE if name == "." else registry.PYTHON_NAME


def _exception(use: Use, key: features.Key) -> type[Exception]:
    module, name = key
    if use.kind == "import":
        is_module = name == "." and (module != str(use.need) or not use.attributes)
        return ModuleNotFoundError if is_module else ImportError
    if "(" in name or name.endswith("__"):
        return TypeError
    return NameError if module == "builtins" and "." not in name else AttributeError
