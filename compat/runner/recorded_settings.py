"""Hashes the settings and the test code that a run's results depend on."""

import contextlib
import hashlib
import os
import posixpath
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from compat.config.config import Config
from compat.config.suites import Suite
from compat.evidence.settings import ADDOPTS, CODE, RunSettings
from compat.plan import requirements
from compat.processes import variables
from compat.runner import suite_files
from compat.runner.suites import from_root
from compat.util.files import digest
from compat.wheels import trees

_SHARED = {"env", "pass_env", "install", "groups", "constraints", "setup", "build"}
_PYTEST_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")
_PYTEST_SECTION = re.compile(r"^\[(?:tool:)?pytest\].*?(?=^\[|\Z)", re.MULTILINE | re.DOTALL)
# The words of pytest's options that leave every test in the run. Any other may narrow it.
_KEEPS_ALL_TESTS = re.compile(
    r"-[vqsl]+|-r\w*|-n\w*|\d+|auto|yes|no|short|long"
    r"|--(color|tb|durations|junit-?xml|verbose|quiet|showlocals|capture|basetemp|timeout|numprocesses|dist"
    r"|no-header|strict-\w+|(log|cov)[\w-]*)(=.*)?"
)
_DOCTEST_FILES = (".rst", ".md", ".txt")
_MODULE = re.compile(r"\w+(\.\w+)*")
# Packages and prose, which no test runs.
_NOT_INPUTS = (".whl", ".tar.gz", ".md", ".rst")


def record(config: Config, folders: Mapping[str, Path]) -> RunSettings:
    """Record what the matrix file asks for.

    `folders` has the root of each suite whose files are at hand.
    """
    settings = config.settings
    suites = {}
    for name, suite in settings.suites.items():
        written = suite.model_dump(by_alias=True, exclude_defaults=True)
        suites[name] = _hashes(_with_contents(written, requirements.file_contents(config, suite)))
        if name in folders and (code := _code_hash(folders[name], suite)):
            suites[name][CODE] = code
    policy = settings.policy.model_dump(by_alias=True, exclude_defaults=True, exclude={"flaky", "waive"})
    shared = settings.model_dump(by_alias=True, exclude_defaults=True, include=_SHARED)
    if more := settings.matrix.beyond_ids:
        shared["matrix"] = more
    shared = _with_contents(shared, requirements.file_contents(config))
    if parts := [
        record(part, {}) for part in config.parts.values()
    ]:  # each has cells with settings of its own
        shared = {key: [part.shared.get(key) for part in parts] for one in parts for key in one.shared}
        shared["imports"] = [part.imports for part in parts]
    return RunSettings(
        shared=_hashes(shared),
        suites=suites,
        imports=() if parts else settings.imports,
        timeouts={name: suite.timeout for name, suite in settings.suites.items()},
        policy=tuple(policy),
    )


def record_now(config: Config, source: Path | None, earlier: Collection[RunSettings]) -> RunSettings:
    """Record what the matrix file asks for, with the tests that lie beside it or in the `source` folder.

    The files that the suites used in `earlier` runs are read again.
    """
    folders = {}
    for name, suite in config.settings.suites.items():
        if folder := {"builtin": None, "subject": source, None: config.folder}[suite.origin]:
            folders[name] = folder
    now, files = record(config, folders), {}
    for name, folder in folders.items():
        used = [one.suite_files[name] for one in earlier if name in one.suite_files]
        # Without the suite's own code, this is no checkout that it could run in.
        # The files that were used count too, since Windows lets the matrix file name them in another case.
        has_code = CODE in now.suites[name] or any(
            (folder / file).is_file() for one in used for file in one.hashes if file.endswith(".py")
        )
        if has_code or not any(CODE in one.suites.get(name, ()) for one in earlier):
            files[name] = suite_files.as_they_are(folder, used)
    return now.model_copy(update={"suite_files": files})


