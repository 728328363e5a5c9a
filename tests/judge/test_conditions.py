import functools
import itertools
import operator
import random
import re

import pytest
from packaging.version import Version
from triage_kit import cell, grid, judged

from compat.report import sentences

AXES = {
    "python": ["3.9", "3.10", "3.11", "3.12", "3.13"],
    "os": ["linux", "macos", "windows"],
    "numpy": ["1.9.3", "1.26.4", "2.0.0", "2.10.1"],
    "torch": ["2.1.0", "2.2.0", "2.9.1", "2.10.0", "2.13.0"],
}
COMPARISONS = {"<": operator.lt, ">=": operator.ge, "==": operator.eq, "=": operator.eq, "!=": operator.ne}


def holds(condition, axes):
    """Reads a condition as a user would."""
    if condition == "always":
        return True
    terms = (re.sub(r"^\((.*)\)$", r"\1", term) for term in condition.split(" or "))
    return any(all(clause_holds(clause, axes) for clause in term.split(" and ")) for term in terms)


def clause_holds(clause, axes):
    name, rest = re.fullmatch(r"(\w+)(.*)", clause).groups()
    return admits(rest, name, axes[name])


@functools.cache
def admits(rest, name, value):
    if rest.startswith(" in "):
        return value in rest[5:-1].split(", ")
    read = str if name == "os" else Version
    return all(COMPARISONS[sign](read(value), read(v)) for sign, v in re.findall(r"([<>=!]+)([^,]+)", rest))


def clauses(name, values):
    signs = ["=", "!="] if name == "os" else ["<", ">=", "==", "!="]
    return [f"{name}{sign}{value}" for sign in signs for value in values]


def cause_of(matrix, fault, **more):
    cells = [
        cell({"t": "KeyError: x" if holds(fault, axes) else "passed"}, **axes, **more) for axes in matrix
    ]
    return next(iter(judged(cells).causes), None)


def planted(seed):
    """A matrix of two to four axes, whole or thinned out, and a fault on one or two of them."""
    chance = random.Random(seed)
    names = chance.sample(list(AXES), chance.randint(2, 4))
    whole = grid(**{name: chance.sample(AXES[name], chance.randint(2, len(AXES[name]))) for name in names})
    matrix = chance.sample(whole, max(4, round(len(whole) * chance.choice([1, 1, 0.6, 0.3]))))
    seen = {name: sorted({axes[name] for axes in matrix}) for name in names}

    def splitting(name):
        return [c for c in clauses(name, seen[name]) if len({holds(c, axes) for axes in matrix}) == 2]

    varying = [name for name in names if splitting(name)]
    parts = [
        chance.choice(splitting(name))
        for name in chance.sample(varying, min(len(varying), chance.randint(1, 2)))
    ]
    return matrix, seen, chance.choice([" and ", " and ", " or "]).join(parts)


def rivals(matrix, seen, fault, longest):
    """By brute force: what every condition that fits, and has at most so many clauses, says of all possible cells."""
    space = grid(**seen)

    def truth(condition):
        return sum(holds(condition, axes) << position for position, axes in enumerate(space))

    tested = sum(1 << space.index(axes) for axes in matrix)
    found = {truth(clause) for name in seen for clause in clauses(name, seen[name])} | {2 ** len(space) - 1}
    if longest > 1:
        found |= {
            join(*pair) for pair in itertools.combinations(found, 2) for join in (operator.and_, operator.or_)
        }
    wanted = truth(fault) & tested
    return {one for one in found if one & tested == wanted}, truth


