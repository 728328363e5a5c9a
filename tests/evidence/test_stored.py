"""What earlier releases stored still opens whole. The samples in `tests/stored` are never edited.

Each is the plan, evidence and benchmark result of one small real run, without logs and with its paths below /demo.
"""

import json
from pathlib import Path

import pytest

from compat.evidence import store
from compat.evidence.base import FORMAT
from compat.evidence.benchmarks import Comparison
from compat.evidence.plans import Plan
from compat.evidence.results import CellResult, Run

STORED = Path(__file__).parents[1] / "stored"
KINDS = {"plan": Plan, "run": Run, "cell": CellResult, "bench": Comparison}
every_format = pytest.mark.parametrize(
    "sample", [STORED / str(n) for n in range(1, FORMAT + 1)], ids=lambda p: p.name
)


def leaves(value, at=()):
    if not isinstance(value, dict | list):
        return {at: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {path: leaf for key, part in parts for path, leaf in leaves(part, (*at, key)).items()}


@every_format
def test_no_stored_value_is_lost(sample):
    files = list(sample.rglob("*.json"))
    assert {file.stem for file in files} == KINDS.keys()
    for file in files:
        stored = json.loads(file.read_bytes())
        del stored["schema"]
        opened = store.read_record(file, KINDS[file.stem]).model_dump(mode="json")
        assert leaves(stored).items() <= leaves(opened).items()


@every_format
@pytest.mark.parametrize("folder", ["plan", "evidence"])
def test_locks_keep_their_ids(sample, folder):
    cells = store.read_record(sample / "plan/plan.json", Plan).cells
    assert [store.read_lock(sample / folder, cell.lock).versions["dep"] for cell in cells] == ["1.0", "2.0"]


@every_format
def test_the_report_says_what_it_said(sample, compat):
    report = compat("report", sample / "evidence", sample / "bench", "--json", status=1).json
    assert [(cell["status"], cell["tests"]["passed"]) for cell in report["cells"]] == [
        ("failed", 1),
        ("passed", 2),
    ]
    assert [cause["when"] for cause in report["causes"]] == ["dep<2.0"]
    assert (report["findings"][0]["rule"], report["findings"][0]["releases"]) == (
        "import/missing-name",
        ["1.0"],
    )
    assert [row["verdict"] for row in report["comparisons"][0]["benchmarks"]] == ["same"]
