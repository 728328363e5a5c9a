"""Finds a project's tox settings, and reads its list of environments and what the default one does."""

import configparser
import contextlib
import re
import shlex
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_FILE_NAMES = ("tox.ini", "setup.cfg", "tox.toml", "pyproject.toml")


@dataclass(frozen=True, kw_only=True)
class ToxSettings:
    """What tox's default environment installs and runs."""

    deps: tuple[str, ...] = ()
    """Lines, as in a requirements file."""
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    pytest_arguments: tuple[str, ...] = ()


def config_files(folder: Path) -> list[Path]:
    """List the files in a folder that may hold tox's settings."""
    return [folder / name for name in _FILE_NAMES if (folder / name).is_file()]


def env_list(name: str, text: str) -> str:
    """Read tox's list of environments, unexpanded, from the text of the file with this name."""
    config = _parse(name, text)
    if isinstance(config, dict):
        return str(config.get("env_list") or config.get("envlist") or "")
    section = "tox:tox" if name == "setup.cfg" else "tox"
    return config.get(section, "env_list", fallback="") or config.get(section, "envlist", fallback="")


def read(folder: Path) -> ToxSettings:
    """Read what the default environment installs and runs. INI settings win over TOML ones.

    The settings are only a hint, so they are empty when there are none that can be read.
    """
    tables = []
    with contextlib.suppress(OSError, ValueError, configparser.Error, AttributeError, TypeError):
        for path in config_files(folder):
            text = path.read_text("utf-8-sig")
            if path.suffix == ".toml" or "[testenv]" in text:
                config = _parse(path.name, text)
                if not isinstance(config, dict):
                    return _from_ini(config)
                tables.append(config)
        if tables:
            return _from_toml(tables[0].get("env_run_base", {}))
    return ToxSettings()


def _parse(name: str, text: str) -> configparser.RawConfigParser | dict[str, Any]:
    """Find tox's part of a file: INI, which a TOML file may hold as a string, or else a TOML table."""
    if name.endswith(".toml"):
        table = tomllib.loads(text)
        for key in ("tool", "tox") if name == "pyproject.toml" else ():
            table = table[key] if isinstance(table.get(key), dict) else {}
        if "legacy_tox_ini" not in table:
            return table
        text = str(table["legacy_tox_ini"])
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
    parser.read_string(text)
    return parser


def _from_ini(parser: configparser.RawConfigParser) -> ToxSettings:
    def lines(key: str) -> list[str]:
        """Those that hold in every environment, and so start with no factor."""
        value = re.sub(r"\{tox(inidir|_root)\}[/\\]", "", parser.get("testenv", key, fallback=""))
        found = map(str.strip, value.replace("\\\n", " ").splitlines())
        return [line for line in found if line and not re.match(r"[\w!{},.-]+:\s", line)]

    def names(key: str) -> tuple[str, ...]:
        return tuple(name for line in lines(key) for name in re.split(r"[,\s]+", line) if name)

    commands = [shlex.split(re.sub(r"\{posargs:?([^{}]*)\}", r"\1", line)) for line in lines("commands")]
    return ToxSettings(
        deps=tuple(lines("deps")),
        extras=names("extras"),
        groups=names("dependency_groups"),
        pytest_arguments=_after_pytest(commands),
    )


def _from_toml(base: dict[str, Any]) -> ToxSettings:
    def texts(items: Any) -> tuple[str, ...]:
        return tuple(item for item in items if isinstance(item, str))

    return ToxSettings(
        deps=texts(base.get("deps", ())),
        extras=texts(base.get("extras", ())),
        groups=texts(base.get("dependency_groups", ())),
        pytest_arguments=_after_pytest([list(texts(command)) for command in base.get("commands", ())]),
    )


def _after_pytest(commands: list[list[str]]) -> tuple[str, ...]:
    return next((tuple(words[words.index("pytest") + 1 :]) for words in commands if "pytest" in words), ())
