"""Puts the subject's demands to the releases of its dependencies."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from packaging.version import Version

from compat.analysis.names.answers import ask
from compat.analysis.names.verdicts import Answer, Need
from compat.check.context import CheckContext
from compat.check.needed_names import Demand
from compat.check.providers import providers
from compat.model.files import File
from compat.model.targets import Target
from compat.util.threads import thread_map

_WORKERS = 10

_Plan = dict[File, dict[Demand, list[Target]]]


class Reading(NamedTuple):
    """One release's answers to one demand."""

    demand: Demand
    release: Version
    targets: list[Target]
    answers: Mapping[Need, Answer]


def read(audit: CheckContext, demands: Iterable[Demand]) -> dict[str, list[Reading]]:
    """By project."""
    by_project: defaultdict[str, list[Demand]] = defaultdict(list)
    for demand in demands:
        by_project[demand.dependency.name].append(demand)
    plans = {name: _plan(audit, group) for name, group in sorted(by_project.items())}
    likely: dict[str, set[str]] = {name: set() for name in plans}
    queues = [
        sorted(plan, key=lambda file: (file.version, file.filename), reverse=True) for plan in plans.values()
    ]
    found: dict[str, list[Reading]] = {name: [] for name in plans}
    # The newest release goes first, and shows which files to fetch at once from the others.
    for wave in ([queue[0] for queue in queues if queue], [file for queue in queues for file in queue[1:]]):
        done = thread_map(
            lambda file: _read(audit, file, plans[file.name][file], likely[file.name]), wave, _WORKERS
        )
        for file, readings in zip(wave, done, strict=True):
            found[file.name] += readings
    return found


def _plan(audit: CheckContext, demands: list[Demand]) -> _Plan:
    """One wheel of a release is read for each system, since those for other Pythons hold the same modules."""
    wheels: dict[tuple[Version, str], File] = {}
    plan: _Plan = {}
    for demand in sorted(demands, key=_preference):
        for target in demand.targets:
            system = "" if audit.scope.samples(demand.dependency) else target.platform.system
            for file in audit.candidates(demand.dependency, target):
                chosen = wheels.setdefault((file.version, system), file)
                plan.setdefault(chosen, {}).setdefault(demand, []).append(target)
    return plan


def _preference(demand: Demand) -> tuple[str, int]:
    return demand.targets[0].platform.system, -demand.targets[0].python.minor


def _read(
    audit: CheckContext, file: File, asked: dict[Demand, list[Target]], likely: set[str]
) -> list[Reading]:
    audit.progress(f"import: {file.name} {file.version}")
    needs: defaultdict[Target, set[Need]] = defaultdict(set)
    for demand, targets in asked.items():
        needs[targets[0]].update(demand.sites, demand.probes)
    with audit.reading():
        answers = ask(audit.open(file), needs, likely)
        answers = {target: _allowing_for_moves(audit, file, target, own) for target, own in answers.items()}
        audit.examined(file)
        return [
            Reading(demand, file.version, targets, answers[targets[0]]) for demand, targets in asked.items()
        ]
    return []


def _allowing_for_moves(
    audit: CheckContext, file: File, target: Target, answers: dict[Need, Answer]
) -> dict[Need, Answer]:
    """A release may have moved a whole package into another distribution, and require that."""
    gone = {answer.at for answer in answers.values() if answer.is_outside}
    if not gone:
        return answers
    required = [one for one in audit.metadata_of(file).dependencies(target).values() if not one.extras]
    moved = {
        module: found[0] for module in gone if (found := providers(audit).having(required, module, target))
    }
    return answers | {
        need: Answer(
            "unknown", answer.at, f"it comes from {moved[answer.at].name}, which {file.name} requires"
        )
        for need, answer in answers.items()
        if answer.at in moved
    }
