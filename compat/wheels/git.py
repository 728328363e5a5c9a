"""Runs git, to query a local repository and to check out a URL."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import parse_qs

from compat.cache import folders
from compat.processes import command
from compat.util.errors import InconclusiveError, UsageError
from compat.util.files import digest
from compat.util.redaction import split_credentials


def _variables() -> dict[str, str]:
    """Return git's environment, without the variables by which a hook points at the user's repository."""
    repository_variables = (
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_COMMON_DIR",
    )
    kept = {name: value for name, value in os.environ.items() if name not in repository_variables}
    return {**kept, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}


def ask(folder: Path, *arguments: str | Path, stdin: str = "") -> str | None:
    """Run a quick, local git command and return its output, or None if it fails or there is no git."""
    real = Path(os.path.realpath(folder))
    if not any(os.path.lexists(one / ".git") for one in (real, *real.parents)):  # a process is slow to start
        return None
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, env=_variables(), input=os.fsencode(stdin), capture_output=True
        )
    except OSError:
        return None
    return os.fsdecode(done.stdout).rstrip("\r\n") if done.returncode == 0 else None


def is_url(text: str) -> bool:
    return bool(
        re.match(r"git[+@]|(git|ssh)://|\w+://.*\.git(@|#|/?$)|https://(github|gitlab)\.com/", text)
    ) and (not text.endswith((".whl", ".tar.gz", ".zip")))


@dataclass(frozen=True, kw_only=True)
class Remote:
    """A git repository, with the ref and the subdirectory to take from it."""

    url: str
    ref: str | None
    subdirectory: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `git+URL[@REF][#subdirectory=PATH]`, as pip does."""
        address, _, fragment = text.removeprefix("git+").partition("#")
        host = re.match(r"\w+://[^/]*|[^:]*:|", address)
        assert host
        path, _, ref = address[host.end() :].partition("@")
        if ref.startswith("-") or address.startswith("-"):
            raise UsageError(f"'{text}' is not a git URL. Write it like git+https://host/project.git@ref.")
        subdirectory = parse_qs(fragment).get("subdirectory", [""])[0]
        return cls(url=host[0] + path, ref=ref or None, subdirectory=subdirectory)

    def checkout(self) -> Path:
        """Check out the commit that the ref names now into the cache, and return the project's folder."""
        bare, ref = split_credentials(self.url)[0], self.ref or "HEAD"
        commit = ref if re.fullmatch("[0-9a-f]{40}", ref) else self._commit(bare, ref)

        def fill(folder: Path) -> None:
            self._git("clone", "--quiet", "--no-checkout", "--", bare, folder)
            if ask(folder, "rev-parse", "--verify", f"{commit}^{{commit}}") is None:
                self._git("-C", folder, "fetch", "--quiet", "origin", ref)
            self._git("-C", folder, "checkout", "--quiet", "--detach", commit, "--")
            if (folder / ".gitmodules").exists():
                self._git("-C", folder, "submodule", "--quiet", "update", "--init", "--recursive")

        return folders.obtain("sources", digest(bare, commit), fill).files / self.subdirectory

    def _commit(self, bare: str, ref: str) -> str:
        listed = self._git("ls-remote", "--", bare, ref)
        refs = {name: commit for commit, name in re.findall(r"^([0-9a-f]{40,})\t(\S+)", listed, re.MULTILINE)}
        for name in (ref, f"refs/{ref}", f"refs/tags/{ref}", f"refs/heads/{ref}"):
            if name in refs:
                return str(refs[name])
        if not re.fullmatch("[0-9a-f]{7,}", ref):
            raise UsageError(f"{bare} has no branch or tag '{ref}'. Check what follows the @.")
        return ref

    def _git(self, *arguments: str | Path) -> str:
        env, (bare, credentials) = _variables(), split_credentials(self.url)
        if credentials:  # kept off the command line, and out of the checkout's configuration
            count = int(env.get("GIT_CONFIG_COUNT", "0"))
            env |= {f"GIT_CONFIG_KEY_{count}": f"url.{self.url}.insteadOf", f"GIT_CONFIG_VALUE_{count}": bare}
            env["GIT_CONFIG_COUNT"] = str(count + 1)
        try:
            finished = command.run(["git", *arguments], env=env)
        except FileNotFoundError:
            raise InconclusiveError(f"{bare} needs git, which is not on PATH. Install it.") from None
        if not finished.ok:
            raise InconclusiveError(f"Could not check out {bare}: {finished.last_lines(4)}")
        return finished.output
