"""Renders the static check's result for the terminal."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from packaging.version import Version
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from compat.evidence.findings import CheckResult, Confirmation, DependencyRange, Finding, Unknown
from compat.judge.new_findings import CheckComparison, additions
from compat.report.strips import MARKS, Strip
from compat.util.redaction import redact
from compat.util.text import plain
from compat.util.wording import and_more, plural, spans

_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold blue"}
_SITES = 3
_LINKING = ("abi/missing-symbol", "abi/missing-library")


def render(
    result: CheckResult, *, verbose: bool = False, compared: CheckComparison | None = None
) -> RenderableType:
    """Render the errors, warnings and ranges.

    With `verbose`, also notes, unknown names, optional dependencies and all sites.
    """
    parts: list[RenderableType] = []
    classes = compared.classes if compared else {}
    shown = [
        f
        for f in (compared.ordered(result) if compared else result.findings)
        if verbose or f.severity != "note"
    ]
    old = [] if verbose else [finding for finding in shown if classes.get(finding) == "base"]
    for group in _alike([finding for finding in shown if finding not in old], classes, verbose):
        finding, name = _as_one(group, result), classes.get(group[0])
        new = additions(finding, compared.base) if compared and name == "new" else ([], [])
        parts += [*_finding(finding, name, *new, verbose=verbose), Text()]
    parts += [_in_short(_as_one(group, result)) for group in _alike(old, classes, verbose)]
    parts += [Text()] if old else []
    if ranges := [
        one for one in result.ranges if verbose or one.required or one.not_ruled_out != one.declared
    ]:
        parts += [_ranges(ranges), Text()]
    for lines in (
        [_confirmation(one) for one in result.confirmations],
        [_unknown(one) for one in result.unknowns if verbose],
        [
            Text.assemble(("not read ", "bold magenta"), _text(line))
            for line in _some(result.failed_reads, 10, verbose)
        ],
        [_text(line, "yellow") for line in result.remarks],
    ):
        parts += [*lines, Text()] if lines else []
    return Group(*parts, _summary(result, compared))


def _text(text: str, style: str = "") -> Text:
    """Render text from a package on one line, with no markup and no control characters."""
    return Text(plain(redact(text)).replace("\n", " "), style)


def _some(items: Sequence[str], most: int, verbose: bool) -> Sequence[str]:
    return items if verbose or len(items) <= most + 1 else [*items[:most], and_more(len(items) - most)]


def _alike(findings: Sequence[Finding], classes: Mapping[Finding, str], verbose: bool) -> list[list[Finding]]:
    """Group the findings that all say that native code does not link with some releases of one dependency."""
    groups: dict[object, list[Finding]] = {}
    for one in findings:
        same = (one.dependency, one.severity, one.waived, one.known, classes.get(one))
        groups.setdefault(same if one.rule in _LINKING and not verbose else one, []).append(one)
    return list(groups.values())


def _as_one(group: Sequence[Finding], result: CheckResult) -> Finding:
    if len(group) == 1:
        return group[0]
    name = group[0].dependency
    joined = {
        key: tuple(dict.fromkeys(item for one in group for item in getattr(one, key)))
        for key in ("symbols", "sites", "releases", "pythons", "platforms")
    }
    ranges = [one for one in result.ranges if one.dependency == name]
    read = [
        Version(r) for one in ranges for r, status in one.releases.items() if not status.startswith("not-")
    ]
    failing = set(map(Version, joined["releases"]))
    message = (
        f"Native code cannot load with {name} {spans(failing, {*read, *failing})}, for want of "
        f"{plural(len(joined['symbols']), 'symbol or library name')}. `compat check -v` lists them."
    )
    usable = {one.not_ruled_out for one in ranges if one.not_ruled_out != one.declared}
    fix = (
        f"Require {name}{usable.pop()}, or build a wheel for each."
        if len(usable) == 1 and all(usable)
        else group[0].fix
    )
    if any("not-read" in one.releases.values() for one in ranges):
        fix += " Some admitted releases were not read."
    return group[0].model_copy(update={**joined, "message": message, "fix": fix})


def _in_short(finding: Finding) -> Text:
    label = "waived" if finding.waived else "known" if finding.known else finding.severity
    line = _text(f"base {label} {finding.rule}: {finding.message}", "dim")
    line.truncate(160, overflow="ellipsis")
    return line


def _finding(
    finding: Finding, name: str | None, new_symbols: Sequence[str], new_sites: Sequence[str], *, verbose: bool
) -> Iterator[RenderableType]:
    excuse = (
        ("waived", finding.waived) if finding.waived else ("known", finding.known) if finding.known else None
    )
    label = (excuse[0], "bold") if excuse else (finding.severity, _STYLES[finding.severity])
    yield Text.assemble((f"{name} " if name else "", label[1]), label, " ", _text(finding.rule, "bold"))
    details = Table.grid(padding=(0, 1))
    details.add_column(style="dim")
    details.add_column(overflow="fold")
    on = [f"Python {', '.join(finding.pythons)}" if finding.pythons else "", ", ".join(finding.platforms)]
    is_partly_new = len(new_symbols) < len(finding.symbols)
    for heading, value in (
        ("new", ", ".join(_some(new_symbols, _SITES, verbose)) if is_partly_new else ""),
        (
            "at",
            ", ".join(
                _some(sorted(finding.shown_sites, key=lambda site: site not in new_sites), _SITES, verbose)
            ),
        ),
        ("on", "; ".join(filter(None, on))),
        ("names", ", ".join(finding.symbols) if verbose else ""),
        ("reason", excuse[1]) if excuse else ("fix", finding.fix),
    ):
        if value:
            details.add_row(heading, _text(value))
    yield Padding(Group(_text(finding.message), details), (0, 0, 0, 2), expand=False)


def _ranges(ranges: Sequence[DependencyRange]) -> RenderableType:
    table = Table(box=None, pad_edge=False, header_style="bold")
    widened = any(one.beyond for one in ranges)
    for title in ("dependency", "declared", "not ruled out", *(["widest"] if widened else []), "releases"):
        table.add_column(title, overflow="fold")
    used: set[str] = set()
    for one in ranges:
        several = sum(other.dependency == one.dependency for other in ranges) > 1
        strip = Strip(one)
        used |= {status for _, status in strip.shown}
        table.add_row(
            _text(f"{one.dependency} (Python {', '.join(one.pythons)})" if several else one.dependency),
            _text(one.declared or "any"),
            _not_ruled_out(one),
            *([_text(one.widest or "")] if widened else []),
            strip,
        )
    legend = [
        Text.assemble((mark, style), f" {words}")
        for key, (mark, style, words) in MARKS.items()
        if key in used
    ]
    if widened:
        legend.append(Text("[ ] declared"))
    return Group(table, Text("  ", style="dim").join(legend))


def _not_ruled_out(one: DependencyRange) -> Text:
    if one.not_ruled_out == one.declared:
        return Text("the same", "green")
    return Text("none", "bold red") if one.not_ruled_out is None else _text(one.not_ruled_out, "bold red")


def _confirmation(one: Confirmation) -> Text:
    label = ("confirmed", "bold green") if one.observed == one.predicted else ("contradicted", "bold red")
    if one.observed == "unknown":
        return Text.assemble(("not tried", "bold magenta"), _text(f" {one.dependency} {one.release}"))
    detail = f": {one.detail}" if one.detail else ""
    return Text.assemble(
        label, _text(f" {one.dependency} {one.release} {one.observed} on Python {one.python}{detail}")
    )


def _unknown(one: Unknown) -> Text:
    where = (
        f" in {one.dependency} {', '.join(_some(one.releases, 4, False))}".rstrip() if one.dependency else ""
    )
    sites = f" ({', '.join(_some(one.sites, 1, False))})" if one.sites else ""
    return Text.assemble(("unknown ", "yellow"), _text(f"{one.symbol}{where}{sites}: {one.reason}"))


def _summary(result: CheckResult, compared: CheckComparison | None) -> Text:
    kinds = Counter("waived" if f.waived else "known" if f.known else f.severity for f in result.findings)
    counts = [plural(kinds[kind], kind) for kind in _STYLES if kinds[kind] or kind == "error"]
    if compared:
        new = Counter[str](
            f.severity for f, name in compared.classes.items() if name == "new" and not (f.waived or f.known)
        )
        shown = [kind for kind in _STYLES if kinds[kind] or kind == "error"]
        counts = [
            f"{count} ({new[kind]} new)" if new[kind] or kind == "error" else count
            for count, kind in zip(counts, shown, strict=True)
        ]
    counts += [f"{kinds[kind]} {kind}" for kind in ("waived", "known") if kinds[kind]]
    counts += [plural(len(result.failed_reads), "failed read")] if result.failed_reads else []
    unknown = len({(one.dependency, one.symbol) for one in result.unknowns})
    names = f" {plural(result.names, 'name')} looked up, {unknown} unknown." if result.names else ""
    verdict = compared.verdict(result) if compared else result.verdict
    style = {"passed": "bold green", "failed": "bold red", "incomplete": "bold magenta"}[verdict]
    return Text.assemble(
        (f"check {verdict}", style), _text(f" {result.subject}: {', '.join(counts)}.{names}")
    )
