"""Runs the static check in this process, on wheels in a loopback index."""

from compat.check.options import CheckOptions
from compat.check.run import run_check
from compat.config.load import load_config
from compat.index.client import Index
from compat.model.targets import Platform, Python
from compat.wheels.loader import PackageLoader


def check(subject, only, *, python=(), os=(), tested=None, config=None, **options):
    loaded = load_config(config, subject=str(subject))
    index = Index(loaded.index_settings(), refresh=True)
    loader = PackageLoader(index, loaded)
    found = loader.load(loaded.settings.subject)
    asked = CheckOptions(
        families=tuple(only.split(",")),
        pythons=tuple(map(Python.parse, python)),
        platforms=tuple(map(Platform.parse, os)),
        **options,
    )
    return run_check(index, found, loader.wheels(found), config=loaded, tested=tested, options=asked)


def loud(result):
    return [finding for finding in result.findings if finding.severity != "note"]
