"""Keeps credentials out of everything that is printed or stored."""

import json
import os
import re
from collections.abc import Iterator
from urllib.parse import quote, unquote, urlsplit, urlunsplit

MASK = "****"
# Masking a shorter secret wherever it occurs would shred ordinary text, and reveal the secret by doing so.
_SHORTEST_SECRET = 6
_USERINFO = re.compile(r"(?<=://)(?!git@)[^/\s'\"`<>]{1,2048}@")
_SIGNED_QUERY = re.compile(
    r"(?i)([?&][\w-]{0,40}(?:token|signature|credential|password|key|sig)=)[^&\s'\"#]+"
)
_ANCHOR = 4
"""The length of the pieces that are searched for, and of the shortest that is masked."""
_RANDOM_PIECE, _ANY_PIECE = 8, 20
_LOOKS_RANDOM = re.compile(r"\d[A-Za-z]+\d|[a-z][A-Z]+[a-z]{0,2}[A-Z\d]|\d{8}")
# What pytest, a diff or `pprint` puts around a line of a value.
_LINE_START = re.compile(r"(?:\A|\n|\\n)E?[-+?>\s(\[]*(?:b?['\"])?\Z")
_LINE_END = re.compile(r"['\"]?[,)\]]*\r?\n|\\n")
_secrets: dict[str, bool] = {}
"""Each spelling of each secret, and whether a piece of it is secret wherever it turns up."""


def register(secret: str | None) -> None:
    """Mask this value from now on, wherever it turns up, even escaped or in pieces."""
    if not secret or len(secret) < _SHORTEST_SECRET or secret in _secrets:
        return
    spellings = {
        secret,
        re.sub(r"\s", " ", secret),
        unquote(secret),
        quote(secret, safe="", errors="replace"),
    }
    for _ in range(2):  # as in the repr of a message that holds a repr
        spellings |= {escaped for spelling in spellings for escaped in _escapes(spelling)}
    is_location = "://" in secret or (os.path.isabs(secret) and os.path.exists(secret))  # noqa: PTH110, PTH117
    _secrets.update(dict.fromkeys(spellings, not is_location))


def _escapes(text: str) -> list[str]:
    quoted = [repr(text), ascii(text), repr(text.encode(errors="replace"))[1:]]
    quoted += [json.dumps(text), json.dumps(text, ensure_ascii=False)]
    return [*(one[1:-1] for one in quoted), repr(f'{text}"')[1:-2]]


def _shared_runs(text: str, secret: str) -> Iterator[tuple[int, int, int]]:
    """Yield the start and end of each run of the text that is in the secret, and where in the secret it starts.

    It finds every run that begins or ends the secret, or is twice as long as an anchor.
    """
    reached: dict[int, int] = {}
    for offset in [*range(0, len(secret) - _ANCHOR, _ANCHOR), max(0, len(secret) - _ANCHOR)]:
        anchor, found = secret[offset : offset + _ANCHOR], -1
        while (found := text.find(anchor, found + 1)) >= 0:
            shift = found - offset
            if reached.get(shift, 0) > found:
                continue
            start = end = found
            while start > max(0, shift) and text[start - 1] == secret[start - 1 - shift]:
                start -= 1
            while end < min(len(text), shift + len(secret)) and text[end] == secret[end - shift]:
                end += 1
            reached[shift] = end
            yield start, end, start - shift


def _secret_spans(text: str, secret: str, *, anywhere: bool) -> Iterator[tuple[int, int]]:
    """Yield the runs that are the secret, or what was left when it was shortened or wrapped."""
    for start, end, offset in _shared_runs(text, secret):
        length = end - start
        is_long = length >= _SHORTEST_SECRET
        before = text[max(0, start - 80) : start]
        starts = offset == 0 or before.endswith("...") or (is_long and _LINE_START.search(before))
        ends = (
            offset + length == len(secret)
            or text.startswith("...", end)
            or (is_long and _LINE_END.match(text, end))
        )
        is_telling = length >= _ANY_PIECE or (
            length >= _RANDOM_PIECE and _LOOKS_RANDOM.search(text, start, end)
        )
        if length == len(secret) or (anywhere and ((starts and ends) or is_telling)):
            yield start, end


def redact(text: str) -> str:
    """Mask the registered secrets and the credentials of any URL in the text."""
    spans = [
        span for s, anywhere in list(_secrets.items()) for span in _secret_spans(text, s, anywhere=anywhere)
    ]
    pieces: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    text = "".join([*pieces, text[done:]])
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
