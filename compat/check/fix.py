"""Writes what a complete check found into pyproject.toml, changing nothing else about the file."""

import difflib
import os
import re
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
import trove_classifiers
from packaging.requirements import Requirement
from packaging.specifiers import Specifier, SpecifierSet
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array, String

from compat.check import registry
from compat.check.claims import released_pythons
from compat.check.registry import Rule
from compat.check.shared.solver import ON_NO_INDEX
from compat.evidence.findings import CheckResult, DependencyRange, Finding
from compat.model import specifiers
from compat.model.claims import PYTHON_PREFIX, classified_pythons
from compat.model.files import parse_requires_python
from compat.model.metadata import parse_requirement
from compat.model.targets import PLATFORMS, Python, Target
from compat.util.errors import UsageError
from compat.util.files import write_atomically
from compat.util.wording import listed

_PARTS = re.compile(r"(\s*[\w.-]+(?:\s*\[[^\]]*\])?)(\s*)([^;]*?)(\s*(?:;.*)?)", re.DOTALL)
_FALSE = (registry.CLASSIFIER_INVALID, registry.CLASSIFIER_EXCLUDED_PYTHON, registry.CLASSIFIER_UNRESOLVABLE)
_MISSING = (registry.CLASSIFIER_UNLISTED_PYTHON, registry.CLASSIFIER_UNLISTED_OS)
_TYPO = 0.93
_BOM = "\ufeff"


@dataclass(eq=False)
class _Line:
    """One requirement in an array of the file."""

    array: Any
    number: int
    requirement: Requirement
    parts: re.Match[str]

    def applies(self, target: Target) -> bool:
        return not self.requirement.marker or self.requirement.marker.evaluate(target.markers())

    @property
    def reach(self) -> int:
        """For how many targets its marker holds."""
        return sum(self.applies(Target(p, one)) for p in released_pythons(Python(8)) for one in PLATFORMS)


def fix(path: Path, result: CheckResult) -> tuple[list[str], list[str]]:
    """Edit the file, and return a sentence for each change made and for each that is left to do by hand."""
    try:
        text = path.read_bytes().decode()
        document = tomlkit.parse(text.removeprefix(_BOM))
    except (OSError, ValueError, TOMLKitError) as error:
        raise UsageError(f"--fix needs a valid {path}: {error}") from None
    project = document.get("project", {})
    if reason := _doubt(result, project):
        return [], [f"--fix changed nothing, since {reason}."]
    made, left = _fix_ranges(project, result, path.name)
    false = _symbols(result, _FALSE)
    untrue = {*false, *_unresolvable(result)}
    untrue |= {f"{PYTHON_PREFIX}3.{minor}" for minor in range(released_pythons(Python(0))[-1].minor + 1, 100)}
    broken = (one for one in result.findings if one.fails and one.rule.startswith("python/"))
    untrue |= {f"{PYTHON_PREFIX}{python}" for one in broken for python in one.pythons}
    missing = [text for text in _symbols(result, _MISSING) if text not in untrue]
    written = project.get("classifiers")
    if isinstance(written, Array) and classified_pythons(missing) and not classified_pythons(written):
        # The first such classifier would say that the others are not supported, and they would go unchecked.
        left.append("No classifier names a minor version of Python. List all that you support by hand.")
        missing = [text for text in missing if not classified_pythons([text])]
    floor = _true_floor(project, result)
    if isinstance(written, Array):
        made += _fix_classifiers(written, false, missing)
    elif (not project or "classifiers" in project.get("dynamic", ())) and (false or missing):
        left.append(f"{path.name} does not list the classifiers under [project]: change them by hand.")
    if floor and isinstance(old := project.get("requires-python"), str):
        clauses = specifiers.tightened(parse_requires_python(str(old)), [Specifier(f">={floor}")])
        project["requires-python"] = _quoted_like(old, _spaced_like(old, clauses))
        made.append(f"requires-python {old} is now {project['requires-python']}")
    if made and not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        return [], [f"--fix changed nothing, since {path.name} is read-only.", *left]
    if made:
        _write(path.resolve(), tomlkit.dumps(document), like=text)
    return made, left


