"""A package index on 127.0.0.1 that serves a folder, well or badly."""

import base64
import hashlib
import html
import json
import re
import ssl
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit

from packaging.utils import canonicalize_name


class LoopbackIndex:
    """Serves `folder` at `url`. Tests set the attributes below at any time.

    `flat_url` is one page of all its files. With `certificate`, a file that holds its key too, it speaks TLS.
    As a proxy, it answers every request itself.
    """

    def __init__(self, folder, *, certificate=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.json = True
        self.ranges = True
        self.sidecars = False
        self.login = None  # "user:password"
        self.details = {}  # file name -> keys of its JSON entry; None drops a key
        self.fault = lambda path: None  # -> a status, "truncate", "stall" or None
        self.requests = []  # (path, bytes sent)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.index = self
        self._server.handle_error = lambda *_: None  # clients hang up
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.origin = f"{'https' if certificate else 'http'}://127.0.0.1:{self._server.server_port}"
        self.flat_url = f"{self.origin}/flat/"
        self.url = f"{self.origin}/simple/"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def entries(self, project):
        for path in sorted(self.folder.glob("*-*")):
            if project not in (None, canonicalize_name(re.split(r"-\d", path.name)[0])):
                continue
            declared = re.search(rb"^Requires-Python: (.*)$", metadata_of(path), re.M)
            entry = {
                "filename": path.name,
                "url": f"/files/{quote(path.name)}",
                "hashes": {"sha256": hashlib.sha256(path.read_bytes()).hexdigest()},
                "size": path.stat().st_size,
                "upload-time": "2020-01-01T00:00:00Z",
                "requires-python": declared and declared[1].decode(),
                "core-metadata": self.sidecars,
                **self.details.get(path.name, {}),
            }
            yield {key: value for key, value in entry.items() if value is not None}


def metadata_of(path):
    if not zipfile.is_zipfile(path):
        return b""
    with zipfile.ZipFile(path) as wheel:
        return next(
            (wheel.read(name) for name in wheel.namelist() if name.endswith(".dist-info/METADATA")), b""
        )


def _anchor(entry):
    names = {key: f"data-{key}" for key in ("requires-python", "yanked", "upload-time", "core-metadata")}
    text = {key: "true" if entry[key] is True else entry[key] for key in names if entry.get(key)}
    attributes = "".join(f' {names[key]}="{html.escape(value)}"' for key, value in text.items())
    fragment = "".join(f"#{kind}={value}" for kind, value in entry["hashes"].items())
    return f'<a href="{entry["url"]}{fragment}"{attributes}>{entry["filename"]}</a>'


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        index, path = self.server.index, unquote(urlsplit(self.path).path)
        self.trouble = index.fault(path)
        expected = index.login and "Basic " + base64.b64encode(index.login.encode()).decode()
        if expected and self.headers.get("Authorization") != expected:
            return self.reply(401)
        if isinstance(self.trouble, int):
            return self.reply(self.trouble)
        if self.trouble == "stall":
            time.sleep(5)
        if path.startswith("/files/"):
            return self.send_file(index, index.folder / path.removeprefix("/files/"))
        if path == "/flat/":
            return self.send_html(index.entries(None))
        return self.send_page(index, path.strip("/").rpartition("/")[2])

    def send_page(self, index, project):
        files = list(index.entries(project))
        if not files:
            return self.reply(404)
        if index.json and "json" in self.headers.get("Accept", ""):
            page = json.dumps({"meta": {"api-version": "1.0"}, "name": project, "files": files})
            return self.reply(200, page.encode(), {"Content-Type": "application/vnd.pypi.simple.v1+json"})
        return self.send_html(files)

    def send_html(self, files):
        page = f"<!DOCTYPE html><html><body>{''.join(map(_anchor, files))}</body></html>"
        return self.reply(200, page.encode(), {"Content-Type": "text/html"})

    def send_file(self, index, path):
        if path.suffix == ".metadata" and index.sidecars:
            return self.reply(200, metadata_of(path.with_suffix("")))
        if not path.is_file():
            return self.reply(404)
        data = path.read_bytes()
        wanted = index.ranges and re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if not wanted:
            return self.reply(200, data, {"Accept-Ranges": "bytes"} if index.ranges else {})
        first, last = int(wanted[1]), min(int(wanted[2] or len(data)), len(data) - 1)
        if first > last:
            return self.reply(416, headers={"Content-Range": f"bytes */{len(data)}"})
        return self.reply(206, data[first : last + 1], {"Content-Range": f"bytes {first}-{last}/{len(data)}"})

    def reply(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.trouble == "truncate":
            body, self.close_connection = body[: len(body) // 2], True
        body = b"" if self.command == "HEAD" else body
        self.server.index.requests.append((self.path, len(body)))
        self.wfile.write(body)
