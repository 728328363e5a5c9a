"""The rules of pip and uv for a project that several indexes and find-links list."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

from compat.index.settings import IndexSettings
from compat.model.files import File


def combine(
    links: Mapping[str, Sequence[File]], indexes: Mapping[str, Sequence[File]], settings: IndexSettings
) -> list[File]:
    """Combine the files of find-links with those of the indexes that have the project, each given by URL.

    Of two files that fit equally well, the one that the tool takes comes first. The matrix file's find-links come
    before the tool's.
    """
    own, others = settings.find_links[: settings.own_links], settings.find_links[settings.own_links :]
    if settings.strategy == "pip":
        places = {**links, **indexes}
        return distinct(
            file for url in [*own, *_in_pips_order(others, indexes, settings)] for file in places[url]
        )
    in_order = sorted(others, key=lambda url: (url.startswith("file:"), url))
    return _as_uv([file for url in [*own, *in_order] for file in never_yanked(links[url])], indexes, settings)


def never_yanked(files: Iterable[File]) -> list[File]:
    """Read the files of a flat page as uv does, which overlooks that any is yanked."""
    return [dataclasses.replace(file, yanked=False) if file.yanked else file for file in files]


def _as_uv(linked: list[File], indexes: Mapping[str, Sequence[File]], settings: IndexSettings) -> list[File]:
    """Find-links count as part of each index but a flat one, and a release comes from the first that has it.

    Only `unsafe-best-match` goes on to the next index if none of the release's files fits.
    """
    groups = [files if url in settings.flat else [*linked, *files] for url, files in indexes.items()] or [
        linked
    ]
    found = list(groups[0])
    for priority, files in enumerate(groups[1:], 1):
        taken = set() if settings.strategy == "unsafe-best-match" else {file.version for file in found}
        found += [dataclasses.replace(file, priority=priority) for file in files if file.version not in taken]
    return distinct(found)


def _in_pips_order(links: Sequence[str], indexes: Iterable[str], settings: IndexSettings) -> list[str]:
    """pip takes the last that it finds, and reads folders, pages of links, the default index, then the extra ones."""
    folders = sorted(url for url in links if url.startswith("file:") and not url.endswith(".html"))
    pages = [url for url in links if url not in folders]
    default_first = sorted(indexes, key=lambda url: url in settings.extra)
    return [*reversed(default_first), *reversed(pages), *folders]


def distinct(files: Iterable[File]) -> list[File]:
    """Keep the first file of each name, or the first that is not yanked."""
    found: dict[str, File] = {}
    for file in files:
        first = found.setdefault(file.filename, file)
        if first.yanked and not file.yanked:
            found[file.filename] = file
        elif file.sha256 == first.sha256 and file.size and not first.size:
            found[file.filename] = dataclasses.replace(first, size=file.size)
    return list(found.values())
