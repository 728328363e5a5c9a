"""Claims about where the package works: Pythons, systems, GPUs and dependency releases."""

import re
from collections.abc import Callable, Iterator, Sequence

from packaging.version import Version

from compat.evidence.plans import Cell
from compat.evidence.release import Edge
from compat.evidence.results import CellResult
from compat.judge.gate.case import Case, Planned
from compat.judge.gate.claims import Claim, some
from compat.locks.request import parse_metadata
from compat.targets import PLATFORMS, Python

_SYSTEMS = {
    "linux": r"POSIX :: Linux",
    "macos": r"MacOS( :: MacOS X)?",
    "windows": r"Microsoft( :: Windows.*)?",
}
_OUT_OF_REACH = "compat cannot run it. Remove the classifier, or waive the claim."


def pythons(case: Case) -> Iterator[Claim]:
    named = _classifiers(case, "Programming Language :: Python :: ")
    classified = {Python.parse(text) for text in named if re.fullmatch(r"3\.\d\d?", text)}
    tagged = {
        Python(int(match[1]), tag.abi.endswith("t"))
        for wheel in case.dist.wheels
        for tag in wheel.tags
        if (match := re.fullmatch(r"(?:cp|py)3(\d+)", tag.interpreter))
    }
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


def systems(case: Case) -> Iterator[Claim]:
    named = _classifiers(case, "Operating System :: ")
    tags = {tag.platform for wheel in case.dist.wheels for tag in wheel.tags}
    shipped = [platform for platform in PLATFORMS if tags.intersection(platform.tags(baseline=False))]
    for name in map(str, shipped):
        yield _works(case, f"os:{name}", name, _among("os", {name}), f"{name} to matrix.os")
    everywhere = "OS Independent" in named and "any" not in tags
    for system, pattern in _SYSTEMS.items():
        is_named = everywhere or any(re.fullmatch(pattern, text) for text in named)
        if is_named and all(platform.system != system for platform in shipped):
            yield _works(case, f"os:{system}", system, _on(system), f"{system} to matrix.os")
    if {"POSIX", "Unix"}.intersection(named):
        yield _works(case, "os:posix", "a POSIX system", _on("linux", "macos"), "linux to matrix.os")
    if "OS Independent" in named and not everywhere:
        yield _works(case, "os:any", "at least one system", _on(*_SYSTEMS), "a cell to the matrix")
    for text in named:
        if not re.fullmatch("|".join(["OS Independent", "POSIX", "Unix", *_SYSTEMS.values()]), text):
            yield _out_of_reach("os", name := text.rpartition(" :: ")[2], name)


def gpus(case: Case) -> Iterator[Claim]:
    """Each CUDA backend of the matrix, and each major version of CUDA that a classifier names."""
    named = _classifiers(case, "Environment :: GPU :: NVIDIA CUDA")
    majors = sorted({match[1] for text in named if (match := re.search(r":: (\d+)[\d.]*$", text))})
    backends = sorted({one.cell.backend or "" for one in case.planned if is_cuda(one.cell)})
    for backend in backends or ["cuda"]:
        passing = [
            cell for cell in case.proofs if cell.backend == backend or (not backends and _cuda_of(cell))
        ]
        yield _on_gpu(case, backend, passing, _among("backend", {backend}))
    for major in majors:
        passing = [cell for cell in case.proofs if _cuda_of(cell).partition(".")[0] == major]
        labels = {"cuda", *(f"cu{major}{minor}" for minor in range(10))}
        yield _on_gpu(case, f"cuda-{major}", passing, _among("backend", labels))


def is_cuda(cell: Cell) -> bool:
    return cell.backend not in (None, "cpu")


def _cuda_of(cell: CellResult) -> str:
    return next((stage.facts.get("cuda", "") for stage in cell.stages if stage.kind == "probe"), "")


def _on_gpu(case: Case, name: str, passing: Sequence[CellResult], fits: Callable[[Cell], bool]) -> Claim:
    claim = Claim(id=f"gpu:{name}", claim=f"It works with {name} on a real GPU")
    real = [cell for cell in passing if cell.device == "cuda"]
    shown = case.shown(claim, real, lambda one: fits(one.cell), "Add that CUDA to matrix.backend.")
    if passing and not real:
        reason = (
            f"It was tested only on a CPU, in {some(cell.id for cell in passing)}, and policy wants a GPU."
        )
        return claim.being("unproven", reason, fix="Run it on a machine with a GPU.", command=shown.command)
    return shown


def dependencies(case: Case, edges: Sequence[Edge]) -> Iterator[Claim]:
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


def _with_release(case: Case, claim: Claim, edge: Edge, release: Version) -> Claim:
    name = edge.dependency

    def has_it(cell: CellResult | None) -> bool:
        return bool(
            cell and name in cell.packages and Version(Version(cell.packages[name]).public) == release
        )

    def could(one: Planned) -> bool:
        return has_it(one.result) or one.cell.pins.get(name) in (edge.end, str(release))

    passing = [cell for cell in case.proofs if has_it(cell)]
    shown = case.shown(claim, passing, could, f"Add {edge.end} to matrix.deps.{name}.")
    stale = [one for one in case.planned if could(one) and one.result and name in one.result.packages]
    if stale and not any(has_it(one.result) for one in stale):
        had = some(one.result.packages[name] for one in stale if one.result)
        command = case.command(
            claim, stale[0], "--refresh", *["--as-of", "now"] * bool(case.settings.index.as_of)
        )
        return claim.being("unproven", f"The cells for it had {name} {had}.", command=command)
    return shown


def _classifiers(case: Case, prefix: str) -> list[str]:
    """Of all the files, less the prefix."""
    texts = (text for one in case.dist.files.values() for text in parse_metadata(one).get("classifiers", []))
    return list(dict.fromkeys(text.removeprefix(prefix) for text in texts if text.startswith(prefix)))


def _works(case: Case, claim_id: str, where: str, fits: Callable[[Cell], bool], what: str) -> Claim:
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
