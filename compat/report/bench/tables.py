"""The content that all benchmark reports share: one table for each device, and the sentences around them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from compat.evidence.benchmarks import WHOLE_SUITE, Comparison, Times
from compat.judge.benchmark_statistics import ALPHA
from compat.judge.benchmarks import (
    ROW_VERDICTS,
    UNCOMPARED_KINDS,
    ComparedBenchmark,
    Judgement,
    RowVerdict,
    UncomparedBenchmark,
)
from compat.util import text
from compat.util.wording import format_duration, plural

HEADINGS = ("name", "max", "mean", "ops", "base ops", "change", "interval", "verdict")
SINGLE_RUN_WARNING = (
    "Weaker evidence: each side is one saved run, so a change in the machine between the two cannot be told "
    "from a change in the code."
)
_TOTALS: dict[RowVerdict, str] = {
    "faster": "improved",
    "slower": "worsened",
    "same": "same",
    "inconclusive": "inconclusive",
}
_BUSY = 1.0
_WIDEST = 100


@dataclass(frozen=True, kw_only=True)
class TableRow:
    row: ComparedBenchmark
    cells: tuple[str, ...]
    """One for each heading."""


@dataclass(frozen=True, kw_only=True)
class DeviceTable:
    device: str
    lines: tuple[TableRow, ...]
    """What needs a look comes first."""

    @property
    def totals(self) -> str:
        seen = Counter(line.row.verdict for line in self.lines)
        counts = ", ".join(f"{seen[verdict]:,} {word}" for verdict, word in _TOTALS.items())
        return f"{plural(len(self.lines), 'benchmark')}: {counts}"


def tables(judgement: Judgement) -> list[DeviceTable]:
    short = _short_names([row.name for row in judgement.rows])
    by_device: dict[str, list[TableRow]] = {}
    for row in sorted(judgement.rows, key=_urgency):
        by_device.setdefault(row.device, []).append(TableRow(row=row, cells=_cells(short[row.name], row)))
    return [DeviceTable(device=device, lines=tuple(by_device[device])) for device in sorted(by_device)]


def _urgency(row: ComparedBenchmark) -> tuple[int, float]:
    size = max(row.estimate.ratio, 1 / row.estimate.ratio) if row.verdict in ("faster", "slower") else 0
    return ROW_VERDICTS.index(row.verdict), -size


def _short_names(names: Sequence[str]) -> dict[str, str]:
    """Drop the file from each name that is still unique without it."""
    short = {name: name.partition("::")[2] or name for name in names}
    seen = Counter(short.values())
    return {name: short[name] if seen[short[name]] == 1 else name for name in names}


def _cells(name: str, row: ComparedBenchmark) -> tuple[str, ...]:
    interval = row.estimate.interval
    shown = text.one_line(name).lstrip(": ")  # a CI would take a line that starts with :: for a command
    return (
        *(shown, _seconds(row.subject.max), _seconds(row.subject.mean)),
        *(_ops(row.subject), _ops(row.base), change(row.estimate.ratio)),
        " to ".join(map(change, interval))
        if interval and interval[1] < _WIDEST * interval[0]
        else "too wide",
        row.verdict,
    )


def change(ratio: float) -> str:
    """Format a ratio as a change, such as `+5.0%` or `12x`."""
    return f"{ratio - 1:+.1%}" if ratio < 10 else f"{ratio:.3g}x"


def _seconds(seconds: float) -> str:
    units = (("s", 1.0), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9))
    unit, size = next((pair for pair in units if seconds >= pair[1]), units[-1])
    return f"{_figure(seconds / size)} {unit}"


def _ops(times: Times) -> str:
    return _figure(1 / times.mean)


def _figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 99.95 else f"{number:#.3g}"


def title(comparison: Comparison) -> str:
    base, subject = comparison.base, comparison.subject
    if base.cell != subject.cell:
        return f"{subject.label} in {subject.cell} against {base.label} in {base.cell}"
    named = f" ({base.spec})" if base.label == subject.label else ""
    where = f" in {subject.cell}" if subject.cell else ""
    return f"{subject.label} against {base.label}{named}{where}"


def differences(comparison: Comparison) -> str:
    """Say which other packages differ between the two sides."""
    pairs = comparison.differences.items()
    listed = ", ".join(f"{name} {old or 'none'} -> {new or 'none'}" for name, (old, new) in pairs)
    if listed:
        return f"Also different, base -> subject: {listed}."
    return "Every other package is the same on both sides." if comparison.method == "interleaved" else ""


def method(comparison: Comparison) -> str:
    """Say how the comparison was measured."""
    sentences = [
        f"Change is in time for one call, and counts from {comparison.min_effect * 100:g}%.",
        f"The intervals hold all at once with {1 - ALPHA:.0%} confidence.",
    ]
    if comparison.method == "files":
        return sentences[0]
    sentences.append(f"{plural(comparison.rounds, 'round')} took {format_duration(comparison.seconds)}.")
    if comparison.load and comparison.load > _BUSY:
        sentences.append(f"The machine was busy, with a load of {comparison.load:.1f} for each core.")
    if comparison.narrowed:
        sentences.append("Only the benchmarks that -k picked were run.")
    return " ".join(sentences)


def uncompared(judgement: Judgement) -> Iterator[tuple[str, list[str]]]:
    """Group the benchmarks that were not compared, under a heading for each kind and reason."""
    groups: dict[tuple[str, str], list[str]] = {}
    for entry in sorted(
        judgement.uncompared, key=lambda entry: (UNCOMPARED_KINDS.index(entry.kind), not entry.new)
    ):
        groups.setdefault((entry.kind, text.one_line(entry.reason)), []).append(_uncompared_entry(entry))
    for (kind, reason), names in groups.items():
        joint = " " if kind == "failed" else ": " if kind == "skipped" else ", "
        count = f"{len(names):,} {kind}"
        yield f"{count}{joint}{reason}" if reason else count, names


def _uncompared_entry(entry: UncomparedBenchmark) -> str:
    benchmark = entry.benchmark
    timed = [side for side in (benchmark.subject, benchmark.base) if isinstance(side, Times)]
    name = "(the whole suite)" if benchmark.name == WHOLE_SUITE else text.one_line(benchmark.name)
    return name + (f" ({_seconds(timed[0].mean)})" if timed and entry.kind != "failed" else "")
