"""The plugin that `-p` names, which is how the workers of pytest-xdist come to load ours.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

from typing import Any

import pytest
from _compat_events import Events
from _compat_plugin import Recorder


def pytest_addoption(parser: Any, pluginmanager: Any) -> None:
    if pluginmanager.is_blocked("cacheprovider"):
        parser.addini("cache_dir", "compat always sets it")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    config.option.color = "no"  # the flag for it does not exist under `-p no:terminal`
    job = getattr(config, "workerinput", {}).get("compat_job")
    if job:
        config.pluginmanager.register(Recorder(job, Events(job["events"])))
