"""Finds where packages come from: pip's and uv's configuration, overridden by the caller's arguments."""

import configparser
import os
import re
import sys
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import platformdirs

from compat.util.errors import UsageError
from compat.util.files import local_path
from compat.util.redaction import split_credentials

PYTORCH_INDEX = "https://download.pytorch.org/whl/"


@dataclass(frozen=True, kw_only=True)
class IndexSettings:
    """The indexes to use and how to connect to them.

    Every location is a URL without credentials; a local folder is a `file:` URL.
    """

    default: str | None = None
    """The index of last resort. None is the public one."""
    extra: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    first_index: bool = False
    """uv's rule: a project comes from the first index that has it. Else pip's: from all of them."""
    as_of: datetime | None = None
    pytorch: str = PYTORCH_INDEX
    insecure_hosts: tuple[str, ...] = ()
    certificate: str | None = None
    client_certificate: str | None = None
    keyring: bool = False
    timeout: float = 60
    credentials: Mapping[str, tuple[str, str]] = field(default_factory=dict, repr=False, compare=False)
    """User and password by location."""

    def with_credentials(self, url: str) -> str:
        """Put the user and password back into one of these settings' locations."""
        if url not in self.credentials:
            return url
        user, password = (quote(part, safe="") for part in self.credentials[url])
        return url.replace("://", f"://{user}:{password}@", 1)

    def credentials_for(self, url: str) -> tuple[str, str] | None:
        """Return the credentials of the closest location on the URL's own scheme, host and port."""
        origin = urlsplit(url)[:2]
        known = [location for location in self.credentials if urlsplit(location)[:2] == origin]
        closest = max(
            known, key=lambda location: len(location) if url.startswith(location) else 0, default=None
        )
        return None if closest is None else self.credentials[closest]


def discover(
    folder: Path,
    *,
    url: str | None = None,
    find_links: Iterable[str] = (),
    no_index: bool | None = None,
    as_of: datetime | None = None,
    pytorch: str | None = None,
) -> IndexSettings:
    """Find the settings in force for a project in this folder.

    Arguments win over uv's, and uv's over pip's.
    """
    pip, uv = _pip_options(), _uv_options(folder)
    credentials: dict[str, tuple[str, str]] = {}

    def locate(location: str, name: str | None = None) -> str:
        bare, found = split_credentials(_as_url(location, folder))
        if name:
            found = _named_credentials(name) or found
        if found:
            credentials[bare] = found
        return bare

    uv_default = next(((i["url"], i.get("name")) for i in uv["index"] if i.get("default")), None)
    uv_extra = [locate(i["url"], i.get("name")) for i in uv["index"] if not i.get("default")]
    pip_extra = [locate(location) for location in pip.get("extra-index-url", "").split()]
    default = (url, None) if url else uv_default or (pip.get("index-url"), None)
    links = [*find_links, *uv["find-links"], *pip.get("find-links", "").split()]
    if no_index is None:
        no_index = bool(uv.get("no-index")) or pip.get("no-index", "").lower() in ("1", "true", "yes", "on")
    return IndexSettings(
        default=locate(*default) if default[0] else None,
        extra=_existing([*uv_extra, *pip_extra]),
        find_links=_existing(map(locate, links)),
        no_index=no_index,
        first_index=uv.get("index-strategy", "first-index" if uv_extra else "") == "first-index",
        as_of=as_of,
        pytorch=locate(pytorch or PYTORCH_INDEX).rstrip("/") + "/",
        insecure_hosts=(*uv["allow-insecure-host"], *pip.get("trusted-host", "").split()),
        certificate=os.environ.get("SSL_CERT_FILE") or pip.get("cert"),
        client_certificate=os.environ.get("SSL_CLIENT_CERT") or pip.get("client-cert"),
        keyring="subprocess" in (uv.get("keyring-provider"), pip.get("keyring-provider")),
        timeout=_seconds(
            os.environ.get("UV_HTTP_TIMEOUT") or pip.get("timeout") or pip.get("default-timeout")
        ),
        credentials=credentials,
    )


def _as_url(location: str, folder: Path) -> str:
    if re.match(r"(https?|file):", location):
        return location
    return (folder / Path(location).expanduser()).resolve().as_uri()


def _existing(locations: Iterable[str]) -> tuple[str, ...]:
    """Drop repeated locations, and local folders that do not exist, as pip does."""
    return tuple(u for u in dict.fromkeys(locations) if (path := local_path(u)) is None or path.exists())


