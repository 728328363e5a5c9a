"""Benchmarks in each form of report, and before the gate."""

import json
import math
import re
import shlex
from types import SimpleNamespace

import pytest
from bench_kit import SAME, SLOWER, TIMES, UNSURE, comparison, steady
from click.testing import CliRunner
from packaging.version import Version

from compat.cli import main
from compat.config.model import Settings
from compat.evidence import store
from compat.evidence.benchmarks import Absence, Benchmark, Side, Times
from compat.judge.benchmarks import judge
from compat.judge.gate import benchmarks
from compat.report.bench import html, markdown, tables

HOSTILE = "::error::<script>alert(1)</script>|`[bold]\x1b[2J@octocat\n# title"


def test_a_table_for_each_device_with_what_needs_a_look_first():
    gpu = Benchmark(
        name="a.py::test_it",
        device="cuda",
        base=Times(mean=0.5, max=2),
        subject=Times(mean=0.25, max=1.5),
        pairs=steady([0.5] * 8),
    )
    cpu, cuda = tables.tables(judge(comparison(SAME, UNSURE, SLOWER, gpu)))
    assert [line.row.verdict for line in cpu.lines] == ["slower", "inconclusive", "same"]
    assert cpu.totals == "3 benchmarks: 0 improved, 1 worsened, 1 same, 1 inconclusive"
    assert cuda.lines[0].cells[:6] == ("test_it", "1.50 s", "250 ms", "4.00", "2.00", "-50.0%")


def test_the_plot_puts_each_interval_where_it_belongs():
    judgement = judge(comparison([1.18, 1.22] * 4, [2.0]))
    page = html.render(judgement)
    spans = [
        tuple(map(float, found)) for found in re.findall(r'"reach" style="left: (.*?)%; width: (.*?)%', page)
    ]
    low, high = (50 + 50 * math.log(end, 4) for end in judgement.rows[0].estimate.interval)
    assert spans == [pytest.approx((low, high - low), abs=0.02), (0, 100)]


def test_other_peoples_text_stays_text(tmp_path):
    side = Side(spec=HOSTILE, label=HOSTILE)
    timed = Benchmark(name=f"a::{HOSTILE}", device=HOSTILE, base=TIMES, subject=TIMES, pairs=steady(SLOWER))
    failed = Benchmark(name=HOSTILE, base=TIMES, subject=Absence(kind="failed", reason=HOSTILE))
    record = comparison(timed, failed, base=side, subject=side, differences={HOSTILE: (HOSTILE, None)})
    store.write_record(tmp_path / "bench.json", record)
    files = ("--markdown", str(tmp_path / "md"), "--html", str(tmp_path / "html"))
    done = CliRunner().invoke(main, ["report", str(tmp_path), *files], catch_exceptions=False, color=True)
    assert done.exit_code == 1
    assert "[bold]" in done.stdout
    assert "\x1b" not in done.stdout
    assert not re.search(r"^\s*::", done.stdout, re.MULTILINE)
    assert "<script" not in (tmp_path / "html").read_text(encoding="utf-8")
    outside_code = re.sub(r"``.*?``", "", (tmp_path / "md").read_text(encoding="utf-8"))
    assert not re.search(r"(?<!\\)<script|@octocat|^# title", outside_code, re.MULTILINE)


def test_markdown_fits_a_comment_and_keeps_what_changed():
    made = markdown.render(judge(comparison(*[SAME] * 1500, SLOWER)))
    assert len(made.encode()) <= markdown.LIMIT
    assert "`b1500`" in made
    assert "did not fit" in made
    assert "1,501 benchmarks: 0 improved, 1 worsened" in made


@pytest.mark.parametrize("change", [{"schema": 2}, {"benchmarks": [{"name": "a"}]}, {"min_effect": -1}])
def test_a_record_that_cannot_be_read_is_no_pass(tmp_path, change):
    store.write_record(path := tmp_path / "bench.json", comparison(SAME))
    path.write_text(json.dumps({**json.loads(path.read_text()), **change}))
    assert CliRunner().invoke(main, ["report", str(tmp_path)], catch_exceptions=False).exit_code == 3


def timed(*benchmarks, wheel="ours", base="earlier", base_cell="cell", **fields):
    sides = {"subject": (wheel, "cell"), "base": (base, base_cell)}
    made = {
        name: Side(spec="x", label="x", wheel=sha256, cell=cell) for name, (sha256, cell) in sides.items()
    }
    return comparison(*benchmarks, **made, **fields)


@pytest.mark.parametrize(
    ("policy", "comparisons", "status"),
    [
        ("report", [timed(SLOWER)], None),
        ("fail", [timed(SAME, UNSURE)], "proven"),
        ("fail", [timed(SAME, SLOWER)], "refuted"),
        ("fail", [timed(SLOWER, min_effect=0.5)], "refuted"),
        ("fail", [timed(SLOWER), timed(SAME, base="another")], "refuted"),
        ("fail", [timed(SAME, finished="2026-02-01T00:00Z"), timed(SLOWER)], "proven"),
        ("rule-out", [timed(SAME, UNSURE)], "unproven"),
        ("fail", [], "unproven"),
        ("fail", [timed(SAME, wheel="rebuilt")], "unproven"),
        ("fail", [timed(SAME, base="ours")], "unproven"),
        ("fail", [timed(SAME, base_cell="other")], "unproven"),
        ("fail", [timed(SAME, narrowed=True)], "unproven"),
        ("fail", [timed(SAME, finished=None)], "unproven"),
        ("fail", [comparison([1.0], method="files")], "unproven"),
    ],
)
def test_the_gate_counts_only_whole_comparisons_of_these_wheels(tmp_path, policy, comparisons, status):
    case = SimpleNamespace(
        settings=Settings.model_validate({"subject": ".", "benchmarks": "b", "policy": {"slowdown": policy}}),
        comparisons=comparisons,
        hashes={"ours"},
        options=(),
        dist=SimpleNamespace(folder=tmp_path, wheels=[SimpleNamespace(name="demo", version=Version("1.0"))]),
    )
    claims = list(benchmarks.benchmarks(case))
    assert [claim.status for claim in claims] == [status] * bool(status)
    assert status != "unproven" or shlex.split(claims[0].command)[2:4] == ["--base", "demo<1.0"]
