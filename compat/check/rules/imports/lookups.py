"""Looks up each imported name in each dependency release."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from packaging.version import Version

from compat.analysis.names.answers import look_up_names
from compat.analysis.names.verdicts import Answer, ImportPath
from compat.check.context import CheckContext
from compat.check.rules.imports.needed_names import NeededNames
from compat.check.shared.providers import providers
from compat.model.files import File
from compat.model.targets import Target
from compat.util.threads import thread_map

_WORKERS = 10

_Plan = dict[File, dict[NeededNames, list[Target]]]


class ReleaseLookup(NamedTuple):
    """Whether one release has each of the names that the subject needs from it."""

    needed: NeededNames
    release: Version
    targets: list[Target]
    answers: Mapping[ImportPath, Answer]


def look_up_all(context: CheckContext, all_needed: Iterable[NeededNames]) -> dict[str, list[ReleaseLookup]]:
    """Look up the names in every release in scope, and return the results by project."""
    by_project: defaultdict[str, list[NeededNames]] = defaultdict(list)
    for needed in all_needed:
        by_project[needed.dependency.name].append(needed)
    plans = {name: _plan(context, group) for name, group in sorted(by_project.items())}
    likely: dict[str, set[str]] = {name: set() for name in plans}
    queues = [
        sorted(plan, key=lambda file: (file.version, file.filename), reverse=True) for plan in plans.values()
    ]
    found: dict[str, list[ReleaseLookup]] = {name: [] for name in plans}
    # The newest release goes first, and shows which files to fetch at once from the others.
    for wave in ([queue[0] for queue in queues if queue], [file for queue in queues for file in queue[1:]]):
        done = thread_map(
            lambda file: _look_up(context, file, plans[file.name][file], likely[file.name]), wave, _WORKERS
        )
        for file, lookups in zip(wave, done, strict=True):
            found[file.name] += lookups
    return found


def _plan(context: CheckContext, all_needed: list[NeededNames]) -> _Plan:
    """Choose the wheels to read, and what to look up in each.

    One wheel of a release is read for each system, since those for other Pythons hold the same modules.
    """
    wheels: dict[tuple[Version, str], File] = {}
    plan: _Plan = {}
    for needed in sorted(all_needed, key=_preference):
        for target in needed.targets:
            system = "" if context.scope.samples(needed.dependency) else target.platform.system
            for file in context.candidates(needed.dependency, target):
                chosen = wheels.setdefault((file.version, system), file)
                plan.setdefault(chosen, {}).setdefault(needed, []).append(target)
    return plan


def _preference(needed: NeededNames) -> tuple[str, int]:
    return needed.targets[0].platform.system, -needed.targets[0].python.minor


def _look_up(
    context: CheckContext, file: File, asked: dict[NeededNames, list[Target]], likely: set[str]
) -> list[ReleaseLookup]:
    context.progress(f"import: {file.name} {file.version}")
    needs: defaultdict[Target, set[ImportPath]] = defaultdict(set)
    for needed, targets in asked.items():
        needs[targets[0]].update(needed.sites, needed.probes)
    with context.recording_failed_reads():
        answers = look_up_names(context.open(file), needs, likely)
        answers = {target: _allowing_for_moves(context, file, target, own) for target, own in answers.items()}
        context.mark_checked(file)
        return [
            ReleaseLookup(needed, file.version, targets, answers[targets[0]])
            for needed, targets in asked.items()
        ]
    return []


def _allowing_for_moves(
    context: CheckContext, file: File, target: Target, answers: dict[ImportPath, Answer]
) -> dict[ImportPath, Answer]:
    """Change `absent` to `unknown` where a release moved a whole package into a distribution that it requires."""
    gone = {answer.at for answer in answers.values() if answer.is_outside}
    if not gone:
        return answers
    required = context.requirements_of(file, target)
    moved = {
        module: found[0]
        for module in gone
        if (found := providers(context).providing(required, module, target))
    }
    return answers | {
        need: Answer(
            "unknown", answer.at, f"it comes from {moved[answer.at].name}, which {file.name} requires"
        )
        for need, answer in answers.items()
        if answer.at in moved
    }
