"""Reads the constraints that pip and uv are configured with."""

import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import urljoin

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from compat.cache import entries
from compat.index.client import FRESH_SECONDS, Index
from compat.index.settings import Constraints
from compat.util.errors import UsageError
from compat.util.files import digest, local_path
from compat.util.redaction import redact

_NESTED = re.compile(r"(?:-[cr]\s*|--(?:constraint|requirement)[\s=]+)(.+)")


@dataclass(frozen=True)
class ConstraintSet:
    """Ranges of versions, each with a normalised name, and a remark for each line that is not one."""

    requirements: tuple[Requirement, ...] = ()
    remarks: tuple[str, ...] = ()


def read(index: Index, configured: Constraints) -> ConstraintSet:
    """Parse the constraints, and those in the files that they name."""
    lines = [("uv's settings", line) for line in configured.lines]
    seen: set[str] = set()
    lines += [pair for url in configured.files for pair in _lines(index, url, seen)]
    requirements, remarks = [], []
    for origin, line in lines:
        if line.startswith("-"):
            option = re.split(r"[\s=]", line)[0]
            remarks.append(f"The option {option} in {origin} is not applied.")
            continue
        try:
            requirement = Requirement(re.split(r"\s--[a-z]", line)[0])
        except InvalidRequirement:
            raise UsageError(
                redact(f"'{line}' in {origin} is not a constraint. Write it like numpy<2.")
            ) from None
        requirement.name, requirement.extras = canonicalize_name(requirement.name), set()
        if requirement.url:
            remarks.append(f"The constraint on {requirement.name} in {origin} is a URL, and is not applied.")
        else:
            requirements.append(requirement)
    return ConstraintSet(tuple(requirements), tuple(dict.fromkeys(remarks)))


def _lines(index: Index, url: str, seen: set[str]) -> Iterator[tuple[str, str]]:
    """Yield the logical lines of a requirements file and of those that it includes, each with its file's name."""
    if url in seen:
        return
    seen.add(url)
    text = re.sub(r"(?m)(^|\s)#.*$", "", "\n".join(_text(index, url).splitlines())).replace("\\\n", " ")
    text = re.sub(r"\$\{([A-Z0-9_]+)\}", lambda found: os.environ.get(found[1], found[0]), text)
    path = local_path(url)
    for line in filter(None, map(str.strip, text.splitlines())):
        if nested := _NESTED.fullmatch(line):
            name = nested[1].strip("\"'")
            other = (
                (path.parent / name).resolve().as_uri() if path and "://" not in name else urljoin(url, name)
            )
            yield from _lines(index, other, seen)
        else:
            yield path.name if path else redact(url), line


def _text(index: Index, url: str) -> str:
    if path := local_path(url):
        try:
            return path.read_text(encoding="utf-8-sig", errors="replace")
        except OSError as error:
            raise UsageError(
                f"The constraints file {path}, which is set for pip or uv, cannot be read: {error.strerror}."
            ) from None
    stored = entries.load_json("pages", key := digest("constraints", url))
    if index.refresh or not stored or not 0 <= time.time() - stored["time"] < FRESH_SECONDS:
        text = index.http.get(url, lambda response: response.content.decode("utf-8-sig", "replace"))
        entries.save_json("pages", key, stored := {"time": time.time(), "text": text})
    return str(stored["text"])
