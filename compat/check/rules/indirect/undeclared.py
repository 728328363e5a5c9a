"""Checks what the subject itself takes from packages that it does not declare, and that come along today."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from packaging.requirements import Requirement

from compat.check.context import CheckContext, WheelTargets
from compat.check.rules.indirect.bounds import bounded_faults, loud, rule_of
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
        """Note the installed releases that the subject imports."""
        declared = selected.metadata.dependencies(target)
        pins = {f"{f.name}=={f.version}": f for f in imported if f.is_wheel and f.name not in declared}
        if pins:
            self._targets[selected, frozenset(pins)].append(target)
            self._files |= pins

    def findings(self) -> Iterator[Finding]:
        for (selected, pins), targets in self._targets.items():
            for found in self._faults(replace(selected, targets=tuple(targets)), pins):
                bound = found.fix.partition(", or guard")[0]
                yield found.model_copy(
                    update={
                        "rule": rule_of(found).id,
                        "message": f"{found.message} Another dependency installs {found.dependency}.",
                        "fix": f"{bound}, or change the use."
                        if bound.startswith("Require")
                        else "Change the use.",
                        "pythons": tuple(str(target.python) for target in targets),
                    }
                )

    def _faults(self, selected: WheelTargets, pins: Iterable[str]) -> list[Finding]:
        """What `--dep` names counts as declared, so `import` and `api` report it themselves if they run."""
        context = self._context
        installed = {self._files[pin].name: self._files[pin] for pin in pins}
        named = [dep for dep in context.scope.deps if dep.name in installed]
        if context.scope.deps and not named:
            return []
        inner = context.of_dependency(selected, named or map(Requirement, pins))
        if named:
            found = [one for one in loud(inner) if one.rule.partition("/")[0] not in context.options.families]
            context.log.checked |= inner.log.checked
        else:
            found = list(bounded_faults(context, inner, installed))
        note_failed_reads(context, inner)
        return found
