"""Benchmarks on a page of their own."""

from compat.judge.benchmarks import Judgement
from compat.report import html


def render(judgement: Judgement) -> str:
    return html.template("bench-page.html").render(judgement=judgement, style=html.part("page.css"))
