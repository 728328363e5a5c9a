"""Runs uv as a subprocess, with our settings and none of the user's configuration files."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from uv import find_uv_bin

from compat.cache import entries
from compat.index.client import public_index
from compat.index.settings import IndexSettings
from compat.processes import command, variables
from compat.processes.session import scratch
from compat.util.cache_dir import cache_area, cache_root
from compat.util.files import remove

_PASSED_ON = (
    *variables.TOOLCHAIN,
    *("NETRC", "XDG_*", "TMPDIR", "TEMP", "TMP", "SSH_*", "GIT_*", "DBUS_SESSION_BUS_ADDRESS"),
    *("UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "UV_OFFLINE", "UV_HTTP_RETRIES", "UV_CREDENTIALS_DIR"),
    *("UV_PYTHON_DOWNLOADS", "UV_PYTHON_INSTALL_DIR", "UV_PYTHON_INSTALL_MIRROR"),
)
_DAMAGED_CACHE = re.compile(r"cache entry|(from|to) the (\w+ )?cache")


def run(
    *arguments: str | Path,
    settings: IndexSettings | None = None,
    links: Sequence[str] = (),
    cache: Path | None = None,
    env: Mapping[str, str] | None = None,
    log: Path | None = None,
) -> command.Finished:
    """Run uv with a cache of ours, never the user's, which is dropped if damaged. `links` are more find-links."""
    if cache is None:
        shared = cache_area("uv") / "cache"
        entries.touch(shared)
        finished = run(*arguments, settings=settings, links=links, cache=shared, env=env, log=log)
        if finished.ok or not (_DAMAGED_CACHE.search(finished.output) or str(shared) in finished.output):
            return finished
        remove(shared)
        with scratch() as empty:
            return run(*arguments, settings=settings, links=links, cache=empty, env=env, log=log)
    return command.run(
        [find_uv_bin(), *arguments, *(["--no-index"] if settings and settings.no_index else [])],
        env={
            **variables.inherited(_PASSED_ON),
            **variables.outer_markers(),
            "PATH": os.environ.get("PATH", os.defpath),
            "UV_NO_CONFIG": "1",
            "UV_NO_PROGRESS": "1",
            "UV_NO_WRAP": "1",
            "NO_COLOR": "1",
            "UV_CACHE_DIR": str(cache),
            **(_index_variables(settings, links) if settings else {}),
            **(env or {}),
        },
        cwd=cache_root(),
        log=log,
    )


def error_message(finished: command.Finished) -> str:
    """Extract uv's error message, on one line."""
    text = finished.output[max(0, finished.output.find("error:")) :]
    lines = [re.sub(r"^(error|cause):|^[\W]+ ", "", line.strip()).strip() for line in text.splitlines()]
    return " ".join(line for line in lines if line)[-1500:] or f"uv {finished.ending}."


def _index_variables(settings: IndexSettings, links: Sequence[str]) -> dict[str, str]:
    """Express the index settings as environment variables.

    Arguments will not do, since anyone on the machine can read a command line and the credentials in it.
    """
    chosen = {
        "UV_FIND_LINKS": ",".join(
            settings.with_credentials(url).replace(",", "%2C") for url in [*settings.find_links, *links]
        ),
        "UV_INDEX_STRATEGY": "first-index" if settings.first_index else "unsafe-best-match",
        "UV_INSECURE_HOST": " ".join(settings.insecure_hosts),
        "UV_KEYRING_PROVIDER": "subprocess" if settings.keyring else "",
        "UV_HTTP_TIMEOUT": str(max(1, round(settings.timeout))),
        "UV_EXCLUDE_NEWER": settings.as_of.isoformat() if settings.as_of else "",
        "SSL_CERT_FILE": settings.certificate or "",
        "SSL_CLIENT_CERT": settings.client_certificate or "",
    }
    if not settings.no_index:
        chosen["UV_DEFAULT_INDEX"] = settings.with_credentials(settings.default or public_index())
        chosen["UV_INDEX"] = " ".join(map(settings.with_credentials, settings.extra))
    return {name: value for name, value in chosen.items() if value}
