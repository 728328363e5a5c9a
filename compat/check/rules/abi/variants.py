"""Recognises a wheel that has one build of a binary for each series of a dependency, and picks one at run time."""

import re
from collections.abc import Iterable

from compat.model.files import File


def build_for(release: File, site: str, sites: Iterable[str]) -> str | None:
    """Choose among the paths that differ from the site only in the number after the release's name: `torch-2.7/`.

    That is the site itself if no other is like it, and None if none of several is for the release.
    """
    pattern = re.compile(rf"{re.escape(release.name)}[-_]?(\d+(?:[._]\d+)?)", re.IGNORECASE)
    alike = (one for one in sites if pattern.sub("", one) == pattern.sub("", site))
    builds = {re.sub(r"\D", "", found[1]): one for one in alike if (found := pattern.search(one))}
    major, minor = release.version.major, release.version.minor
    return site if len(builds) < 2 else builds.get(f"{major}{minor}") or builds.get(str(major))