def _seconds(text: str | None) -> float:
    try:
        return float((text or "60").removesuffix("s"))
    except ValueError:
        raise UsageError(f"The timeout '{text}' set for pip or uv is not a number of seconds.") from None


def _named_credentials(name: str) -> tuple[str, str] | None:
    prefix = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', name.upper())}_"
    user, password = (quote(os.environ.get(prefix + part, ""), safe="") for part in ("USERNAME", "PASSWORD"))
    return split_credentials(f"https://{user}:{password}@host")[1] if user or password else None


def _pip_files() -> list[Path]:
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


def _pip_options() -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    for path in _pip_files():
        try:
            parser.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError) as error:
            raise UsageError(f"pip's configuration {path} cannot be read ({type(error).__name__}).") from None
    pairs = [pair for name in ("global", "install") if name in parser for pair in parser.items(name)]
    pairs += [(key[4:], value) for key, value in os.environ.items() if key.startswith("PIP_") and value]
    return {key.lower().replace("_", "-"): value for key, value in pairs}


def _uv_table(path: Path) -> dict[str, Any] | None:
    """Read the uv settings in a file, with relative locations made absolute."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError:
        return None
    except ValueError as error:
        if path.name == "pyproject.toml":  # uv, too, passes over one that it cannot parse
            return None
        raise UsageError(f"uv's configuration {path} is not valid TOML: {error}") from None
    if path.name == "pyproject.toml" and (table := table.get("tool", {}).get("uv")) is None:
        return None
    table = {**table, **table.get("pip", {})}
    indexes = [i for i in table.get("index", []) if "url" in i and not i.get("explicit")]
    indexes += [{"url": url} for url in table.get("extra-index-url", [])]
    indexes += [{"url": table["index-url"], "default": True}] if "index-url" in table else []
    indexes = [{**index, "url": _as_url(index["url"], path.parent)} for index in indexes]
    links = [*table.get("find-links", []), *(i["url"] for i in indexes if i.get("format") == "flat")]
    return {
        **table,
        "index": [index for index in indexes if index.get("format") != "flat"],
        "find-links": [_as_url(link, path.parent) for link in links],
    }


def _uv_tables(folder: Path) -> Iterator[dict[str, Any] | None]:
    """Yield uv's settings, strongest first."""
    yield _uv_environment()
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        yield _uv_table(Path(chosen))
    elif os.environ.get("UV_NO_CONFIG", "").lower() not in ("1", "true", "yes", "on"):
        files = (up / name for up in (folder, *folder.parents) for name in ("uv.toml", "pyproject.toml"))
        yield next(filter(None, map(_uv_table, files)), None)
        if os.name == "nt":
            homes = [os.environ.get("APPDATA"), os.environ.get("PROGRAMDATA")]
        else:
            homes = [os.environ.get("XDG_CONFIG_HOME") or str(Path.home() / ".config"), "/etc/xdg", "/etc"]
        yield from (_uv_table(Path(home, "uv", "uv.toml")) for home in homes if home)


def _uv_environment() -> dict[str, Any]:
    def words(name: str) -> list[str]:
        return os.environ.get(name, "").split()

    def index(text: str, default: bool) -> dict[str, Any]:
        named = re.fullmatch(r"([\w.-]+)=(.+)", text)
        return {"name": named[1] if named else None, "url": named[2] if named else text, "default": default}

    table: dict[str, Any] = {
        "index": [index(text, False) for text in words("UV_INDEX") + words("UV_EXTRA_INDEX_URL")]
        + [index(text, True) for text in words("UV_DEFAULT_INDEX") + words("UV_INDEX_URL")],
        "find-links": [link for link in os.environ.get("UV_FIND_LINKS", "").split(",") if link],
        "allow-insecure-host": words("UV_INSECURE_HOST"),
    }
    for key in ("index-strategy", "keyring-provider"):
        if value := os.environ.get("UV_" + key.upper().replace("-", "_")):
            table[key] = value
    return table


def _uv_options(folder: Path) -> dict[str, Any]:
    merged: dict[str, Any] = {"index": [], "find-links": [], "allow-insecure-host": []}
    for table in filter(None, _uv_tables(folder)):
        for key, value in table.items():
            if isinstance(merged.get(key), list):
                merged[key] = [*merged[key], *value]
            else:
                merged.setdefault(key, value)
    return merged
