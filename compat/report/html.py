"""One page that needs no other file and no network. Its parts are in `page/`."""

import base64
import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from compat.evidence.results import CellResult, Stage
from compat.judge.causes import Cause
from compat.judge.triage import Triage
from compat.report import grid, pivot, sentences, strips
from compat.report.bench import plot, tables
from compat.util import text
from compat.util.wording import first_few, format_duration, plural

_PARTS = Path(__file__).with_name("page")
_ROOM_FOR_LOGS = 1_500_000
_LONGEST_LOG = 4_000
# No character of a test's own text survives as one of these, so they can mark where its quotes are.
_OPEN, _CLOSE = "\x02", "\x03"


def render(triage: Triage) -> str:
    cells = triage.merged.cells
    style, script = part("page.css"), part("page.js")
    causes_in: dict[str, list[Cause]] = {}
    for cause in triage.causes:
        for cell in cause.cells:
            causes_in.setdefault(cell.id, []).append(cause)
    troubled = sum(bool(stage.failures) for cell in cells for stage in cell.stages)
    return template("page.html").render(
        triage=triage,
        cells=sentences.by_urgency(triage),
        statuses=sentences.statuses(triage),
        numbers={cell.id: number for number, cell in enumerate(cells)},
        causes_in=causes_in,
        axes=pivot.axis_values(cells),
        layout=pivot.pivot(cells),
        strips=strips.strips(triage.merged),
        log_end=functools.partial(_log_end, triage, min(_LONGEST_LOG, _ROOM_FOR_LOGS // max(1, troubled))),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def part(name: str) -> Markup:
    return Markup((_PARTS / name).read_text(encoding="utf-8"))


def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PARTS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_plain,
    )
    helpers: dict[str, Callable[..., object]] = {"quote": _quote, "marked": _marked}
    environment.globals.update(helpers, grid=grid, pivot=pivot, text=text, sentences=sentences)
    environment.globals.update(plural=plural, first_few=first_few, format_duration=format_duration)
    environment.globals.update(bench=tables, bench_axis=plot.Axis.around)
    return environment.get_template(name)


def _plain(value: object) -> object:
    return text.plain(value) if type(value) is str else value


def _quote(value: str) -> str:
    return f"{_OPEN}{text.one_line(value)}{_CLOSE}"


def _marked(sentence: str) -> Markup:
    """The sentence with what `_quote` marked in it as code."""
    return Markup(str(escape(sentence)).replace(_OPEN, "<code>").replace(_CLOSE, "</code>"))


def _log_end(triage: Triage, size: int, cell: CellResult, stage: Stage) -> str:
    if not (path := sentences.log(triage, cell, stage)):
        return ""
    with path.open("rb") as file:
        start = file.seek(max(0, file.seek(0, os.SEEK_END) - size))
        end = file.read().decode(errors="replace")
    return ("...\n" + end.split("\n", 1)[-1] if start else end).strip()
