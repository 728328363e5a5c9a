"""Claims about where the package works: Pythons, systems, GPUs and dependency releases."""

import re
from collections.abc import Callable, Iterator, Sequence

from packaging.version import Version

from compat.evidence.plans import Cell
from compat.evidence.release import Bound
from compat.evidence.results import CellResult
from compat.judge.gate.claims import Claim
from compat.judge.gate.inputs import GateInputs, RequiredCell
from compat.model.backends import CUDA, TorchBackend
from compat.model.claims import (
    PYTHON_PREFIX,
    SYSTEM_PREFIX,
    classified_cuda_majors,
    classified_pythons,
    system_of,
    tagged_platforms,
    tagged_pythons,
)
from compat.model.metadata import parse_metadata
from compat.model.targets import SYSTEM_NAMES
from compat.util.wording import first_few

_OUT_OF_REACH = "compat cannot run it. Remove the classifier, or waive the claim."


def pythons(case: GateInputs) -> Iterator[Claim]:
    classifiers = _classifiers(case)
    named = [text.removeprefix(PYTHON_PREFIX) for text in classifiers if text.startswith(PYTHON_PREFIX)]
    classified, tagged = set(classified_pythons(classifiers)), tagged_pythons(case.dist.tags)
    for python in sorted(classified | tagged):
        accepted = {str(python)} if python in tagged else {str(python), f"{python}t"}
        yield _works(
            case,
            f"python:{python}",
            f"Python {python}",
            _among("python", accepted),
            f"{python} to matrix.python",
        )
    if any(text.startswith("Free Threading") and "Unstable" not in text for text in named):
        fix = "a Python such as 3.14t to matrix.python"
        yield _works(
            case, "python:free-threaded", "free-threaded Python", lambda c: c.python.endswith("t"), fix
        )
    for text in named:
        if match := re.fullmatch(r"(2(?:\.\d)?)|Implementation :: (?!CPython)(\w+)", text):
            yield _out_of_reach(
                "python", match[1] or match[2], f"Python {match[1]}" if match[1] else match[2]
            )


def systems(case: GateInputs) -> Iterator[Claim]:
    named = {text: system_of(text) for text in _classifiers(case) if text.startswith(SYSTEM_PREFIX)}
    shipped = tagged_platforms(case.dist.tags)
    for name in map(str, shipped):
        yield _works(case, f"os:{name}", name, _among("os", {name}), f"{name} to matrix.os")
    everywhere = "any" in named.values() and all(tag.platform != "any" for tag in case.dist.tags)
    for system in SYSTEM_NAMES:
        if (everywhere or system in named.values()) and all(
            platform.system != system for platform in shipped
        ):
            yield _works(case, f"os:{system}", system, _on(system), f"{system} to matrix.os")
    if "posix" in named.values():
        yield _works(case, "os:posix", "a POSIX system", _on("linux", "macos"), "linux to matrix.os")
    if "any" in named.values() and not everywhere:
        yield _works(case, "os:any", "at least one system", _on(*SYSTEM_NAMES), "a cell to the matrix")
    for text in (text for text, system in named.items() if system is None):
        yield _out_of_reach("os", name := text.rpartition(" :: ")[2], name)


def gpus(case: GateInputs) -> Iterator[Claim]:
    """Make a claim for each GPU backend of the matrix, and for each major version of CUDA that a classifier names."""
    backends = sorted({one.cell.backend or "" for one in case.planned if one.cell.wants_gpu})
    for backend in backends or [CUDA.name]:
        passing = [
            cell for cell in case.proofs if cell.backend == backend or (not backends and _cuda_of(cell))
        ]
        yield _on_gpu(case, backend, passing, _among("backend", {backend}))
    for major in classified_cuda_majors(_classifiers(case)):
        passing = [cell for cell in case.proofs if _cuda_of(cell).partition(".")[0] == str(major)]
        labels = {CUDA.name, *(str(TorchBackend(CUDA, f"{major}{minor}")) for minor in range(10))}
        yield _on_gpu(case, f"{CUDA.name}-{major}", passing, _among("backend", labels))


