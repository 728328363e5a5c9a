"""Works out which files a suite's result depends on. When in doubt, a file counts.

A suite depends on its own folder and on all that its Python processes read. Since native code reads files
unseen, it also depends on every file in its tree that is not Python source or prose, and on the names of those
that are. Once it starts a program that is not Python, it depends on the whole tree and on git's state.
"""

import contextlib
import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from compat.evidence.settings import SuiteFiles
from compat.runner import suite_files, tree_state
from compat.runner.suites import LocatedSuite
from compat.runner.tree_state import TreeState
from compat.util.cache_dir import cache_root
from compat.util.files import digest
from compat.wheels import hashes
from compat.wheels.snapshot import Snapshot

UNTRACED = "*"
WRITTEN = ">"
"""Precedes a path that a process opened for writing only."""
_IGNORED = "!"
"""Stands for the files that git ignores. A JSON list of the suite's own output follows, which is left out."""
_PYTHON_SUFFIXES = (".py", ".pyi")
_TRACED_SUFFIXES = (*_PYTHON_SUFFIXES, ".md", ".rst")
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
        self._began = {root: TreeState.of(root) for root in {r for s in suites for r in _trees_of(s)}}
        self._latest = dict(self._began)
        """The trees as they were when a suite last ended."""
        self._declared = {suite.name: self._declared_of(suite) for suite in suites}
        self._fingerprints: dict[tuple[str, str], str] = {}
        self._edited: dict[str, set[str]] = {suite.name: set() for suite in suites}
        self._accesses = {suite.name: suite_files.Accesses() for suite in suites}

    def declared(self, suite: LocatedSuite) -> str:
        """Return a hash of the files that the suite depends on whether or not it is seen to read them."""
        return self._declared[suite.name]

    def observed(
        self, suite: LocatedSuite, reads: bytes, since_ns: int, own: Path
    ) -> dict[str, str | None] | None:
        """Fingerprint what the suite depends on beyond the declared files, leaving out all inside `own`.

        Returns None if any of its inputs has changed since the run began, even if it was changed back.
        """
        names = {os.fsdecode(read) for read in reads.split(b"\0") if read}
        untraced = UNTRACED in names
        read = _paths((name for name in names if name != UNTRACED and not name.startswith(WRITTEN)), own)
        written = _paths((name[1:] for name in names if name.startswith(WRITTEN)), own)
        self._note(suite, read, written, untraced)
        output = set(map(_real, written - read))
        found = {str(path): self.fingerprint(suite, str(path)) for path in read}
        self._latest |= {root: TreeState.of(root) for root in _trees_of(suite)}
        stale = self._tree_changed(suite, set(map(_real, read)), output, untraced)
        if stale or any(_changed(path, since_ns, suite.root) for path in read):
            return None
        left_out = sorted(str(path) for path in output if any(map(path.is_relative_to, _trees_of(suite))))
        for name in [_IGNORED + json.dumps(left_out), *([UNTRACED] if untraced else [])]:
            found[name] = self.fingerprint(suite, name)
        if suite.settings.run:  # a later suite may need what a command made
            found |= {path: tree_state.fingerprint(Path(path)) for path in left_out}
        return found

    def is_disturbed(self, suite: LocatedSuite, observed: Collection[str]) -> bool:
        """Whether the suites that have run so far changed something that a stored result of this one depends on."""
        if all(self._latest[root] is self._began[root] for root in _trees_of(suite)):
            return False
        read, output = _read_and_output(observed)
        return self._tree_changed(suite, set(map(_real, read)), output, UNTRACED in observed)

    def note_reuse(self, suite: LocatedSuite, observed: Collection[str]) -> None:
        """Count what a stored result depends on as used by this run."""
        self._note(suite, *_read_and_output(observed), UNTRACED in observed)

    def files_used(self) -> dict[str, SuiteFiles]:
        """Record the project's files that each suite has used so far."""
        return {
            suite.name: suite_files.record(
                root,
                self._accesses[suite.name],
                self._began[root],
                self._latest[root],
                is_command=bool(suite.settings.run),
                matrix=self._matrix_file,
            )
            for suite in self._suites
            for root in _trees_of(suite)[:1]
        }

    def _note(self, suite: LocatedSuite, read: set[Path], written: set[Path], untraced: bool) -> None:
        accesses = self._accesses[suite.name]
        accesses.read.update(read)
        accesses.written.update(written)
        if untraced:
            accesses.untraced = True

    def watch(self, suite: LocatedSuite, *, after_setup: bool) -> Callable[[Collection[str]], list[str]]:
        """Return a function that lists the files which the suite started with, and has since removed or rewritten."""
        states = {
            root: TreeState.of(root) if after_setup else self._latest[root] for root in _trees_of(suite)
        }

        def consumed(read: Collection[str]) -> list[str]:
            return [
                name
                for root, state in states.items()
                for name in state.stamps
                if not os.path.lexists(root / name)
                or (
                    str(root / name) in read
                    and tree_state.fingerprint(root / name) != state.fingerprints[name]
                )
            ]

        return consumed

    def edited(self, suite_name: str) -> list[str]:
        """List the project's files that the suite depends on, and that were changed or removed in this run."""
        return sorted(self._edited[suite_name])

    def compare_with(self, snapshot: Snapshot) -> None:
        """Note the files that were edited between the loading of the subject and the start of the cells."""
        for root, state in self._began.items():
            if not root.is_relative_to(snapshot.root):
                continue
            prefix = "" if root == snapshot.root else f"{_relative(root, snapshot.root)}/"
            loaded = ((name, snapshot.files.get(prefix + name)) for name in state.hashes)
            differing = [name for name, entry in loaded if entry and entry.sha256 != state.hashes[name][0]]
            for suite in (suite for suite in self._suites if root in _trees_of(suite)):
                counted = self._counted(suite, root, differing)
                self._edited[suite.name] |= {name for name in counted if counted[name] is not None}

    def fingerprint(self, suite: LocatedSuite, name: str) -> str | None:
        """Fingerprint one of the things that `observed` names."""
        if name == UNTRACED or name.startswith(_IGNORED):
            if (suite.name, name) not in self._fingerprints:
                self._fingerprints[suite.name, name] = self._fingerprint_of_many(suite, name)
            return self._fingerprints[suite.name, name]
        for root in _trees_of(suite):
            if (relative := _relative(Path(name), root)) in self._began[root].stamps:
                return self._began[root].fingerprints[relative]
        return tree_state.fingerprint(Path(name))

    def _fingerprint_of_many(self, suite: LocatedSuite, name: str) -> str:
        parts: list[object] = []
        for root in _trees_of(suite):
            state = self._began[root]
            if name == UNTRACED:  # ignored data has a fingerprint of its own
                rest = (
                    n for n in state.fingerprints if n not in state.ignored or n.endswith(_TRACED_SUFFIXES)
                )
                parts += [state.git, {n: state.fingerprints[n] for n in rest}]
            else:
                output = {_relative(Path(path), root) for path in json.loads(name[1:])}
                parts.append(self._counted(suite, root, state.ignored - output))
        return digest(parts)

    def _declared_of(self, suite: LocatedSuite) -> str:
        if suite.content:
            return digest(suite.content, suite.targets)
        states = [(root, self._began[root]) for root in _trees_of(suite)]
        files = [
            self._counted(suite, root, state.fingerprints.keys() - state.ignored) for root, state in states
        ]
        return digest(suite.root, suite.targets, files, [state.shape for _, state in states])

    def _counted(self, suite: LocatedSuite, root: Path, names: Iterable[str]) -> dict[str, str | None]:
        """Pick the files that count for the suite unseen. The fingerprint is None where only the name does."""
        fingerprints, matrix = self._began[root].fingerprints, _relative(self._matrix_file, root)
        own = _prefixes([suite], root)
        others = tuple(p for p in _prefixes(self._suites, root) if not any(o.startswith(p) for o in own))
        counted: dict[str, str | None] = {}
        for name in names:
            if name == matrix:
                counted[name] = None
            elif not name.endswith(_TRACED_SUFFIXES) or f"{name}/".startswith(own):
                counted[name] = fingerprints.get(name, "")
            elif not (name.endswith(_PYTHON_SUFFIXES) and f"{name}/".startswith(others)):
                counted[name] = fingerprints.get(name, "") if f"/{name}".endswith("/conftest.py") else None
        return counted

    def _tree_changed(
        self, suite: LocatedSuite, read: Collection[Path], output: Collection[Path], untraced: bool
    ) -> bool:
        """Say whether anything that the suite depends on in its tree differs from when the run began."""
        changed, edited = False, []
        for root in _trees_of(suite):
            before, now = self._began[root], self._latest[root]
            names = {name for name in before.differences(now) if root / name not in output}
            if not untraced:
                counted = self._counted(suite, root, names)
                in_both = before.fingerprints.keys() & now.fingerprints.keys()
                names = {
                    name
                    for name in names
                    if _real(root / name) in read
                    or (name in counted and (counted[name] is not None or name not in in_both))
                }
            changed |= bool(names) or before.shape != now.shape or (untraced and before.git != now.git)
            edited += [name for name in names if name in before.stamps and name not in before.ignored]
        self._edited[suite.name] = self._edited[suite.name].union(edited)
        return changed


