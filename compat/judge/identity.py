"""Decides whether two failures of one test are provably the same: raised in the same place, for the same cause.

This is far stricter than a signature, which groups failures so that they can be explained together.
"""

import math
import re

from compat.evidence.results import Failure
from compat.judge.signatures import is_vague, signature, without_noise

_FILE_NAME = re.compile(r"""[\\/]([\w.-]+\.[A-Za-z]\w*)(?=$|[\s'":,)\]])""")
_VARYING_NAME = re.compile(r"tmp\w{8}|[0-9a-f]{8,}|\.(cpython-|cp)\d+t?-[\w-]+")
_NUMBER = re.compile(r"(?<![\w.])\d+\.\d+(?:e[-+]?\d\d?)?(?![\w.])")
_LINE_NUMBER = re.compile(r"(?<=\.py:)\d+|(?<=, line )\d+|^\d{3}(?= )", re.MULTILINE)


def is_same_failure(one: Failure, other: Failure) -> bool:
    if signature(one) != signature(other) or one.subtest != other.subtest:
        return False
    if (one.phase and other.phase and one.phase != other.phase) or _cause(one) != _cause(other):
        return False
    if not _similar_numbers(one.message, other.message):
        return False
    if one.frames and other.frames:
        return list(map(without_noise, one.frames)) == list(map(without_noise, other.frames))
    # A crash, a build or older evidence has no frames, so its traceback or output has to show the place.
    place = _traceback(one)
    return place == _traceback(other) and (bool(place) or not is_vague(signature(one)))


def _cause(failure: Failure) -> tuple[str, list[str]]:
    """Return the whole message, with pytest's explanation, and the names of the files in it."""
    names = [_VARYING_NAME.sub("", name) for name in _FILE_NAME.findall(failure.message)]
    return without_noise(failure.message), names


def _similar_numbers(one: str, other: str) -> bool:
    """Whether the measured numbers are of one size. They vary from run to run, but 0.1 and 9999.1 are two faults."""
    ours, theirs = ([math.log10(1 + float(n)) for n in _NUMBER.findall(text)] for text in (one, other))
    return abs(max(ours, default=0) - max(theirs, default=0)) < 1


def _traceback(failure: Failure) -> str:
    return without_noise(_LINE_NUMBER.sub("", failure.detail.partition("\n--- Captured ")[0])).strip()
