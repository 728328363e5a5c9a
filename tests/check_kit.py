"""Runs the static check in this process, on wheels in a loopback index."""

from compat.audit.check import audit
from compat.audit.options import Options
from compat.config.load import load_config
from compat.index.client import Index
from compat.targets import Platform, Python
from compat.wheels.workshop import Workshop


def check(subject, only, *, python=(), os=(), tested=None, config=None, **options):
    loaded = load_config(config, subject=str(subject))
    index = Index(loaded.index_settings(), refresh=True)
    workshop = Workshop(index, loaded)
    found = workshop.load(loaded.settings.subject)
    asked = Options(
        families=tuple(only.split(",")),
        pythons=tuple(map(Python.parse, python)),
        platforms=tuple(map(Platform.parse, os)),
        **options,
    )
    return audit(index, found, workshop.wheels(found), config=loaded, tested=tested, options=asked)


def loud(result):
    return [finding for finding in result.findings if finding.severity != "note"]
