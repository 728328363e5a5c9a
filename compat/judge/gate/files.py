"""Claims about the files: each wheel was tested and checked, and all are of one release."""

import re
from collections.abc import Iterator

from packaging.version import InvalidVersion, Version

from compat.judge.gate.claims import Claim
from compat.judge.gate.inputs import GateInputs
from compat.model.backends import without_backend_label
from compat.model.files import File, best_wheel
from compat.model.metadata import parse_metadata
from compat.util.wording import first_few


def wheels(case: GateInputs) -> Iterator[Claim]:
    for wheel in case.dist.wheels:
        yield _tested(case, wheel)


def _tested(case: GateInputs, wheel: File) -> Claim:
    short = (wheel.sha256 or "")[:12]
    claim = Claim(id=f"wheel:{wheel.filename}", claim=f"This very wheel ({short}) was tested")
    passing = [cell for cell in case.proofs if cell.wheel and cell.wheel.sha256 == wheel.sha256]
    shown = case.shown(
        claim,
        passing,
        lambda one: best_wheel(case.dist.wheels, one.cell.target) == wheel,
        "Add a cell that would install it, or leave the wheel out.",
    )
    tested = [one.result.wheel for one in case.planned if one.result and one.result.wheel]
    namesakes = [one.sha256 for one in tested if one.filename == wheel.filename]
    if namesakes and wheel.sha256 not in namesakes:
        reason = f"It was rebuilt after testing: the cells had hash {first_few(h[:12] for h in namesakes)}."
        return claim.being(
            "refuted",
            reason,
            fix="Publish the tested wheel, which `compat build` copies out, or test this one.",
            command=shown.command,
        )
    return shown


def versions(case: GateInputs) -> Iterator[Claim]:
    first = case.dist.wheels[0]
    claim = Claim(id="version", claim=f"All files are {first.name} {_release(first.version)}")
    problems = [problem for file in case.dist.files for problem in _disagreements(case, file, first)]
    if problems:
        yield claim.being(
            "refuted", " ".join(dict.fromkeys(problems)), fix="Build again into an empty folder."
        )
    else:
        yield claim.being(
            "proven", f"Names and metadata agree in {first_few(f.filename for f in case.dist.files)}."
        )
    if case.tag is not None:
        claim = Claim(id="tag", claim=f"The tag {case.tag} names that version")
        tagged = _tagged(case.tag)
        if tagged and _release(tagged) == _release(first.version):
            yield claim.being("proven", f"It names {tagged}.")
        else:
            reason = f"The tag names {tagged or 'no version'}, and the files are {first.version}."
            yield claim.being("refuted", reason, fix="Tag the right version, or build from the tag.")


def _disagreements(case: GateInputs, file: File, first: File) -> Iterator[str]:
    metadata = parse_metadata(case.dist.files[file])
    name, version = metadata.name, metadata.version
    if (file.name, _release(file.version)) != (first.name, _release(first.version)):
        yield f"{file.filename} is {file.name} {file.version}."
    if not name or not version:
        yield f"{file.filename} is damaged, or has no metadata."
    elif (name, _parsed(version)) != (file.name, file.version):
        yield f"The metadata in {file.filename} says {name} {version}."
    if sum(other.filename == file.filename for other in case.dist.files) > 1:
        yield f"There are different files named {file.filename}."


def _release(version: Version) -> Version:
    """Builds for several torch backends are one release."""
    return Version(without_backend_label(str(version)))


def _tagged(tag: str) -> Version | None:
    """Reads `1.2`, `v1.2`, `name-1.2` and `refs/tags/name/v1.2`."""
    starts = (match.end() for match in re.finditer(r"(?:^|[/_@-])(?=v?\d)", tag))
    return next(filter(None, (_parsed(tag[start:]) for start in starts)), None)


def _parsed(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None
