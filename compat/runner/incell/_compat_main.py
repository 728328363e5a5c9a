"""What a cell's process does: the probe, a pytest suite, or one after the other."""

from __future__ import annotations

import faulthandler
import json
import sys

import _compat_site


def main() -> int:
    with open(sys.argv[1], encoding="utf-8") as file:
        job = json.load(file)
    faulthandler.enable()
    if sys.platform == "win32":  # which has no signal to ask for the stacks
        faulthandler.dump_traceback_later(max(0.1, job["timeout"] - 1), file=_compat_site.stacks)
    if job["probe"]:
        import _compat_probe

        if not _compat_probe.run(job["probe"], keep_clean=bool(job["pytest"])):
            return 0
    if not job["pytest"]:
        return 0
    import pytest
    from _compat_plugin import Recorder

    sys.argv[:] = ["pytest", *job["pytest"]["arguments"]]
    return int(pytest.main(sys.argv[1:], plugins=[Recorder(job["pytest"])]))