def _trees_of(suite: LocatedSuite) -> list[Path]:
    """List the user's folders that a suite runs in: its root, and its own folders that lie outside."""
    if suite.content:
        return []
    own = (Path(os.path.normpath(path)) for path in (suite.cwd, *suite.paths))
    outside = [path if path.is_dir() else path.parent for path in own if not path.is_relative_to(suite.root)]
    return list(dict.fromkeys(path.resolve() for path in (suite.root, *outside)))


def _read_and_output(observed: Collection[str]) -> tuple[set[Path], set[Path]]:
    """Take apart the names that `SuiteInputs.observed` returned."""
    outputs = (json.loads(name[1:]) for name in observed if name.startswith(_IGNORED))
    read = {path for path in map(Path, observed) if path.is_absolute()}
    return read, {Path(path) for paths in outputs for path in paths}


def _real(path: Path) -> Path:
    """Resolve a path. Unlike `Path.resolve`, this accepts a symlink that loops."""
    return Path(os.path.realpath(path))


def _relative(path: Path | None, root: Path) -> str | None:
    return path.relative_to(root).as_posix() if path and path.is_relative_to(root) else None


def _prefixes(suites: Iterable[LocatedSuite], root: Path) -> tuple[str, ...]:
    """Give the paths of pytest suites below the root, as written and as resolved, each ending in a slash."""
    paths = []
    for suite in suites:
        for target in suite.targets:
            written = suite.root.resolve() / target.partition("::")[0]
            paths += [Path(os.path.normpath(written)), written.resolve()]
    names = filter(None, (_relative(path, root) for path in paths))
    return tuple("" if name == "." else f"{name}/" for name in names)


