"""From a planned cell to what its environment is made of."""

from packaging.utils import canonicalize_name

from compat.analysis.wheel_layout import layout_of
from compat.evidence.plans import PlannedCell
from compat.index.archive import open_wheel, read_metadata
from compat.locks.request import BadPin, Project
from compat.model.locks import Lock
from compat.plan.planner import Planner
from compat.processes import variables
from compat.runner.workspace import EnvironmentSpec
from compat.wheels.builds import BuiltWheel


def subject_wheel(planner: Planner, cell: PlannedCell) -> BuiltWheel:
    return planner.workshop.wheel(planner.subject, planner.build_request(cell))


def recipe_for(
    planner: Planner, cell: PlannedCell, lock: Lock, built: BuiltWheel, threads: int
) -> EnvironmentSpec:
    """Builds the dependencies that are given as source. Raises `BadPin` if a wheel conflicts with the lock."""
    index, settings = planner.workshop.index, planner.settings
    located = planner.located(cell).values()
    wheels = (
        *(planner.workshop.wheel(found, planner.build_request(cell)).wheel for found in located),
        built.wheel,
    )
    versions = lock.versions | {wheel.name: str(wheel.version) for wheel in wheels}
    for wheel in wheels:
        extras = cell.extras if wheel is built.wheel else ()
        for needed in Project(read_metadata(index, wheel), extras).requirements(cell.target):
            found = versions.get(canonicalize_name(needed.name))
            if found is None or not needed.specifier.contains(found, prereleases=True):
                raise BadPin(
                    f"{wheel.filename} requires {needed}, but the cell's lock has {found or 'none'}."
                )
    return EnvironmentSpec(
        index=index,
        python=cell.target.python,
        lock=lock,
        wheels=wheels,
        layout=layout_of(open_wheel(index, built.wheel), built.wheel.name, cell.target.python.abi),
        variables={**variables.inherited(settings.pass_env), **settings.env},
        threads=threads,
    )
