"""Presents evidence as a merged run, without the checks for missing or duplicate shards."""

import dataclasses
from collections.abc import Sequence

from compat.evidence.results import CellResult, Evidence, Stage
from compat.judge.cell_merge import MergedCell
from compat.judge.merge import Merged


def single_run(evidence: Evidence) -> Merged:
    """Present one run by itself, so that it is judged on its own cells and not on the other shards."""
    joined = {
        cell.id: MergedCell(
            result=cell,
            folder=evidence.folder,
            logs=tuple((stage, evidence.folder / stage.log) for stage in cell.stages if stage.log),
        )
        for cell in evidence.cells
    }
    return Merged(evidence=(evidence,), superseded=(), joined=joined, check=evidence.run.check, problems=())


def pool_bases(bases: Sequence[Evidence]) -> Merged:
    """Pool what several jobs ran on one merge base, each for its own failures. There must be at least one."""
    used = [one for one in bases if one.cells or one.run.check] or bases
    joined: dict[str, MergedCell] = {}
    for cell in (cell for one in used for cell in one.cells):
        joined[cell.id] = MergedCell(
            result=_both(joined[cell.id].result, cell) if cell.id in joined else cell
        )
    check = next((one.run.check for one in used if one.run.check), None)
    return dataclasses.replace(single_run(used[0]), evidence=tuple(used), joined=joined, check=check)


def _both(one: CellResult, other: CellResult) -> CellResult:
    stages: dict[tuple[str, str], Stage] = {}
    for stage in (*one.stages, *other.stages):
        if earlier := stages.get((stage.kind, stage.name)):
            update = {"tests": earlier.tests | stage.tests, "failures": earlier.failures + stage.failures}
            stage = stage.model_copy(update=update)
        stages[stage.kind, stage.name] = stage
    return one.model_copy(update={"stages": tuple(stages.values())})
