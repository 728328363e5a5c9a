"""Computes a failure's signature: its type and message, without what differs between machines and runs."""

import functools
import re

from compat.evidence.results import Failure

NAMELESS_SYMBOL = "ImportError: undefined symbol"
"""Windows does not say which."""
_LONGEST = 500

# Our own words around an exception that a process printed as it died.
_WRAPPED = re.compile(
    r"The (?:command|process) exited with [^:]*: (?:E +)?(?:\w+\.)*(\w*(?:Error|Exception))\b:? ?(.*)",
    re.DOTALL,
)
# What the loaders of Linux, macOS and Windows say. Each stands for the whole message.
_LOADERS = (
    (r"undefined symbol: ([\w.$@?]*\w)", "undefined symbol: {}"),
    (r"[Ss]ymbol not found(?::| in flat namespace) (?:\(|'|<[\w-]+> )?_([\w.$]*\w)", "undefined symbol: {}"),
    (r"DLL load failed.*: The specified procedure could not be found", "undefined symbol"),
    (r"(?:^|[\s/])(?:lib)?([\w+-]+)\.so[\d.]*: cannot open shared object file", "library not found: {}"),
    (r"Library not loaded: '?(?:\S*/)?(?:lib)?([\w+-]+)[\d.]*\.dylib", "library not found: {}"),
    (r"DLL load failed.*: The specified module could not be found", "library not found"),
)
# Each system has its own number and words for these.
_SYSTEM_ERRORS = {
    "BrokenPipeError": "Broken pipe",
    "ConnectionAbortedError": "Connection aborted",
    "ConnectionRefusedError": "Connection refused",
    "ConnectionResetError": "Connection reset",
    "FileExistsError": "File exists",
    "FileNotFoundError": "No such file or directory",
    "NotADirectoryError": "Not a directory",
    "PermissionError": "Permission denied",
    "TimeoutError": "Timed out",
}
_ROOT = r"(?:[A-Za-z]:[\\/]|\\\\|~?/(?=[^\s/'\"]+/))"
_REWRITES = (
    (r"\x1b\[[0-9;]*[mK]", ""),
    # Newer Pythons say more.
    (r"(cannot import name '\w+' from '[\w.]+') \(.*", r"\1"),
    (r"[.?]? Did you (?:mean|forget)\b[^\n]*", ""),
    (r"^[\w.<>]+\.(\w+\(\) (?:got|missing|takes) )", r"\1"),
    (r" \([^()\n]*, line \d+\)$", ""),
    # What Windows calls a signal. Older evidence has only the number.
    (r"exited with status 3221225477|crashed with [\w ]+ \(0xC0000005\)", "was killed by SIGSEGV"),
    (r"exited with status 3221225501|crashed with [\w ]+ \(0xC000001D\)", "was killed by SIGILL"),
    (r"exited with status 3221226505|crashed with [\w ]+ \(0xC0000409\)", "was killed by SIGABRT"),
    (r"\[(?:Errno|WinError) -?\d+\] ", ""),
    (r"\b(?:Posix|Windows)Path\(", "Path("),
    (rf"(['\"]){_ROOT}[^'\"\n]*\1", "<path>"),
    (rf"(?:\bfile://|(?<![\w./:>)\]-])){_ROOT}[^\s'\"(),:;\]>]*(?::\d+)*", "<path>"),
    (r"(?<=\w)\\{1,2}(?=[\w-]+(?:\\|\.\w))", "/"),
    (r"\.(?:cpython-|cp)\d+t?-[\w-]+\.(?:so|pyd)\b", ".so"),
    (r"\b0x[0-9a-fA-F]{6,}\b", "<address>"),
    (r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{32,}\b", "<id>"),
    (r"\btmp(?=[a-z_]*\d)[a-z0-9_]{8}\b", "<path>"),
    (r"\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.]*", "<time>"),
    (r"(?i)\b(pid(?:\(s\))?[ =:]+|process |thread |port[ =]|id='?)\d{3,}", r"\1<n>"),
    (r"\b(localhost|\d{1,3}(?:\.\d{1,3}){3})(:|', )\d{4,5}\b", r"\1\2<n>"),
    # Measured numbers, and not versions.
    (r"(?<![\w.])(?:\d+\.\d{4,}(?:e[-+]?\d+)?|\d+(?:\.\d*)?e[-+]\d+)(?!\.?\d)", "<n>"),
    (r"(?<![\w.])\d+\.\d+(?= ?(?:m?s|seconds|[KMG]i?B)\b)", "<n>"),
    (r"\s+", " "),
)
_VAGUE = re.compile(r"(Crash|Timeout): .*|\w+|AssertionError: assert [^'\"]{0,40}")


def signature(failure: Failure) -> str:
    return _signature(failure.type, failure.message)


def short_message(failure: Failure) -> str:
    """Summarise a single failure by its own message, or for a failed import by its signature, which has no paths."""
    return signature(failure) if failure.type == "ImportError" else failure.headline


def is_vague(text: str) -> bool:
    """Whether unrelated faults often share this signature, as with `assert False` or a timeout."""
    return bool(_VAGUE.fullmatch(text))


def without_noise(text: str) -> str:
    """Replace what differs between machines and between runs: paths, addresses, times, measured numbers."""
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return text


@functools.lru_cache(maxsize=4096)
def _signature(kind: str, message: str) -> str:
    if kind in ("CommandFailed", "Crash") and (inner := _WRAPPED.fullmatch(message)):
        kind, message = inner[1], inner[2]
    if kind in ("ImportError", "OSError"):
        for pattern, words in _LOADERS:
            if found := re.search(pattern, message):
                return f"ImportError: {words.format(*found.groups())}"
    message = message.strip().replace("\r\n", "\n")
    if kind == "AssertionError":  # without pytest's explanation and the table of differences
        message = re.split(r"\n(?:\s|assert )", message)[0]
    if kind in _SYSTEM_ERRORS:
        message = re.sub(r"^\[(?:Errno|WinError) \d+\] [^:]*", _SYSTEM_ERRORS[kind], message)
    message = without_noise(message)
    return f"{kind}: {message.strip()[:_LONGEST]}" if message.strip() else kind
