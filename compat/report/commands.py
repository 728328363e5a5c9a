"""The commands that a report offers: to run failures again, and to blame them on a release."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from compat.evidence.results import CellResult
from compat.judge.causes import Cause
from compat.judge.classes import Classified
from compat.judge.signatures import is_vague
from compat.judge.triage import Triage
from compat.util.text import command_line

_MOST_NAMED = 10


def rerun(triage: Triage, cell: CellResult, cause: Cause | None = None) -> str:
    """Write the command that runs the cell's failing tests again, or only those of one cause."""
    run = triage.merged.run_of(cell)
    found = [one for one in cause.failures if one.cell.id == cell.id] if cause else triage.failures_in(cell)
    failures = [one for one in found if not one.failure.known] or found
    words = [*run.rerun, "--cell", cell.id]
    # A command may need what earlier suites leave, as a coverage report does.
    if failures and all(
        one.place.kind == "suite" and one.failure.type != "CommandFailed" for one in failures
    ):
        suites = dict.fromkeys(one.place.stage for one in failures) if len(run.plan.suites) > 1 else ()
        words += [word for name in suites for word in ("--suite", name)]
        words += _tests(failures) or (run.narrowing.tests if run.narrowing else ())
    arguments = run.narrowing.arguments if run.narrowing else ()
    return command_line([*words, *(("--", *arguments) if arguments else ())])


def _tests(failures: Sequence[Classified]) -> list[str]:
    """Name the failing tests, or if they are many their functions or files. Empty if whole suites have to run."""
    if any(one.place.test in (None, one.place.stage) or one.failure.passes_alone for one in failures):
        return []
    ids = [str(one.place) for one in failures]
    for names in (ids, _before("[", ids), _before("::", ids)):
        if len(set(names)) <= _MOST_NAMED and all(map(str.isprintable, names)):
            return [f"./{name}" if name.startswith("-") else name for name in dict.fromkeys(names)]
    return []


def _before(mark: str, ids: Iterable[str]) -> list[str]:
    """Cut each id at the first such mark after the name of its file."""
    split = (test.partition("::") for test in ids)
    return [file + (colons + rest).partition(mark)[0] for file, colons, rest in split]


def blame(triage: Triage, cause: Cause) -> str | None:
    """Write the `compat blame` command for a cause that a dependency may have brought.

    The command reads the evidence where it is now.
    """
    cell = cause.example.cell
    names = {clause.name for condition in cause.conditions for clause in condition.clauses}
    suspects = (names | {move.name for move in cause.moved}) & cell.packages_in(
        cause.example.place.stage
    ).keys()
    if not suspects or cause.label in ("flaky", "infrastructure", "known"):
        return None
    words = [word for word in triage.merged.run_of(cell).rerun[2:] if word != "--no-check"]
    folders = {triage.merged.joined[cell_id].folder for cell_id in (cell.id, *cause.passing[:1])}
    given = sorted(_short(folder) for folder in folders if folder)
    if "-c" in words or given != [str(Path(".compat", "evidence"))]:
        words += [word for folder in given for word in ("--evidence", folder)]
    if triage.base and cause.example.moved and (before := triage.base.merged.folder(cell)):
        words += ["--base", _short(before)]
    # Which tests share a vague cause, and so its id, depends on the cells that are read.
    name = str(cause.example.place) if is_vague(cause.signature) else cause.id
    return command_line(["compat", "blame", name, *words])


def _short(folder: Path) -> str:
    return str(folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder)
