import zipfile

import pytest
from check_kit import check
from packaging_kit import make_wheel

from compat.check.rules.contents import record

RECORD = "app-1.0.dist-info/RECORD"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def repack(path, changes):
    with zipfile.ZipFile(path) as wheel:
        members = {name: wheel.read(name) for name in wheel.namelist()} | changes
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in members.items():
            if content is not None:
                wheel.writestr(name, content)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"app/data.txt": "two"}, "wrong size or hash for app/data.txt"),
        ({"app/data.txt": "three"}, "wrong size or hash for app/data.txt"),
        ({"app/data.txt": None}, "does not hold: app/data.txt"),
        ({"app/more.txt": ""}, "does not list app/more.txt"),
        ({RECORD: None}, "missing or does not parse"),
        ({RECORD: "a,b\n"}, "missing or does not parse"),
    ],
)
def test_a_record_that_disagrees(index, changes, words):
    repack(make_wheel(index.folder, "app", files={"app/__init__.py": "", "app/data.txt": "one"}), changes)
    (finding,) = check("app", "contents").findings
    assert (finding.rule, finding.severity, finding.sites) == ("contents/record", "error", tuple(changes))
    assert words in finding.message


def test_what_was_not_hashed_is_said(index, monkeypatch):
    monkeypatch.setattr(record, "HASHED_REMOTELY", 1000)
    path = make_wheel(index.folder, "app", files={"app/big": "a" * 2000})
    repack(path, {"app/big": "b" * 2000})
    assert [(f.rule, f.sites) for f in check("app", "contents").findings] == [
        ("contents/record-unhashed", ("app/big",))
    ]
    assert check(path, "contents").verdict == "failed"


def test_stray_top_level_folders_and_files(index):
    stray = [
        "tests/__init__.py",
        "sota-check/run.sh",
        "README.md",
        "setup.py",
        "app-1.0.data/purelib/docs/a.rst",
    ]
    fine = [
        "app/tests/a.py",
        "appgen/a.py",
        "app.libs/a.so.1",
        "app.pth",
        "_app.abi3.so",
        "app_tests/a.py",
        "six.py",
    ]
    make_wheel(index.folder, "app", files=dict.fromkeys([*stray, *fine, "app-1.0.data/scripts/run"], ""))
    (finding,) = check("app", "contents").findings
    assert (finding.rule, finding.severity, finding.sites) == (
        "contents/stray",
        "warning",
        tuple(sorted(stray)),
    )
    assert finding.symbols == ("README.md", "docs", "setup", "sota-check", "tests")
