"""CUDA classifiers, against the CUDA that the wheels are built for and that the matrix tests."""

import re
from collections.abc import Iterator

from compat.check.rules.classifier.claims import Claims
from compat.evidence.findings import Finding, Severity
from compat.util.wording import listed

CUDA = "Environment :: GPU :: NVIDIA CUDA"

_BUILD = re.compile(r"(?:^|\.)cu(\d{1,2})\d(?:\.|$)")  # cu128 is 12.8
_PACKAGE = re.compile(r"-(?:cu|cuda)(1\d)x?$")


def check(claims: Claims) -> Iterator[Finding]:
    """Only major versions are compared: the classifiers skip some minor ones."""
    classifiers = [text for text in claims.metadata.classifiers if text.startswith(CUDA)]
    named = {int(match[1]) for text in classifiers if (match := re.search(r":: (\d+)[\d.]*$", text))}
    built, tested = _built_for(claims), {int(m[1]) for name in claims.backends if (m := _BUILD.search(name))}
    sites = tuple(site for text in classifiers for site in claims.metadata.sites("Classifier", text))

    def finding(severity: Severity, message: str, fix: str) -> Finding:
        where = sites or (claims.metadata.path,)
        return Finding(
            rule="classifier/cuda",
            severity=severity,
            message=message,
            fix=fix,
            symbols=tuple(classifiers),
            sites=where,
        )

    if named and built and named != built:
        message = (
            f"Classifiers name CUDA {listed(sorted(named))}, and the wheels use CUDA {listed(sorted(built))}."
        )
        yield finding(
            "error" if named.isdisjoint(built) else "warning", message, "Name the CUDA that the wheels use."
        )
    if built and not classifiers:
        yield finding(
            "note",
            f"The wheels use CUDA {listed(sorted(built))}, and no classifier says so.",
            f"Add '{CUDA}'.",
        )
    if claims.tested is None:
        return
    if classifiers and not any(name.startswith("cu") for name in claims.backends):
        yield finding(
            "warning", "A classifier claims CUDA, and the matrix tests none.", "Add cuda to matrix.backend."
        )
    elif named and tested and "cuda" not in claims.backends and named != tested:
        message = f"Classifiers name CUDA {listed(sorted(named))}, and the matrix tests CUDA {listed(sorted(tested))}."
        yield finding("warning", message, "Make matrix.backend and the classifiers agree.")


def _built_for(claims: Claims) -> set[int]:
    """By the local version, and by the CUDA packages that are required, with or without an extra."""
    found = {int(match[1])} if (match := _BUILD.search(claims.subject.version.local or "")) else set()
    for metadata in {claims.metadata, *claims.wheels.values()}:
        for requirement in metadata.all_requirements:
            if match := _PACKAGE.search(requirement.name):
                found.add(int(match[1]))
            elif requirement.name == "cuda-toolkit":
                pins = (clause.version for clause in requirement.specifier if clause.operator in ("==", "~="))
                found |= {int(major) for pin in pins if (major := pin.partition(".")[0]).isdigit()}
    return found