def _doubt(result: CheckResult, project: Any) -> str | None:
    """Say why the result is no ground for an edit, or return None if it is."""
    rules = {finding.rule for finding in result.findings}
    unresolvable = [f for f in result.findings if f.rule == registry.CLASSIFIER_UNRESOLVABLE.id]
    if result.failed_reads:
        return "the check could not read all that it needs"
    if result.narrowed:
        return "--python, --os or --dep left part of the claims unchecked"
    if rules & {registry.IMPORT_CONTRADICTED.id, registry.ABI_CONTRADICTED.id}:
        return "an installed release contradicted the check"
    if absent := sorted(
        {f.dependency or "" for f in unresolvable if ON_NO_INDEX in f.message and not f.waived}
    ):
        return f"no index here has the {listed(absent)} that is required. Check the index settings"
    if _symbols(result, [registry.CLASSIFIER_UNRESOLVABLE]) and not _resolving(project, result):
        return "the dependencies resolve on no Python at all"
    return None


def _unresolvable(result: CheckResult) -> set[str]:
    """List the classifiers of the Pythons on which the dependencies do not resolve, waived or not."""
    findings = (f for f in result.findings if f.rule == registry.CLASSIFIER_UNRESOLVABLE.id)
    return {symbol for finding in findings for symbol in finding.symbols}


def _resolving(project: Any, result: CheckResult) -> list[Python]:
    """List the released, admitted Pythons that were tried and on which the dependencies resolve."""
    admitted = parse_requires_python(str(project.get("requires-python", "")))
    failing = classified_pythons(_unresolvable(result))
    oldest = min([*failing, *classified_pythons(project.get("classifiers", ()))])
    if floor := next(
        (python for python in released_pythons(Python(0)) if python.admitted_by(admitted)), None
    ):
        oldest = min(oldest, floor) if floor.minor else oldest
    return [p for p in released_pythons(oldest) if p.admitted_by(admitted) and p not in failing]


def _true_floor(project: Any, result: CheckResult) -> Python | None:
    """Find the Python to which the floor has to rise, if the dependencies do not resolve on the present one."""
    admitted = parse_requires_python(str(project.get("requires-python", "")))
    false = classified_pythons(_symbols(result, [registry.CLASSIFIER_UNRESOLVABLE]))
    pythons = [python for python in released_pythons(Python(0)) if python.admitted_by(admitted)]
    floor = next((python for python in pythons if python not in false), None)
    return floor if floor and floor != pythons[0] else None


def _write(path: Path, text: str, *, like: str) -> None:
    """Write the file with the mode, byte order mark and line endings that it had."""
    mode = path.stat().st_mode
    if like.count("\r\n") == like.count("\n") > 0:
        text = re.sub(r"\r?\n", "\r\n", text)
    write_atomically(path, _BOM + text if like.startswith(_BOM) else text)
    path.chmod(mode)


def _symbols(result: CheckResult, rules: Iterable[Rule]) -> list[str]:
    ids = {rule.id for rule in rules}
    findings = [finding for finding in result.findings if finding.rule in ids and finding.waived is None]
    return list(dict.fromkeys(symbol for finding in findings for symbol in finding.symbols))


def _fix_ranges(project: Any, result: CheckResult, name: str) -> tuple[list[str], list[str]]:
    required = _requirement_lines([project.get("dependencies", [])])
    optional = _requirement_lines(project.get("optional-dependencies", {}).values())
    added: dict[_Line, set[Specifier]] = {}
    made, left = [], []
    for wanted in result.ranges:
        if wanted.not_ruled_out is None:
            left.append(f"No release of {wanted.dependency} that was read works, so no range can be written.")
        elif new := set(SpecifierSet(wanted.not_ruled_out)) - set(SpecifierSet(wanted.declared)):
            if wanted.required and (shut := _shut_out(optional, wanted)):
                text = f"{wanted.dependency}{wanted.not_ruled_out}"
                left.append(
                    f"Only {text} works, and an extra requires {listed(shut)}. Change one of them by hand."
                )
                continue
            lines = _declaring(required if wanted.required else optional, wanted, result)
            for line in lines:
                added.setdefault(line, set()).update(new)
            if not lines:
                text = f"{wanted.dependency}{wanted.not_ruled_out}"
                left.append(f"{name} does not list that range under [project]: declare {text} by hand.")
    declared = {one.dependency for one in result.ranges}
    indirect = (
        f
        for f in result.findings
        if f.fails and f.rule.startswith("indirect/") and f.dependency not in declared
    )
    left += dict.fromkeys(
        f"A dependency of a dependency needs a new requirement, by hand. {f.fix}" for f in indirect
    )
    for line, clauses in added.items():
        old, parts = line.array[line.number], line.parts
        spelled = _spaced_like(parts[3], specifiers.tightened(line.requirement.specifier, clauses))
        line.array[line.number] = _quoted_like(
            old, f"{parts[1]}{parts[2] if parts[3] else ''}{spelled}{parts[4]}"
        )
        made.append(f"{old} is now {line.array[line.number]}")
    return made, left


