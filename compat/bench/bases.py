"""Loads the package that `compat bench --base` names."""

import contextlib
import dataclasses
from pathlib import Path
from urllib.parse import quote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from compat.config.load import is_project
from compat.model.axes import without_credentials
from compat.util.errors import BrokenError, InconclusiveError, UsageError
from compat.wheels import git
from compat.wheels.loader import PackageLoader
from compat.wheels.subject import Subject
from compat.wheels.trees import BUILD_FILES


def load(loader: PackageLoader, subject: Subject, matrix_folder: Path, text: str) -> Subject:
    """Load the base: any form of subject, a git ref of the subject's repository, or a version of the subject."""
    try:
        return dataclasses.replace(
            _load(loader, subject, matrix_folder, text), spec=without_credentials(text)
        )
    except BrokenError as error:
        raise InconclusiveError(f"The base is broken, so there is nothing to compare with. {error}") from None


def _load(loader: PackageLoader, subject: Subject, matrix_folder: Path, text: str) -> Subject:
    if "://" in text or git.is_url(text):
        return loader.load(text)
    path = Path(text).expanduser().absolute()
    if path.is_file() or is_project(text):
        return loader.load(str(path))
    if url := _commit_url(subject, matrix_folder, text):
        if (found := loader.load(url)).name != subject.name:
            raise UsageError(
                f"The git ref {text} holds {found.name}, not {subject.name}. "
                f"For a release, write {subject.name}==VERSION."
            )
        return found
    with contextlib.suppress(InvalidVersion):
        return loader.load(f"{subject.name}=={Version(text)}")
    if path.is_dir() and canonicalize_name(text) != subject.name:
        return loader.load(str(path))
    # A mistyped branch must not install whichever project has that name.
    with contextlib.suppress(InvalidRequirement):
        wanted = Requirement(text)
        if wanted.specifier or canonicalize_name(wanted.name) == subject.name:
            return loader.load(text)
    raise UsageError(
        f"--base {text} is no file, folder or git ref here. For a release, write {subject.name}==VERSION. "
        "In a shallow clone, fetch the ref first."
    )


def _commit_url(subject: Subject, matrix_folder: Path, ref: str) -> str | None:
    source = subject.source
    folder = source.folder if source and not source.is_sdist else matrix_folder
    commit = git.ask(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    top = commit and git.ask(folder, "rev-parse", "--show-toplevel")
    if not top:
        return None
    inside = git.ask(folder, "rev-parse", "--show-prefix") or ""
    has_project = any((folder / name).is_file() for name in BUILD_FILES)
    url = f"git+{Path(top).as_uri()}@{commit}"
    return f"{url}#subdirectory={quote(inside)}" if inside and has_project else url
