"""Compares the packages in the subject's wheels with the same packages in its source."""

from collections import Counter

from packaging.utils import canonicalize_name

from compat.analysis.source.layout import ModuleLayout
from compat.analysis.usage.program import is_auxiliary_name
from compat.analysis.wheel_members import is_repository_name
from compat.check import source_package
from compat.check.context import CheckContext
from compat.check.shared.providers import resembles


class SourceFiles:
    """What the source tree or the sdist has. Without either, it has nothing."""

    def __init__(self, context: CheckContext) -> None:
        self._project = context.subject.name
        self.sizes: dict[str, int] = {}
        with context.recording_failed_reads():
            self.sizes = source_package.files(context.index, context.subject)
        self._folders = [
            name.removesuffix("/__init__.py") for name in self.sizes if name.endswith("/__init__.py")
        ]
        self.installed = {
            path: member for one in context.wheels for path, member in one.wheel.installed.items()
        }
        """What any of the wheels has, since each may leave out the files of other systems."""
        layout = ModuleLayout(self.installed)
        shipped = {*self.installed, *(f"{stem}.py" for stem in layout.compiled)}
        self.left_out = {
            path: name
            for package, above in self._packages(layout).items()
            for name in self.sizes
            if name.startswith(f"{above}{package}/")
            if (path := name.removeprefix(above)) not in shipped and not _is_auxiliary(path)
        }
        """Maps the path that a file would have in site-packages to its path in the source."""

    def has_package(self, top: str) -> bool:
        """Whether it has this top-level package, at its root or in a folder such as `src`."""
        above = self._above(top)
        return above is not None and above.count("/") < 2 and f"{above}__init__.py" not in self.sizes

    def _above(self, package: str) -> str | None:
        """Find the folder that holds the outermost copy of a package."""
        copies = (one.removesuffix(package) for one in self._folders if f"/{one}".endswith(f"/{package}"))
        return min(copies, key=len, default=None)

    def _packages(self, layout: ModuleLayout) -> dict[str, str]:
        """Map the wheel's packages, and those beside them in the source, to the folder that holds them there."""
        roots = sorted(root.replace(".", "/") for root in layout.roots)
        roots += [] if layout.declares_namespaces else self._without_init(roots)
        found = {root: above for root in roots if (above := self._above(root)) is not None}
        homes = {above for root, above in found.items() if "/" not in root and not is_repository_name(root)}
        inner = {part for root in roots for part in root.split("/")}
        for folder in self._folders:
            top = folder.rpartition("/")[2]
            home = folder.removesuffix(top)
            if home in homes and top not in inner and self._is_library(home, top):
                found[top] = home
        return found

    def _without_init(self, roots: list[str]) -> list[str]:
        """List the bare top folders that may have lost their `__init__.py`. A wheel adds one module to a namespace."""
        tops = Counter(root.partition("/")[0] for root in roots if root.count("/") == 1)
        return [top for top, count in tops.items() if count > 1 or canonicalize_name(top) == self._project]

    def _is_library(self, home: str, top: str) -> bool:
        """The root of a repository also has the developers' own packages, and a folder such as `src` does not."""
        is_plain = top.isidentifier() and not is_repository_name(top) and not is_auxiliary_name(top)
        return is_plain and bool(home or resembles(self._project, top))


def _is_auxiliary(path: str) -> bool:
    """Whether it lies among tests, examples or documents. Templates are data that the library reads."""
    inner = path.removesuffix(".py").split("/")[1:]
    return any(is_auxiliary_name(part) and not part.startswith("template") for part in inner)


def source_files(context: CheckContext) -> SourceFiles:
    return context.shared(SourceFiles)
