"""Points coverage.py at the wheel: the project's own use of it, and the measurement that `coverage: true` asks for."""

from __future__ import annotations

import atexit
import os
from os.path import abspath, isdir, isfile, join

from _compat_tree import SITE, SourceTree, wheel_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from _compat_imports import ImportGuard

_OURS = "compat.ini"
_SETTINGS = """\
[run]
data_file = {data}
include = {include}
parallel = true
sigterm = true
disable_warnings = no-data-collected, no-ctracer, include-ignored, already-imported
"""


def activate(guard: ImportGuard, settings: dict[str, Any]) -> None:
    guard.after_import["coverage"] = _OwnCoverage(
        guard.tree, settings["root"], settings["own_coverage"]
    ).patch
    if settings["coverage"]:
        _measure(settings["coverage"])


def _top_levels() -> list[str]:
    """List the wheel's outermost folders and files that hold Python code."""
    return list(dict.fromkeys(path.partition("/")[0] for path in wheel_files() if path.endswith(".py")))


def _in_wheel(top: str) -> str:
    """Return a pattern for all that lies in one of the wheel's outermost folders or files."""
    return join(SITE, top) if top.endswith(".py") else join(SITE, top, "*")


def _measure(folder: str) -> None:
    """Measure this process into the folder. A coverage.py that the tests start pauses ours, so it writes there too."""
    try:
        import coverage
    except ImportError:  # in an isolated subinterpreter
        return
    file = join(folder, _OURS)
    if not isfile(file):  # the suite's first process writes it, before it can start another
        text = _SETTINGS.format(
            data=join(folder, "compat"), include="\n  ".join(map(_in_wheel, _top_levels()))
        )
        with open(file, "w", encoding="utf-8") as opened:
            opened.write(text.replace("$", "$$"))
    os.environ.setdefault("COVERAGE_FILE", join(folder, ".coverage"))
    ours: Any = coverage.Coverage(config_file=file, data_file=join(folder, "compat"), auto_data=True)
    ours.start()
    atexit.register(_ignore_termination)
    exit_now = os._exit

    def save_and_exit(status: int) -> Any:
        """A forked child, such as a worker of multiprocessing, ends here and runs no exit handlers."""
        try:
            _ignore_termination()
            ours.save()
        finally:
            exit_now(status)

    os._exit = save_and_exit


def _ignore_termination() -> None:
    """A pool terminates its workers just as they exit, which would cut the saving of their data short."""
    import signal
    import threading

    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)


class _OwnCoverage:
    """Has each of the project's own coverage.py objects look at the wheel too."""

    def __init__(self, tree: SourceTree, root: str, private: str) -> None:
        self._tree, self._root, self._private = tree, root, private

    def patch(self, module: Any) -> None:
        if not hasattr(module, "Coverage"):  # a project may have a module of this name
            return
        kind = module.Coverage
        initialise = kind.__init__

        def initialise_and_extend(cov: Any, *arguments: Any, **options: Any) -> None:
            initialise(cov, *arguments, **options)
            if not str(options.get("config_file")).endswith(_OURS):
                _extend(cov, dict(self._copies(cov.get_option("run:source") or [])))
            if not isinstance(options.get("data_file"), (str, os.PathLike)) and not arguments:
                self._keep_apart(cov)

        kind.__init__ = initialise_and_extend

    def _keep_apart(self, cov: Any) -> None:
        """Move the data file out of the tree, where cells would erase and combine one another's data."""
        file, root = abspath(cov.get_option("run:data_file")), join(self._root, "")
        if file.startswith(root) and not file.startswith(self._private) and "COVERAGE_FILE" not in os.environ:
            cov.set_option("run:data_file", moved := join(self._private, file[len(root) :]))
            os.makedirs(os.path.dirname(moved), exist_ok=True)
            open(f"{self._private}.used", "wb").close()

    def _copies(self, sources: list[str]) -> Iterator[tuple[str, str]]:
        """Yield the tree's copy of each of the wheel's outermost folders and files, with its name in the wheel."""
        usual = [join(self._root, name) for name in ("", "src", "lib", "python")]
        named = [abspath(join(source, *[os.pardir] * up)) for source in sources for up in range(4)]
        for top in _top_levels():
            paths = [path for path in wheel_files() if path.partition("/")[0] == top][:20]
            for folder in dict.fromkeys([*usual, *named]):
                if any(self._tree.place_in_wheel(join(folder, path)) for path in paths):
                    yield join(folder, top), top
                    break


