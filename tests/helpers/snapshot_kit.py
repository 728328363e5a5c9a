"""A project whose wheel tells what its build saw."""

import json
from pathlib import Path

from git_kit import write_files

BACKEND = Path(__file__).with_name("seeing_backend.py")
MATRIX = "subject: .\nindex: {no-index: true, find-links: ../links}\n"


def seeing_project(root, settings="", requires=(), **options):
    """Write the project. `options` are those of `seeing_backend`, and `links` beside it is its index."""
    (root.parent / "links").mkdir(parents=True, exist_ok=True)
    pyproject = (
        f"[build-system]\nrequires = {json.dumps(requires)}\nbuild-backend = 'backend'\nbackend-path = ['.']\n"
        "[project]\nname = 'demo'\nversion = '1.0'\n[tool.backend]\n"
    )
    files = {
        "pyproject.toml": pyproject + "".join(f"{k} = {json.dumps(v)}\n" for k, v in options.items()),
        "backend.py": BACKEND.read_text(encoding="utf-8"),
        "demo/__init__.py": "VALUE = 0\n",
        "matrix.yaml": MATRIX + settings,
    }
    return write_files(root, files)
