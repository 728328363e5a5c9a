import io
import random
import struct
import zipfile
import zlib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from packaging_kit import make_wheel

from compat.index import http
from compat.index.archive import BadWheel, open_wheel, read_metadata
from compat.index.client import Index
from compat.index.content import Content
from compat.index.settings import IndexSettings, discover
from compat.index.tail import inflate_tail
from compat.model.files import File
from compat.util.errors import IndexFailure

FILES = {f"lib/m{number}.py": f"x = {number}\n" for number in range(50)}


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(http, "_FIRST_PAUSE", 0)


def remote(index, version="1.0"):
    client = Index(discover(index.folder), refresh=True)
    return open_wheel(client, next(file for file in client.files("lib") if str(file.version) == version))


def local(path):
    return open_wheel(Index(IndexSettings(no_index=True)), File.from_path(path))


def fetched(index):
    return [size for path, size in index.requests if path.startswith("/files/")]


def binary(size, seed=0):
    """Like a library: runs of noise between stretches that repeat what came before."""
    source = random.Random(seed)
    parts = []
    for _ in range(size // 2**16):
        words = [source.randbytes(source.randrange(3, 12)) for _ in range(900)]
        parts.append(b"".join(source.choices(words, k=10_000))[: 2**16])
    return b"".join(parts)


@pytest.mark.parametrize("json", [True, False])
@pytest.mark.parametrize("ranges", [True, False])
def test_members_are_read_from_any_kind_of_index(index, json, ranges):
    index.json, index.ranges = json, ranges
    make_wheel(index.folder, "lib", files={**FILES, "lib/big.so": binary(2**20)})
    wheel = remote(index)
    assert wheel.read_many(FILES) == {name: text.encode() for name, text in FILES.items()}
    assert b"".join(wheel.stream("lib/big.so")) == binary(2**20)
    assert ranges or len(fetched(index)) == 1


def test_neighbours_come_in_one_request_and_large_members_are_skipped(index):
    make_wheel(index.folder, "lib", files={**FILES, "lib/big.so": binary(2**21), "lib/z.py": "z"})
    remote(index).read_many([*FILES, "lib/z.py"])
    assert len(fetched(index)) == 3
    assert sum(fetched(index)) < 80_000


def test_nothing_is_fetched_twice_even_from_another_release(index):
    for version in ("1.0", "2.0"):
        make_wheel(index.folder, "lib", version, {**FILES, "lib/version.py": version})
    remote(index).read_many([*FILES, "lib/version.py"])
    index.requests.clear()
    assert remote(index).read("lib/version.py") == b"1.0"
    assert fetched(index) == []
    assert remote(index, "2.0").read("lib/m7.py") == b"x = 7\n"
    assert len(fetched(index)) == 1
    assert remote(index, "2.0").read("lib/version.py") == b"2.0"


def test_a_wheel_without_a_hash_is_known_by_its_content(index):
    keys = set()
    for text in ("a", "b"):
        index.details[make_wheel(index.folder, "lib", files={"lib.py": text}).name] = {"hashes": {}}
        assert remote(index).read("lib.py") == text.encode()
        keys.add(remote(index).key)
    assert len(keys) == 2
    client = Index(discover(index.folder), stale_ok=True)
    index.fault = lambda path: 503
    assert open_wheel(client, client.files("lib")[0]).read("lib.py") == b"b"
    assert client.stale


@pytest.mark.parametrize("broken", [False, True])
def test_metadata_comes_from_the_sidecar_or_else_the_wheel(index, broken):
    index.sidecars = True
    index.fault = lambda path: 404 if broken and path.endswith(".metadata") else None
    make_wheel(index.folder, "lib", requires=["other>=2"])
    client = Index(discover(index.folder))
    assert "Requires-Dist: other>=2" in read_metadata(client, client.files("lib")[0])
    assert any(path.endswith(".whl") for path, _ in index.requests) == broken


def test_credentials_reach_range_requests(index, monkeypatch):
    index.login = "user:sesame-open"
    monkeypatch.setenv("PIP_INDEX_URL", index.url.replace("://", f"://{index.login}@"))
    make_wheel(index.folder, "lib", files=FILES)
    assert remote(index).read("lib/m1.py") == b"x = 1\n"


@pytest.mark.parametrize("fault", [503, "truncate"])
def test_a_passing_fault_is_retried_and_a_lasting_one_is_a_failure(index, fault):
    make_wheel(index.folder, "lib", files=FILES)
    wheel, faults = remote(index), [fault, fault]
    index.fault = lambda path: faults.pop() if faults else None
    assert "lib/m1.py" in wheel.names
    index.fault = lambda path: fault
    with pytest.raises(IndexFailure, match=r"503|truncated"):
        wheel.read("lib/m1.py")


def test_zip64_comments_and_stored_members(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    with zipfile.ZipFile(path := tmp_path / "lib-1-py3-none-any.whl", "w") as archive:
        archive.comment = b"c" * 60_000
        archive.writestr("lib/", "")
        archive.writestr("lib-1.data/purelib/é.py", "stored " * 10)
        archive.writestr("lib-1.data/scripts/run", "deflated " * 10, zipfile.ZIP_DEFLATED)
    wheel = local(path)
    assert list(wheel.read_many(wheel.names).values()) == [b"stored " * 10, b"deflated " * 10]
    assert wheel.installed == {"é.py": "lib-1.data/purelib/é.py"}


@pytest.mark.parametrize("name", ["../x.py", "lib/../../x.py", "/etc/x", "C:/x.py", "lib\\..\\..\\x.py"])
def test_a_path_that_escapes_is_refused(tmp_path, name):
    with pytest.raises(BadWheel, match="leaves the wheel"):
        _ = local(make_wheel(tmp_path, "lib", files={name: ""})).names


def restate(path, offset, value):
    """Change a field in the directory's entry for the first member."""
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.index(b"PK\x01\x02") + offset, value)
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("offset", "value", "message"),
    [
        (24, 2**31, "zip bomb: 'lib.py' grows from"),
        (24, 10, "zip bomb: 'lib.py' grows past its stated 10 bytes"),
        (20, 10**6, "overlaps"),
        (16, 0, "does not match its checksum"),
    ],
)
def test_a_member_that_lies_is_refused(tmp_path, offset, value, message):
    restate(path := make_wheel(tmp_path, "lib", files={"lib.py": bytes(2**20)}), offset, value)
    with pytest.raises(BadWheel, match=message):
        local(path).read("lib.py")


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(at=st.integers(0, 900), byte=st.integers(0, 255), cut=st.booleans())
def test_damage_gives_a_message_or_the_true_content(tmp_path, at, byte, cut):
    path = make_wheel(tmp_path, "lib", files={"lib.py": "x = 1\n" * 20})
    data = bytearray(path.read_bytes())
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        contents = {archive.read(name) for name in archive.namelist()}
    data[at % len(data) :] = b"" if cut else bytes([byte]) + data[at % len(data) + 1 :]
    path.write_bytes(data)
    try:
        wheel = local(path)
        assert set(wheel.read_many(wheel.names).values()) <= contents
    except BadWheel as error:
        assert str(error).startswith(path.name)
    else:
        assert not cut