def try_seeds(seeds):
    """How many faults showed, and of how many the data could tell."""
    showed = told = 0
    for seed in seeds:
        matrix, seen, fault = planted(seed)
        if cause := cause_of(matrix, fault):
            for condition in map(str, cause.conditions or ["nothing"]):
                assert [holds(condition, a) for a in matrix] == [holds(fault, a) for a in matrix], (
                    seed,
                    fault,
                )
            fitting, truth = rivals(matrix, seen, fault, 1 + (" " in fault))
            assert len(fitting) > 1 or truth(str(cause.conditions[0])) == truth(fault), (seed, fault)
            as_simple = rivals(matrix, seen, fault, cause.conditions[0].size)[0]
            assert (len(as_simple) > 1) == (len({truth(str(c)) for c in cause.conditions}) > 1), (seed, fault)
            showed, told = showed + 1, told + (len(fitting) == 1)
    return showed, told


def test_planted_faults_are_found():
    showed, told = try_seeds(range(400, 600))
    assert showed > 180
    assert told > 160


@pytest.mark.parametrize(
    "fault",
    [
        "always",
        "torch<2.9.1",
        "python>=3.10",
        "torch==2.9.1",
        "torch!=2.9.1",
        "torch>=2.2.0,<2.13.0",
        "os=windows",
        "os!=windows",
        "python<3.11 and torch>=2.10.0",
        "python>=3.12 and os=macos and torch<2.9.1",
        "os=windows or torch<2.2.0",
        "torch<2.9.1 or (python>=3.13 and os=macos)",
    ],
)
def test_a_whole_matrix_gives_the_fault_as_one_would_write_it(fault):
    cause = cause_of(grid(python=AXES["python"], os=AXES["os"], torch=AXES["torch"]), fault)
    assert sorted(str(cause.conditions[0]).split(" or ")) == sorted(fault.split(" or "))
    assert len(cause.conditions) == 1


def test_axes_that_move_together_cannot_be_told_apart():
    matrix = [{"python": "3.10", "torch": "2.1.0"}, {"python": "3.12", "torch": "2.9.1"}]
    result = judged(
        [cell({"t": outcome}, **axes) for outcome, axes in zip(["E: x", "passed"], matrix, strict=True)]
    )
    assert sentences.where(result.causes[0]) == "in every cell with python<3.12 (1 of 2)"
    assert (
        dict(sentences.notes(result, result.causes[0]))["or"]
        == "the data cannot choose between that and torch<2.9.1"
    )


def conditions(*cells):
    return [str(condition) for condition in judged(cells).causes[0].conditions]


def test_locked_versions_count_and_not_their_labels():
    assert conditions(
        cell({"t": "E: x"}, dep="lowest", packages={"dep": "1.0+cpu"}),
        cell({"t": "passed"}, dep="latest", packages={"dep": "1.10"}),
    ) == ["dep<1.10"]


def test_a_label_counts_when_the_versions_are_the_same():
    assert conditions(
        cell({"t": "E: x"}, dep="../dep", packages={"dep": "1.0"}), cell({"t": "passed"}, dep="1.0")
    ) == ["dep=../dep"]


def test_a_package_that_is_no_axis_is_named_beside_the_axes_that_bring_it():
    def made(python, dep):
        new = python == "3.12" and dep == "2"
        return cell(
            {"t": "E: x" if new else "passed"},
            python=python,
            dep=dep,
            packages={"numpy": "2" if new else "1"},
        )

    cells = [made(**axes) for axes in grid(python=["3.11", "3.12"], dep=["1", "2"])]
    assert conditions(*cells) == ["numpy>=2", "python>=3.12 and dep>=2"]


def test_a_cell_that_could_not_show_it_is_no_evidence_against_it():
    outcomes = {"1": "E: x", "2": "skipped", "3": "Other: y", "4": "E: x", "5": "passed"}
    cause = judged([cell({"t": outcome}, dep=dep) for dep, outcome in outcomes.items()]).causes[0]
    assert sentences.where(cause) == "in every cell with dep<5 (2 of 3; 2 more could not show it)"


def test_scattered_failures_get_no_condition():
    chance = random.Random(0)
    cause = judged([cell({"t": chance.choice(["E: x", "passed"])}, **axes) for axes in grid(**AXES)]).causes[
        0
    ]
    assert not cause.conditions
    assert "no simple pattern" in sentences.where(cause)
