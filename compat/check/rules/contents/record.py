"""Checks that a wheel's RECORD lists its files, with their true sizes and hashes."""

import base64
import csv
import hashlib
import io
from collections import defaultdict
from collections.abc import Iterator

from compat.check import registry
from compat.check.context import CheckContext
from compat.evidence.findings import Finding
from compat.index.archive import Wheel
from compat.util.threads import thread_map
from compat.util.wording import listed, plural

HASHED_REMOTELY = 16 * 2**20
"""Of a remote wheel, the smallest files are hashed up to this many stored bytes. The rest go by size."""

_WORKERS = 4
_HELD = 2**20
_BATCH = 256
_ALGORITHMS = {"sha256", "sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b", "blake2s"}
_PROBLEMS = {
    "none": "RECORD is missing or does not parse",
    "unlisted": "RECORD does not list",
    "absent": "RECORD lists what the wheel does not hold:",
    "weak": "RECORD has no usable hash for",
    "changed": "RECORD has the wrong size or hash for",
}


def check(context: CheckContext) -> Iterator[Finding]:
    hashes: dict[tuple[str, str], str] = {}

    def compare(wheel: Wheel) -> dict[str, list[str]]:
        with context.recording_failed_reads():
            return _compare(wheel, hashes)
        return {}

    wheels = [selected.wheel for selected in context.wheels]
    # The first wheel goes alone: the others mostly hold the same files.
    results = [*map(compare, wheels[:1]), *thread_map(compare, wheels[1:], _WORKERS)]
    for problem, words in {**_PROBLEMS, "unhashed": ""}.items():
        where = [
            (s, found[problem])
            for s, found in zip(context.wheels, results, strict=True)
            if found.get(problem)
        ]
        if not (names := sorted({name for _, group in where for name in group})):
            continue
        targets = [target for selected, _ in where for target in selected.targets]
        which = where[0][0].wheel.file.filename if len(where) == 1 else plural(len(where), "wheel")
        skipped = problem == "unhashed"
        rule = registry.CONTENTS_RECORD_UNHASHED if skipped else registry.CONTENTS_RECORD
        yield rule.finding(
            severity="note" if skipped else "error",
            message=f"In {which}, {listed(names, 3)} agree with RECORD in size, and were not downloaded to hash."
            if skipped
            else f"In {which}, {words}{'' if problem == 'none' else ' ' + listed(names, 3)}.",
            fix="Check a downloaded wheel to hash every file."
            if skipped
            else "After changing a built wheel, pack it again with `wheel pack`, which writes RECORD anew.",
            symbols=tuple(names),
            sites=tuple(names),
            pythons=tuple(map(str, sorted({target.python for target in targets}))),
            platforms=tuple(map(str, sorted({target.platform for target in targets}))),
        )


def _compare(wheel: Wheel, hashes: dict[tuple[str, str], str]) -> dict[str, list[str]]:
    record = f"{wheel.dist_info}/RECORD"
    try:
        rows = _rows(wheel.read(record))
    except (KeyError, ValueError, csv.Error):
        return {"none": [record]}
    exempt = {record, f"{record}.jws", f"{record}.p7s"}
    found: defaultdict[str, list[str]] = defaultdict(list)
    found["unlisted"] = list(wheel.names - rows.keys() - exempt)
    found["absent"] = [name for name in rows.keys() - wheel.names if not name.endswith("/")]
    expected: dict[str, tuple[str, str]] = {}
    for name in (wheel.names & rows.keys()) - exempt:
        (algorithm, _, value), size = rows[name][0].partition("="), rows[name][1]
        if size not in ("", str(wheel.members[name].size)):
            found["changed"].append(name)
        elif algorithm not in _ALGORITHMS:
            found["weak"].append(name)
        else:
            expected[name] = algorithm, value.rstrip("=")
    keys = {name: (wheel.identity(name), algorithm) for name, (algorithm, _) in expected.items()}
    to_hash = _within_download_limit(wheel, list(expected))
    _hash(wheel, {name: keys[name] for name in to_hash if keys[name] not in hashes}, hashes)
    found["unhashed"] = list(expected.keys() - set(to_hash))
    found["changed"] += [name for name in to_hash if hashes[keys[name]] != expected[name][1]]
    return found


def _rows(content: bytes) -> dict[str, tuple[str, str]]:
    rows = filter(None, csv.reader(io.StringIO(content.decode(), newline="")))
    return {name.replace("\\", "/"): (hashed, size) for name, hashed, size in rows}


def _within_download_limit(wheel: Wheel, names: list[str]) -> list[str]:
    if wheel.file.path:
        return names
    chosen, total = [], 0
    for name in sorted(names, key=lambda name: (wheel.members[name].stored_size, name)):
        if (total := total + wheel.members[name].stored_size) <= HASHED_REMOTELY:
            chosen.append(name)
    return chosen


def _hash(wheel: Wheel, keys: dict[str, tuple[str, str]], hashes: dict[tuple[str, str], str]) -> None:
    names = sorted(keys, key=lambda name: wheel.members[name].start)
    for at in range(0, len(names), _BATCH):
        batch = names[at : at + _BATCH]
        held = wheel.read_many(name for name in batch if wheel.members[name].size <= _HELD)
        for name in batch:
            hashed = hashlib.new(keys[name][1])
            for piece in [held[name]] if name in held else wheel.stream(name):
                hashed.update(piece)
            hashes[keys[name]] = base64.urlsafe_b64encode(hashed.digest()).rstrip(b"=").decode()
