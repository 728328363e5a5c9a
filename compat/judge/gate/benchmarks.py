"""The claim about benchmarks, when the policy asks for one."""

import shlex
from collections.abc import Iterator

from compat.evidence.benchmarks import Comparison
from compat.judge.benchmarks import judge
from compat.judge.gate.claims import Claim
from compat.judge.gate.inputs import MORE_EVIDENCE, GateInputs
from compat.util.wording import first_few

_NONE = "None of these wheels was compared with an earlier one on all benchmarks."


def benchmarks(case: GateInputs) -> Iterator[Claim]:
    """By the policy and the smallest effect of today, whatever they were when the benchmarks ran."""
    settings = case.settings
    if settings.policy.slowdown == "report":
        return
    claim = Claim(id="benchmarks", claim="No benchmark became slower")
    today: dict[str, object] = {"slowdown": settings.policy.slowdown}
    today |= {"min_effect": settings.benchmarks.min_effect} if settings.benchmarks else {}
    judged = [judge(one.model_copy(update=today)) for one in _newest(case)]
    if faults := [fault for one in judged for fault in one.faults]:
        slower = first_few(row.name for one in judged for row in one.rows if row.verdict == "slower")
        reason = " ".join(faults) + f" Slower: {slower}." * bool(slower)
        yield claim.being("refuted", reason, fix="Fix it, or waive this claim under policy.waive.")
    elif doubts := [doubt for one in judged for doubt in one.doubts] or [_NONE] * (not judged):
        yield claim.being("unproven", " ".join(doubts), command=_command(case))
    else:
        rows = [row for one in judged for row in one.rows]
        undecided = sum(row.verdict == "inconclusive" for row in rows)
        bases = first_few(one.comparison.base.label for one in judged)
        yield claim.being(
            "proven", f"{len(rows):,} were compared with {bases}, {undecided:,} inconclusively."
        )


def _newest(case: GateInputs) -> list[Comparison]:
    """For each cell and base, the last whole comparison of one of these wheels with another wheel."""
    fitting = [
        (one.finished, one)
        for one in case.comparisons
        if one.finished and not one.narrowed and one.base.cell == one.subject.cell
        if one.subject.wheel and one.subject.wheel in case.hashes and one.base.wheel not in case.hashes
    ]
    fitting.sort(key=lambda pair: pair[0])
    return list({(one.subject.cell, one.base.wheel): one for _, one in fitting}.values())


def _command(case: GateInputs) -> str:
    first, folder = case.dist.wheels[0], case.dist.folder
    words = ["compat", "bench", *case.options, "--base", f"{first.name}<{first.version.public}"]
    words += ["--subject", folder.as_posix() + "/" * (len(folder.parts) < 2)]
    return shlex.join([*words, "--out", f"{MORE_EVIDENCE}/bench"])
