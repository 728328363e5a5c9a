"""Collects everything that a check's result depends on, apart from what the indexes hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Self

from compat.analysis.ci import ci_files
from compat.check import profiles, source_package, source_sites
from compat.check.options import CheckOptions
from compat.check.version import rules_version
from compat.config.config import Config
from compat.config.model import Settings, Waiver
from compat.index import path_sources
from compat.index.archive import open_wheel
from compat.index.client import Index
from compat.model.axes import is_location
from compat.model.files import File
from compat.model.targets import Target
from compat.util.files import digest, sha256_of
from compat.wheels.subject import Subject


@dataclass(frozen=True, kw_only=True)
class CheckInputs:
    """The subject, the options, and those settings of the matrix file that bear on the check."""

    subject: Subject
    wheels: tuple[File, ...]
    options: CheckOptions
    today: date
    tested: tuple[Target, ...] | None
    in_profiles: dict[str, tuple[str, ...]]
    backends: tuple[str, ...]
    supplied: frozenset[str]
    """Dependencies that the matrix takes from a path or a URL, and the members of the workspace."""
    extras: frozenset[str]
    """Those of the options and of the matrix."""
    imports: tuple[str, ...]
    pre: bool
    waivers: tuple[Waiver, ...]
    """Those that have not expired."""

    @classmethod
    def of(
        cls,
        subject: Subject,
        wheels: Sequence[File],
        config: Config | None,
        tested: Sequence[Target] | None,
        options: CheckOptions,
        today: date,
    ) -> Self:
        settings = config.settings if config else Settings(subject=subject.spec)
        matrix = settings.matrix
        pins = [(name, pin) for name, pins in matrix.deps.items() for pin in pins]
        pins += [pair for entry in matrix.include for pair in entry.items()]
        extras = [*options.extras, *(matrix.extras or ()), *(pin for name, pin in pins if name == "extras")]
        members = path_sources.members(config.project) if config else {}
        return cls(
            subject=subject,
            wheels=tuple(wheels),
            options=options,
            today=today,
            tested=None if tested is None else tuple(sorted(set(tested))),
            in_profiles=profiles.axis_values(config) if config and config.path else {},
            backends=tuple(
                sorted({*(matrix.backend or ()), *(pin for name, pin in pins if name == "backend")})
            ),
            supplied=frozenset([*members, *(name for name, pin in pins if is_location(pin))]),
            extras=frozenset(name for text in extras for name in text.split("+")),
            imports=settings.imports,
            pre=settings.index.pre,
            waivers=tuple(waiver for waiver in settings.waive if (waiver.expires or today) >= today),
        )

    def key(self, index: Index) -> str:
        """Hash the inputs and the version of the rules into the key of a cached result."""
        subject, source = self.subject, self.subject.source
        in_source = source_package.files(index, subject) if source else {}
        return digest(
            rules_version(),
            repr(index.settings),
            (subject.spec, [(file.filename, file.sha256) for file in subject.files]),
            [(file.filename, open_wheel(index, file).key) for file in self.wheels],
            source and [(path.name, sha256_of(path)) for path in ci_files(source.folder)],
            source_sites.settings_of(source),
            (in_source, source_package.init_file(subject, in_source)),
            (
                self.options,
                self.tested,
                self.in_profiles,
                self.backends,
                sorted(self.supplied),
                sorted(self.extras),
                self.imports,
                self.pre,
                self.waivers,
            ),
        )