def _paths(names: Iterable[str], own: Path) -> set[Path]:
    paths, cache = (Path(_BYTECODE.sub(r"\1\2.py", name)) for name in names), cache_root()
    return {path for path in paths if not path.is_relative_to(own) and not path.is_relative_to(cache)}


def _changed(path: Path, since_ns: int, root: Path) -> bool:
    """Say whether a path that the suite read may have been written, redirected or removed since then."""
    for step in (path, *path.parents):
        with contextlib.suppress(OSError, ValueError):
            if step.is_symlink() and hashes.changed_at(step.lstat()) > since_ns:
                return True
    for step in (path, *path.parents):
        with contextlib.suppress(OSError, ValueError):
            if hashes.changed_at(step.stat()) <= since_ns:
                return False
            # Tools come and go in the root, and the state of the tree shows what stayed.
            if step == path:
                return not (path.is_dir() and path.is_relative_to(root))
            return step != root or path.suffix == ".py"
    return False


def tolerates_early_import(suite: LocatedSuite) -> bool:
    """Say whether the probe may import the subject in the suite's process, before the suite's set-up."""
    if (
        not suite.targets
        or suite.settings.env
        or any(a.startswith(("--cov", "-p", "-W")) for a in suite.settings.args)
    ):
        return False
    folders = {
        one
        for path in suite.paths
        for one in (path, *path.parents)
        if one == path or one.is_relative_to(suite.root)
    }
    files = [folder / name for folder in folders for name in _CONFIGURATION]
    for path in suite.paths:
        files += path.rglob("*.py") if path.is_dir() else [path]
    try:
        return not any(_ORDER_MATTERS.search(file.read_bytes()) for file in files if file.is_file())
    except OSError:
        return False
