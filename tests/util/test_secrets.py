import io

from hypothesis import given
from hypothesis import strategies as st

from compat.index.settings import discover
from compat.processes.output import Output
from compat.util import redaction


@given(st.text("abcXYZ019%-._~@:", min_size=1, max_size=20))
def test_the_credentials_of_any_url_are_masked(password):
    text = f"fetching https://me:{password}@example.com/a?X-Amz-Signature={password} failed"
    assert redaction.redact(text) == "fetching https://****@example.com/a?X-Amz-Signature=**** failed"


def test_a_secret_that_arrives_in_two_pieces_is_masked_in_the_log(tmp_path):
    class Trickle(io.BytesIO):
        def read(self, size):
            return super().read(3)

    redaction.register("split-secret")
    output = Output(Trickle(b"one split-secret\ntwo split-secret"), tmp_path / "log")
    output.run()
    assert (tmp_path / "log").read_text() == output.tail == "one ****\ntwo ****"


def test_credentials_go_to_their_own_origin_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:p%40ssword@index.example.com/root/")
    settings = discover(tmp_path)
    assert "ssword" not in repr(settings)
    assert settings.credentials_for("https://index.example.com/files/a.whl") == ("me", "p@ssword")
    assert settings.credentials_for("http://index.example.com/root/") is None
    assert settings.credentials_for("https://index.example.com.evil.test/root/") is None


def test_no_piece_of_a_secret_survives_what_pytest_does_to_it(project):
    secrets = {
        "LONG_TOKEN": "tok_" + "Zq7Xw3Vr9Kp2Jm5Hn8Gb4Fc6Ds1" * 4,
        "ODD_PASSWORD": "q8z\\kw'vj\"xéyp2m",
        "PRIVATE_KEY": "kzqvwx jxqzpw\nvbnmqw zzkqjx "
        + " ".join(f"wq{letter}xzj" for letter in "abcdefghijklmno"),
    }
    code = """
        import json, os, pprint, textwrap, pytest
        @pytest.fixture(params=["LONG_TOKEN", "ODD_PASSWORD", "PRIVATE_KEY", "ENV_TOKEN", "SUITE_SECRET"])
        def value(request): return os.environ[request.param]
        def test_shortened(value): assert value == "another value of some length"
        def test_diff(value): assert value + "a" == value + "b"
        def test_nested(value): assert {"key": [value]} == {}
        def test_escaped(value): raise KeyError(json.dumps(value), value.encode(), repr(value))
        def test_wrapped(value):
            pprint.pprint(value)
            assert not print(textwrap.fill(value, 30)) and 0
    """
    project.suite(
        code,
        "retries: 0, env: {SUITE_SECRET: jjqzxkvw}",
        f"pass-env: [{', '.join(secrets)}]\nenv: {{ENV_TOKEN: xkqjzvwp}}",
    )
    finished = project.run(status=1, env=secrets)
    assert finished.json["cells"][0]["tests"]["failed"] == 25
    written = (project.root / ".compat").rglob("*")
    text = finished.output + "".join(path.read_text("utf-8") for path in written if path.is_file())
    values = [*secrets.values(), "jjqzxkvw", "xkqjzvwp"]
    assert [
        piece for value in values for n in range(len(value) - 5) if (piece := value[n : n + 6]) in text
    ] == []


def test_words_that_a_secret_shares_with_ordinary_text_stay():
    redaction.register("integration-password")
    text = "tests/integration/test_login.py::test_password failed: wrong password for the integration user"
    assert redaction.redact(text) == text