def record_run(
    config: Config, folders: Mapping[str, Path], user_folders: Collection[Path], source: Path | None
) -> RunSettings:
    """Record the settings of a run, with what narrows it from outside the matrix file.

    `source` is the subject's folder, whose files the subject's own hash covers.
    """
    recorded = record(config, folders)
    added = variables.inherited(config.settings.pass_env).get(ADDOPTS, "")
    narrowing = {} if all(map(_KEEPS_ALL_TESTS.fullmatch, added.split())) else {ADDOPTS: added}
    matrix_file = config.path and config.path.resolve()
    files = [
        (name, found)
        for root in sorted({root for root in user_folders if not (source and root.is_relative_to(source))})
        for name, found in sorted(trees.file_hashes(root).items())
        if not name.endswith(_NOT_INPUTS) and root / name != matrix_file
    ]
    return recorded.model_copy(
        update={"shared": {**recorded.shared, **_hashes(narrowing)}, "files": digest(files)}
    )


def _with_contents(written: Mapping[str, object], contents: Mapping[str, object]) -> dict[str, object]:
    """Add to each key that names files what those files ask for."""
    return {key: (value, contents[key]) if key in contents else value for key, value in written.items()}


def _hashes(values: Mapping[str, object]) -> dict[str, str]:
    return {key: digest(value)[:16] for key, value in values.items()}


def _code_hash(root: Path, suite: Suite) -> str | None:
    """Hash the Python and doctest files that the suite names, and pytest's settings for them. None if there are none.

    Line endings do not count, so that every system's checkout gives one hash.
    """
    targets = [path.removeprefix("subject:") for path in suite.paths] or ["."]
    words = [*(suite.run[1:] if suite.run else (*targets, *suite.args)), *_setup_files(root, suite)]
    if suite.run or suite.unittest:  # which name modules too
        modules = (
            word.replace(".", "/") for word in (*words, *(suite.unittest or ())) if _MODULE.fullmatch(word)
        )
        words += [name for module in modules for name in (module, f"{module}.py")]
    suffixes = (".py", *_DOCTEST_FILES) if any("doctest" in word for word in words) else (".py",)
    relative = (from_root(root, suite, word) for word in words if word and not Path(word).is_absolute())
    named = [root / word.partition("::")[0] for word in relative]
    paths = [path for path in named if os.path.exists(path)]  # noqa: PTH110 (never raises)
    files = {path for path in paths if not path.is_dir() and path.suffix in (".py", *_DOCTEST_FILES)}
    files |= {
        path / name
        for path in paths
        if path.is_dir()
        for name in trees.files_in(path)
        if name.endswith(suffixes)
    }
    if not files:
        return None
    above = {folder for path in paths for folder in (path, *path.parents) if folder.is_relative_to(root)}
    files |= {folder / name for folder in above for name in ("conftest.py", *_PYTEST_FILES)}
    hashes = {file.relative_to(root).as_posix(): text for file in files if (text := _text_hash(file))}
    return digest(hashes, [list(_pytest_sections(folder)) for folder in sorted(above)])[:16]


def _setup_files(root: Path, suite: Suite) -> list[str]:
    """List the project's own files that the set-up names. What git ignores is rather what it makes."""
    own = set(trees.files_in(root)) if suite.setup else set()
    named = (word for command in suite.setup for word in command[1:])
    return [word for word in named if posixpath.normpath(from_root(root, suite, word)) in own]


def _text_hash(path: Path) -> str | None:
    with contextlib.suppress(OSError):
        return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
    return None


def _pytest_sections(folder: Path) -> Iterator[object]:
    """Yield pytest's part of the files that other tools share."""
    with contextlib.suppress(OSError, ValueError):
        if (
            table := tomllib.loads((folder / "pyproject.toml").read_text("utf-8-sig"))
            .get("tool", {})
            .get("pytest")
        ):
            yield table
    for name in ("tox.ini", "setup.cfg"):
        with contextlib.suppress(OSError):
            yield from _PYTEST_SECTION.findall((folder / name).read_text("utf-8-sig", "replace"))
