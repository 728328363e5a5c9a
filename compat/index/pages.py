"""Reads one index page or folder into plain rows that the cache can hold."""

import contextlib
import hashlib
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from packaging.version import Version

from compat.util.errors import IndexFailure
from compat.util.redaction import redact, split_credentials

if TYPE_CHECKING:
    import requests

    from compat.index.http import Http

_LARGEST_PAGE = 256 * 2**20
_PLAIN_URL = re.compile(r"https?://[\w.:-]+/[\w%+./-]*", re.ASCII)


class PageLink(NamedTuple):
    filename: str
    url: str
    sha256: str | None = None
    size: int | None = None
    requires_python: str | None = None
    uploaded: float | None = None
    yanked: bool = False
    has_metadata: bool = False


def read_local(path: Path) -> list[PageLink]:
    """List the links of a folder of files, a folder with an `index.html`, or an HTML file."""
    page = path / "index.html" if path.is_dir() else path
    if page.is_file():
        return _parse_html(page.read_bytes(), page.as_uri())
    found = sorted(path.iterdir()) if path.is_dir() else []
    return [PageLink(file.name, file.as_uri(), size=file.stat().st_size) for file in found if file.is_file()]


def read_remote(
    http: "Http", url: str, *, missing: tuple[int, ...], known: str | None = None
) -> tuple[str, list[PageLink] | None]:
    """Fetch a JSON or HTML page, and return its hash and its rows.

    A status in `missing` means that there is no such project.

    A page with the `known` hash is not parsed again, which is most of the cost, and has None for rows.
    """
    import pypi_simple

    def read(response: "requests.Response") -> tuple[str, list[PageLink] | None]:
        if response.status_code in missing:
            return "", []
        content = bytearray()
        for chunk in response.iter_content(2**20):
            content += chunk
            if len(content) > _LARGEST_PAGE:
                raise IndexFailure(redact(f"{url} sent a page of over {_LARGEST_PAGE >> 20} MB."))
        parse = _parse_json if "json" in response.headers.get("Content-Type", "") else _parse_html
        found = hashlib.sha256(response.url.encode() + content).hexdigest()
        return found, None if found == known else parse(bytes(content), response.url)

    return http.get(url, read, headers={"Accept": pypi_simple.ACCEPT_JSON_PREFERRED}, accept=missing)


def _parse_json(content: bytes, url: str) -> list[PageLink]:
    from pypi_simple import SUPPORTED_REPOSITORY_VERSION, pep691  # `ProjectPage` takes three times as long

    try:
        page = pep691.Project.model_validate_json(content)
        if Version(page.meta.api_version).major > Version(SUPPORTED_REPOSITORY_VERSION).major:
            raise ValueError
    except ValueError:
        raise IndexFailure(redact(f"{url} sent JSON that is not a project page.")) from None
    return [
        PageLink(
            file.filename,
            file.url if _PLAIN_URL.fullmatch(file.url) else _bare(urljoin(url, file.url)),
            file.hashes.get("sha256"),
            file.size,
            file.requires_python,
            file.upload_time.timestamp() if file.upload_time else None,
            file.is_yanked,
            bool(file.has_metadata),
        )
        for file in page.files
    ]


def _parse_html(content: bytes, url: str) -> list[PageLink]:
    import pypi_simple

    try:
        links = pypi_simple.RepositoryPage.from_html(content, url).links
    except pypi_simple.UnsupportedRepoVersionError as error:
        raise IndexFailure(redact(f"{url}: {error}")) from None
    rows = []
    for link in links:
        file = pypi_simple.DistributionPackage.from_link(link)
        rows.append(
            PageLink(
                unquote(urlsplit(file.url).path.rstrip("/").rpartition("/")[2]),
                _bare(file.url),
                file.digests.get("sha256"),
                None,
                file.requires_python,
                _timestamp(link.attrs.get("data-upload-time")),
                file.is_yanked,
                bool(file.has_metadata),
            )
        )
    return rows


def _bare(url: str) -> str:
    return split_credentials(urldefrag(url).url)[0]


def _timestamp(text: object) -> float | None:
    with contextlib.suppress(ValueError):
        moment = datetime.fromisoformat(str(text))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None
