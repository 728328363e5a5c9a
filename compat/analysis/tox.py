"""Finds a project's tox settings, and reads its environments and what each of them does."""

import configparser
import contextlib
import itertools
import re
import shlex
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from compat.model.targets import Python

_FILE_NAMES = ("tox.ini", "setup.cfg", "tox.toml", "pyproject.toml")
_MOST_NAMES = 5000
_DEEPEST_REFERENCE = 10
_UNREADABLE = (OSError, ValueError, configparser.Error, AttributeError, TypeError, KeyError)
_PYTHON_FACTOR = re.compile(r"(?:(?:py|cpython|python)3\.?|3\.)(\d{1,2})(t?)")
_CONDITION = re.compile(r"((?:[\w!.,-]|\{[^{}:]*\}|(?<=,) )+) ?:(?:\s+|$)(.*)")
_SUBSTITUTION = re.compile(r"\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}")
_CONSTANTS = {
    **dict.fromkeys(("toxinidir", "tox_root", "toxroot"), "{root}"),
    **dict.fromkeys(("envsitepackagesdir", "env_site_packages_dir"), "{site-packages}"),
    **dict.fromkeys(("envpython", "env_python", "basepython", "base_python"), "python"),
    "/": "/",
    ":": ":",
}
_OLD_KEYS = {"set_env": "setenv", "change_dir": "changedir"}


