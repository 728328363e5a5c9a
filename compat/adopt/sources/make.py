"""Follows the targets of a Makefile and the recipes of a justfile."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace

from compat.adopt.recipe import ROOT, UNKNOWN
from compat.adopt.walkthrough import Walkthrough

_ASSIGNMENT = re.compile(r"(export\s+)?([\w.-]+)\s*([:?+]|::)?=\s*([^#]*)")
_INCLUDE = re.compile(r"^-?include +([^#\n]+)", re.MULTILINE)
_RULE = re.compile(r"@?([\w.%-][^:#]*)::?(?!=)([^#;]*)")
_REFERENCE = re.compile(r"\$\$|\$\(([^()]*)\)|\$\{([^{}]*)\}|\{\{\s*(.*?)\s*\}\}|\$([<^?])")
_DEEPEST_REFERENCE = 5
_MOST_TARGETS = 200
_LONGEST_LINE = 10_000


@dataclass
class _Rule:
    prerequisites: list[str] = field(default_factory=list)
    assignments: list[re.Match[str]] = field(default_factory=list)
    """Those that hold for this target and its prerequisites."""
    lines: list[str] = field(default_factory=list)


def follow_make(walk: Walkthrough, words: list[str]) -> bool:
    return _follow(walk, ("GNUmakefile", "Makefile", "makefile"), words)


def follow_just(walk: Walkthrough, words: list[str]) -> bool:
    return _follow(walk, ("justfile", "Justfile", ".justfile"), words)


def _follow(walk: Walkthrough, files: tuple[str, ...], words: list[str]) -> bool:
    file = next(filter(walk.project.exists, files), "")
    text = _INCLUDE.sub(
        lambda line: "\n".join(map(walk.project.text, line[1].split())), walk.project.text(file)
    )
    rules, variables, exported = _parse(text, is_just="just" in file.lower())
    variables |= {name: value for name, equals, value in (word.partition("=") for word in words) if equals}
    done: set[str] = set()

    def make(target: str, inherited: dict[str, str], exports: set[str]) -> None:
        if (
            target not in done
            and len(done) < _MOST_TARGETS
            and (rule := rules.get(target) or _by_pattern(rules, target))
        ):
            done.add(target)
            own, exports = dict(inherited), exports | {one[2] for one in rule.assignments if one[1]}
            for assignment in rule.assignments:
                _assign(own, assignment[2], "+" if assignment[3] == "+" else "!", assignment[4])
            for prerequisite in rule.prerequisites:
                make(prerequisite, own, exports)
            own |= {"<": "".join(rule.prerequisites[:1]), **dict.fromkeys("^?", " ".join(rule.prerequisites))}
            for line in rule.lines:
                with walk.within(
                    f"{file} ({target})", {name: _expanded(own[name], own) for name in sorted(exports)}
                ):
                    walk.script(_expanded(line, own).lstrip("@-+ "))

    if not walk.cwd and "-C" not in words:
        for word in words:
            make(word, variables, exported)
    return bool(done)


def _by_pattern(rules: dict[str, _Rule], target: str) -> _Rule | None:
    for name, rule in rules.items():
        start, mark, end = name.partition("%")
        if (
            mark
            and (start or end)
            and (stem := re.fullmatch(f"{re.escape(start)}(.+){re.escape(end)}", target))
        ):
            return replace(rule, prerequisites=[one.replace("%", stem[1]) for one in rule.prerequisites])
    return None


def _parse(text: str, *, is_just: bool) -> tuple[dict[str, _Rule], dict[str, str], set[str]]:
    """Read the rules, the variables, and the names of those that are exported."""
    rules: defaultdict[str, _Rule] = defaultdict(_Rule)
    variables, exported = {"MAKE": "make", "CURDIR": ROOT, "PWD": ROOT}, set()
    current: list[_Rule] = []
    for line in text.replace("\\\n", " ").splitlines():
        if line.startswith(("\t", " ") if is_just else "\t"):
            for rule in current:
                rule.lines.append(line.strip())
        elif assignment := _ASSIGNMENT.match(line.strip()):
            _assign(
                variables,
                assignment[2],
                assignment[3],
                assignment[4].strip("\"' ") if is_just else assignment[4],
            )
            exported |= {assignment[2]} if assignment[1] else set()
        elif header := _RULE.match(line):
            names = header[1].split()
            for parameter in names[1:] if is_just else ():
                name, _, default = parameter.lstrip("*+$").partition("=")
                variables.setdefault(name, default.strip("\"'"))
            current = [rules[name] for name in (names[:1] if is_just else names)]
            for rule in current:
                if assignment := _ASSIGNMENT.match(header[2].strip()):
                    rule.assignments.append(assignment)
                else:
                    rule.prerequisites += header[2].split()
    return dict(rules), variables, exported


def _assign(variables: dict[str, str], name: str, kind: str | None, value: str) -> None:
    """Of several assignments, which are mostly the branches of a condition, the first counts. `!` overrides."""
    value = value.strip()
    if kind == "+":
        variables[name] = f"{variables.get(name, '')} {value}".strip()
    elif kind == "!" or name not in variables:
        variables[name] = value


def _expanded(text: str, variables: dict[str, str], depth: int = 0) -> str:
    def value(match: re.Match[str]) -> str:
        name = match[1] or match[2] or match[3] or match[4]
        if not name:
            return "$"
        if depth > _DEEPEST_REFERENCE or not (name in variables or re.fullmatch(r"[\w.-]+", name)):
            return "python" if "python" in name else UNKNOWN
        return _expanded(variables.get(name, "python" if name == "PYTHON" else ""), variables, depth + 1)

    return _REFERENCE.sub(value, text)[:_LONGEST_LINE]
