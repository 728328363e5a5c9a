"""Works out which files a suite's result depends on. When in doubt, a file counts.

A suite depends on its own folder and on all that its Python processes read. Since native code reads files
unseen, it also depends on every file of the project that is not Python source, prose or another suite's. Once
it starts a program that is not Python, it depends on the whole project.
"""

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from compat.cache import folders
from compat.runner.suites import LocatedSuite
from compat.util.cache_dir import cache_root
from compat.util.files import digest
from compat.wheels import trees

UNTRACED = "*"
_TRACED_SUFFIXES = (".py", ".pyi", ".md", ".rst")
_LARGEST_HASHED = 64 * 2**20
_BYTECODE = re.compile(r"(.*)__pycache__[/\\]([^./\\]+)\..*\.pyc")
# A conftest or test that does any of this may need to run before the subject is imported.
_ORDER_MATTERS = re.compile(
    rb"environ\b|putenv|sys\.modules|--cov\b|filterwarnings|-W ?error|register_assert_rewrite|pytest_plugins"
)
_CONFIGURATION = (
    "conftest.py",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)


class SuiteInputs:
    """Hashes the files that suites depend on, starting from the project as it was when the run began."""

    def __init__(self, suites: Sequence[LocatedSuite], matrix_file: Path | None) -> None:
        self._suites = suites
        self._matrix_file = matrix_file and matrix_file.resolve()  # what it says is in the key already
        self._tree = functools.cache(self._hash_tree)
        self._declared = {suite.name: self._declared_of(suite) for suite in suites}

    def declared(self, suite: LocatedSuite) -> str:
        """Return a hash of the files that the suite depends on whether or not it is seen to read them."""
        return self._declared[suite.name]

    def observed(
        self, suite: LocatedSuite, reads: bytes, since_ns: int, own: Path
    ) -> dict[str, str | None] | None:
        """Fingerprint the files outside `own` that the suite read.

        Returns None if one changed while it ran.
        """
        found: dict[str, str | None] = {}
        for name in {os.fsdecode(read) for read in reads.split(b"\0") if read}:
            path = Path(_BYTECODE.sub(r"\1\2.py", name))
            if name == UNTRACED:
                found[name] = self.fingerprint(suite, name)
            elif not path.is_relative_to(own) and not path.is_relative_to(cache_root()):
                if os.path.isfile(path) and path.stat().st_mtime_ns > since_ns:  # noqa: PTH113 (never raises)
                    return None
                found[str(path)] = self.fingerprint(suite, str(path))
        return found

    def fingerprint(self, suite: LocatedSuite, name: str) -> str | None:
        """Fingerprint one file that the suite read, or the whole project for `UNTRACED`."""
        if name == UNTRACED:
            return suite.content or digest(self._tree(suite.root))
        return _fingerprint(Path(name))

    def _declared_of(self, suite: LocatedSuite) -> str:
        if suite.content:
            return digest(suite.content, suite.target)
        own = suite.path.resolve() if suite.settings.pytest else None
        others = {s.path.resolve() for s in self._suites if s.settings.pytest} - {
            own,
            *(own.parents if own else ()),
        }

        def counts(path: Path) -> bool:
            if own and path.is_relative_to(own):
                return True
            elsewhere = any(map(path.is_relative_to, others))
            return not elsewhere and (path.name == "conftest.py" or path.suffix not in _TRACED_SUFFIXES)

        files = self._tree(suite.root) | (
            self._tree(own) if own and not own.is_relative_to(suite.root) else {}
        )
        return digest(
            suite.root, suite.target, {name: found for name, found in files.items() if counts(Path(name))}
        )

    def _hash_tree(self, root: Path) -> dict[str, str | None]:
        paths = [root / name for name in trees.files_in(root)] if root.is_dir() else [root]
        return {str(path): _fingerprint(path) for path in paths if path != self._matrix_file}


def _fingerprint(path: Path) -> str | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return digest(folders.stamp(status)) if status.st_size > _LARGEST_HASHED else trees.fingerprint(path)


def tolerates_early_import(suite: LocatedSuite) -> bool:
    """Say whether the probe may import the subject in the suite's process, before the suite's set-up."""
    if (
        not suite.settings.pytest
        or suite.settings.env
        or any(a.startswith(("--cov", "-p", "-W")) for a in suite.settings.args)
    ):
        return False
    above = [folder for folder in suite.path.parents if folder.is_relative_to(suite.root)]
    files = [folder / name for folder in [suite.path, *above] for name in _CONFIGURATION]
    files += suite.path.rglob("*.py") if suite.path.is_dir() else [suite.path]
    return not any(_ORDER_MATTERS.search(file.read_bytes()) for file in files if file.is_file())
