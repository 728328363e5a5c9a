"""`compat gate`."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

import click

from compat.cli import options, report_files
from compat.cli.output import Progress, show, show_json, write_report
from compat.config import profiles
from compat.config.config import Config
from compat.config.load import load_config
from compat.evidence import store
from compat.evidence.benchmarks import Comparison
from compat.evidence.plans import Cell
from compat.evidence.release import Dist
from compat.evidence.results import Evidence
from compat.index import path_sources
from compat.index.client import Index
from compat.judge.gate.decision import decide
from compat.judge.gate.inputs import GateInputs, RequiredCell
from compat.judge.verdict import EXIT_STATUS
from compat.plan import bounds
from compat.plan.matrix import cells_of
from compat.report import gate as report
from compat.runner import recorded_settings
from compat.util.errors import UsageError
from compat.wheels import dist
from compat.wheels.loader import PackageLoader
from compat.wheels.subject import Subject
from compat.wheels.trees import BUILD_FILES

_PATH = click.Path(path_type=Path)


@click.command("gate")
@click.argument("folders", metavar="[DIR]...", nargs=-1, type=_PATH)
@click.option("--dist", "dist_folder", type=_PATH, default="dist", help="The files to publish [dist].")
@click.option("--tag", help="The git tag, which has to name their version.")
@options.config_file
@options.profile
@click.option("--out", type=_PATH, help="Copy the files into this empty folder, if they pass.")
@click.option("--markdown", type=_PATH, help="Also write the checklist to this file.")
@options.as_json
def command(
    *,
    folders: tuple[Path, ...],
    dist_folder: Path,
    tag: str | None,
    config_file: Path | None,
    profile: str | None,
    out: Path | None,
    markdown: Path | None,
    as_json: bool,
) -> None:
    """Decide whether these exact files may be published.

    Each DIR is an evidence folder, or a folder of them. The default is .compat/evidence.
    """
    if out:
        dist.check_is_empty(out)
    config = load_config(config_file, subject=str(dist_folder.absolute()))
    files = dist.read(dist_folder, path_sources.members(config.project))
    evidence, unreadable = _read(folders or [config.folder / ".compat" / "evidence"])
    folders_read = [one.folder for one in evidence]
    overridden = [one for one in evidence if one.run.plan.overrides]
    evidence = [one for one in evidence if not one.run.plan.overrides]
    comparisons = _comparisons(folders or [config.folder / ".compat" / "bench"], unreadable)
    if profile := profile or _only_profile(config, evidence):
        config = load_config(config_file, subject=config.settings.subject, profile=profile)
    report_files.check([markdown], [config.path, *folders_read, *(file.path for file in files.files)])
    now = _configs_now(config, evidence)
    recorded = [one.run.settings for one in evidence if one.run.settings]
    inputs = GateInputs(
        dist=files,
        evidence=evidence,
        overridden=overridden,
        comparisons=comparisons,
        unreadable=unreadable,
        settings=config.settings,
        required_cells=list(_required_cells(config, files, evidence)),
        asked={
            name: recorded_settings.record_now(one, _source(config), recorded) for name, one in now.items()
        },
        profiles={name: one.settings for name, one in now.items()},
        options=("-c", str(config_file)) if config_file else (),
        profile=config.profile,
        tag=tag,
        now=datetime.now(UTC),
    )
    with Progress() as progress:
        progress.update("gate", "asking for the lowest and latest releases")
        index = Index(config.with_releases(as_of="now").index_settings(), refresh=True)
        decision = decide(inputs, bounds.find(index, files, [one.cell for one in inputs.planned]))
    if out and decision.verdict == "passed":
        dist.copy(inputs.released, out)
    if markdown:
        write_report(markdown, report.markdown(decision))
    if as_json:
        show_json(report.document(decision))
    show(report.render(decision), err=as_json)
    raise click.exceptions.Exit(EXIT_STATUS[decision.verdict])


def _read(paths: Sequence[Path]) -> tuple[list[Evidence], list[str]]:
    """Read the evidence, and list what cannot be read.

    That becomes a line of the checklist, and does not stop the gate.
    """
    evidence, unreadable = [], []
    for path in paths:
        try:
            found = store.folders_in(path)
        except store.UnreadableEvidence as error:
            found = []
            unreadable.append(str(error))
        for folder in found:
            try:
                one = store.read(folder)
                for lock in {lock for cell in one.cells for lock in cell.lock_ids}:
                    store.read_lock(folder, lock)
                evidence.append(one)
            except store.UnreadableEvidence as error:
                unreadable.append(str(error))
    return evidence, unreadable


def _comparisons(paths: Sequence[Path], unreadable: list[str]) -> list[Comparison]:
    found = []
    for file in (file for path in paths for file in store.comparisons_in(path)):
        try:
            found.append(store.read_record(file, Comparison))
        except store.UnreadableEvidence as error:
            unreadable.append(str(error))
    return found


def _only_profile(config: Config, evidence: Sequence[Evidence]) -> str | None:
    """Return the profile that all the evidence was made with, if the matrix file has it."""
    named = {one.run.plan.profile for one in evidence}
    return named.pop() if len(named) == 1 and all(_has(config, name) for name in named) else None


def _has(config: Config, profile: str | None) -> bool:
    return config.settings.profiles.keys() >= set(profiles.names_in(profile))


def _configs_now(config: Config, evidence: Sequence[Evidence]) -> dict[str | None, Config]:
    """Load the matrix file under each profile that it has and that the evidence names."""
    if config.path is None:
        return {}
    named = {config.profile, *(one.run.plan.profile for one in evidence)}
    return {
        name: load_config(config.path, subject=config.settings.subject, profile=name)
        for name in named
        if _has(config, name)
    }


def _source(config: Config) -> Path | None:
    """Find the folder that the matrix file names as its subject, if it names one."""
    with contextlib.suppress(UsageError):  # the file may leave the subject to the command line
        named = config.folder / load_config(config.path).settings.subject
        if any((named / name).is_file() for name in BUILD_FILES):
            return named.resolve()
    return None


def _required_cells(config: Config, files: Dist, evidence: Sequence[Evidence]) -> Iterator[RequiredCell]:
    """Yield the cells that the matrix file requires now.

    It may have gained cells or suites since the evidence was made.
    """
    first = files.wheels[0]
    plans = {one.plan_id: one.run.plan for one in evidence if one.run.plan.profile == config.profile}.values()
    others_only = evidence and not plans and config.profile is None
    if config.path is None or others_only or not all(files.files.values()):
        return
    subject = Subject(
        spec=str(files.folder), name=first.name, version=first.version, files=tuple(files.files)
    )

    # What the file leaves to the machine is for the machines that ran it to say, not for this one.
    def identity(cell: Cell) -> str:
        matrix = profiles.of_cell(config.settings, cell.profiles).matrix
        open_axes = {axis: None for axis in ("python", "os") if getattr(matrix, axis) is None}
        return repr((sorted({**cell.axes, **open_axes}.items()), cell.profiles))

    earlier: dict[str, list[Cell]] = {}
    for cell in {cell.id: cell for plan in plans for cell in plan.matrix}.values():
        earlier.setdefault(identity(cell), []).append(cell)
    for cell in cells_of(config, PackageLoader(Index(config.index_settings()), config), subject).cells:
        planned = RequiredCell(cell=cell, profile=config.profile, suites=tuple(config.settings.suites))
        for same in earlier.get(identity(cell), [cell]):
            yield dataclasses.replace(planned, cell=same)
