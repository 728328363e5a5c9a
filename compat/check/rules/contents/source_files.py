"""Compares the packages in the subject's wheels with the same packages in its source."""

from compat.analysis.source.layout import ModuleLayout
from compat.analysis.usage.program import is_auxiliary_name
from compat.check import source_package
from compat.check.context import CheckContext


class SourceFiles:
    """What the source tree or the sdist has. Without either, it has nothing."""

    def __init__(self, context: CheckContext) -> None:
        self._names: list[str] = []
        with context.recording_failed_reads():
            self._names = source_package.files(context.index, context.subject)
        self.installed = {
            path: member for one in context.wheels for path, member in one.wheel.installed.items()
        }
        """What any of the wheels has, since each may leave out the files of other systems."""
        layout = ModuleLayout(self.installed)
        shipped = {*self.installed, *(f"{stem}.py" for stem in layout.compiled)}
        self.left_out = {
            path: name
            for root in sorted(layout.roots)
            for path, name in self._of_package(root.replace(".", "/")).items()
            if path not in shipped and not _is_auxiliary(path)
        }
        """Maps the path that a file would have in site-packages to its path in the source."""

    def has_package(self, top: str) -> bool:
        """Whether it has this top-level package, at its root or in a folder such as `src`."""
        above = self._above(top)
        return above is not None and above.count("/") < 2 and f"{above}__init__.py" not in self._names

    def _above(self, package: str) -> str | None:
        """Find the folder that holds the outermost copy of a package."""
        init = f"{package}/__init__.py"
        copies = (name.removesuffix(init) for name in self._names if f"/{name}".endswith(f"/{init}"))
        return min(copies, key=len, default=None)

    def _of_package(self, package: str) -> dict[str, str]:
        if (above := self._above(package)) is None:
            return {}
        return {
            name.removeprefix(above): name for name in self._names if name.startswith(f"{above}{package}/")
        }


def _is_auxiliary(path: str) -> bool:
    """Whether it lies among tests, examples or documents. Templates are data that the library reads."""
    inner = path.removesuffix(".py").split("/")[1:]
    return any(is_auxiliary_name(part) and not part.startswith("template") for part in inner)


def source_files(context: CheckContext) -> SourceFiles:
    return context.shared(SourceFiles)
