"""What the tests of the `contents` family share."""

from check_kit import loud
from usage_kit import App

START = "import os, pkgutil\nfrom importlib import resources\nfrom pathlib import Path\nHERE = Path(__file__).parent\n"
UNDECLARED = "contents/undeclared-import"
COMMANDS = "app-1.0.dist-info/entry_points.txt"


def found(tmp_path, files, **more):
    more.setdefault("requires", ())
    return [(f.severity, f.rule, *f.symbols) for f in loud(App(tmp_path).check("contents", files, **more))]