def _cuda_of(cell: CellResult) -> str:
    return next((stage.facts.get("cuda", "") for stage in cell.stages if stage.kind == "probe"), "")


def _on_gpu(
    case: GateInputs, name: str, passing: Sequence[CellResult], fits: Callable[[Cell], bool]
) -> Claim:
    claim = Claim(id=f"gpu:{name}", claim=f"It works with {name} on a real GPU")
    real = [cell for cell in passing if cell.ran_on_gpu]
    shown = case.shown(claim, real, lambda one: fits(one.cell), "Add that CUDA to matrix.backend.")
    if passing and not real:
        reason = f"It was tested only on a CPU, in {first_few(cell.id for cell in passing)}, and policy wants a GPU."
        return claim.being("unproven", reason, fix="Run it on a machine with a GPU.", command=shown.command)
    return shown


def dependencies(case: GateInputs, edges: Sequence[Bound]) -> Iterator[Claim]:
    for edge in (edge for edge in edges if edge.declared):
        name, end = edge.dependency, edge.end
        claim = Claim(id=f"dep:{name}:{end}", claim=f"It works with the {end} {name} that it admits")
        if edge.failure:
            yield claim.being("unknown", edge.failure, fix="Run the gate again when the index answers.")
        elif not edge.releases:
            yield claim.being(
                "unproven", "No index has a wheel of an admitted release.", fix=f"Release {name} first."
            )
        for release in edge.releases:
            yield _with_release(
                case, claim.model_copy(update={"claim": f"{claim.claim}, {release}"}), edge, release
            )


def _with_release(case: GateInputs, claim: Claim, edge: Bound, release: Version) -> Claim:
    name = edge.dependency

    def has_it(cell: CellResult | None) -> bool:
        return bool(
            cell and name in cell.packages and Version(Version(cell.packages[name]).public) == release
        )

    def could(one: RequiredCell) -> bool:
        return has_it(one.result) or one.cell.pins.get(name) in (edge.end, str(release))

    passing = [cell for cell in case.proofs if has_it(cell)]
    shown = case.shown(claim, passing, could, f"Add {edge.end} to matrix.deps.{name}.")
    stale = [one for one in case.planned if could(one) and one.result and name in one.result.packages]
    if stale and not any(has_it(one.result) for one in stale):
        had = first_few(one.result.packages[name] for one in stale if one.result)
        command = case.command(
            claim, stale[0], "--refresh", *["--as-of", "now"] * bool(case.settings.index.as_of)
        )
        return claim.being("unproven", f"The cells for it had {name} {had}.", command=command)
    return shown


def _classifiers(case: GateInputs) -> list[str]:
    """List the classifiers of all the files."""
    return list(
        dict.fromkeys(text for one in case.dist.files.values() for text in parse_metadata(one).classifiers)
    )


def _works(case: GateInputs, claim_id: str, where: str, fits: Callable[[Cell], bool], what: str) -> Claim:
    claim = Claim(id=claim_id, claim=f"It works on {where}")
    passing = [cell for cell in case.proofs if fits(cell)]
    return case.shown(claim, passing, lambda one: fits(one.cell), f"Add {what}, or stop claiming it.")


def _out_of_reach(kind: str, name: str, where: str) -> Claim:
    claim = Claim(id=f"{kind}:{name.lower().replace(' ', '-')}", claim=f"It works on {where}")
    return claim.being("unproven", "A classifier names it.", fix=_OUT_OF_REACH)


def _among(axis: str, accepted: set[str]) -> Callable[[Cell], bool]:
    return lambda cell: cell.axes.get(axis) in accepted


def _on(*accepted: str) -> Callable[[Cell], bool]:
    return lambda cell: cell.target.platform.system in accepted
