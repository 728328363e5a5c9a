"""What a project's default tox environment installs and runs."""

import configparser
import contextlib
import re
import shlex
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compat.wheels import pyproject


@dataclass(frozen=True, kw_only=True)
class ToxSettings:
    deps: tuple[str, ...] = ()
    """Lines, as in a requirements file."""
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    pytest_arguments: tuple[str, ...] = ()


def read(folder: Path) -> ToxSettings:
    """Nothing, when there is no tox configuration that can be read: it is only a hint."""
    with contextlib.suppress(OSError, ValueError, configparser.Error, AttributeError, TypeError):
        table = pyproject.read(folder).get("tool", {}).get("tox", {})
        for name in ("tox.ini", "setup.cfg"):
            if (folder / name).is_file() and "[testenv]" in (text := (folder / name).read_text("utf-8-sig")):
                return _from_ini(text)
        if "legacy_tox_ini" in table:
            return _from_ini(table["legacy_tox_ini"])
        if (folder / "tox.toml").is_file():
            table = tomllib.loads((folder / "tox.toml").read_text("utf-8-sig"))
        return _from_toml(table.get("env_run_base", {}))
    return ToxSettings()


def _from_ini(text: str) -> ToxSettings:
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
    parser.read_string(text)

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
