"""Works out the credentials and certificates that both our own requests and uv use."""

import contextlib
import functools
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from compat.cache import entries, folders
from compat.index.settings import IndexSettings, closest
from compat.util import redaction
from compat.util.cache_dir import cache_area
from compat.util.files import digest, write_atomically

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


def credentials(settings: IndexSettings, url: str) -> tuple[str, str] | None:
    """Return the user and password for a URL: those configured, completed from the keyring."""
    found = settings.credentials_for(url)
    wanted = found is not None if settings.keyring is None else settings.keyring
    if not wanted or (found and found[1]) or not (program := shutil.which("keyring")):
        return found
    location = closest(url, settings.credentials if found else settings.locations)
    if location is None or location.startswith("file:"):
        return found
    return _from_keyring(program, location, found[0] if found else None) or found


@functools.cache
def _from_keyring(program: str, location: str, user: str | None) -> tuple[str, str] | None:
    """Ask for the index's URL and then for its host, as pip and uv do."""
    parts, bare = urlsplit(location), location.rstrip("/")
    services = (location, f"{bare}/", bare, parts.netloc, f"{parts.scheme}://{parts.netloc}")
    for service in dict.fromkeys(services):
        words = ["get", service, user] if user else ["--mode=creds", "--output=json", "get", service]
        asked = subprocess.run([program, *words], capture_output=True, text=True, stdin=subprocess.DEVNULL)
        if asked.returncode == 0 and (answer := asked.stdout.rstrip("\r\n")):
            with contextlib.suppress(ValueError, LookupError, TypeError):
                entry = {"username": user, "password": answer} if user else json.loads(answer)
                redaction.register(entry["password"])
                return entry["username"], entry["password"]
    return None


def certificate_bundle(settings: IndexSettings) -> str | None:
    """Return one file with every certificate that pip or uv is told to trust, or None for the usual ones."""
    if not (found := _certificates(settings.certificates)):
        return None
    path = cache_area("certificates") / f"{digest(found.decode('latin-1'))}.pem"
    with folders.exclusive("certificates"):  # Windows lets nobody read a file while it is being replaced
        if not path.is_file() or path.read_bytes() != found:
            write_atomically(path, found)
    entries.touch(path)
    return str(path)


@functools.cache
def _certificates(places: tuple[str, ...]) -> bytes:
    found = [certificate for place in places for certificate in _certificates_in(Path(place))]
    if found and not os.environ.get("SSL_CERT_FILE"):  # for pip, the other settings add to the usual ones
        import certifi

        found += _certificates_in(Path(certifi.where()))
    return b"".join(certificate + b"\n" for certificate in dict.fromkeys(found))


def _certificates_in(place: Path) -> Iterator[bytes]:
    for file in sorted(place.glob("*")) if place.is_dir() else [place]:
        with contextlib.suppress(OSError):  # uv, too, passes over what it cannot read
            yield from _CERTIFICATE.findall(file.read_bytes())
