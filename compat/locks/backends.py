"""Finds the builds of torch for a backend, and the index that has them."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from packaging.version import Version

from compat.cache import entries
from compat.index.archive import open_wheel
from compat.index.client import Index
from compat.locks import pins
from compat.locks.request import Request, Unresolvable
from compat.model.backends import CPU, CUDA, TorchBackend
from compat.model.files import File
from compat.model.targets import SYSTEM_NAMES

# The projects that PyTorch's index builds once for each backend.
_FAMILY = ("torch", "torchvision", "torchaudio", "torchcodec")
_NO_SUCH_PAGE = (403, 404)


@dataclass(frozen=True)
class TorchBuild:
    version: Version
    links: tuple[str, ...] = ()
    """Pages of PyTorch's index that uv needs as find-links."""


def candidates(index: Index, request: Request, pin: str) -> Iterator[TorchBuild]:
    """List the builds that meet the pin and the request's backend, best first, all from one source.

    The configured sources come first. PyTorch's index is only asked for what they lack.
    """
    backend, target = request.backend, request.target
    assert backend
    if (system := target.platform.system) not in backend.accelerator.systems:
        raise Unresolvable(f"torch has no {backend.accelerator.title} build for {SYSTEM_NAMES[system]}.")
    for files in _configured_sources(index, request):
        fitting = (
            w for w in pins.wheels(request, "torch", pin, files) if backend.includes(_backend_of(index, w))
        )
        if first := next(fitting, None):
            return (TorchBuild(wheel.version) for wheel in itertools.chain([first], fitting))
    if not index.settings.no_index and (found := _from_pytorch(index, request, pin)):
        return iter(found)
    raise Unresolvable(f"torch {pin} has no {backend} build for {target} that the subject admits.")


def _configured_sources(index: Index, request: Request) -> Iterator[Iterable[File]]:
    wants_cpu = request.backend == TorchBackend(CPU)
    if wants_cpu:
        yield index.linked_files("torch")
    # The public index's builds for this platform are all CUDA ones: no need to open each to see that.
    skip_plain = wants_cpu and str(request.target.platform) == "linux"
    yield (file for file in index.files("torch") if file.version.local or not skip_plain)


def _from_pytorch(index: Index, request: Request, pin: str) -> list[TorchBuild]:
    assert request.backend
    root = index.settings.pytorch
    builds = []
    for label in _labels(index, request.backend):
        files = index.page_files(f"{root}{label}/torch/", "torch", missing=_NO_SUCH_PAGE)
        files = [file for file in files if (file.version.local or CPU.name) == label]
        if found := list(pins.wheels(request, "torch", pin, files)):
            pages = [f"{root}{label}/{name}/" for name in _FAMILY]
            links = tuple(page for page in pages if index.rows(page, missing=_NO_SUCH_PAGE))
            builds += [TorchBuild(wheel.version, links) for wheel in found]
    # The sort is stable, so the newest CUDA of a release stays first.
    return sorted(builds, key=lambda build: Version(build.version.public), reverse=pin != "lowest")


def _labels(index: Index, backend: TorchBackend) -> list[str]:
    """List the folders of PyTorch's index that hold builds for the backend, newest first."""
    if backend.version or not backend.accelerator.version_prefix:
        return [str(backend)]
    root = index.settings.pytorch
    names = {row.filename for row in index.rows(root, missing=_NO_SUCH_PAGE)}
    names |= {
        f.version.local or "" for f in index.page_files(f"{root}torch/", "torch", missing=_NO_SUCH_PAGE)
    }
    offered = [
        found
        for found in map(TorchBackend.from_label, names)
        if found and found.version and backend.includes(found)
    ]
    return [str(found) for found in sorted(offered, key=lambda found: int(found.version), reverse=True)]


def _backend_of(index: Index, wheel: File) -> TorchBackend | None:
    label = wheel.version.local or _implied_label(index, wheel)
    return TorchBackend.from_label(label.partition(".")[0])  # as in cu121.with.pypi.cudnn


def _implied_label(index: Index, file: File) -> str:
    """Work out the backend of a torch wheel that has no local version."""
    if any(tag.platform.startswith(("macosx", "win")) for tag in file.tags):
        return CPU.name
    wheel = open_wheel(index, file)
    if not isinstance(label := entries.load_json("backends", wheel.key), str):
        source = wheel.read("torch/version.py").decode() if "torch/version.py" in wheel.names else ""
        cuda = re.search(r"^cuda\b.*=\s*['\"](\d+)\.(\d+)", source, re.MULTILINE)
        label = str(TorchBackend(CUDA, cuda[1] + cuda[2])) if cuda else (CPU if source else CUDA).name
        entries.save_json("backends", wheel.key, label)
    return label
