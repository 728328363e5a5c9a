"""Ends whole process trees, including members that left their group or lost their parent."""

import contextlib
import os
import signal
import subprocess
import sys
from typing import Any

MARKER = "COMPAT_TREE_"
"""Starts the name of a variable that every member of a tree inherits."""
OWN_GROUP: dict[str, Any] = {"start_new_session": True}
"""The options of `Popen` that keep the terminal's Ctrl-C from a child, so that compat decides how it ends."""
if sys.platform == "win32":
    OWN_GROUP = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}


def end_group(pid: int) -> None:
    """Kill a process group. Does nothing on Windows."""
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def end_tree(marker: str) -> None:
    """Kill every process with a variable whose name starts with the marker, and its descendants."""
    import psutil

    for _ in range(5):  # a member may fork while we look
        members: set[psutil.Process] = set()
        for process in psutil.process_iter():
            # On macOS, psutil 7.2 raises SystemError for some processes that it may not read.
            with contextlib.suppress(psutil.Error, OSError, SystemError):
                if any(name.startswith(marker) for name in process.environ()):
                    members.update([process, *process.children(recursive=True)])
        if not members:
            return
        for process in members:
            with contextlib.suppress(psutil.Error):
                process.kill()
