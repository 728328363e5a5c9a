"""Earlier results, by evidence key, and how long cells took."""

import contextlib
import functools
import shutil
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path

from compat import __version__
from compat.cache import entries
from compat.environments.interpreters import Interpreter
from compat.evidence.results import Stage
from compat.runner.workspace import INCELL, EnvironmentSpec
from compat.util.cache_dir import cache_area
from compat.util.files import digest, sha256_of


def cell_key(recipe: EnvironmentSpec, interpreter: Interpreter) -> str:
    """What all of a cell's results depend on."""
    wheels = [wheel.sha256 for wheel in recipe.wheels]
    return digest(
        _tool(), wheels, recipe.lock.id, interpreter.executable, interpreter.build, recipe.variables, _gpus()
    )


def load(key: str, fingerprint: Callable[[str], str | None]) -> tuple[Stage, str] | None:
    """The last result under this key, with its log, if what it read is as it was."""
    stored = entries.load_json("results", key)
    if (
        stored
        and stored["read"] is not None
        and all(fingerprint(n) == was for n, was in stored["read"].items())
    ):
        return Stage.model_validate(stored["stage"]), stored["log"]
    return None


def save(key: str, stage: Stage, read: Mapping[str, str | None] | None, log: Path) -> None:
    """Failures are saved too: they are never reused, but they displace an older pass."""
    text = ""
    with contextlib.suppress(OSError):
        text = log.read_text("utf-8", "replace")
    (cache_area("results") / key).unlink(missing_ok=True)  # even if the disk is too full for the new one
    entries.save_json("results", key, {"stage": stage.model_dump(mode="json"), "read": read, "log": text})


def durations(subject: str) -> dict[str, float]:
    """Seconds by cell id, from earlier runs with this cache."""
    return dict(entries.load_json("durations", digest(subject)) or {})


def record_durations(subject: str, seconds: Mapping[str, float]) -> None:
    entries.save_json("durations", digest(subject), {**durations(subject), **seconds})


@functools.cache
def _tool() -> str:
    return digest(__version__, [sha256_of(file) for file in sorted(INCELL.glob("*.py"))])


@functools.cache
def _gpus() -> str:
    if program := shutil.which("nvidia-smi"):
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            query = [program, "--query-gpu=name,driver_version", "--format=csv,noheader"]
            return subprocess.run(query, capture_output=True, text=True, timeout=30).stdout
    return ""
