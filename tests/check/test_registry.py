"""Holds the registry of rules, their code, the docs and the tests together."""

import ast
import re
from pathlib import Path

from compat.check import registry
from compat.check.families import FAMILY_TABLE
from compat.check.registry import RULES, Rule
from compat.evidence.findings import FAMILIES

ROOT = Path(__file__).parents[2]
IDS = {rule.id for rule in RULES}
ID = rf"(?:{'|'.join(FAMILIES)})/[a-z-]+"


def read(*patterns):
    return [path.read_text(encoding="utf-8") for pattern in patterns for path in ROOT.glob(pattern)]


def test_ids_are_unique_and_each_has_one_sentence():
    assert len(IDS) == len(RULES)
    assert [rule.id for rule in RULES if not re.fullmatch(ID, rule.id)] == []
    assert [rule.id for rule in RULES if not rule.summary.endswith(".") or ". " in rule.summary] == []


def test_every_family_has_rules_and_a_row_in_the_table():
    assert tuple(FAMILY_TABLE) == FAMILIES == tuple(dict.fromkeys(rule.family for rule in RULES))


def test_every_rule_is_used_and_nothing_else_makes_findings():
    sources = read("compat/check/**/*.py", "compat/confirm/*.py")
    used = {name for text in sources for name in re.findall(r"\bregistry\.([A-Z_]+)\b", text)}
    assert {name for name, value in vars(registry).items() if isinstance(value, Rule)} == used
    assert sum(len(re.findall(r"\bFinding\(", text)) for text in sources) == 1


def test_every_rule_has_a_row_in_the_docs():
    cells = [
        cell for text in read("docs/rules*.md") for cell in re.findall(r"^\|([^|]+)\|", text, re.MULTILINE)
    ]
    assert {found for cell in cells for found in re.findall(f"`({ID})`", cell)} == IDS


def test_the_docs_name_no_other_rule():
    named = {found for text in read("README.md", "docs/*.md") for found in re.findall(f"`({ID})`", text)}
    assert named <= IDS


def test_every_rule_is_asserted_in_a_test():
    """An id counts where it is a string in an `assert`, or among the parameters of a test."""
    nodes = [node for text in read("tests/check/test_*.py") for node in ast.walk(ast.parse(text))]
    places = [node for node in nodes if isinstance(node, ast.Assert)]
    places += [one for node in nodes if isinstance(node, ast.FunctionDef) for one in node.decorator_list]
    asserted = {node.value for place in places for node in ast.walk(place) if isinstance(node, ast.Constant)}
    assert IDS - asserted == set()


def test_the_command_lists_every_rule(compat):
    rules = [{"id": rule.id, "family": rule.id.split("/")[0], "summary": rule.summary} for rule in RULES]
    assert compat("rules", "--json", status=0).json == {"schema": 1, "rules": rules}
    lines = compat("rules", status=0).stdout.splitlines()
    assert [line.split(maxsplit=1) for line in lines] == [[rule.id, rule.summary] for rule in RULES]
