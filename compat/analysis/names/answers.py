"""Answers questions about the names in a wheel.

Answers are cached by its hash, so a second check need not open it.
"""

from collections.abc import Collection, Iterable

from compat.analysis.code_version import code_hash
from compat.analysis.names.dotted_paths import answer
from compat.analysis.names.reader import Reader
from compat.analysis.names.release import Release
from compat.analysis.names.targets import TargetFacts
from compat.analysis.names.verdicts import Answer, ImportPath
from compat.analysis.source.layout import with_parents
from compat.cache import entries
from compat.model.targets import Target
from compat.util.files import digest

Answers = dict[Target, dict[ImportPath, Answer]]
_Stored = dict[str, dict[str, list[object]]]
"""By the targets for which they hold, the answers."""


def look_up_names(reader: Reader, targets: Iterable[Target], needs: Iterable[ImportPath]) -> Answers:
    """Tell for each target whether the wheel has each name. Targets that its code treats alike share the work."""
    key = digest(code_hash("names"), reader.wheel.key)
    stored: _Stored = entries.load_json("names", key) or {}
    wanted = {_need_key(need): need for need in needs}
    is_changed = False
    found: Answers = {}
    by_groups: dict[tuple[str, ...], dict[ImportPath, Answer]] = {}
    for target in targets:
        if (groups := _groups_of(stored, target)) not in by_groups:
            kept = {text: row for group in groups for text, row in stored[group].items()}
            if missing := sorted(need for text, need in wanted.items() if text not in kept):
                _prefetch(reader.release, missing)
                resolver = reader.resolver(target)
                # The answers for their modules come free, and an edit may well ask for one.
                missing += {ImportPath(name) for need in missing for name in with_parents(need.module)}
                new = {_need_key(need): _packed(answer(resolver, need)) for need in missing}
                stored.setdefault(" ".join(map(str, sorted(resolver.targets.members))), {}).update(new)
                kept, groups, is_changed = kept | new, _groups_of(stored, target), True
            by_groups[groups] = {need: _unpacked(kept[text]) for text, need in wanted.items()}
        found[target] = by_groups[groups]
    if is_changed:
        entries.save_json("names", key, stored)
    return found


def _groups_of(stored: _Stored, target: Target) -> tuple[str, ...]:
    return tuple(group for group in stored if str(TargetFacts.of(target)) in group.split())


def _prefetch(release: Release, needs: Collection[ImportPath]) -> None:
    named = {release.layout.find(need.module).source for need in needs if need.attributes}
    small = {release.layout.find(name).source for need in needs for name in with_parents(need.module)}
    release.fetch({*filter(None, named), *(m for m in small if m and release.members[m].size < 4096)})


def _need_key(need: ImportPath) -> str:
    return f"{need.module}:{'.'.join(need.attributes)}"


_PRESENT = Answer("present")


def _packed(found: Answer) -> list[object]:
    return [] if found == _PRESENT else list(found)


def _unpacked(row: list[object]) -> Answer:
    return Answer._make(row) if row else _PRESENT
