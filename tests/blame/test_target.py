import dataclasses
import math
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging_kit import make_wheel
from triage_kit import cell, failing, judged

from compat.blame import target
from compat.blame.search import narrow
from compat.index.client import Index
from compat.index.settings import IndexSettings
from compat.locks.request import Request
from compat.locks.resolver import lock_for
from compat.model.targets import Platform, Python, Target
from compat.util.errors import InconclusiveError, UsageError

HERE = str(Platform.current())


@given(st.lists(st.sampled_from([False, True, None])))
def test_bisection_ends_on_a_real_edge_whatever_the_holes(middle):
    outcomes = [False, *middle, True]
    passing, failing_at = narrow(len(outcomes), outcomes.__getitem__)
    assert (outcomes[passing], outcomes[failing_at]) == (False, True)
    assert set(outcomes[passing + 1 : failing_at]) <= {None}


@given(st.integers(1, 500), st.integers(1, 500))
def test_bisection_is_logarithmic(good, bad):
    asked = []
    assert narrow(good + bad, lambda n: asked.append(n) or n >= good) == (good - 1, good)
    assert len(asked) <= math.ceil(math.log2(good + bad))


def test_the_nearest_pair_of_cells_is_chosen():
    runs = [("3.9", "1", "passed"), ("3.10", "2", "E: x"), ("3.11", "1", "passed"), ("3.11", "2", "E: x")]
    result = judged([cell({"t": outcome}, python=python, dep=dep, os=HERE) for python, dep, outcome in runs])
    found = target.find(result, "t", "*")
    assert [one.python for one in (found.failure.cell, *found.passing)] == ["3.11", "3.11", "3.9"]
    assert target.find(result, "t", "py3.10*").failure.cell.python == "3.10"


@pytest.mark.parametrize(
    ("tests", "system", "error", "said"),
    [
        ({"test_a": "passed"}, HERE, UsageError, "Nothing failed"),
        ({"test_a": "E: x", "test_b": "F: y"}, HERE, UsageError, "several causes"),
        ({"test_a": failing("E: x", flaky=True)}, HERE, UsageError, "No release can be blamed"),
        ({"test_a": "E: x"}, "windows-arm64", InconclusiveError, "Run this on windows-arm64"),
    ],
)
def test_what_cannot_be_blamed(tests, system, error, said):
    with pytest.raises(error, match=said):
        target.find(judged([cell(tests, os=system)]), "test_", "*")


def test_a_lock_stays_near_another_and_never_fails_for_it(index, tmp_path):
    for version in "12":
        make_wheel(index.folder, "steady", version)
    make_wheel(index.folder, "twice")
    undated = make_wheel(tmp_path / "local" / "twice", "twice")
    (undated.parent / "index.html").write_text(f'<a href="{undated.name}">{undated.name}</a>')
    extra, as_of = (f"{undated.parents[1].as_uri()}/",), datetime(2021, 1, 1, tzinfo=UTC)
    both = Index(IndexSettings(default=index.url, extra=extra, as_of=as_of))
    request = Request(target=Target(Python(11), Platform.current()), requirements=("steady", "twice"))
    old = lock_for(both, dataclasses.replace(request, pins={"steady": "1"}))
    assert lock_for(both, request).versions["steady"] == "2"
    assert lock_for(both, dataclasses.replace(request, near=old)).versions == old.versions


def test_a_test_that_fails_in_two_ways_is_blamed_in_the_cell_that_is_named():
    cells = [
        cell({"t": result}, dep=version, os=str(Platform.current()))
        for version, result in {"1": "KeyError: a", "2": "passed", "3": "ValueError: b"}.items()
    ]
    for version, kind in (("1", "KeyError"), ("3", "ValueError")):
        assert target.find(judged(cells), "t", f"*@{version}").failure.failure.type == kind