def _extend(cov: Any, copies: dict[str, str]) -> None:
    """Give each setting that names the tree's copy of the subject its counterpart in the wheel.

    coverage.py then reports what ran in the wheel under the tree's paths.
    """
    folders = [*(cov.get_option("run:source") or ()), *(getattr(cov.config, "source_dirs", None) or ())]
    added = [found for folder in folders if isdir(folder) for found in _counterparts(abspath(folder), copies)]
    if added:  # a module is measured by its name, and a folder by its path
        names = [os.path.basename(path)[:-3] if isfile(path) else path for path in added]
        cov.set_option("run:source", [*(cov.get_option("run:source") or ()), *names])
    elif not folders and not cov.get_option("run:include") and not getattr(cov.config, "source_pkgs", None):
        cov.set_option("run:include", [join(os.getcwd(), "*")])
    for option in ("run:include", "run:omit", "report:include", "report:omit"):
        if patterns := cov.get_option(option):
            more = [found for pattern in patterns for found in _patterns(pattern, copies)]
            kept = (
                [one for pattern in patterns for one in _sparing_the_wheel(pattern)]
                if "omit" in option
                else patterns
            )
            cov.set_option(option, [*kept, *more])
    paths = dict(cov.get_option("paths"))
    for number, (copy, top) in enumerate(copies.items()):
        pair = [copy, join(SITE, top)] if isdir(copy) else [os.path.dirname(copy), SITE]
        paths[f"compat{number}"] = pair
    cov.set_option("paths", paths)


def _sparing_the_wheel(pattern: str) -> list[str]:
    """Confine a pattern such as `*/venv/*`, which would omit all that is installed, to the working folder."""
    from fnmatch import fnmatch

    installed = [join(site, "\0") for site in (SITE, os.path.realpath(SITE))]
    if not any(fnmatch(path, pattern) for path in installed):
        return [pattern]
    confined = [join(os.getcwd(), pattern), join(os.getcwd(), pattern.lstrip("*/"))]
    return [one for one in confined if not any(fnmatch(path, one) for path in installed)]


def _counterparts(folder: str, copies: dict[str, str]) -> Iterator[str]:
    for copy, top in copies.items():
        if join(copy, "").startswith(join(folder, "")):
            yield join(SITE, top)
        elif folder.startswith(join(copy, "")) and isdir(inner := join(SITE, top) + folder[len(copy) :]):
            yield inner


def _patterns(pattern: str, copies: dict[str, str]) -> Iterator[str]:
    """Respell a pattern for files of the tree as patterns for the same files in the wheel."""
    whole = pattern.replace("/", os.sep) if pattern.startswith(("*", "?")) else abspath(pattern)
    for copy, top in copies.items():
        tail = os.sep + os.sep.join(copy.split(os.sep)[-2:])  # as in */src/pkg/*
        if whole.startswith(copy):
            yield join(SITE, top) + whole[len(copy) :]
        elif whole.startswith("*") and tail in whole:
            yield join(SITE, top) + whole.partition(tail)[2]
        elif whole.endswith(os.sep + "*") and copy.startswith(whole[:-1]):
            yield _in_wheel(top)


def summarise(folder: str, out: str) -> None:
    """Write the statements and the executed lines of each of the wheel's files, by the project's coverage settings."""
    import json

    import coverage
    from coverage.files import GlobMatcher, prep_patterns

    cov: Any = coverage.Coverage(data_file=None)
    for option, value in (("plugins", _installed(cov.get_option("run:plugins"))), ("relative_files", False)):
        cov.set_option(f"run:{option}", value)
    aliases = {
        pair[0]: pair[1] for name, pair in cov.get_option("paths").items() if name.startswith("compat")
    }
    cov.set_option("paths", {})
    data = cov.get_data()
    for name in set(os.listdir(folder)) - {_OURS}:
        theirs = coverage.CoverageData(join(folder, name))
        try:
            theirs.read()
            data.add_lines(
                {_unaliased(file, aliases): theirs.lines(file) or () for file in theirs.measured_files()}
            )
        except coverage.CoverageException:  # from a process that was killed as it wrote
            continue
    omitted = GlobMatcher(
        prep_patterns([*cov.get_option("run:omit"), *(cov.get_option("report:omit") or ())])
    )
    found = {}
    for path in wheel_files():
        file = os.path.realpath(join(SITE, path))
        if path.endswith(".py") and not omitted.match(file):
            try:
                _, statements, _, missing, _ = cov.analysis2(file)
            except coverage.CoverageException:  # not this Python's syntax, so none of it can have run
                continue
            found[path] = [statements, sorted(set(statements).difference(missing))]
    with open(out, "w", encoding="utf-8") as opened:
        json.dump(found, opened)


def _installed(plugins: list[str]) -> list[str]:
    from importlib.util import find_spec

    return [name for name in plugins if find_spec(name.partition(".")[0])]


def _unaliased(file: str, aliases: dict[str, str]) -> str:
    """Undo what `_extend` did to a path in the data of the project's own coverage.py."""
    file = abspath(file)
    copy = next((copy for copy in aliases if file.startswith(join(copy, ""))), None)
    return os.path.realpath(aliases[copy] + file[len(copy) :] if copy else file)
