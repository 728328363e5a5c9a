"""A line of the gate's checklist, and the decision that the lines add up to."""

from typing import Literal, Self

from compat.evidence.base import Record
from compat.judge.verdict import Verdict

Status = Literal["proven", "waived", "refuted", "unproven", "unknown"]
"""`unproven` lacks evidence. `unknown` is what we could not read or ask."""


class Claim(Record):
    """One line of the checklist: something that must be true of the release, and whether it is proven."""

    id: str
    """What a waiver names, such as `python:3.12`."""
    claim: str
    status: Status = "unproven"
    reason: str = ""
    """The evidence, or what is wrong."""
    fix: str = ""
    command: str | None = None
    """What would produce the evidence."""

    @property
    def holds(self) -> bool:
        return self.status in ("proven", "waived")

    def with_status(self, status: Status, reason: str, *, fix: str = "", command: str | None = None) -> Self:
        """Return a copy with this status and reason, and with what would put it right."""
        return self.model_copy(update={"status": status, "reason": reason, "fix": fix, "command": command})


class Decision(Record):
    """The gate's result: every claim about the files, with its status."""

    subject: str
    files: dict[str, str | None]
    """SHA-256 by file name."""
    claims: tuple[Claim, ...]
    remarks: tuple[str, ...] = ()

    @property
    def unproven(self) -> list[Claim]:
        return [claim for claim in self.claims if not claim.holds]

    @property
    def verdict(self) -> Verdict:
        """The overall verdict.

        A claim that lacks evidence fails, unless that evidence may be among what we could not read.
        """
        statuses = {claim.id: claim.status for claim in self.unproven}
        unread = statuses.get("evidence") == "unknown"
        if "refuted" in statuses.values() or ("unproven" in statuses.values() and not unread):
            return "failed"
        return "incomplete" if statuses else "passed"
