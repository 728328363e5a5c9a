"""Lists, hashes and copies the files of a source tree."""

from pathlib import Path

from compat.util.files import digest
from compat.wheels import hashes, listing
from compat.wheels.snapshot import BUILD_FILES as BUILD_FILES
from compat.wheels.snapshot import Snapshot


def files_in(folder: Path) -> list[str]:
    """List the files that git tracks or would track, with those that symlinks lead to outside them.

    Outside git, list all but caches, environments and build output.
    """
    contents = listing.follow(folder, listing.project_files(folder).names)
    return sorted([*contents.files, *contents.links, *contents.dead_ends])


def file_hashes(folder: Path) -> dict[str, str | None]:
    """Hash each of the project's files below the folder, by its relative path. An unreadable one has None."""
    contents = listing.follow(folder, listing.project_files(folder).names)
    found: dict[str, str | None] = dict.fromkeys([*contents.files, *contents.dead_ends])
    found |= {name: both[0] for name, both in hashes.of_files(folder.resolve(), contents.files).items()}
    found |= {name: digest(target) for name, target in contents.links.items()}
    return dict(sorted(found.items()))


def copy(project: Path, destination: Path) -> Path:
    """Make a clean copy of the project, in which git says the same, and return the project's folder in it."""
    return Snapshot.take(project).copy(destination)
