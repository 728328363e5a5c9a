import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compat.model.axes import parse_pin
from compat.model.targets import PLATFORMS, Platform, Python
from compat.plan import cells, pairwise, shards
from compat.util.errors import UsageError


def test_include_extends_what_it_fits_and_otherwise_adds_a_cell():
    originals = cells.product({"python": ["3.11", "3.12"], "os": ["linux", "macos"]}, [{"os": "macos"}])
    include = [
        {"a": "1"},
        {"python": "3.12", "a": "2"},
        {"python": "3.11", "os": "macos"},
        {"os": "macos", "b": "1"},
    ]
    assert cells.with_includes(originals, include) == [
        {"python": "3.11", "os": "linux", "a": "1"},
        {"python": "3.12", "os": "linux", "a": "2"},
        {"python": "3.11", "os": "macos"},
        {"os": "macos", "b": "1"},
    ]


def test_too_many_cells_are_refused_before_any_is_made():
    with pytest.raises(UsageError, match="the limit is 10,000"):
        cells.product({str(axis): list("0123456789") for axis in range(30)}, [])


PINS = st.sampled_from(
    ["1", "1.0+cpu", ">1", ">=1", "<1", "!=1", "==1.*", ">=1,<2", "lowest", "../a", "b/a", "a b/$(c)"]
)


@given(
    st.lists(
        st.dictionaries(st.sampled_from("ab"), PINS.map(parse_pin)),
        unique_by=lambda d: str(sorted(d.items())),
    )
)
def test_ids_are_distinct_safe_in_a_shell_and_free_of_order(pins):
    made = [cells.as_cell({"python": "3.11", "os": "linux", **pin}).id for pin in pins]
    assert len(set(made)) == len(made)
    assert all(re.fullmatch(r"[\w.@+-]+", identity) for identity in made)
    assert made == [
        cells.as_cell({**dict(reversed(pin.items())), "os": "linux", "python": "3.11"}).id for pin in pins
    ]


def test_an_id_holds_no_credentials():
    cell = cells.as_cell(
        {"python": "3.11", "os": "linux", "dep": "git+https://me:hunter22@example.com/dep@main"}
    )
    assert "hunter22" not in cell.model_dump_json()


@given(st.lists(st.integers(1, 4), min_size=1, max_size=5), st.randoms(use_true_random=False))
def test_pairwise_keeps_every_pair_that_the_matrix_has(sizes, random):
    whole = cells.product({f"axis{n}": list("abcd"[:size]) for n, size in enumerate(sizes)}, [])
    whole = [cell for cell in whole if random.random() < 0.9]
    kept = [whole[position] for position in pairwise.cover(whole)]
    assert set().union(*map(pairwise.pairs, kept)) == set().union(*map(pairwise.pairs, whole))


def test_pairwise_leaves_most_of_a_large_matrix_out():
    assert len(pairwise.cover(cells.product({axis: list("123") for axis in "abcdef"}, []))) < 25


@given(st.integers(0, 12), st.integers(1, 6))
def test_shards_part_the_cells_by_id_alone(size, count):
    whole = [cells.as_cell({"python": "3.11", "os": "linux", "dep": str(n)}) for n in range(size)]
    parts = [{cell.id for cell in shards.by_id(whole, (n + 1, count))} for n in range(count)]
    assert sorted(identity for part in parts for identity in part) == sorted(cell.id for cell in whole)
    assert parts[0] == {cell.id for cell in shards.by_id(whole[::-1], (1, count))}


@given(st.integers(0, 30), st.booleans(), st.sampled_from(PLATFORMS))
def test_targets_read_back_as_written(minor, free, platform):
    assert Python.parse(str(Python(minor, free))) == Python(minor, free)
    assert Platform.parse(str(platform)) == platform
