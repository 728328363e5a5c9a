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


def wheels(inputs: GateInputs) -> Iterator[Claim]:
    """Judge, for each wheel, the claim that this exact file was tested."""
    for wheel in inputs.dist.wheels:
        yield _tested(inputs, wheel)


def _tested(inputs: GateInputs, wheel: File) -> Claim:
    short = (wheel.sha256 or "")[:12]
    claim = Claim(id=f"wheel:{wheel.filename}", claim=f"This very wheel ({short}) was tested")
    passing = [cell for cell in inputs.passing_cells if cell.wheel and cell.wheel.sha256 == wheel.sha256]
    judged = inputs.prove(
        claim,
        passing,
        lambda one: best_wheel(inputs.dist.wheels, one.cell.target) == wheel,
        "Add a cell that would install it, or leave the wheel out.",
    )
    tested = [one.result.wheel for one in inputs.planned if one.result and one.result.wheel]
    same_name_hashes = [one.sha256 for one in tested if one.filename == wheel.filename]
    if same_name_hashes and wheel.sha256 not in same_name_hashes:
        reason = (
            f"It was rebuilt after testing: the cells had hash {first_few(h[:12] for h in same_name_hashes)}."
        )
        return claim.with_status(
            "refuted",
            reason,
            fix="Publish the tested wheel, which `compat build` copies out, or test this one.",
            command=judged.command,
        )
    return judged


def versions(inputs: GateInputs) -> Iterator[Claim]:
    """Judge the claims that all files are of one release, and that the tag names it."""
    first = inputs.dist.wheels[0]
    claim = Claim(id="version", claim=f"All files are {first.name} {_release(first.version)}")
    problems = [problem for file in inputs.dist.files for problem in _disagreements(inputs, file, first)]
    if problems:
        yield claim.with_status(
            "refuted", " ".join(dict.fromkeys(problems)), fix="Build again into an empty folder."
        )
    else:
        yield claim.with_status(
            "proven", f"Names and metadata agree in {first_few(f.filename for f in inputs.dist.files)}."
        )
    if inputs.tag is not None:
        claim = Claim(id="tag", claim=f"The tag {inputs.tag} names that version")
        tagged = _version_in_tag(inputs.tag)
        if tagged and _release(tagged) == _release(first.version):
            yield claim.with_status("proven", f"It names {tagged}.")
        else:
            reason = f"The tag names {tagged or 'no version'}, and the files are {first.version}."
            yield claim.with_status("refuted", reason, fix="Tag the right version, or build from the tag.")


def _disagreements(inputs: GateInputs, file: File, first: File) -> Iterator[str]:
    metadata = parse_metadata(inputs.dist.files[file])
    name, version = metadata.name, metadata.version
    if (file.name, _release(file.version)) != (first.name, _release(first.version)):
        yield f"{file.filename} is {file.name} {file.version}."
    if not name or not version:
        yield f"{file.filename} is damaged, or has no metadata."
    elif (name, _parsed(version)) != (file.name, file.version):
        yield f"The metadata in {file.filename} says {name} {version}."
    if sum(other.filename == file.filename for other in inputs.dist.files) > 1:
        yield f"There are different files named {file.filename}."


def _release(version: Version) -> Version:
    """Drop the torch backend from a version, since builds for several backends are one release."""
    return Version(without_backend_label(str(version)))


def _version_in_tag(tag: str) -> Version | None:
    """Read the version in a tag such as `1.2`, `v1.2`, `name-1.2` or `refs/tags/name/v1.2`."""
    starts = (match.end() for match in re.finditer(r"(?:^|[/_@-])(?=v?\d)", tag))
    return next(filter(None, (_parsed(tag[start:]) for start in starts)), None)


def _parsed(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None
