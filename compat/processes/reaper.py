"""A small process that cleans up when compat is killed outright: `python -m` this with a token and folders.

It reads `+PID` and `-PID` lines that name the live process groups, and `/NAME` lines that name what to remove
from the first folder now. Input that ends without `done` means that compat has died.
"""

import sys
import threading
from pathlib import Path

from compat.processes.trees import MARKER, end_group, end_tree
from compat.util.files import remove


def main(token: str, *folders: str) -> None:
    groups: set[int] = set()
    for line in sys.stdin:
        if line.startswith("done"):
            return
        if line.startswith("/"):
            threading.Thread(target=remove, args=[Path(folders[0], line[1:].strip())]).start()
        else:
            (groups.add if line.startswith("+") else groups.discard)(int(line[1:]))
    end_tree(f"{MARKER}{token.upper()}_")
    for group in groups:
        end_group(group)
    for folder in folders:
        remove(Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
