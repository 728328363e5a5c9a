"""Renders the gate's checklist, for the terminal, as Markdown and as JSON."""

import html
from collections import Counter
from collections.abc import Iterator
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from compat.evidence.base import FORMAT
from compat.judge.gate.claims import Claim, Decision
from compat.judge.gate.inputs import MORE_EVIDENCE
from compat.report.grid import status_text
from compat.util import text
from compat.util.wording import plural

_STYLES = {"proven": "green", "refuted": "bold red", "unproven": "red"}
_LONGEST_REASON = 1000
_MOST_PROVEN_CELLS = 12
# With the report beside it, this stays well within GitHub's limit for a step summary.
_LONGEST_TABLE = 200_000


def document(decision: Decision) -> dict[str, Any]:
    return {
        "schema": FORMAT,
        "verdict": decision.verdict,
        **decision.model_dump(mode="json"),
        "unproven": [claim.model_dump(mode="json") for claim in decision.unproven],
    }


def render(decision: Decision) -> RenderableType:
    """Render the checklist for the terminal.

    The claims that hold come first, so that the others are left on the screen.
    """
    claims = _holding(decision) + decision.unproven
    first = {claim.command: claim for claim in reversed(claims)}
    lines = [line for claim in claims for line in _lines(claim, first[claim.command])]
    notes = [Text(text.plain(remark), "dim") for remark in _remarks(decision)]
    return Group(
        *lines, Text(), *notes, Text.assemble(status_text(decision.verdict), f": {_summary(decision)}")
    )


def markdown(decision: Decision) -> str:
    rows, room = [], _LONGEST_TABLE
    claims = decision.unproven + _holding(decision)
    for row in map(_row, claims):
        if (room := room - len(row.encode())) > 0:
            rows.append(row)
    remarks = _remarks(decision)
    if left_out := len(claims) - len(rows):
        remarks.append(f"The job's log has {plural(left_out, 'more claim')}.")
    head = [
        f"## Release gate: {decision.verdict}",
        "",
        f"<p>{_escaped(_summary(decision))}</p>",
        "",
        "<table>",
    ]
    columns = "<tr><th>status</th><th>claim</th><th>evidence</th></tr>"
    return "\n".join([*head, columns, *rows, "</table>", "", *(f"<p>{_escaped(r)}</p>" for r in remarks), ""])


def _holding(decision: Decision) -> list[Claim]:
    """List the claims that hold, folding a long list of passed cells into one."""
    holding = [claim for claim in decision.claims if claim.holds]
    cells = {claim.id for claim in holding if claim.status == "proven" and claim.id.startswith("cell:")}
    if len(cells) <= _MOST_PROVEN_CELLS:
        return holding
    folded = Claim(
        id="cell:*",
        claim=f"{plural(len(cells), 'cell')} are accounted for",
        status="proven",
        reason="--json lists them.",
    )
    return [*(claim for claim in holding if claim.id not in cells), folded]


def _lines(claim: Claim, first: Claim) -> Iterator[Text]:
    """Render one claim. `first` is the first claim with the same command, which alone shows it."""
    command = f"run: {claim.command}" if claim is first else f"run: as for {first.id}"
    status = (f"{claim.status:<9}", _STYLES.get(claim.status, "yellow"))
    yield Text.assemble(status, (text.one_line(claim.id), "bold"), f"  {text.one_line(claim.claim)}")
    details = [claim.reason, claim.fix, command if claim.command else ""]
    for detail in filter(None, details):
        yield Text(
            " " * 9 + text.one_line(detail, _LONGEST_REASON), "dim" if claim.status == "proven" else ""
        )


def _row(claim: Claim) -> str:
    """Render one claim as an HTML table row, inside which nothing is read as Markdown."""
    status = claim.status if claim.holds else f"<b>{claim.status}</b>"
    command = f"<br><code>{_escaped(claim.command)}</code>" if claim.command else ""
    what = f"<code>{_escaped(claim.id)}</code><br>{_escaped(claim.claim)}"
    return f"<tr><td>{status}</td><td>{what}</td><td>{_escaped(f'{claim.reason} {claim.fix}')}{command}</td></tr>"


def _escaped(words: str) -> str:
    return html.escape(text.one_line(words, _LONGEST_REASON))


def _remarks(decision: Decision) -> list[str]:
    remarks = list(decision.remarks)
    if any(claim.command for claim in decision.unproven):
        remarks.append(f"After running those commands, give the gate {MORE_EVIDENCE} too.")
    return remarks


def _summary(decision: Decision) -> str:
    counts = ", ".join(f"{n:,} {status}" for status, n in Counter(c.status for c in decision.claims).items())
    answer = "may be published" if decision.verdict == "passed" else "must not be published"
    return text.plain(
        f"{decision.subject} ({plural(len(decision.files), 'file')}) {answer}. Claims: {counts}."
    )
