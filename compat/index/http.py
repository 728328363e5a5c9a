"""Requests to an index: credentials, certificates, retries with back-off, and clear failures."""

import contextlib
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping
from typing import TypeVar
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

from compat import __version__
from compat.index.settings import IndexSettings
from compat.util import redaction
from compat.util.errors import IndexFailure

ATTEMPTS = 4
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 20
_TRANSIENT = {408, 425, 429, 500, 502, 503, 504}
T = TypeVar("T")


class Http:
    """An HTTP client with one pool of connections, shared by threads."""

    def __init__(self, settings: IndexSettings) -> None:
        self._settings = settings
        self._session = requests.Session()
        self._session.headers["User-Agent"] = f"compat/{__version__}"
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(pool_maxsize=32))
        self._from_keyring: dict[str, tuple[str, str] | None] = {}

    def get(
        self,
        url: str,
        read: Callable[[requests.Response], T],
        *,
        headers: Mapping[str, str] | None = None,
        accept: tuple[int, ...] = (),
    ) -> T:
        """Fetch the URL and return what `read` makes of the streamed response.

        The response is a success or has a status in `accept`.

        A transfer that breaks inside `read` is tried again from the start.
        """
        for attempt in range(1, ATTEMPTS + 1):
            pause = _FIRST_PAUSE * 2 ** (attempt - 1)
            try:
                with self._send(url, headers) as response:
                    if response.ok or response.status_code in accept:
                        return read(response)
                    problem = _describe_status(response)
                    if response.status_code not in _TRANSIENT:
                        break
                    with contextlib.suppress(ValueError):
                        pause = max(pause, float(response.headers.get("Retry-After", "")))
            except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
                problem = _describe_error(error)
            if attempt < ATTEMPTS:
                time.sleep(min(pause, _LONGEST_PAUSE))
        raise IndexFailure(redaction.redact(f"{url} {problem}"))

    def _send(self, url: str, headers: Mapping[str, str] | None) -> requests.Response:
        parts = urlsplit(url)
        insecure = not {parts.netloc, parts.hostname}.isdisjoint(self._settings.insecure_hosts)
        return self._session.get(
            url,
            headers=headers,
            auth=self._credentials(url),  # without any, requests looks in .netrc
            stream=True,
            timeout=self._settings.timeout,
            verify=False if insecure else self._settings.certificate or True,
            cert=self._settings.client_certificate,
        )

    def _credentials(self, url: str) -> tuple[str, str] | None:
        found = self._settings.credentials_for(url)
        if not found or found[1] or not self._settings.keyring or not (program := shutil.which("keyring")):
            return found
        host = urlsplit(url).netloc
        if host not in self._from_keyring:
            asked = subprocess.run([program, "get", host, found[0]], capture_output=True, text=True)
            redaction.register(password := asked.stdout.strip())
            self._from_keyring[host] = (found[0], password)
        return self._from_keyring[host]


def _describe_status(response: requests.Response) -> str:
    answer = f"answered {response.status_code} {response.reason}."
    if response.status_code in (401, 403):
        return f"{answer} Check the credentials that pip or uv has for this index."
    return f"{answer} Try again later, or check the index's address."


def _describe_error(error: Exception) -> str:
    if isinstance(error, requests.exceptions.SSLError):
        return "has a certificate that is not trusted. Point SSL_CERT_FILE at your certificates."
    if isinstance(error, requests.Timeout) or "timed out" in str(error):
        return "timed out. Try again, or raise UV_HTTP_TIMEOUT."
    if "IncompleteRead" in str(error):
        return "sent a truncated answer. Try again later."
    return "could not be reached. Check the network and the index's address."
