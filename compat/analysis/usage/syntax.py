"""Finds syntax errors by Python version with ruff's parser, which does not depend on the host's Python."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from compat.analysis.source.parsing import LARGEST_SOURCE, TOO_DEEP, Unparsable, decode
from compat.analysis.usage.program import Program
from compat.analysis.usage.scans import read_in_batches
from compat.cache import entries
from compat.util.errors import InconclusiveError
from compat.util.files import digest

OLDEST, NEWEST = 7, 15
"""The versions that the parser tells apart."""

_TIMEOUT = 300


class SyntaxProblem(NamedTuple):
    """One syntax error in a file."""

    line: int
    message: str


Faults = dict[str, dict[int, list[SyntaxProblem]]]
"""By module, then by minor version. A file that no version accepts has faults under `NEWEST` too."""


def find_errors(program: Program, minors: Iterable[int]) -> Faults:
    """Find the syntax errors in the program's files, for each of these minor versions."""
    wanted = sorted({min(max(minor, OLDEST), NEWEST) for minor in minors} | {NEWEST})
    members = {
        file.module: file.member
        for file in program.files.values()
        if program.wheel.members[file.member].size <= LARGEST_SOURCE
        and not (file.scan.problem and file.scan.problem[1] == TOO_DEEP)
    }
    key = digest(metadata.version("ruff"), wanted, sorted(map(program.wheel.identity, members.values())))
    if (kept := entries.load_json("syntax", key)) is None:
        with tempfile.TemporaryDirectory(prefix="compat-") as folder:
            entries.save_json("syntax", key, kept := _find(program, members, wanted, Path(folder)))
    found: Faults = {}
    for module, minor, line, message in kept:
        found.setdefault(module, {}).setdefault(minor, []).append(SyntaxProblem(line, message))
    return found


def _find(
    program: Program, members: dict[str, str], minors: list[int], folder: Path
) -> list[tuple[str, int, int, str]]:
    """Parse for each version, oldest first. A file that one accepts is not parsed again for the newer ones."""
    found: list[tuple[str, int, int, str]] = []
    modules: dict[str, str] = {}
    for number, (module, content) in enumerate(read_in_batches(program.wheel, members)):
        try:
            (folder / f"m{number}.py").write_bytes(decode(content).encode(errors="replace"))
            modules[f"m{number}.py"] = module
        except Unparsable as problem:
            found += [(module, minor, 1, str(problem)) for minor in minors]
    for minor in minors:
        reported = _parse(folder, minor) if modules else []
        found += [(modules[name], minor, line, message) for name, line, message in reported]
        for name in modules.keys() - {name for name, _, _ in reported}:
            (folder / name).unlink()
            del modules[name]
    return found


def _parse(folder: Path, minor: int) -> list[tuple[str, int, str]]:
    from ruff import find_ruff_bin  # type: ignore[import-untyped]

    words = [find_ruff_bin(), "check", "--isolated", "--no-cache", "--no-respect-gitignore", "--exit-zero"]
    words += [
        "--select=E902",
        "--output-format=concise",
        "--color=never",
        f"--target-version=py3{minor}",
        ".",
    ]
    plain = {name: value for name, value in os.environ.items() if not name.upper().startswith("RUFF_")}
    try:
        done = subprocess.run(words, cwd=folder, env=plain, capture_output=True, timeout=_TIMEOUT, check=True)
    except subprocess.SubprocessError as error:
        raise InconclusiveError(
            f"The syntax could not be checked: ruff failed ({error.__class__.__name__})."
        ) from None
    rows = re.findall(
        r"^(m\d+\.py):(\d+):\d+: invalid-syntax: (.*?)\r?$", done.stdout.decode(errors="replace"), re.M
    )
    return [(name, int(line), re.sub(r" on Python 3\.\d+", "", message)) for name, line, message in rows]
