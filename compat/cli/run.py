"""`compat run`."""

import contextlib
import dataclasses
from collections.abc import Collection, Sequence
from pathlib import Path

import click

from compat.cli import bases, options
from compat.cli.output import Progress, show, show_json
from compat.cli.planning import load_subject, planner_and_builder, suite_finder
from compat.cli.test_options import PassesArgumentsOn, narrowing_options
from compat.config.config import Config
from compat.config.suites import Suite
from compat.evidence import store
from compat.evidence.results import CellResult, Evidence, Narrowing
from compat.judge import verdict, views
from compat.judge.triage import triage
from compat.plan import shards
from compat.plan.downloads import downloads
from compat.plan.planner import LockedPlan
from compat.plan.selection import Selection
from compat.report import document, plan, terminal
from compat.runner import last_failed, merge_base, narrowing, recorded_settings, sdists, suites
from compat.runner.last_failed import Tests
from compat.runner.run import RunOptions, run_plan
from compat.runner.settings import CellSettings
from compat.runner.static_check import StaticCheck
from compat.runner.suites import LocatedSuite
from compat.util.errors import InconclusiveError, UsageError
from compat.util.redaction import redact
from compat.util.wording import did_you_mean

_REPEATED = {
    "config_file": "-c",
    "subject": "--subject",
    "profile": "-p",
    "tests_from": "--tests-from",
    "dist": "--dist",
    "as_of": "--as-of",
}


@click.command("run", cls=PassesArgumentsOn)
@narrowing_options
@click.option("-v", "--verbose", is_flag=True, help="Show the output of builds and tests as it comes.")
@options.configured
@options.overriding
@options.selecting
@click.option("--suite", "suite_names", multiple=True, metavar="NAME", help="Only this suite.")
@options.tests_from
@options.dist
@click.option("--no-check", is_flag=True, help="Leave out the static check.")
@click.option("--rerun", is_flag=True, help="Reuse no earlier result.")
@options.refresh
@click.option("-j", "--jobs", type=click.IntRange(1, 1024), help="Processes at once [by cores and memory].")
@click.option("--out", type=click.Path(path_type=Path), help="The evidence folder [.compat/evidence].")
@click.option("--plan", "plan_folder", type=click.Path(path_type=Path), help="Run from this saved plan.")
@click.option("--shard", metavar="I/N", help="Only the I-th of N parts of the cells.")
@click.option("--base", metavar="DIR_OR_GIT_REF", help="Compare failures with this evidence or merge base.")
@options.as_json
def command(
    config: Config,
    selection: Selection,
    narrowed: Narrowing | None,
    verbose: bool,
    suite_names: tuple[str, ...],
    tests_from: str | None,
    dist: Path | None,
    no_check: bool,
    rerun: bool,
    refresh: bool,
    jobs: int | None,
    out: Path | None,
    plan_folder: Path | None,
    shard: str | None,
    base: str | None,
    as_json: bool,
) -> None:
    """Check, plan, build and test every cell, and report.

    Each TEST is a file, a folder or a test's id, as for pytest. A narrowed run leaves out the static check, and
    proves nothing to the gate.
    """
    if narrowed and shard:
        raise UsageError(
            "A shard runs its suites whole. Leave out --shard, or the tests and pytest's arguments."
        )
    arguments = narrowed.arguments if narrowed else ()
    attach = narrowing.wants_terminal(arguments)
    part, chosen = shards.parse(shard) if shard else None, _chosen_suites(config, suite_names)
    with Progress(live=not attach) as progress, contextlib.ExitStack() as stack:

        def finished(cell: CellResult) -> None:
            progress.finish(
                cell.id, f"{cell.status} (reused: nothing has changed)" if cell.cached else cell.status
            )

        def cells_ended(so_far: Evidence) -> None:
            progress.show(terminal.cells(so_far.cells, so_far.run.suites), err=as_json)

        loader, subject = load_subject(config, progress, refresh=refresh, dist=dist)
        planner, builder = planner_and_builder(loader, subject, config)
        against = bases.stored(Path(base), subject.name) if base and bases.is_stored(base) else None
        commit = merge_base.find(subject, config.folder, base) if base and not against else None

        with suites.locate(suite_finder(loader, subject, config, chosen, tests_from), chosen) as located:
            locked = shards.take(planner, plan_folder, selection, part)
            _check_named_suites_apply(locked, () if part else suite_names)
            failed = _last_failures(config, locked, located, progress) if narrowed and narrowed.failed else {}
            if narrowed and narrowed.failed and not failed:
                narrowed = narrowing.of_command_line(narrowed.tests, arguments, failed=False)
            if narrowed:
                narrowed, located = narrowing.apply(narrowed, located)
                locked = _with_tests_to_run(locked, located, failed)
            if verbose or narrowing.wants_output(arguments):
                stack.enter_context(progress.echoing(named=len(locked.plan.cells) > 1))
                located = [dataclasses.replace(suite, verbose=verbose) for suite in located]
            progress.say(plan.summary(locked.plan, downloads(locked, subject)))
            how = RunOptions(
                jobs=1 if attach else jobs,
                narrowing=narrowed,
                only=failed,
                rerun=rerun,
                shard=part,
                command=_same_command(locked.plan.overrides),
                progress=progress.update,
                finished=finished,
                cells_ended=cells_ended,
            )
            check = StaticCheck(
                loader=loader,
                builder=builder,
                config=config,
                progress=lambda doing: progress.update("check", doing),
            )
            roots = {suite.name: suite.root for suite in located}
            user_folders = {suite.root for suite in located if suite.content is None}
            source = subject.source.folder if subject.source else None
            stored = Path(base) if base and against else None
            folder, reads = out or _default_folder(config, stored), (stored, plan_folder, dist)
            with store.lock_output_folder(folder.absolute(), or_sibling=out is None, reads=reads) as claimed:
                evidence = run_plan(
                    locked,
                    builder=builder,
                    settings=CellSettings.of(config),
                    suites=located,
                    recorded=recorded_settings.record_run(config, roots, user_folders, source),
                    record_again=lambda: recorded_settings.record(config, roots),
                    static_check=None if no_check or narrowed else check,
                    build_sdists=None
                    if narrowed or (no_check and part)
                    else lambda: sdists.build_all(loader, config, builder, locked.plan),
                    folder=claimed,
                    options=how,
                )
                all_tried = narrowed == Narrowing(failed=True)
                last_failed.record(
                    _project(config), evidence.cells, list(config.settings.suites), all_tried=all_tried
                )
                if commit:
                    against = views.single_run(
                        merge_base.run_on(
                            commit, config, loader.index, planner.requests, evidence, how, tests_from, located
                        )
                    )
    if all_tried and _found_none(evidence):
        context = click.get_current_context()
        context.command.invoke(context)  # nothing is on record any more, so this runs everything
    result = triage(views.single_run(evidence), against)
    if as_json:
        show_json({**document.document(result), "evidence": str(evidence.folder)})
    show(terminal.render(result, with_grid=False), err=as_json)
    raise click.exceptions.Exit(verdict.EXIT_STATUS[result.verdict])


