"""Writes what a check found into pyproject.toml, changing nothing else about the file."""

import difflib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import tomlkit
import trove_classifiers
from packaging.specifiers import Specifier, SpecifierSet
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array, String

from compat.check import registry
from compat.check.registry import Rule
from compat.evidence.findings import CheckResult, DependencyRange
from compat.model import specifiers
from compat.model.claims import (
    PYTHON_PREFIX,
)
from compat.model.files import parse_requires_python
from compat.model.metadata import parse_requirement
from compat.model.targets import PLATFORMS, Python, Target
from compat.util.errors import UsageError
from compat.util.files import write_atomically

_PARTS = re.compile(r"(\s*[\w.-]+(?:\s*\[[^\]]*\])?)(\s*)([^;]*?)(\s*(?:;.*)?)", re.DOTALL)
_FALSE = (registry.CLASSIFIER_INVALID, registry.CLASSIFIER_EXCLUDED_PYTHON, registry.CLASSIFIER_UNRESOLVABLE)
_MISSING = (registry.CLASSIFIER_UNLISTED_PYTHON, registry.CLASSIFIER_UNLISTED_OS)
_TYPO = 0.93


def fix(path: Path, result: CheckResult) -> tuple[list[str], list[str]]:
    """Edit the file, and return a sentence for each change made and for each that is left to do by hand."""
    try:
        text = path.read_bytes().decode()
        document = tomlkit.parse(text)
    except (OSError, ValueError, TOMLKitError) as error:
        raise UsageError(f"--fix needs a valid {path}: {error}") from None
    project, made, left = document.get("project", {}), [], []
    for wanted in result.ranges:
        if wanted.not_ruled_out is None:
            left.append(f"No release of {wanted.dependency} works, so no range can be written.")
        elif wanted.not_ruled_out != wanted.declared:
            made += (changes := list(_fix_range(project, wanted)))
            line = f"{wanted.dependency}{wanted.not_ruled_out}"
            if not changes:
                left.append(f"{path.name} does not list it under [project]: declare {line} by hand.")
    false = _symbols(result, _FALSE)
    missing = [text for text in _symbols(result, _MISSING) if text not in false]
    if isinstance(project.get("classifiers"), Array):
        made += _fix_classifiers(project["classifiers"], false, missing)
    elif (not project or "classifiers" in project.get("dynamic", ())) and (false or missing):
        left.append(f"{path.name} does not list the classifiers under [project]: change them by hand.")
    made += _raise_floor(project, _symbols(result, [registry.CLASSIFIER_UNRESOLVABLE]))
    if made:
        _write(path.resolve(), tomlkit.dumps(document), crlf="\r\n" in text)
    return made, left


def _write(path: Path, text: str, *, crlf: bool) -> None:
    mode = path.stat().st_mode
    write_atomically(path, re.sub(r"\r?\n", "\r\n", text) if crlf else text)
    path.chmod(mode)


def _symbols(result: CheckResult, rules: Iterable[Rule]) -> list[str]:
    ids = {rule.id for rule in rules}
    findings = [finding for finding in result.findings if finding.rule in ids and finding.waived is None]
    return list(dict.fromkeys(symbol for finding in findings for symbol in finding.symbols))


def _fix_range(project: Any, wanted: DependencyRange) -> Iterator[str]:
    declared, target = set(SpecifierSet(wanted.declared)), set(SpecifierSet(wanted.not_ruled_out or ""))
    groups = (
        [project.get("dependencies", [])]
        if wanted.required
        else project.get("optional-dependencies", {}).values()
    )
    for lines in groups:
        for number, line in enumerate(lines):
            requirement, parts = parse_requirement(str(line)), _PARTS.fullmatch(line)
            if not requirement or not parts or requirement.url or requirement.name != wanted.dependency:
                continue
            targets = (
                Target(Python.parse(python), platform) for python in wanted.pythons for platform in PLATFORMS
            )
            applies = not requirement.marker or any(
                requirement.marker.evaluate(one.markers()) for one in targets
            )
            if applies and (own := set(requirement.specifier)) <= declared:
                clauses = _spaced_like(parts[3], specifiers.written(own & target | target - declared))
                space = parts[2] if parts[3] else ""
                lines[number] = _quoted_like(line, f"{parts[1]}{space}{clauses}{parts[4]}")
                yield f"{line} is now {lines[number]}"


def _spaced_like(old: str, new: str) -> str:
    if re.search(r"[<>=]\s+\d", old):
        new = re.sub(r"([<>=])(?=\d)", r"\1 ", new).replace(",", ", ")
    elif ", " in old:
        new = new.replace(",", ", ")
    return f"({new})" if old.startswith("(") else new


def _quoted_like(old: object, text: str) -> String:
    return tomlkit.string(text, literal=isinstance(old, String) and old.type.is_literal() and "'" not in text)


def _fix_classifiers(lines: Array, false: list[str], missing: list[str]) -> Iterator[str]:
    for text in (text for text in false if text in lines):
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


def _raise_floor(project: Any, unresolvable: list[str]) -> Iterator[str]:
    if not isinstance(old := project.get("requires-python"), str):
        return
    admitted = parse_requires_python(str(old))
    pythons = [python for python in map(Python, range(40)) if python.admitted_by(admitted)]
    floor = next((python for python in pythons if f"{PYTHON_PREFIX}{python}" not in unresolvable), None)
    if floor and floor != pythons[0]:
        clauses = [
            *(clause for clause in admitted if clause.operator not in (">=", ">")),
            Specifier(f">={floor}"),
        ]
        project["requires-python"] = _quoted_like(old, _spaced_like(old, specifiers.written(clauses)))
        yield f"requires-python {old} is now {project['requires-python']}"