CONTENT = binary(2**21)
STREAMS = {level: zlib.compress(CONTENT, level, -15) for level in (1, 6)}


@settings(max_examples=30)
@given(level=st.sampled_from(list(STREAMS)), count=st.integers(150_000, 400_000))
def test_what_a_tail_is_certain_of_is_right(level, count):
    tail = inflate_tail(STREAMS[level][-count:], len(CONTENT), 2**30)
    for offset in range(tail.start - 100, len(CONTENT) - 64, 211):
        assert tail.read(offset, 64) in (None, CONTENT[offset : offset + 64])
    assert tail.read(len(CONTENT) - 2**16, 2**16) == CONTENT[-(2**16) :]


def test_the_two_ends_of_a_member_are_read_without_its_middle(index):
    data = binary(2**23) * 3
    size = make_wheel(index.folder, "lib", files={"lib.so": data}).stat().st_size
    content = Content(remote(index), "lib.so")
    assert content.read(0, 1000) == data[:1000]
    assert content.read(len(data) - 200_000, 200_000) == data[-200_000:]
    assert sum(fetched(index)) < size / 5
    assert content.read(len(data) // 3, 10) == data[len(data) // 3 :][:10]
    with pytest.raises(EOFError):
        content.read(len(data), 1)


def test_an_end_that_depends_on_the_beginning_is_streamed(tmp_path):
    source = random.Random(1)
    data = b"".join(b"a phrase that only the start spells out" + source.randbytes(30) for _ in range(70_000))
    content = Content(local(make_wheel(tmp_path, "lib", files={"lib.so": data})), "lib.so")
    assert content.read(len(data) - 500, 500) == data[-500:]
