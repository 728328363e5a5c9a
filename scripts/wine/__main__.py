"""Runs a Windows program under Wine, in the current folder: `python scripts/wine compat run`.

`python`, `pytest`, `compat` and `git` are on its PATH. With no program, it only sets Wine up.
"""

import argparse
import sys
from pathlib import Path

from machine import CHECKOUT, Machine

parser = argparse.ArgumentParser(prog="python scripts/wine", description=__doc__)
parser.add_argument("--folder", type=Path, default=CHECKOUT / ".nox/wine", help="where the machine is kept")
parser.add_argument("command", nargs=argparse.REMAINDER)
options = parser.parse_args()
machine = Machine(options.folder)
with machine.running():
    sys.exit(machine.run(*options.command) if options.command else 0)
