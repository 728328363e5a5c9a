"""Checks a small `app` against releases of its dependencies in a folder, and runs it for real to compare."""

import io
import subprocess
import sys
import tarfile
from textwrap import dedent

from packaging_kit import make_wheel

from compat.check.options import CheckOptions
from compat.check.run import run_check
from compat.index.client import Index
from compat.index.settings import IndexSettings
from compat.model.files import File
from compat.model.targets import Platform, Python
from compat.wheels.subject import Subject


class App:
    def __init__(self, folder):
        self.folder = folder
        (folder / "wheels").mkdir()

    def release(self, name, version, files, **more):
        return make_wheel(self.folder / "wheels", name, version, _files(name, files), **more)

    def sdist(self, name, version, files):
        with tarfile.open(path := self.folder / f"wheels/{name}-{version}.tar.gz", "w:gz") as archive:
            for inner, text in files.items():
                member = tarfile.TarInfo(f"{name}-{version}/{inner}")
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
        return path

    def check(
        self,
        families,
        files,
        *,
        requires=("dep",),
        systems="linux",
        deps=(),
        server=None,
        source=None,
        **more,
    ):
        self.wheel = make_wheel(
            self.folder / "dist", "app", "1.0", _files("app", files), requires=requires, **more
        )
        return self.check_wheel(
            families, self.wheel, systems=systems, deps=deps, server=server, source=source
        )

    def check_wheel(self, families, wheel, *, systems="linux", deps=(), server=None, source=None):
        file = File.from_path(wheel)
        options = CheckOptions(
            families=tuple(families.split(",")),
            pythons=(Python(11),),
            platforms=tuple(map(Platform.parse, systems.split())),
            deps=deps,
        )
        local = IndexSettings(no_index=True, find_links=((self.folder / "wheels").as_uri(),))
        index = Index(IndexSettings(default=server.url) if server else local)
        subject = Subject(spec=file.name, name=file.name, version=file.version, files=(file,), source=source)
        result = run_check(index, subject, [file], config=None, options=options)
        assert not result.failed_reads, result.failed_reads
        return result

    def works_with(self, *wheels, code="import app; app.use()"):
        """Python imports from a wheel as it is, so nothing has to be installed."""
        paths = list(map(str, [self.wheel, *wheels]))
        words = [sys.executable, "-IS", "-c", f"import sys; sys.path += {paths!r}\n{code}"]
        return subprocess.run(words, capture_output=True).returncode == 0


def _files(name, files):
    files = {f"{name}/__init__.py": files} if isinstance(files, str) else {f"{name}/__init__.py": "", **files}
    return {
        path: dedent(text) if isinstance(text, str) else text
        for path, text in files.items()
        if text is not None
    }
