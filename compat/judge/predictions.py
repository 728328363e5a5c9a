"""Links failures to the findings of the static check that predict them."""

import re
from collections.abc import Sequence

from compat.evidence.findings import Finding
from compat.evidence.results import CellResult, Failure
from compat.judge.outcomes import Occurrence

_ABOUT_RUNNING = ("import", "abi", "python")
_MOST_READ = 50


def predicting(findings: Sequence[Finding], occurrences: Sequence[Occurrence]) -> list[Finding]:
    """Select the findings that name what the failures name, and that apply to a failing cell."""
    sample = list({(one.cell.id, one.place.kind): one for one in occurrences}.values())[:_MOST_READ]
    return [
        finding
        for finding in findings
        if finding.rule.partition("/")[0] in _ABOUT_RUNNING
        and any(_applies(finding, one.cell) and _is_named(finding, one.failure) for one in sample)
    ]


def _applies(finding: Finding, cell: CellResult) -> bool:
    locked = cell.packages.get(finding.dependency or "", "").partition("+")[0]
    releases = {release.partition("+")[0] for release in finding.releases}
    return (not releases or locked in releases) and (not finding.pythons or cell.python in finding.pythons)


def _is_named(finding: Finding, failure: Failure) -> bool:
    words = set(re.findall(r"[\w$]+", failure.message))
    for symbol in finding.symbols:
        module, _, name = symbol.rpartition(".")
        # A bare name is too common to go by, so its module has to turn up as well.
        if name in words and (not module or module.partition(".")[0] in failure.message + failure.detail):
            return True
    if finding.rule.startswith("abi/"):  # Windows names no symbol, but the probe names the module
        module = (failure.test or "").removeprefix("native:").replace(".", "/")
        return any(site.startswith(f"{module}.") for site in finding.sites)
    traceback = failure.detail.replace("\\", "/")
    for path, _, line in (site.rpartition(":") for site in finding.sites):
        if (
            path
            and path in traceback
            and re.search(rf'{re.escape(path)}(:|", line ){re.escape(line)}\b', traceback)
        ):
            return True
    return False
