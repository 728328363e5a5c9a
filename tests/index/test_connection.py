"""Whatever lets pip or uv reach an index lets compat reach it."""

import os
import shutil
import subprocess
import sys

import pytest
from loopback import LoopbackIndex
from packaging_kit import make_wheel

from compat.index.client import Index
from compat.index.settings import discover
from compat.locks.resolver import resolve
from compat.model.targets import Platform, Python, Target
from compat.util.errors import IndexFailure

HERE = Target(Python(sys.version_info.minor), Platform.current())
CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def locked(folder):
    """Resolving has both uv and our own client read the index."""
    return resolve(Index(discover(folder)), HERE, ["dep"]).versions


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    """A folder with `trusted/ca.crt`, and `server.pem`, which it signed for 127.0.0.1."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    folder = tmp_path_factory.mktemp("authority")
    (folder / "trusted").mkdir()
    new = f"openssl req -config {os.devnull} -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    for words in (
        "-subj /CN=authority -keyout ca.key -out trusted/ca.crt -addext keyUsage=critical,keyCertSign"
        " -addext basicConstraints=critical,CA:TRUE",
        "-subj /CN=server -keyout server.key -out server.crt -CA trusted/ca.crt -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{new} {words}".split(), cwd=folder, check=True, capture_output=True)
    (folder / "server.pem").write_text(
        (folder / "server.key").read_text() + (folder / "server.crt").read_text()
    )
    return folder


@pytest.fixture
def secure(authority, tmp_path, monkeypatch):
    server = LoopbackIndex(tmp_path / "secure", certificate=authority / "server.pem")
    make_wheel(server.folder, "dep")
    for name in (*CERTIFICATES, "PIP_NO_INDEX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_INDEX_URL", server.url)
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    yield server
    server.close()


@pytest.mark.parametrize("name", [*CERTIFICATES, "PIP_CERT"])
def test_each_way_to_name_a_certificate(secure, authority, tmp_path, monkeypatch, name):
    monkeypatch.setenv(name, str(authority / ("trusted" if name.endswith("DIR") else "trusted/ca.crt")))
    assert locked(tmp_path) == {"dep": "1.0"}


def test_one_tools_certificates_do_not_hide_the_others(secure, authority, tmp_path, monkeypatch):
    import certifi

    monkeypatch.setenv("SSL_CERT_FILE", certifi.where())
    monkeypatch.setenv("PIP_CERT", str(authority / "trusted/ca.crt"))
    assert locked(tmp_path) == {"dep": "1.0"}


@pytest.mark.parametrize("form", ["{origin}", "{origin}/simple/", "127.0.0.1", "https://127.0.0.1"])
def test_an_insecure_host(secure, tmp_path, monkeypatch, form):
    monkeypatch.setenv("UV_INSECURE_HOST", form.format(origin=secure.origin))
    assert locked(tmp_path) == {"dep": "1.0"}


def test_trust_in_another_port_is_no_trust(secure, tmp_path, monkeypatch):
    monkeypatch.setenv("UV_INSECURE_HOST", "https://127.0.0.1:1")
    with pytest.raises(IndexFailure, match="not trusted"):
        Index(discover(tmp_path)).files("dep")


@pytest.mark.parametrize("way", ["pip", "uv"])
def test_a_proxy(index, tmp_path, monkeypatch, way):
    """The index itself fails every request, so whatever is locked came through the proxy."""
    index.fault = lambda path: 404
    proxy = LoopbackIndex(tmp_path / "proxy")
    make_wheel(proxy.folder, "dep")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "uv.toml").write_text(f"http-proxy = '{proxy.origin}'")
    variable = {"pip": ("PIP_PROXY", proxy.origin), "uv": ("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))}[way]
    monkeypatch.setenv(*variable)
    assert locked(tmp_path) == {"dep": "1.0"}
    assert index.requests == []
    proxy.close()


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for keyring is a script")
@pytest.mark.parametrize("user", ["me@", ""])
@pytest.mark.parametrize("service", ["{url}", "{origin}/simple", "{host}"])
def test_a_keyring(index, tmp_path, monkeypatch, service, user):
    make_wheel(index.folder, "dep")
    index.login = "me:from-the-keyring"
    service = service.format(url=index.url, origin=index.origin, host=index.origin.removeprefix("http://"))
    (program := tmp_path / "bin" / "keyring").parent.mkdir()
    program.write_text(
        f"""#!/bin/sh
        case "$*" in
          "get {service} me") echo from-the-keyring;;
          "--mode=creds --output=json get {service}") echo '{{"username": "me", "password": "from-the-keyring"}}';;
          *) exit 1;;
        esac"""
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    if not user:
        monkeypatch.setenv("PIP_KEYRING_PROVIDER", "subprocess")
    monkeypatch.setenv("PIP_INDEX_URL", index.url.replace("://", f"://{user}"))
    assert locked(tmp_path) == {"dep": "1.0"}
