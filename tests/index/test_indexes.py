"""An index that fails gives an error, never an impossible cell, and credentials stay secret."""

import pytest
from packaging_kit import make_wheel

SECRET = "s3cr3t-p4ssw0rd"
QUICK = {"UV_HTTP_TIMEOUT": "1", "UV_HTTP_RETRIES": "0"}


@pytest.fixture
def served(project, index):
    make_wheel(index.folder, "dep", "1.0")
    project.subject(requires=["dep"])
    project.write({"matrix.yaml": "subject: dist"})
    return project


@pytest.mark.parametrize("fault", [401, 403, 429, 500, "truncate", "stall"])
def test_a_failing_page(served, index, fault):
    index.fault = lambda path: fault
    (cell,) = served.plan(status=3, env=QUICK).json["cells"]
    assert cell["status"] == "error"
    assert "127.0.0.1" in cell["reason"]


@pytest.mark.parametrize("fault", [500, "truncate"])
def test_a_failing_download_spoils_no_later_run(served, index, fault):
    served.plan(status=0)
    index.fault = lambda path: fault if path.endswith(".whl") else None
    (cell,) = served.run(status=3, env=QUICK).json["cells"]
    assert "Could not install dep-1.0" in cell["reason"]
    index.fault = lambda path: None
    served.run(status=0)


def test_a_passing_fault_is_retried(served, index):
    answers = iter([429, 500])
    index.fault = lambda path: next(answers, None)
    served.matrix("matrix: {deps: {dep: latest}}")
    served.plan(status=0)


def test_a_wrong_hash(served, index):
    served.plan(status=0)
    make_wheel(index.folder, "dep", "1.0", {"dep/__init__.py": "__version__ = '6.6'\n"})
    (cell,) = served.run(status=3).json["cells"]
    assert "mismatch" in cell["reason"].lower()


def test_a_wrong_hash_of_the_subject(served, index):
    wheel = make_wheel(index.folder, "remote", "1.0")
    index.details[wheel.name] = {"hashes": {"sha256": "0" * 64}}
    assert "mismatch" in served.run("--subject", "remote==1.0", status=3).output.lower()


def test_as_of_ignores_later_uploads_and_needs_dates(served, index):
    later = make_wheel(index.folder, "dep", "2.0")
    index.details[later.name] = {"upload-time": "2024-06-02T00:00:01Z"}
    served.matrix(index="as-of: 2024-06-01")
    assert served.plan(status=0).json["cells"][0]["packages"]["dep"] == "1.0"
    index.details = {path.name: {"upload-time": None} for path in index.folder.iterdir()}
    assert "no upload dates" in served.plan("--refresh", status=3).json["cells"][0]["reason"]


def test_a_fixed_lock_needs_no_index(served, index):
    served.matrix(index="as-of: 2024-06-01")
    served.run(status=0)
    index.fault = lambda path: 500
    served.run("--rerun", status=0)
    served.plan("--refresh", status=3, env=QUICK)


@pytest.mark.parametrize("way", ["pip.conf", "uv.toml", "named", "netrc"])
def test_credentials_are_honoured_and_never_stored(served, index, tmp_path, monkeypatch, way):
    index.login = f"me:{SECRET}"
    url = index.url.replace("://", f"://me:{SECRET}@")
    settings = tmp_path / "settings"
    text, env = {
        "pip.conf": (f"[global]\nindex-url = {url}", {"PIP_CONFIG_FILE": str(settings)}),
        "uv.toml": (f"[[index]]\nurl = '{url}'\ndefault = true", {"UV_CONFIG_FILE": str(settings)}),
        "named": (
            "",
            {
                "UV_DEFAULT_INDEX": f"ours={index.url}",
                "UV_INDEX_OURS_USERNAME": "me",
                "UV_INDEX_OURS_PASSWORD": SECRET,
            },
        ),
        "netrc": (
            f"machine 127.0.0.1 login me password {SECRET}",
            {"NETRC": str(settings), "PIP_INDEX_URL": index.url},
        ),
    }[way]
    settings.write_text(text)
    monkeypatch.delenv("PIP_INDEX_URL")
    served.write({"show.py": "import os; print(os.environ); raise SystemExit(os.environ['MY_TOKEN'])"})
    served.write({"matrix.yaml": "subject: dist\npass-env: MY_TOKEN\nsuites: {show: {run: python show.py}}"})
    finished = served.run(status=1, env={**env, "MY_TOKEN": "other-" + SECRET[::-1]})
    assert finished.json["cells"][0]["packages"]["dep"] == "1.0"
    stored = [
        path for root in (served.root, tmp_path / "cache") for path in root.rglob("*") if path.is_file()
    ]
    for secret in (SECRET, SECRET[::-1]):
        assert secret not in finished.output
        assert [path for path in stored if secret.encode() in path.read_bytes()] == []