@dataclass(frozen=True, kw_only=True)
class ToxSettings:
    """What one environment installs and runs. What only tox can know stays in braces, as `{root}` does."""

    deps: tuple[str, ...] = ()
    """Lines, as in a requirements file."""
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    commands: tuple[tuple[str, ...], ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    cwd: str = ""
    is_locked: bool = False
    """Whether it is made by `uv sync`, which adds the default groups."""


@dataclass(frozen=True)
class ToxConfig:
    """tox's part of one file."""

    file: str
    _data: configparser.RawConfigParser | dict[str, Any]

    @property
    def env_list(self) -> list[str]:
        """The environments that plain `tox` runs."""
        if isinstance(self._data, dict):
            items = self._data.get("env_list") or self._data.get("envlist") or []
            return [name for item in (items if isinstance(items, list) else [items]) for name in _names(item)]
        section = "tox:tox" if self.file == "setup.cfg" else "tox"
        keys = ("env_list", "envlist")
        return expand(next(filter(None, (self._data.get(section, key, fallback="") for key in keys)), ""))

    @property
    def environments(self) -> list[str]:
        """Those of `env_list`, and then those that only have a section."""
        with contextlib.suppress(*_UNREADABLE):
            if isinstance(self._data, dict):
                defined = [*self._data.get("env_base", ()), *self._data.get("env", ())]
            else:
                defined = [name for section in self._data for name in _names_of_section(section)]
            return list(dict.fromkeys([*self.env_list, *map(str, defined)]))
        return []

    def settings(self, name: str, arguments: Sequence[str] = ()) -> ToxSettings:
        """Read what an environment does. The settings are only a hint, so they are empty if they cannot be read."""
        with contextlib.suppress(*_UNREADABLE):
            reader = _Toml(self._data, name) if isinstance(self._data, dict) else _Ini(self._data, name)
            reader.arguments = arguments

            def words(key: str) -> tuple[str, ...]:
                return tuple(word for line in reader.lines(key) for word in re.findall(r"[^,\s]+", line))

            return ToxSettings(
                deps=(*reader.lines("deps"), *(f"-c {file}" for file in reader.lines("constraints"))),
                extras=words("extras"),
                groups=words("dependency_groups"),
                commands=tuple(
                    words
                    for key in ("commands_pre", "commands", "commands_post")
                    for words in reader.commands(key)
                ),
                variables=reader.variables(),
                cwd="".join(reader.lines("change_dir")),
                is_locked="uv-venv-lock-runner" in reader.lines("runner"),
            )
        return ToxSettings()


def config_files(folder: Path) -> list[Path]:
    """List the files in a folder that may hold tox's settings."""
    return [folder / name for name in _FILE_NAMES if (folder / name).is_file()]


def parse(name: str, text: str) -> ToxConfig:
    """Find tox's part of a file: INI, which a TOML file may hold as a string, or else a TOML table."""
    if name.endswith(".toml"):
        table = tomllib.loads(text)
        for key in ("tool", "tox") if name == "pyproject.toml" else ():
            table = table[key] if isinstance(table.get(key), dict) else {}
        if "legacy_tox_ini" not in table:
            return ToxConfig(name, table)
        text = str(table["legacy_tox_ini"])
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
    parser.read_string(text)
    return ToxConfig(name, parser)


def find(folder: Path) -> ToxConfig:
    """Find the settings that define environments. INI settings win over TOML ones."""
    found = []
    for path in config_files(folder):
        with contextlib.suppress(*_UNREADABLE):
            text = path.read_text("utf-8-sig", "replace")
            if "[testenv" in text:
                return parse(path.name, text)
            if path.suffix == ".toml":
                found.append(parse(path.name, text))
    return found[0] if found else ToxConfig("", {})


def python_of(name: str) -> Python | None:
    """Read the Python in an environment's name, such as `py311-lint` or `3.13t`."""
    match = next(filter(None, map(_PYTHON_FACTOR.fullmatch, name.split("-"))), None)
    return Python(int(match[1]), bool(match[2])) if match else None


def expand(text: str) -> list[str]:
    """Expand a list of names with alternatives and ranges, such as `py3{9-11}-django{42,50}, lint`."""
    names: list[str] = []
    for item in re.findall(r"(?:\{[^{}]*\}|[^,{}\s])+", text):
        parts = re.split(r"\{([^{}]*)\}", item)
        choices = [list(_alternatives(part)) if n % 2 else [part] for n, part in enumerate(parts)]
        names += map("".join, itertools.islice(itertools.product(*choices), _MOST_NAMES))
    return names


def _alternatives(text: str) -> Iterator[str]:
    for item in map(str.strip, text.split(",")):
        if span := re.fullmatch(r"(\d{1,3})-(\d{1,3})", item):
            first, last = sorted(map(int, span.groups()))
            yield from map(str, range(first, last + 1))
        else:
            yield item


def _names(item: Any) -> list[str]:
    """Expand an entry of a TOML `env_list`: a name, a list, a range or a product."""
    if isinstance(item, list):
        return [name for member in item for name in _names(member)]
    if not isinstance(item, dict):
        return expand(str(item))
    if "product" in item:
        combinations = itertools.product(*map(_names, item["product"]))
        return list(map("-".join, itertools.islice(combinations, _MOST_NAMES)))
    if "prefix" in item:
        first = item.get("start", item.get("stop"))
        return expand(f"{item['prefix']}{{{first}-{item.get('stop', first)}}}")
    return _names(list(item.values()))


def _names_of_section(section: str) -> list[str]:
    return expand(section.removeprefix("testenv:")) if section.startswith("testenv:") else []


class _Environment:
    """Substitutes what tox's braces stand for, as they would be with no variables set."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.arguments: Sequence[str] = ()
        self._depth = 0

    def substituted(self, text: str) -> str:
        if self._depth > _DEEPEST_REFERENCE:
            raise ValueError("The settings refer to themselves.")
        self._depth += 1
        try:
            return _SUBSTITUTION.sub(self._replacement, re.sub(r"\{env_?bin_?dir\}(/|\{/\})", "", text))
        finally:
            self._depth -= 1

    def _replacement(self, match: re.Match[str]) -> str:
        kind, _, rest = match[1].partition(":")
        if reference := re.fullmatch(r"\[([^\]]+)\]([\w-]+)", match[1]):
            return "\n".join(self._referenced(*reference.groups()))
        if kind == "env":
            variable, _, default = rest.partition(":")
            return self.substituted(
                self._written_variables().get(variable, default).replace(match[0], default)
            )
        if kind == "posargs" and self.arguments:
            return shlex.join(self.arguments)
        if kind in ("posargs", "tty"):
            return self.substituted(rest if kind == "posargs" else rest.partition(":")[2])
        return self.name if kind in ("envname", "env_name") else _CONSTANTS.get(match[1], match[0])

    def variables(self) -> dict[str, str]:
        return {
            name: self.substituted(
                re.sub(rf"\{{env:{re.escape(name)}(?::([^{{}}]*))?\}}", r"\1", value)
            ).strip()
            for name, value in self._written_variables().items()
        }

    def _written_variables(self) -> dict[str, str]:
        raise NotImplementedError

    def _referenced(self, section: str, key: str) -> list[str]:
        raise NotImplementedError


class _Ini(_Environment):
    def __init__(self, parser: configparser.RawConfigParser, name: str) -> None:
        super().__init__(name)
        self._parser = parser
        own = [section for section in parser if name in _names_of_section(section)]
        bases = [base for section in own for base in parser.get(section, "base", fallback="").split()]
        self._sections = [*own, *bases, "testenv"]

    def lines(self, key: str) -> list[str]:
        return self._resolved(self._sections, key)

    def commands(self, key: str) -> list[tuple[str, ...]]:
        lines = (line.removeprefix("-").replace("[]", "") for line in self.lines(key))
        return [tuple(words) for words in map(shlex.split, lines) if words]

    def _referenced(self, section: str, key: str) -> list[str]:
        return self._resolved([section, "testenv"] if section.startswith("testenv:") else [section], key)

    def _written_variables(self) -> dict[str, str]:
        lines = []
        for line in self._written(self._sections, "set_env"):
            reference = re.fullmatch(r"\{\[([^\]]+)\]\w+\}", line)
            lines += self._written([reference[1]], "set_env") if reference else [line]
        pairs = (line.partition("=") for line in lines)
        return {name.strip(): value.strip() for name, equals, value in pairs if equals}

    def _resolved(self, sections: list[str], key: str) -> list[str]:
        text = "\n".join(map(self.substituted, self._written(sections, key)))
        return [line.strip() for line in text.splitlines() if line.strip()]

    def _written(self, sections: list[str], key: str) -> list[str]:
        """List the lines of a key that apply to this environment's factors."""
        keys = (key, _OLD_KEYS.get(key, key))
        values = (self._parser.get(s, k) for s in sections for k in keys if self._parser.has_option(s, k))
        lines = []
        for line in map(str.strip, next(values, "").splitlines()):
            condition = _CONDITION.fullmatch(line)
            if not condition or any(map(self._has_factors, expand(condition[1]))):
                lines.append(condition[2] if condition else line)
        return list(filter(None, "\n".join(lines).replace("\\\n", " ").splitlines()))

    def _has_factors(self, wanted: str) -> bool:
        own = self.name.split("-")
        return all(
            (factor.removeprefix("!") in own) != factor.startswith("!") for factor in wanted.split("-")
        )


class _Toml(_Environment):
    def __init__(self, table: dict[str, Any], name: str) -> None:
        super().__init__(name)
        self._table = table
        self._settings = self._of(name)

    def lines(self, key: str) -> list[str]:
        value = self._value(self._written(key))
        return [
            item for item in (value if isinstance(value, list) else [value]) if item and isinstance(item, str)
        ]

    def commands(self, key: str) -> list[tuple[str, ...]]:
        found = (words for words in self._value(self._written(key) or []) if isinstance(words, list))
        return [tuple(str(word) for word in words if word) for words in found if words]

    def _written(self, key: str) -> Any:
        return self._settings.get(key, self._settings.get(_OLD_KEYS.get(key, key)))

    def _written_variables(self) -> dict[str, str]:
        written = self._written("set_env") or {}
        tables = [
            table for table in (written if isinstance(written, list) else [written]) if "replace" not in table
        ]
        values = {name: value for table in tables for name, value in table.items()}
        defaults = {n: v.get("default") if isinstance(v, dict) else v for n, v in values.items()}
        return {name: value for name, value in defaults.items() if isinstance(value, str)}

    def _referenced(self, section: str, key: str) -> list[str]:
        return list(map(str, self._value([self._at([*section.split("."), key])])))

    def _of(self, name: str) -> dict[str, Any]:
        own = self._table.get("env", {}).get(name, {})
        templates = [
            t for start, t in self._table.get("env_base", {}).items() if f"{name}-".startswith(f"{start}-")
        ]
        bases = [self._table.get("env", {}).get(base, {}) for base in own.get("base", ())]
        layers = [self._table.get("env_run_base", {}), *templates, *reversed(bases), own]
        return {key: value for layer in layers for key, value in layer.items()}

    def _at(self, path: list[str]) -> Any:
        found = self._table
        for key in path[2:] if path[:2] == ["tool", "tox"] else path:
            found = found.get(key, {})
        return found or None

    def _value(self, value: Any, depth: int = 0) -> Any:
        """Resolve the tables that stand for a replacement. A list that one gives extends the list around it."""
        if isinstance(value, str):
            return self.substituted(value)
        if isinstance(value, list):
            items: list[Any] = []
            for item in value:
                found = self._value(item, depth)
                is_spliced = isinstance(item, dict) and isinstance(found, list) and item.get("extend")
                items += found if is_spliced else [] if found is None else [found]
            return items
        if not isinstance(value, dict) or depth > _DEEPEST_REFERENCE:
            return None
        if value.get("replace") == "posargs" and self.arguments:
            return list(self.arguments)
        if value.get("replace") == "ref":
            target = self._at(value["of"]) if "of" in value else self._of(value["env"]).get(value["key"])
        else:
            target = value.get("else" if value.get("replace") == "if" else "default")
        return self._value(target, depth + 1)
