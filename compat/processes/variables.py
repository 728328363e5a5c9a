"""Selects the environment variables that reach builds and cells. No others are passed on."""

import fnmatch
import os
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from compat.processes.trees import MARKER
from compat.util import redaction

SYSTEM = (
    *("PATH", "HOME", "USER", "LOGNAME", "LANG", "LANGUAGE", "LC_*", "TZ", "CI"),
    *("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "USERPROFILE", "USERNAME", "APPDATA"),
    *("LOCALAPPDATA", "PROGRAMDATA", "PROGRAMFILES*", "PROCESSOR_ARCHITECTURE", "NUMBER_OF_PROCESSORS"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *(
        "LD_LIBRARY_PATH",
        "DYLD_*LIBRARY_PATH",
        "CUDA_VISIBLE_DEVICES",
        "CUDA_HOME",
        "CUDA_PATH",
        "OPENBLAS_CORETYPE",
        "OPENBLAS_L2_SIZE",
    ),
)
TOOLCHAIN = (
    *("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "PKG_CONFIG_PATH", "TORCH_CUDA_ARCH_LIST"),
    *("ARCHFLAGS", "SDKROOT", "MACOSX_DEPLOYMENT_TARGET", "INCLUDE", "LIB", "LIBPATH", "DISTUTILS_USE_SDK"),
    *("DEVELOPER_DIR", "CARGO_HOME", "RUSTUP_HOME", "RUSTFLAGS", "SOURCE_DATE_EPOCH", "AUDITWHEEL_*"),
)
_SECRET = re.compile(r"TOKEN(?!I[SZ])|SECRET|PASSW|CREDENTIAL|(API|ACCESS|PRIVATE)_?KEY", re.IGNORECASE)


def inherited(patterns: Iterable[str] = ()) -> dict[str, str]:
    """Select the variables to pass on: those in `SYSTEM`, and those that match the patterns."""
    wanted = re.compile("|".join(map(fnmatch.translate, [*SYSTEM, *patterns])), re.IGNORECASE)
    variables = {name: value for name, value in os.environ.items() if wanted.match(name)}
    register_secrets(variables)
    if (
        sys.prefix != sys.base_prefix
    ):  # a program in our own virtual environment must not stand in for a cell's
        ours = Path(sys.executable).parent
        folders = variables.get("PATH", os.defpath).split(os.pathsep)
        variables["PATH"] = os.pathsep.join(folder for folder in folders if Path(folder) != ours)
    return variables


def register_secrets(variables: Mapping[str, str]) -> None:
    """Have the values masked whose names suggest a secret."""
    for name, value in variables.items():
        if _SECRET.search(name):
            redaction.register(value)


def outer_markers() -> dict[str, str]:
    """Return the marker variables by which a parent compat process finds our children."""
    return {name: value for name, value in os.environ.items() if name.startswith(MARKER)}


def temporary(folder: Path) -> dict[str, str]:
    """Return the variables that make this folder the temporary one."""
    return dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(folder))
