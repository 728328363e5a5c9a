"""Runs compat on Linux from a test that runs under Wine."""

import ctypes
import json
import os
import shlex
import subprocess
import uuid

import pytest
from project_kit import wait_for

under_wine = pytest.mark.skipif(
    "LINUX_PYTHON" not in os.environ, reason="needs both systems: `nox -s windows`"
)


def linux_path(path):
    convert = ctypes.CDLL("kernel32").wine_get_unix_file_name
    convert.restype = ctypes.c_char_p
    return os.fsdecode(convert(str(path)))


class Linux:
    """The machine under Wine, with a cache of its own in `folder`."""

    def __init__(self, folder):
        folder.mkdir()
        self._folder = folder

    def python(self, *arguments, cwd, status=0):
        """Run its Python and return the output. Wine starts a Linux program, but cannot wait for one."""
        work = self._folder / uuid.uuid4().hex
        work.mkdir()
        settings = [
            "PIP_NO_INDEX=1",
            "UV_PYTHON_DOWNLOADS=never",
            f"COMPAT_CACHE_DIR={linux_path(self._folder)}",
        ]
        words = [
            "env",
            "-i",
            "PATH=/usr/bin:/bin",
            *settings,
            os.environ["LINUX_PYTHON"],
            *map(str, arguments),
        ]
        run = f"cd {shlex.quote(linux_path(cwd))} && {shlex.join(words)}"
        script = f"cd {shlex.quote(linux_path(work))}; ({run}) >out 2>err </dev/null; echo $? >s; mv s status"
        (work / "script").write_bytes(script.encode())
        subprocess.run(["start", "/unix", "/bin/sh", linux_path(work / "script")], check=True)
        wait_for((work / "status").exists, 120)
        out, err, ended = ((work / name).read_text("utf-8") for name in ("out", "err", "status"))
        assert int(ended) == status, out + err
        return out

    def compat(self, *arguments, **options):
        return json.loads(self.python("-m", "compat", *arguments, "--json", **options))