def _shut_out(optional: list[_Line], wanted: DependencyRange) -> list[str]:
    """List the extras' requirements that only releases outside the true range meet."""
    before, after = (
        list(SpecifierSet(text).filter(wanted.releases))
        for text in (wanted.declared, wanted.not_ruled_out or "")
    )
    alike = (line.requirement for line in optional if line.requirement.name == wanted.dependency)
    return [
        str(one)
        for one in alike
        if any(one.specifier.filter(before)) and not any(one.specifier.filter(after))
    ]


def _requirement_lines(arrays: Iterable[Any]) -> list[_Line]:
    return [
        _Line(array, number, requirement, parts)
        for array in arrays
        for number, text in enumerate(array)
        if (requirement := parse_requirement(str(text))) and not requirement.url
        if (parts := _PARTS.fullmatch(text))
    ]


def _declaring(lines: list[_Line], wanted: DependencyRange, result: CheckResult) -> list[_Line]:
    """Find the lines that declare the range for the targets on which it is untrue.

    Where several lines make up the range, the one with the narrowest marker takes the change.
    """
    declared, found = set(SpecifierSet(wanted.declared)), []
    ruled_out = {release for release, status in wanted.releases.items() if status == "ruled-out"}
    errors = [f for f in result.findings if f.fails and f.dependency == wanted.dependency]
    errors = [finding for finding in errors if not ruled_out.isdisjoint(finding.releases)]
    for target in (Target(Python.parse(python), one) for python in wanted.pythons for one in PLATFORMS):
        if errors and not any(_is_about(finding, target) for finding in errors):
            continue
        own = [line for line in lines if line.requirement.name == wanted.dependency and line.applies(target)]
        if not wanted.required:  # each extra is installed by itself
            found += [line for line in own if set(line.requirement.specifier) == declared]
        elif own and {clause for line in own for clause in line.requirement.specifier} == declared:
            found.append(min(own, key=lambda line: line.reach))
    return list(dict.fromkeys(found))


def _is_about(finding: Finding, target: Target) -> bool:
    python, platform = str(target.python), str(target.platform)
    return python in (finding.pythons or [python]) and platform in (finding.platforms or [platform])


def _spaced_like(old: str, new: str) -> str:
    if re.search(r"[<>=]\s+\d", old):
        new = re.sub(r"([<>=])(?=\d)", r"\1 ", new).replace(",", ", ")
    elif ", " in old:
        new = new.replace(",", ", ")
    return f"({new})" if old.startswith("(") else new


def _quoted_like(old: object, text: str) -> String:
    return tomlkit.string(text, literal=isinstance(old, String) and old.type.is_literal() and "'" not in text)


def _fix_classifiers(lines: Array, false: list[str], missing: list[str]) -> Iterator[str]:
    for text in [str(line) for line in lines if line in false]:
        replacements = trove_classifiers.deprecated_classifiers.get(text) or _corrections(text)
        number = lines.index(text)
        if replacements and replacements[0] not in lines:
            lines[number] = _quoted_like(lines[number], replacements[0])
            yield f"'{text}' is now '{replacements[0]}'"
        else:
            del lines[number]
            yield f"removed '{text}'"
    order = {text: number for number, text in enumerate(trove_classifiers.sorted_classifiers)}
    for text in (text for text in missing if text in order and text not in lines):
        before = [
            (order[line], number)
            for number, line in enumerate(lines)
            if order.get(line, len(order)) < order[text]
        ]
        lines.insert(max(before)[1] + 1 if before else 0, _quoted_like(next(iter(lines), None), text))
        yield f"added '{text}'"


def _corrections(text: str) -> list[str]:
    """List the classifiers that an invalid one may be a typo of. A different version number is no typo."""
    if text in trove_classifiers.classifiers or text in trove_classifiers.deprecated_classifiers:
        return []
    close = difflib.get_close_matches(text[:200], trove_classifiers.classifiers, n=5, cutoff=_TYPO)
    return [one for one in close if re.findall(r"\d+", one) == re.findall(r"\d+", text)]
