"""The claim about benchmarks, when the policy asks for one."""

from collections.abc import Iterator

from compat.evidence.benchmarks import Comparison
from compat.judge.benchmarks import judge
from compat.judge.gate.claims import Claim
from compat.judge.gate.inputs import MORE_EVIDENCE, GateInputs
from compat.util.text import command_line
from compat.util.wording import first_few

_NO_COMPARISON = "None of these wheels was compared with an earlier one on all benchmarks."


def benchmarks(inputs: GateInputs) -> Iterator[Claim]:
    """Judge the claim that no benchmark became slower.

    It applies today's policy and `min-effect`, whatever they were when the benchmarks ran.
    """
    settings = inputs.settings
    if settings.policy.slowdown == "report":
        return
    claim = Claim(id="benchmarks", claim="No benchmark became slower")
    today: dict[str, object] = {"slowdown": settings.policy.slowdown}
    today |= {"min_effect": settings.benchmarks.min_effect} if settings.benchmarks else {}
    judged = [judge(one.model_copy(update=today)) for one in _newest(inputs)]
    if failure_reasons := [reason for one in judged for reason in one.failure_reasons]:
        slower = first_few(row.name for one in judged for row in one.rows if row.verdict == "slower")
        reason = " ".join([*failure_reasons, f"Slower: {slower}."] if slower else failure_reasons)
        yield claim.with_status("refuted", reason, fix="Fix it, or waive this claim under policy.waive.")
    elif not judged:
        yield claim.with_status("unproven", _NO_COMPARISON, command=_command(inputs))
    elif incomplete_reasons := [reason for one in judged for reason in one.incomplete_reasons]:
        yield claim.with_status("unproven", " ".join(incomplete_reasons), command=_command(inputs))
    else:
        rows = [row for one in judged for row in one.rows]
        undecided = sum(row.verdict == "inconclusive" for row in rows)
        bases = first_few(one.comparison.base.label for one in judged)
        yield claim.with_status(
            "proven", f"{len(rows):,} were compared with {bases}, {undecided:,} inconclusively."
        )


def _newest(inputs: GateInputs) -> list[Comparison]:
    """Select, for each cell and base, the last full comparison of one of these wheels with another wheel."""
    fitting = [
        (one.finished, one)
        for one in inputs.comparisons
        if one.finished and not one.narrowed and one.base.cell == one.subject.cell
        if one.subject.wheel and one.subject.wheel in inputs.hashes and one.base.wheel not in inputs.hashes
    ]
    fitting.sort(key=lambda pair: pair[0])
    return list({(one.subject.cell, one.base.wheel): one for _, one in fitting}.values())


def _command(inputs: GateInputs) -> str:
    first, folder = inputs.dist.wheels[0], inputs.dist.folder
    words = ["compat", "bench", *inputs.options, "--base", f"{first.name}<{first.version.public}"]
    words += ["--subject", f"{folder.as_posix()}/" if len(folder.parts) < 2 else folder.as_posix()]
    return command_line([*words, "--out", f"{MORE_EVIDENCE}/bench"])
