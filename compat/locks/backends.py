"""Which builds of torch have a backend, and where they come from."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from packaging.version import Version

from compat.cache import entries
from compat.index.archive import open_wheel
from compat.index.client import Index
from compat.index.files import File
from compat.locks import pins
from compat.locks.request import Request, Unresolvable

# The projects that PyTorch's index builds once for each backend.
_FAMILY = ("torch", "torchvision", "torchaudio", "torchcodec")
_NO_SUCH_PAGE = (403, 404)


@dataclass(frozen=True)
class TorchBuild:
    version: Version
    links: tuple[str, ...] = ()
    """Pages of PyTorch's index that uv needs as find-links."""


def candidates(index: Index, request: Request, pin: str) -> Iterator[TorchBuild]:
    """The builds that meet the pin and the request's backend, best first, all from one source.

    The configured sources come first. PyTorch's index is only asked for what they lack.
    """
    backend, target = request.backend, request.target
    assert backend
    if backend != "cpu" and target.platform.system == "macos":
        raise Unresolvable("torch has no CUDA build for macOS.")
    for files in _configured_sources(index, request):
        fitting = (w for w in pins.wheels(request, "torch", pin, files) if _has_backend(index, w, backend))
        if first := next(fitting, None):
            return (TorchBuild(wheel.version) for wheel in itertools.chain([first], fitting))
    if not index.settings.no_index and (found := _from_pytorch(index, request, pin)):
        return iter(found)
    raise Unresolvable(f"torch {pin} has no {backend} build for {target} that the subject admits.")


def _configured_sources(index: Index, request: Request) -> Iterator[Iterable[File]]:
    if request.backend == "cpu":
        yield index.linked_files("torch")
    # The public index's builds for this platform are all CUDA ones: no need to open each to see that.
    skip_plain = request.backend == "cpu" and str(request.target.platform) == "linux"
    yield (file for file in index.files("torch") if file.version.local or not skip_plain)


def _from_pytorch(index: Index, request: Request, pin: str) -> list[TorchBuild]:
    assert request.backend
    root = index.settings.pytorch
    builds = []
    for label in _cuda_labels(index) if request.backend == "cuda" else [request.backend]:
        files = index.page_files(f"{root}{label}/torch/", "torch", missing=_NO_SUCH_PAGE)
        files = [file for file in files if (file.version.local or "cpu") == label]
        if found := list(pins.wheels(request, "torch", pin, files)):
            pages = [f"{root}{label}/{name}/" for name in _FAMILY]
            links = tuple(page for page in pages if index.rows(page, missing=_NO_SUCH_PAGE))
            builds += [TorchBuild(wheel.version, links) for wheel in found]
    # The sort is stable, so the newest CUDA of a release stays first.
    return sorted(builds, key=lambda build: Version(build.version.public), reverse=pin != "lowest")


def _cuda_labels(index: Index) -> list[str]:
    """The CUDA versions on offer, newest first."""
    root = index.settings.pytorch
    names = {row.filename for row in index.rows(root, missing=_NO_SUCH_PAGE)}
    names |= {
        f.version.local or "" for f in index.page_files(f"{root}torch/", "torch", missing=_NO_SUCH_PAGE)
    }
    return sorted((n for n in names if re.fullmatch(r"cu\d+", n)), key=lambda n: int(n[2:]), reverse=True)


def _has_backend(index: Index, wheel: File, backend: str) -> bool:
    label = wheel.version.local or _unlabelled_backend(index, wheel)
    return label == backend or (backend == "cuda" and label.startswith("cu"))


def _unlabelled_backend(index: Index, file: File) -> str:
    if any(tag.platform.startswith(("macosx", "win")) for tag in file.tags):
        return "cpu"
    wheel = open_wheel(index, file)
    if not isinstance(label := entries.load_json("backends", wheel.key), str):
        source = wheel.read("torch/version.py").decode() if "torch/version.py" in wheel.names else ""
        cuda = re.search(r"^cuda\b.*=\s*['\"](\d+)\.(\d+)", source, re.MULTILINE)
        label = f"cu{cuda[1]}{cuda[2]}" if cuda else "cpu" if source else "cuda"
        entries.save_json("backends", wheel.key, label)
    return label
