"""The statistics, the verdicts and the schedule, on made-up timings."""

import math
import random

import pytest
from bench_kit import SAME, SLOWER, TIMES, UNSURE, comparison, steady
from hypothesis import given
from hypothesis import strategies as st

from compat.bench.interleaving import Timing, durations
from compat.bench.schedule import Pace, next_round
from compat.evidence.benchmarks import Absence, Benchmark, Pair
from compat.judge import benchmark_statistics as stats
from compat.judge.benchmarks import compared_benchmarks, judge, verdict_on

ratios = st.lists(st.floats(0.01, 100), min_size=1, max_size=stats.MOST_ROUNDS)


@pytest.mark.parametrize(
    ("tails", "freedom", "tabled"),
    [(0.05, 1, 12.706), (0.05, 2, 4.303), (0.01, 5, 4.032), (0.001, 10, 4.587), (0.001, 29, 3.659)],
)
def test_the_t_quantile_is_the_tabled_one(tails, freedom, tabled):
    assert stats.t_quantile(tails, freedom) == pytest.approx(tabled, abs=0.001)


def test_the_rounds_spend_the_error_rate_once():
    assert sum(map(stats.share_of_round, range(stats.FEWEST_ROUNDS, stats.MOST_ROUNDS + 1))) == pytest.approx(
        1
    )


def test_intervals_hold_over_all_rows_and_all_rounds():
    rng, missed, runs = random.Random(0), 0, 100

    def pair():
        """Some processes are disturbed, and all differ by more than the weights assume."""
        noise, offset = rng.choice([0.03, 0.03, 0.03, 0.4]), rng.gauss(0, 0.04)
        turns = [[math.exp(rng.gauss(offset, noise))] for _ in range(10)]
        return stats.pair_of([[1.0]] * 10, turns)

    for _ in range(runs):
        rows = [[pair() for _ in range(12)] for _ in range(10)]
        found = (stats.across_processes(row[:n], len(rows)).interval for row in rows for n in range(3, 13))
        missed += any(interval and not interval[0] <= 1 <= interval[1] for interval in found)
    assert missed <= stats.ALPHA * runs


@given(ratios, st.integers(1, 10_000))
def test_swapping_the_sides_mirrors_the_estimate(values, family):
    one, other = (
        stats.across_processes(steady(v), family) for v in (values, [1 / value for value in values])
    )
    assert one.ratio * other.ratio == pytest.approx(1)
    if one.interval:
        assert one.interval[0] < one.ratio < one.interval[1]
        assert one.interval[0] * other.interval[1] == pytest.approx(1)


@given(ratios)
def test_more_benchmarks_never_narrow_an_interval(values):
    few, many = (stats.across_processes(steady(values), family).interval for family in (1, 100))
    assert many is None or many[0] < few[0] < few[1] < many[1]


@pytest.mark.parametrize(
    ("ratio", "interval", "verdict"),
    [
        (1.06, (1.01, 1.11), "slower"),
        (1 / 1.06, (0.9, 0.99), "faster"),
        (1.03, (1.02, 1.04), "same"),
        (1.04, (1.01, 1.07), "inconclusive"),
        (1.5, (0.99, 2.3), "inconclusive"),
        (1.0, (0.9, 1.04), "inconclusive"),
        (9.0, None, "inconclusive"),
    ],
)
def test_a_change_has_to_be_shown_and_large_enough(ratio, interval, verdict):
    assert verdict_on(stats.Estimate(ratio, interval), 0.05) == verdict


def test_a_disturbed_pair_does_not_hide_a_slowdown():
    calm = steady([1.09, 1.11] * 4)
    verdicts = [verdict_on(stats.across_processes([*calm, Pair(0.8, e)], 100), 0.05) for e in (0.25, 0)]
    assert verdicts == ["slower", "inconclusive"]


