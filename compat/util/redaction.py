"""Keeps credentials out of everything that is printed or stored."""

import re
from urllib.parse import quote, unquote, urlsplit, urlunsplit

MASK = "****"
# Masking a shorter secret wherever it occurs would shred ordinary text, and reveal the secret by doing so.
_SHORTEST_SECRET = 6
_USERINFO = re.compile(r"(?<=://)(?!git@)[^/\s'\"`<>]{1,2048}@")
_SIGNED_QUERY = re.compile(
    r"(?i)([?&][\w-]{0,40}(?:token|signature|credential|password|key|sig)=)[^&\s'\"#]+"
)
_secrets: set[str] = set()


def register(secret: str | None) -> None:
    """Mask this value from now on, wherever it turns up."""
    if secret and len(secret) >= _SHORTEST_SECRET:
        _secrets.update({secret, unquote(secret), quote(secret, safe="")})


def redact(text: str) -> str:
    """Mask the registered secrets and the credentials of any URL in the text."""
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    if "://" in text:
        text = _SIGNED_QUERY.sub(rf"\1{MASK}", _USERINFO.sub(f"{MASK}@", text))
    return text


def split_credentials(url: str) -> tuple[str, tuple[str, str] | None]:
    """Split a URL into the bare URL and its user and password. The secret is registered for redaction."""
    parts = urlsplit(url)
    if parts.username is None or parts.scheme.endswith("ssh"):
        return url, None
    register(parts.password or parts.username)
    bare = urlunsplit(parts._replace(netloc=parts.netloc.rpartition("@")[2]))
    return bare, (unquote(parts.username), unquote(parts.password or ""))
