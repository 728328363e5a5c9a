"""Renders benchmarks as an HTML page of their own."""

from compat.judge.benchmarks import Judgement
from compat.report import templates
from compat.report.bench import plot, tables


def render(judgement: Judgement) -> str:
    return templates.render("bench-page.html", judgement=judgement, bench=tables, bench_axis=plot.Axis.around)