def test_two_processes_decide_nothing_however_well_they_agree():
    assert [row.verdict for row in compared_benchmarks(comparison([2.0, 2.0], [2.0] * 3))] == [
        "inconclusive",
        "slower",
    ]


def test_a_pair_ignores_a_stall_and_a_drift_but_not_a_cost_in_every_fourth_call():
    base = [[speed] * 4 for speed in (1, 1, 2, 2, 3, 3, 1, 1)]
    assert stats.pair_of(base, [[50.0] * 4, *base[1:]]).ratio == pytest.approx(1)
    assert stats.pair_of(base, [[*turn[:3], 2 * turn[3]] for turn in base]).ratio == pytest.approx(1.25)
    assert stats.is_steady(base, base)
    assert not stats.is_steady(base, [[1] * 4] * 8)


def test_own_time_counts_only_when_both_sides_are_single_threaded():
    def sides(single_threaded):
        return {
            "base": Timing(turns=[[(3, 1)]], single_threaded=True),
            "subject": Timing(turns=[[(9, 1)]], single_threaded=single_threaded),
        }

    assert durations(sides(True)) == {"base": [[1]], "subject": [[1]]}
    assert durations(sides(False)) == {"base": [[3]], "subject": [[9]]}


def test_saved_runs_that_scatter_flag_only_what_stands_out():
    rng = random.Random(0)
    rows = [(math.exp(rng.gauss(0, 0.06)), 0.001) for _ in range(150)] + [(1.6, 0.001)]
    called = [verdict_on(estimate, 0.05) in ("faster", "slower") for estimate in stats.from_single_runs(rows)]
    assert called == [False] * 150 + [True]


def failing(base, subject):
    sides = [Absence(kind="failed", reason=reason) if reason else TIMES for reason in (base, subject)]
    return Benchmark(name="failing", base=sides[0], subject=sides[1])


@pytest.mark.parametrize(
    ("benchmarks", "verdicts"),
    [
        ([SAME], ("passed", "passed", "passed")),
        ([SAME, SLOWER], ("passed", "failed", "failed")),
        ([SAME, UNSURE], ("passed", "passed", "incomplete")),
        ([UNSURE], ("incomplete",) * 3),
        ([], ("incomplete",) * 3),
        ([SAME, failing(None, "KeyError: 1")], ("failed",) * 3),
        ([SAME, failing("OSError: x", "KeyError: 1")], ("failed",) * 3),
        ([SAME, failing("KeyError: 1", None)], ("passed", "passed", "incomplete")),
        ([SAME, failing("E: at 0xabcdef12", "E: at 0x12345678")], ("passed", "passed", "incomplete")),
    ],
)
def test_each_policy(benchmarks, verdicts):
    policies = ("report", "fail", "rule-out")
    assert tuple(judge(comparison(*benchmarks, slowdown=policy)).verdict for policy in policies) == verdicts


def test_an_interrupted_comparison_never_passes():
    assert judge(comparison(SAME, finished=None)).verdict == "incomplete"


def test_rounds_go_to_undecided_rows_and_first_to_those_that_look_changed():
    rows = compared_benchmarks(
        comparison(SAME, SLOWER, UNSURE, [1.0, 1.5, 1.2], [0.5, 2.0] * (stats.MOST_ROUNDS // 2))
    )
    chosen = [
        [row.name for row in next_round(rows, 0.05, Pace(start_up=2, each=2), left)] for left in (999, 50, 3)
    ]
    assert chosen == [["b2", "b3"], ["b3"], []]
    assert (
        len(next_round(rows, 0.05, Pace(start_up=10, each=0.1), 50)) == 2
    )  # leaving one out would save nothing


def test_noisy_benchmarks_get_longer_when_rounds_start_slowly_and_the_machine_is_idle():
    pace = Pace(start_up=6, each=1)
    assert (
        pace.noisy_limit(100, 1)
        == pace.noisy_limit(10, 8)
        < pace.noisy_limit(10, 1)
        == pace.noisy_limit(10, 0.2)
    )
