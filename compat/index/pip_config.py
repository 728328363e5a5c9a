"""Reads pip's configuration files and variables."""

import configparser
import os
import sys
from pathlib import Path

import platformdirs

from compat.util.errors import UsageError

NOT_APPLIED = (
    *("pre", "all-releases", "only-final", "uploaded-prior-to"),
    *("only-binary", "no-binary", "prefer-binary", "no-build-isolation", "config-settings"),
    *("requirement", "editable", "group", "no-deps", "require-hashes", "ignore-requires-python"),
    *("platform", "python-version", "implementation", "abi"),
)
"""The options that change what pip installs, and that compat leaves out."""


def read() -> dict[str, str]:
    """Return the options of `pip install`, by their long names."""
    parser = configparser.RawConfigParser(strict=False)
    for path in _files():
        try:
            parser.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError) as error:
            raise UsageError(f"pip's configuration {path} cannot be read ({type(error).__name__}).") from None
    pairs = [pair for name in ("global", "install") if name in parser for pair in parser.items(name)]
    pairs += [(key[4:], value) for key, value in os.environ.items() if key.startswith("PIP_")]
    return {key.lower().replace("_", "-").removeprefix("--"): value for key, value in pairs if value}


def _files() -> list[Path]:
    """List pip's configuration files, weakest first."""
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    name = "pip.ini" if os.name == "nt" else "pip.conf"
    system = platformdirs.site_config_dir("pip", appauthor=False, multipath=True).split(os.pathsep)
    folders = [*map(Path, system), Path("/etc")]
    if not (chosen and Path(chosen).exists()):
        folders += [Path.home() / ".pip", Path.home() / "pip", Path.home() / ".config/pip"]
        folders.append(platformdirs.user_config_path("pip", appauthor=False, roaming=True))
    return [*(folder / name for folder in [*folders, Path(sys.prefix)]), *([Path(chosen)] if chosen else [])]
