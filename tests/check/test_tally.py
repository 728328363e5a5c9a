"""Progress says how much is left."""

from compat.check.tally import Tally


def test_what_is_left_counts_down_for_each_kind():
    lines = []
    tally = Tally(lines.append)
    assert tally.map("checks", lambda n: tally.map("wheels", str, range(n), 1), [2], 1) == [["0", "1"]]
    assert lines == [
        "left: 1 of 1 checks",
        "left: 1 of 1 checks, 2 of 2 wheels",
        "left: 1 of 1 checks, 1 of 2 wheels",
        "left: 1 of 1 checks",
    ]
