"""Turns the locations in a configuration into URLs, and keeps their credentials apart."""

import os
import re
from pathlib import Path
from urllib.parse import quote

from compat.util.redaction import split_credentials


def as_url(location: str, folder: Path) -> str:
    """Convert a URL, or a path that starts from the folder, to a URL."""
    if re.match(r"(https?|file):", location):
        return location
    return (folder / Path(location).expanduser()).resolve().as_uri()


def is_on(value: object) -> bool:
    """Say whether a setting has a value other than an empty or a false one."""
    return bool(value) and str(value).lower() not in ("0", "false", "no", "off", "n", "f")


def named_credentials(name: str) -> tuple[str, str] | None:
    """Read the user and password that uv's variables give for the index of this name."""
    prefix = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', name.upper())}_"
    user, password = (quote(os.environ.get(prefix + part, ""), safe="") for part in ("USERNAME", "PASSWORD"))
    return split_credentials(f"https://{user}:{password}@host")[1] if user or password else None
