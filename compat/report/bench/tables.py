"""What every form of the report says: one table for each device, and the sentences around them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from compat.evidence.benchmarks import WHOLE_SUITE, Comparison, Times
from compat.judge.benchmark_statistics import ALPHA
from compat.judge.benchmarks import (
    GAP_KINDS,
    ROW_VERDICTS,
    ComparedBenchmark,
    Judgement,
    RowVerdict,
    UncomparedBenchmark,
)
from compat.util import text
from compat.util.wording import format_duration, plural

HEADINGS = ("name", "max", "mean", "ops", "base ops", "change", "interval", "verdict")
WEAK = (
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
    """Without the file, where that is still unique."""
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
    named = f" ({base.spec})" * (base.label == subject.label)
    return f"{subject.label} against {base.label}{named}" + f" in {subject.cell}" * bool(subject.cell)


def differences(comparison: Comparison) -> str:
    pairs = comparison.differences.items()
    listed = ", ".join(f"{name} {old or 'none'} -> {new or 'none'}" for name, (old, new) in pairs)
    if listed:
        return f"Also different, base -> subject: {listed}."
    return "Every other package is the same on both sides." * (comparison.method == "interleaved")


def method(comparison: Comparison) -> str:
    sentences = [
        f"Change is in time for one call, and counts from {comparison.min_effect * 100:g}%.",
        f"The intervals hold all at once with {1 - ALPHA:.0%} confidence.",
    ]
    if comparison.method == "files":
        return sentences[0]
    sentences.append(f"{plural(comparison.rounds, 'round')} took {format_duration(comparison.seconds)}.")
    if comparison.load and comparison.load > _BUSY:
        sentences.append(f"The machine was busy, with a load of {comparison.load:.1f} for each core.")
    sentences += ["Only the benchmarks that -k picked were run."] * comparison.narrowed
    return " ".join(sentences)


def gaps(judgement: Judgement) -> Iterator[tuple[str, list[str]]]:
    """A heading for each kind and reason, and the benchmarks under it."""
    groups: dict[tuple[str, str], list[str]] = {}
    for gap in sorted(judgement.gaps, key=lambda gap: (GAP_KINDS.index(gap.kind), not gap.new)):
        groups.setdefault((gap.kind, text.one_line(gap.reason)), []).append(_gap(gap))
    for (kind, reason), names in groups.items():
        joint = " " if kind == "failed" else ": " if kind == "skipped" else ", "
        yield f"{len(names):,} {kind}{joint * bool(reason)}{reason}", names


def _gap(gap: UncomparedBenchmark) -> str:
    benchmark = gap.benchmark
    timed = [side for side in (benchmark.subject, benchmark.base) if isinstance(side, Times)]
    name = "(the whole suite)" if benchmark.name == WHOLE_SUITE else text.one_line(benchmark.name)
    return name + (f" ({_seconds(timed[0].mean)})" if timed and gap.kind != "failed" else "")
