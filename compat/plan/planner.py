"""Resolves cells into locks, and says why for each that has none."""

import dataclasses
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from compat.evidence.plans import Cell, Plan, PlannedCell, SubjectRecord
from compat.locks import pins
from compat.locks.request import BadPin, Project, Request, Unresolvable
from compat.locks.resolver import lock_for
from compat.model.axes import is_location, without_credentials
from compat.model.backends import TorchBackend
from compat.model.claims import claimed_platforms, claimed_pythons
from compat.model.locks import Lock
from compat.model.metadata import parse_metadata
from compat.model.targets import Platform
from compat.plan.matrix import expand
from compat.processes import capacity
from compat.util.errors import Cancelled, InconclusiveError, UsageError
from compat.util.files import digest
from compat.util.redaction import redact
from compat.util.threads import thread_map
from compat.util.wording import did_you_mean
from compat.wheels.loader import PackageLoader
from compat.wheels.subject import Subject


@dataclass(frozen=True, kw_only=True)
class LockedPlan:
    plan: Plan
    locks: dict[str, Lock]
    """By id."""


class Planner:
    def __init__(self, workshop: PackageLoader, subject: Subject) -> None:
        self.workshop, self.subject = workshop, subject
        self.settings = workshop.config.settings
        self.locks: dict[str, Lock] = {}
        """Every lock made so far, by id."""

    def plan(self, pick: Callable[[tuple[Cell, ...]], Iterable[Cell]] = list) -> LockedPlan:
        """Expand the matrix, and resolve the cells that `pick` takes from it."""
        expansion = expand(self.workshop, self.subject)
        plan = Plan(
            subject=describe(self.subject),
            profile=self.workshop.config.profile,
            suites=tuple(self.settings.suites),
            matrix=expansion.cells,
            left_out=expansion.left_out,
            cells=tuple(thread_map(self.resolve, pick(expansion.cells), 2 * capacity.cores())),
        )
        return LockedPlan(plan=plan, locks=self.locks)

    def resolve(self, cell: Cell) -> PlannedCell:
        """The cell with its lock, which joins `locks`."""
        known = {name: getattr(cell, name) for name in Cell.model_fields}
        try:
            request = self.request(cell)
            lock = lock_for(self.workshop.index, request)
        except Unresolvable as failure:
            claimed = isinstance(failure, BadPin) or self._is_claimed(cell)
            return PlannedCell(**known, status="impossible", reason=redact(str(failure)), claimed=claimed)
        except Cancelled:
            raise
        except InconclusiveError as failure:
            return PlannedCell(**known, status="error", reason=redact(str(failure)))
        self.locks[lock.id] = lock
        packages = {**lock.versions, **{project.name: project.version for project in request.projects}}
        return PlannedCell(**known, **placed(cell), packages=dict(sorted(packages.items())), lock=lock.id)

    def request(self, cell: Cell) -> Request:
        """What the cell asks of the resolver."""
        subject = self._project(self.subject, cell, cell.extras)
        located = {name: self._project(found, cell) for name, found in self.located(cell).items()}
        versions = {name: pin for name, pin in cell.pins.items() if name not in located}
        if self.subject.name in cell.pins:
            raise UsageError(f"{self.subject.name} is the subject, so it cannot be under matrix.deps too.")
        backend = None if "torch" in located else cell.torch_backend
        tools = ["pytest"] * any(s.pytest or "pytest" in (s.run or ()) for s in self.settings.suites.values())
        request = Request(
            target=cell.target,
            requirements=tuple(
                sorted({*versions, *["torch"] * bool(backend), *tools, *self.settings.install})
            ),
            projects=(subject, *located.values()),
            pins=versions,
            backend=backend,
            pre=self.settings.index.pre,
        )
        for name, project in located.items():
            pins.check_admitted(request, name, project.version)
        return request

    def located(self, cell: Cell) -> dict[str, Subject]:
        """The cell's dependencies that are given as a path or a URL."""
        matrix = self.settings.matrix
        written = [
            *(v for pins in matrix.deps.values() for v in pins),
            *(v for e in matrix.include for v in e.values()),
        ]
        found = {}
        for name, pin in cell.pins.items():
            if is_location(pin):
                found[name] = self.workshop.load(
                    next((v for v in written if without_credentials(v) == pin), pin)
                )
                if found[name].name != name:
                    raise UsageError(f"{pin} is {found[name].name}, but is given as a value of {name}.")
        return found

    def build_request(self, cell: PlannedCell) -> Request:
        """What the cell's wheels are built with: its Python, and its torch unless `build.torch` names one."""
        request = Request(target=cell.target, pre=self.settings.index.pre)
        pin, backend, version = self.settings.build.torch, cell.torch_backend, cell.packages.get("torch")
        if pin:
            backend = TorchBackend.from_label((self.settings.matrix.backend or [cell.backend])[0])
            asked = dataclasses.replace(
                request, requirements=("torch",), pins={"torch": pin}, backend=backend
            )
            if pin in pins.EDGES:
                asked = dataclasses.replace(asked, projects=self.request(cell).projects[:1])
            version = lock_for(self.workshop.index, asked).versions["torch"]
        if version is None or is_location(cell.pins.get("torch", "")):
            return request
        return dataclasses.replace(request, pins={"torch": version}, backend=backend)

    def _project(self, subject: Subject, cell: Cell, extras: Iterable[str] = ()) -> Project:
        project = Project(self.workshop.metadata(subject, cell.target), tuple(extras))
        metadata = parse_metadata(project.metadata)
        admitted = metadata.requires_python
        if not cell.target.python.admitted_by(admitted):
            raise Unresolvable(f"{subject} requires Python {admitted}, which rules out {cell.python}.")
        provided = set(metadata.extras)
        if missing := sorted(set(project.extras) - provided):
            raise BadPin(f"{subject} has no extra '{missing[0]}'. {did_you_mean(missing[0], provided)}")
        return project

    def _is_claimed(self, cell: Cell) -> bool:
        metadata, files = self.workshop.metadata(self.subject), self.subject.files
        pythons = claimed_pythons(metadata, files)
        # A subject that names no Python at all cannot be said to leave one out.
        return (not pythons or cell.target.python in pythons) and (
            cell.target.platform in claimed_platforms(metadata, files)
        )


def placed(cell: Cell) -> dict[str, Any]:
    """The status and reason of a cell that has a lock, as seen from this machine."""
    if cell.target.platform == Platform.current():
        return {"status": "ready", "reason": None}
    return {"status": "elsewhere", "reason": f"It needs a {cell.os} machine."}


def describe(subject: Subject) -> SubjectRecord:
    files = sorted((file.filename, file.sha256) for file in subject.files)
    content = subject.source.content if subject.source else digest(files)
    return SubjectRecord(spec=subject.spec, name=subject.name, version=str(subject.version), content=content)
