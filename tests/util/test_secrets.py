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
