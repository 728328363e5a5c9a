"""Reads each dependency release once, for all that the `import` and `api` families ask of it."""

import contextlib
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from packaging.version import Version

from compat.analysis.interfaces.descriptions import Description, Question, describe
from compat.analysis.interfaces.faults import questions_of
from compat.analysis.names.answers import look_up_names
from compat.analysis.names.reader import Reader
from compat.analysis.names.verdicts import Answer, ImportPath
from compat.check.context import CheckContext
from compat.check.shared.needed_names import NeededNames, needed_names
from compat.check.shared.programs import programs, record_unscanned
from compat.check.shared.providers import providers
from compat.index.archive import Wheel
from compat.model.files import File
from compat.model.targets import Target


class ReleaseLookup(NamedTuple):
    """What one release has of all that the subject needs from it."""

    needed: NeededNames
    release: Version
    targets: list[Target]
    answers: Mapping[ImportPath, Answer]
    descriptions: Mapping[Question, Description]
    """Shared by all lookups in the release. A question is left out if its wheel could not be read."""


@dataclass(frozen=True)
class Lookups:
    """All that the subject needs, and what was found of it, by project."""

    needed: list[NeededNames]
    by_project: dict[str, list[ReleaseLookup]]


@dataclass
class _WheelQuestions:
    """What is asked of one wheel."""

    descriptions: dict[Question, Description]
    """Where the answers of its release are collected."""
    names: dict[NeededNames, list[Target]] = field(default_factory=dict)
    interfaces: dict[Target, set[Question]] = field(default_factory=dict)


def lookups(context: CheckContext) -> Lookups:
    """Look up what the subject needs in every release in scope, once for a context."""
    return context.shared(_lookups)


def _lookups(context: CheckContext) -> Lookups:
    for program in programs(context):
        record_unscanned(context, program)
    needed = [one for program in programs(context) for one in needed_names(context, program)]
    return Lookups(needed, _look_up_all(context, needed))


def _look_up_all(context: CheckContext, all_needed: Iterable[NeededNames]) -> dict[str, list[ReleaseLookup]]:
    by_project: defaultdict[str, list[NeededNames]] = defaultdict(list)
    for needed in all_needed:
        by_project[needed.dependency.name].append(needed)
    plans = {name: _plan(context, group) for name, group in sorted(by_project.items())}
    readers = {name: _ProjectReader(context) for name in plans}
    queues = [
        sorted(plan, key=lambda file: (file.version, file.filename), reverse=True) for plan in plans.values()
    ]

    def read(file: File) -> list[ReleaseLookup]:
        with context.recording_failed_reads():
            return readers[file.name].read(file, plans[file.name][file])
        return []

    files = [*(queue[0] for queue in queues if queue), *(file for queue in queues for file in queue[1:])]
    found: dict[str, list[ReleaseLookup]] = {name: [] for name in plans}
    for file, made in zip(files, context.tally.map("wheels", read, files, context.tasks.width), strict=True):
        found[file.name] += made
    return found


def _plan(context: CheckContext, all_needed: list[NeededNames]) -> dict[File, _WheelQuestions]:
    """Choose the wheels to read, and what to ask of each.

    One wheel of a release is read for each system, since those for other Pythons hold the same modules. A class
    or a signature is read once for a release, on the first target that uses it.
    """
    wheels: dict[tuple[Version, str], File] = {}
    plan: dict[File, _WheelQuestions] = {}
    asked: defaultdict[Version, set[Question]] = defaultdict(set)
    descriptions: defaultdict[Version, dict[Question, Description]] = defaultdict(dict)
    for needed in sorted(all_needed, key=_preference):
        questions = {question for demand in needed.demands for question in questions_of(demand)}
        covered: set[Version] = set()
        for target in needed.targets:
            system = "" if context.scope.samples(needed.dependency) else target.platform.system
            for file in context.candidates(needed.dependency, target):
                chosen = wheels.setdefault((file.version, system), file)
                own = plan.setdefault(chosen, _WheelQuestions(descriptions[file.version]))
                own.names.setdefault(needed, []).append(target)
                if file.version not in covered and (new := questions - asked[file.version]):
                    own.interfaces.setdefault(target, set()).update(new)
                    asked[file.version] |= new
                covered.add(file.version)
    return plan


def _preference(needed: NeededNames) -> tuple[str, int]:
    return needed.targets[0].platform.system, -needed.targets[0].python.minor


class _ProjectReader:
    """Reads the wheels of one project. Safe to share between threads."""

    def __init__(self, context: CheckContext) -> None:
        self._context = context
        self._first = threading.Lock()
        self._likely: set[str] | None = None
        self._descriptions: dict[Description, Description] = {}
        self._answers: dict[tuple[object, ...], dict[ImportPath, Answer]] = {}
        """Releases mostly give the same answers and descriptions, which are kept once."""

    def read(self, file: File, asked: _WheelQuestions) -> list[ReleaseLookup]:
        with self._first:  # one wheel goes alone, and shows which files to fetch at once from the others
            if self._likely is None:
                self._likely = set()
                return self._read(file, asked, self._likely)
        return self._read(file, asked, self._likely)

    def _read(self, file: File, asked: _WheelQuestions, likely: set[str]) -> list[ReleaseLookup]:
        context = self._context
        targets = sorted(
            {own[0] for own in asked.names.values()}, key=lambda one: (one not in asked.interfaces, one)
        )
        needs = tuple(
            set[ImportPath]().union(*(part for one in asked.names for part in (one.sites, one.probes)))
        )
        questions = {target: list(own) for target, own in asked.interfaces.items()}
        found, described, self._likely = context.tasks.run(
            _read, context.open(file), likely, targets, needs, questions
        )
        for pair in zip(questions.values(), described, strict=True):
            for question, description in zip(*pair, strict=True):
                asked.descriptions[question] = self._descriptions.setdefault(description, description)
        answers = {
            target: _allowing_for_moves(context, file, target, self._by_need(needs, own))
            for target, own in zip(targets, found, strict=True)
        }
        context.mark_checked(file)
        return [
            ReleaseLookup(needed, file.version, own, answers[own[0]], asked.descriptions)
            for needed, own in asked.names.items()
        ]

    def _by_need(
        self, needs: tuple[ImportPath, ...], answers: tuple[Answer, ...]
    ) -> dict[ImportPath, Answer]:
        key = needs, answers
        return self._answers.get(key) or self._answers.setdefault(key, dict(zip(needs, answers, strict=True)))


def _read(
    wheel: Wheel,
    likely: set[str],
    targets: list[Target],
    needs: tuple[ImportPath, ...],
    questions: dict[Target, list[Question]],
) -> tuple[list[tuple[Answer, ...]], list[list[Description]], set[str]]:
    """Answer what is asked of a wheel, in the order of the questions, and name the members that this took."""
    with contextlib.closing(Reader(wheel, likely)) as reader:
        answers = look_up_names(reader, targets, needs)
        described = [
            list(map(describe(reader, target, own).__getitem__, own)) for target, own in questions.items()
        ]
        return [tuple(map(answers[target].__getitem__, needs)) for target in targets], described, reader.used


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