def _found_none(evidence: Evidence) -> bool:
    """Whether the run ended well and met no test, as when those that had failed have been renamed or removed."""
    cells = [cell for cell in evidence.cells if cell.status != "elsewhere"]
    is_clean = all(cell.status == "passed" and not cell.tests.total for cell in cells)
    return evidence.run.finished is not None and any(cell.suites for cell in cells) and is_clean


def _check_named_suites_apply(locked: LockedPlan, names: Sequence[str]) -> None:
    for name in names if locked.plan.cells else ():
        if all(name in cell.not_applying for cell in locked.plan.cells):
            raise InconclusiveError(
                f"Suite '{name}' applies to none of these cells. `compat plan` shows where it does."
            )


def _project(config: Config) -> tuple[str, str]:
    return str(config.path.resolve() if config.path else config.folder), config.profile or ""


def _last_failures(
    config: Config, locked: LockedPlan, located: Sequence[LocatedSuite], progress: Progress
) -> dict[str, Tests]:
    """Look up what failed in these cells and suites."""
    known, names = last_failed.load(_project(config)), {suite.name for suite in located}
    found = {
        cell.id: known[cell.id]
        for cell in locked.plan.cells
        if cell.id in known and (not known[cell.id] or names.intersection(known[cell.id]))
    }
    if not found:
        progress.say("Nothing is known to have failed, so everything runs.")
    return found


def _with_tests_to_run(
    locked: LockedPlan, located: Sequence[LocatedSuite], failed: Collection[str]
) -> LockedPlan:
    """Leave out the cells in which a narrowed run has nothing to do."""
    cells = tuple(
        cell
        for cell in locked.plan.cells
        if (cell.id in failed if failed else any(suite.name not in cell.not_applying for suite in located))
    )
    return dataclasses.replace(locked, plan=locked.plan.model_copy(update={"cells": cells}))


def _default_folder(config: Config, base: Path | None) -> Path:
    """Choose the evidence folder. If the usual one is the base, the run writes beside it."""
    usual = config.folder / ".compat" / "evidence"
    return usual.with_name("evidence-2") if base and base.resolve() == usual.resolve() else usual


def _chosen_suites(config: Config, names: Sequence[str]) -> dict[str, Suite]:
    known = config.settings.suites
    for name in names:
        if name not in known:
            raise UsageError(f"There is no suite '{name}'. {did_you_mean(name, known)}")
    return {name: suite for name, suite in known.items() if not names or name in names}


def _same_command(overrides: Sequence[str]) -> tuple[str, ...]:
    """Return the command that reruns cells with this run's options, for reports to show."""
    given = click.get_current_context().params
    pairs = ((flag, redact(str(given[name]))) for name, flag in _REPEATED.items() if given[name])
    words = [word for pair in pairs for word in pair]
    words += [word for one in overrides for word in ("--set", one)]
    if given["pre"]:
        words.append("--pre")
    return ("compat", "run", *words, "--no-check")
