"""Finds a name in a package that builds its table of names by scanning its own files, by scanning them too."""

import re
import threading

from compat.analysis.code_version import code_hash
from compat.analysis.names.release import Release
from compat.analysis.names.verdicts import ABSENT, Verdict, present, unknown
from compat.analysis.source.parsing import LARGEST_SOURCE
from compat.cache import entries
from compat.util.cache_dir import cache_root
from compat.util.files import digest

_LARGEST_PACKAGE = 32 * 2**20  # compressed
_BATCH = 400
_ALL = re.compile(rb"\n__all__\b[^\[(\n]*[\[(]([^\])]*)")
_DECORATED = re.compile(rb"\n@[^\n]*(?:\n[ \t)@][^\n]*)*\n(?:class|def) (\w+)")

_lock = threading.Lock()
_known: dict[str, dict[str, str]] = {}
"""By cache key, then by the identity of a member: its exports, with a space on both sides of each."""


def find(release: Release, package: str, name: str) -> Verdict:
    """Search the package's files for an export of the name.

    It is present when a file's `__all__` has it, and absent when none does and no decorated definition has the name.
    """
    folder = package.replace(".", "/") + "/"
    members = [
        m for path, m in release.wheel.installed.items() if path.startswith(folder) and path.endswith(".py")
    ]
    sizes = [release.members[member] for member in members]
    if sum(one.stored_size for one in sizes) > _LARGEST_PACKAGE or any(
        one.size > LARGEST_SOURCE for one in sizes
    ):
        return unknown(f"{package} finds its names by scanning more files than compat reads")
    for group in (_likely(members, name), tuple(members)):
        if group not in release.exports:
            release.exports[group] = "".join(_exports(release, group))
        if f" {name} " in release.exports[group]:
            return present()
    if f" @{name} " in release.exports[group]:
        return unknown(f"{package} finds its names by scanning files, and a decorator may export this one")
    return ABSENT


def _likely(members: list[str], name: str) -> tuple[str, ...]:
    """Pick the members to try first: those in a folder whose name the name starts with."""
    word = name.lower().replace("_", "")
    return tuple(
        m for m in members if m.count("/") > 1 and word.startswith(m.rsplit("/", 2)[1].replace("_", ""))
    )


def _exports(release: Release, members: tuple[str, ...]) -> list[str]:
    wheel = release.wheel
    key = digest(code_hash("names"), wheel.file.name, cache_root())
    identities = {member: wheel.identity(member)[:20] for member in members}
    with _lock:
        known = _known.setdefault(key, {})
        if not known.keys() >= set(identities.values()):  # another process may have read them
            known |= entries.load_json("exports", key) or {}
        missing = [member for member in members if identities[member] not in known]
        for start in range(0, len(missing), _BATCH):
            for member, content in wheel.read_many(missing[start : start + _BATCH]).items():
                known[identities[member]] = _words(b"\n" + content)
        if missing:
            entries.save_json("exports", key, known)
        return [known[identity] for identity in identities.values()]


def _words(content: bytes) -> str:
    listed = [word for block in _ALL.findall(content) for word in re.findall(rb"\w+", block)]
    return f" {b' '.join([*listed, *(b'@' + word for word in _DECORATED.findall(content))]).decode()} "
