"""Real wheels, made quickly."""

import base64
import hashlib
import importlib.metadata
import re
import zipfile
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

# Colours for other languages are over half of the files that each cell of a test would link, check and remove.
_UNUSED = re.compile(r"pygments/(lexers|styles)/(?!(__init__|_mapping|python|diff|special|default)\.py).*")


def make_wheel(
    folder, name, version="1.0", files=None, *, tag="py3-none-any", requires=(), python=None, metadata=()
):
    """Write a valid wheel. `files` maps member names to text or bytes; `metadata` holds more header lines."""
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    headers = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *metadata]
    headers += [f"Requires-Python: {python}"] if python else []
    headers += [f"Requires-Dist: {requirement}" for requirement in requires]
    pure = str(tag.endswith("-any")).lower()
    members = {
        **({f"{module}/__init__.py": f"__version__ = {version!r}\n"} if files is None else files),
        f"{info}/METADATA": "\n".join(headers) + "\n",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: {pure}\nTag: {tag}\n",
    }
    path = Path(folder) / f"{module}-{version}-{tag}.whl"
    path.parent.mkdir(parents=True, exist_ok=True)
    record = []
    with zipfile.ZipFile(path, "w") as wheel:
        for member, content in members.items():
            data = content.encode() if isinstance(content, str) else content
            wheel.writestr(zipfile.ZipInfo(member), data, zipfile.ZIP_DEFLATED)
            hashed = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            record.append(f"{member},sha256={hashed},{len(data)}\n")
        wheel.writestr(zipfile.ZipInfo(f"{info}/RECORD"), "".join(record) + f"{info}/RECORD,,\n")
    return path


def repack(folder, *names):
    """Wheels of installed pure packages and their requirements, so that tests need no index."""
    for name in names:
        found = importlib.metadata.distribution(name)
        own = [file for file in found.files if file.parts[0] != ".." and file.suffix != ".pyc"]
        own = [file for file in own if not _UNUSED.fullmatch(str(file))]
        wanted = ("entry_points.txt",)
        files = {str(f): f.read_binary() for f in own if ".dist-info" not in f.parts[0] or f.name in wanted}
        needs = [
            r
            for r in map(Requirement, found.requires or ())
            if not r.marker or r.marker.evaluate({"extra": ""})
        ]
        make_wheel(
            folder, canonicalize_name(name), found.version, files, requires=[need.name for need in needs]
        )
        repack(folder, *(need.name for need in needs))
    return folder
