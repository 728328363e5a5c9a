"""Records what git knows about a checkout, and gives a copy of its files a repository that says the same."""

import contextlib
import os
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from compat.util.errors import InconclusiveError
from compat.util.files import digest
from compat.util.redaction import split_credentials
from compat.wheels import access, git

EXECUTABLE, SYMLINK = "100755", "120000"
_FILES = ("shallow", "info/exclude", "info/attributes", "info/grafts")
# What changes git's answers. The rest is hooks, credentials, and the places of the original's files.
_SETTINGS = (
    r"^(core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|abbrev|excludesfile|attributesfile)"
    r"|extensions\.(objectformat|partialclone)|remote\..*\.(url|fetch|promisor)|branch\..*\.(remote|merge)"
    r"|submodule\..*\.(url|active|ignore)|submodule\.active|tag\.sort|versionsort\.suffix)$"
)


@dataclass(frozen=True, kw_only=True)
class Repository:
    """The state of a git repository at one moment. Objects never change, so a copy borrows them."""

    objects: Path
    files: dict[str, str]
    """The text of `HEAD`, the refs, the configuration and so on, by path in `.git`."""
    index: str
    """As `git ls-files -z --stage` prints it."""
    status: str
    """As `git status --porcelain -z` prints it, for tracked files."""

    @classmethod
    def of(cls, top: Path) -> Self | None:
        """Read the repository whose work tree is `top`, or return None if git cannot."""
        places = git.ask(
            top, "rev-parse", *(f for name in ("objects", *_FILES) for f in ("--git-path", name))
        )
        if places is None:
            return None
        objects, *paths = (top / line for line in places.split("\n"))
        files = {"config": _configuration(top), **_refs(top)}
        for name, path in zip(_FILES, paths, strict=True):
            with contextlib.suppress(OSError):
                files[name] = os.fsdecode(path.read_bytes())
        return cls(
            objects=objects.resolve(),
            files=files,
            index=git.ask(top, "ls-files", "-z", "--stage") or "",
            status=git.ask(top, "status", "--porcelain", "-z", "--untracked-files=no", "--no-renames") or "",
        )

    def key(self, watched: Container[str]) -> str:
        """Hash all that git can say about it, except whether the watched files are modified."""
        status = [line for line in self.status.split("\0") if line and line[3:] not in watched]
        return digest(self.files, self.index, status)

    def changed(self) -> set[str]:
        """List the tracked files that differ from the last commit, or whose entries in the index do."""
        return {line[3:] for line in self.status.split("\0") if line}

    def modified(self) -> set[str]:
        """List the tracked files that differ from the index."""
        return {line[3:] for line in self.status.split("\0") if line and line[1] != " "}

    def tracked(self) -> set[str]:
        return {line.partition("\t")[2] for line in self.index.split("\0") if line}

    def modes(self) -> dict[str, str]:
        """Give the mode that the index has for each tracked file."""
        return {line.partition("\t")[2]: line[:6] for line in self.index.split("\0") if line}

    @property
    def has_modes_on_disk(self) -> bool:
        """Whether the file system says which files are executable. If not, the index does."""
        return os.name != "nt" and 'filemode = "false"' not in self.files["config"]

    def write(self, top: Path) -> set[str]:
        """Create `.git` in a copy of the work tree.

        A file that is unmodified in the original counts as unmodified here, even if the copy lacks it or has
        a symlink's target in its place.

        Returns the files that differ from the index. git has to read any other to say whether it is modified.
        """
        (top / ".git/refs").mkdir(parents=True)
        for name, text in {**self.files, "objects/info/alternates": f"{self.objects.as_posix()}\n"}.items():
            (top / ".git" / name).parent.mkdir(parents=True, exist_ok=True)
            (top / ".git" / name).write_bytes(os.fsencode(text))
        self._in_copy(top, "update-index", "-z", "--index-info", stdin=self.index)
        git.ask(top, "update-index", "-q", "--unmerged", "--refresh")
        differing = set(self._in_copy(top, "diff-files", "-z", "--name-only").split("\0")) - {""}
        if hidden := "".join(f"{name}\0" for name in differing - self.modified()):
            self._in_copy(top, "update-index", "-z", "--assume-unchanged", "--stdin", stdin=hidden)
        with contextlib.suppress(
            FileNotFoundError
        ):  # git does not trust the status of a file newer than this
            os.utime(top / ".git/index", ns=(access.LONG_AGO, access.LONG_AGO))
        return differing

    def _in_copy(self, top: Path, *arguments: str, stdin: str = "") -> str:
        if (answer := git.ask(top, *arguments, stdin=stdin)) is None:
            raise InconclusiveError(f"git cannot copy the index of {self.objects.parent}. Try `git fsck`.")
        return answer


def _refs(top: Path) -> dict[str, str]:
    refs = git.ask(top, "for-each-ref", "--format=%(objectname) %(refname)")
    branch, commit = git.ask(top, "symbolic-ref", "-q", "HEAD"), git.ask(top, "rev-parse", "--verify", "HEAD")
    files = {
        "packed-refs": f"{refs}\n" if refs else "",
        "HEAD": f"ref: {branch}\n" if branch else f"{commit}\n",
    }
    if branch and commit:  # some builds read this file themselves
        files[branch] = f"{commit}\n"
    return files


def _configuration(top: Path) -> str:
    lines = ["[core]", "repositoryformatversion = 1", "fsmonitor = false", "ignorestat = false"]
    lines.append("trustctime = false")  # watching a file moves its change time
    for setting in (git.ask(top, "config", "-z", "--get-regexp", _SETTINGS) or "").split("\0")[:-1]:
        key, has_value, value = setting.partition("\n")
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        if name == "url":
            with contextlib.suppress(ValueError):
                value = split_credentials(value)[0]
        lines.append(f"[{section} {_quoted(subsection)}]" if subsection else f"[{section}]")
        lines.append(f"{name} = {_quoted(value)}" if has_value else name)
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
