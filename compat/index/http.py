"""Requests to an index: credentials, certificates, retries with back-off, and clear failures."""

import contextlib
import time
from collections.abc import Callable, Mapping
from typing import TypeVar
from urllib.parse import urlsplit

import certifi
import requests
import urllib3
from requests.adapters import HTTPAdapter

from compat import __version__
from compat.index import connection
from compat.index.errors import REFUSALS, Refused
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
        self._certificates = connection.certificate_bundle(settings)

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
                    if response.status_code in REFUSALS:
                        raise Refused(redaction.redact(f"{url} {problem}"), response.status_code)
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
        port = parts.port or (443 if parts.scheme == "https" else 80)
        host = parts.netloc.rpartition("@")[2].lower().removesuffix(f":{port}")
        insecure = not {"*", host, f"{host}:{port}"}.isdisjoint(self._settings.insecure_hosts)
        if insecure:
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        return self._session.get(
            url,
            headers=headers,
            auth=connection.credentials(self._settings, url),  # without any, requests looks in .netrc
            stream=True,
            timeout=self._settings.timeout,
            verify=False if insecure else self._certificates or certifi.where(),
            cert=self._settings.client_certificate,
            proxies=self._proxies(url),
        )

    def _proxies(self, url: str) -> dict[str, str] | None:
        proxies = dict(self._settings.proxies)
        if exempt := proxies.pop("no", None):
            if requests.utils.should_bypass_proxies(url, exempt):
                return {"no_proxy": exempt}
            proxies["no_proxy"] = exempt
        return proxies or None


def _describe_status(response: requests.Response) -> str:
    answer = f"answered {response.status_code} {response.reason}."
    if response.status_code in REFUSALS:
        return f"{answer} Check the credentials that pip or uv has for this index."
    return f"{answer} Try again later, or check the index's address."


def _describe_error(error: Exception) -> str:
    if isinstance(error, requests.exceptions.SSLError):
        return "has a certificate that is not trusted. Point SSL_CERT_FILE at your certificates."
    if isinstance(error, requests.exceptions.ProxyError):
        return "could not be reached through the proxy. Check the proxy that is set for pip or uv."
    if isinstance(error, requests.Timeout) or "timed out" in str(error):
        return "timed out. Try again, or raise UV_HTTP_TIMEOUT."
    if "IncompleteRead" in str(error):
        return "sent a truncated answer. Try again later."
    return "could not be reached. Check the network and the index's address."
