"""Installs the subject with one release of a dependency, and tries it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from compat.analysis.binaries import tables
from compat.analysis.wheel_members import extension_name
from compat.check import registry
from compat.check.rules.abi.variants import build_for
from compat.environments import wine
from compat.environments.environment import environment
from compat.evidence.findings import Finding
from compat.index.archive import Wheel, installed_path, open_wheel, read_metadata
from compat.index.client import Index
from compat.locks.request import Unresolvable
from compat.locks.resolver import resolve
from compat.model.files import File
from compat.model.locks import Lock
from compat.model.metadata import Metadata
from compat.model.targets import Platform, Target
from compat.processes import command
from compat.util.errors import Cancelled, CompatError

Observed = Literal["works", "fails", "unknown"]
_TIMEOUT = 600


def observe(
    index: Index, target: Target, subject: File, dependency: File, findings: Sequence[Finding]
) -> tuple[Observed, str]:
    """Install both wheels, try to import and load what the findings name, and give the first error if any."""
    try:
        answers = _attempt(index, target, subject, dependency, findings)
    except Cancelled:
        raise
    except CompatError as error:
        return "unknown", str(error)
    for outcome in ("fails", "unknown"):
        if details := [detail for answer, detail in answers if answer == outcome]:
            return outcome, details[0][:1000]
    if wine.version() and any(map(is_native, findings)):
        return "unknown", "Wine loads a binary whatever symbols it lacks."
    return "works", ""


def is_native(finding: Finding) -> bool:
    """Whether a finding is about loading a binary, and not about importing a name."""
    return finding.rule.startswith("abi/")


def _attempt(
    index: Index, target: Target, subject: File, dependency: File, findings: Sequence[Finding]
) -> list[list[str]]:
    for_numpy = [finding for finding in findings if finding.rule == registry.ABI_NUMPY.id]
    native = [finding for finding in findings if is_native(finding) and finding not in for_numpy]
    named = [finding for finding in findings if not is_native(finding)]
    members = (wheel := open_wheel(index, subject)).names
    packages = (name.split("/") for name in open_wheel(index, dependency).installed)
    tops = sorted(parts[0] for parts in packages if parts[1:] == ["__init__.py"])
    request = {
        "names": [symbol for finding in named if not finding.argument for symbol in finding.symbols],
        "calls": [
            [symbol, finding.rule.partition("/")[2], finding.argument]
            for finding in named
            if finding.argument
            for symbol in finding.symbols
        ],
        "extensions": modules_loading(
            wheel, {site for finding in for_numpy for site in finding.sites}, target.platform
        ),
        "first": [top for top in tops if top == dependency.name.replace("-", "_")] or tops,
        "binaries": sorted(
            {
                build_for(dependency, site, members) or site
                for finding in native
                for site in finding.sites
                if site in members
            }
        ),
        "libraries": [symbol for finding in native for symbol in finding.symbols],
    }
    with environment(index, target.python, _lock(index, target, subject, dependency), [subject]) as made:
        asked, answered = made.folder / "request.json", made.folder / "answer.json"
        asked.write_text(json.dumps(request), encoding="utf-8")
        words: command.Command = [made.python, "-I", Path(__file__).with_name("attempt.py"), asked, answered]
        finished = command.run(words, env=made.variables(), cwd=made.folder, timeout=_TIMEOUT)
        if not answered.is_file():
            return [["unknown", f"The process {finished.ending}: {finished.error_line()}"]]
        answers: list[list[str]] = json.loads(answered.read_text(encoding="utf-8"))
        return answers or [["unknown", "This wheel holds none of the binaries in question."]]


def modules_loading(wheel: Wheel, sites: set[str], platform: Platform) -> list[str]:
    """Name the extension modules that are among these binaries, or link one of them."""
    libraries = {tables.library_name(site, platform) for site in sites}
    return [
        name
        for member in (tables.binaries(wheel, platform) if sites else ())
        if member in sites or libraries.intersection(tables.read_imports(wheel, member, platform).libraries)
        if tables.has_init_function(wheel, member) and (name := extension_name(installed_path(member)))
    ]


def _lock(index: Index, target: Target, subject: File, dependency: File) -> Lock:
    """Resolve the release with the subject's other requirements or, if they conflict, without them."""
    pin = f"{dependency.name}==={dependency.version}"
    declared = Metadata(read_metadata(index, subject)).dependencies(target).values()
    others = [f"{d.name}{d.specifier}" for d in declared if not d.extras and d.name != dependency.name]
    try:
        return resolve(index, target, [pin, *others])
    except Unresolvable:
        return resolve(index, target, [pin])
