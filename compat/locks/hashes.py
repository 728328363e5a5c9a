"""Gives each file of a lock the hash that `pylock.toml` requires."""

import dataclasses

from compat.cache import entries
from compat.index.archive import open_wheel
from compat.index.client import Index
from compat.model.files import File
from compat.processes.session import scratch
from compat.util.files import digest, sha256_of


def hashed(index: Index, file: File) -> File:
    """Return the file with its SHA-256. A remote one whose index gives none is downloaded for that.

    A wheel's hash is cached for as long as its zip directory, which has a checksum of each member, stays the same.
    """
    if path := file.path:
        return dataclasses.replace(file, sha256=sha256_of(path), size=path.stat().st_size)
    if file.sha256:
        return file
    key = digest("content", file.url, open_wheel(index, file).key) if file.is_wheel else None
    if not (found := key and entries.load_json("hashes", key)):
        with scratch(large=True) as work:
            index.download(file, path := work / file.filename)
            found = sha256_of(path), path.stat().st_size
        if key:
            entries.save_json("hashes", key, found)
    return dataclasses.replace(file, sha256=found[0], size=found[1])
