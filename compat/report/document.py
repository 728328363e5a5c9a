"""A run as one JSON document."""

from typing import Any

from compat.evidence.base import FORMAT
from compat.evidence.store import Evidence
from compat.judge import verdict


def document(evidence: Evidence) -> dict[str, Any]:
    """The result of each single test stays in the evidence folder."""
    run = evidence.run
    return {
        "schema": FORMAT,
        "verdict": verdict.verdict([run], evidence.cells),
        "subject": run.subject.model_dump(mode="json"),
        "evidence": str(evidence.folder),
        "problems": [*run.problems, *verdict.doubts([run], evidence.cells)],
        "findings": [
            finding.model_dump(mode="json") for finding in (run.check.findings if run.check else ())
        ],
        "cells": [
            cell.model_dump(mode="json", exclude={"stages": {"__all__": {"tests"}}})
            for cell in evidence.cells
        ],
    }
