"""Checks what the subject itself takes from packages that it does not declare, and that come along today."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from packaging.requirements import Requirement

from compat.check.context import CheckContext, WheelTargets
from compat.check.rules.indirect.bounds import bounded_faults, rule_of
from compat.check.rules.indirect.walk import note_failed_reads
from compat.evidence.findings import Finding
from compat.model.files import File
from compat.model.targets import Target


class UndeclaredUses:
    """Collects the targets, so that those which get the same releases are checked together."""

    def __init__(self, context: CheckContext) -> None:
        self._context = context
        self._targets: defaultdict[tuple[WheelTargets, frozenset[str]], list[Target]] = defaultdict(list)
        self._files: dict[str, File] = {}

    def add(self, selected: WheelTargets, target: Target, imported: Iterable[File]) -> None:
        """Note the installed releases that the subject imports. With `--dep`, the other families read those named."""
        declared = selected.metadata.dependencies(target)
        pins = {f"{f.name}=={f.version}": f for f in imported if f.is_wheel and f.name not in declared}
        if pins and not self._context.scope.deps:
            self._targets[selected, frozenset(pins)].append(target)
            self._files |= pins

    def findings(self) -> Iterator[Finding]:
        context = self._context
        for (selected, pins), targets in self._targets.items():
            inner = context.of_dependency(replace(selected, targets=tuple(targets)), map(Requirement, pins))
            installed = {self._files[pin].name: self._files[pin] for pin in pins}
            for found in bounded_faults(context, inner, installed):
                name = found.dependency
                yield found.model_copy(
                    update={
                        "rule": rule_of(found).id,
                        "message": f"{found.message} Another dependency installs {name}.",
                        "fix": f"{found.fix or f'Require a {name} that has it'}, or change the use.",
                        "pythons": tuple(str(target.python) for target in targets),
                    }
                )
            note_failed_reads(context, inner)
