"""Renders a proposal as a commented matrix.yaml."""

import json
import re
from collections.abc import Iterable, Iterator

from compat.adopt.proposal import Proposal

NOXFILE = "import compat.nox\n\ncompat.nox.add_sessions()\n"


def render(proposal: Proposal) -> str:
    blocks = (_head(proposal), _matrix(proposal), _suites(proposal), _profiles(proposal))
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def _head(proposal: Proposal) -> Iterator[str]:
    yield "# `compat run` checks the package's claims, builds its wheel, and tests that wheel in every cell."
    yield "subject: ."
    yield "policy: {publish: pypi}  # `compat gate` refuses what PyPI would. Remove this for a private index"
    if proposal.build_requires:
        yield f"build: {{requires: {_listed(proposal.build_requires)}}}  # imported by setup.py, and not declared"


def _matrix(proposal: Proposal) -> Iterator[str]:
    yield "matrix:"
    yield "  # The oldest and the newest supported Python on this machine. `claimed` means all that you claim."
    yield f"  python: {_listed(proposal.pythons)}"
    yield from _shared_axes(proposal, "  ")
    yield "  # A dependency takes versions, specifiers, lowest, latest, all, paths and git URLs:"
    yield f"  # deps: {{{next(iter(proposal.bounded), 'numpy')}: [lowest, latest]}}"


def _shared_axes(proposal: Proposal, indent: str) -> Iterator[str]:
    if proposal.backend:
        yield f"{indent}backend: [{proposal.backend}]  # add cuda for torch's CUDA build"
    if proposal.testing.extras:
        yield f"{indent}extras: {_listed(['+'.join(proposal.testing.extras)])}"


def _suites(proposal: Proposal) -> Iterator[str]:
    tests = proposal.testing
    if tests.install:
        yield "# What the tests need, besides pytest."
        yield "install:"
        yield from (f"  - {_scalar(line)}" for line in tests.install)
        yield ""
    if not tests.folders:
        yield "# No tests were found, so each cell only imports the package. To add some:"
        yield "# suites:\n#   unit: {pytest: tests}"
        return
    yield "suites:"
    for folder in tests.folders:
        name = re.sub(r"[^\w]+", "-", folder.removesuffix(".py"), flags=re.ASCII).strip("-")[-60:].lstrip("-")
        yield f"  {_scalar(name or 'tests')}: {{pytest: {_scalar(folder)}}}"


def _profiles(proposal: Proposal) -> Iterator[str]:
    yield "profiles:"
    if proposal.bounded:
        yield "  # `compat run -p oldest`: are your lower bounds true?"
        yield "  oldest:\n    matrix:"
        yield f"      python: {_listed(proposal.pythons[:1])}"
        yield from _shared_axes(proposal, "      ")
        yield f"      deps: {{{', '.join(f'{name}: lowest' for name in proposal.bounded)}}}\n"
    yield "  # All that you claim, for `compat export github` and `compat gate`."
    yield "  release:\n    matrix:"
    yield f"      python: {_listed(proposal.supported)}"
    yield f"      os: {_listed(proposal.systems)}"
    yield from _shared_axes(proposal, "      ")
    if proposal.bounded:
        yield "      deps:"
        yield from (f"        {name}: [lowest, latest]" for name in proposal.bounded)
        yield "      reduce: pairwise  # every pair of values, in far fewer cells"


def _scalar(text: str) -> str:
    return text if re.fullmatch(r"\w[\w./+-]*", text) and text != "null" else json.dumps(text)


def _listed(items: Iterable[str]) -> str:
    return f"[{', '.join(map(_scalar, items))}]"
