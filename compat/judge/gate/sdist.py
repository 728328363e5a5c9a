"""Claims about each sdist: it is whole, its metadata agrees with the wheels', and it builds the same code."""

from collections.abc import Callable, Iterator, Mapping

from packaging.version import Version

from compat.evidence.release import ArchiveContents
from compat.evidence.results import SdistBuild
from compat.judge.gate.claims import Claim
from compat.judge.gate.inputs import GateInputs
from compat.model.files import File
from compat.model.metadata import Metadata, parse_metadata
from compat.model.targets import PLATFORMS, Python, Target
from compat.util.wording import first_few, listed, plural

# How each field is read, so that its spellings are equal.
_FIELDS: dict[str, Callable[[Metadata], object]] = {
    "Requires-Python": lambda metadata: metadata.requires_python,
    "Requires-Dist": lambda metadata: set(metadata.all_requirements),
    "Provides-Extra": lambda metadata: metadata.extras,
    "Classifier": lambda metadata: set(metadata.classifiers),
    "License-Expression": lambda metadata: metadata.value("License-Expression"),
}
_READ_BY_INSTALLERS = ("Requires-Python", "Requires-Dist", "Provides-Extra")
_MINORS = range(5, 20)
# Cython writes these beside a module, with the paths of the machine in them.
_TRANSLATED = (".c", ".cpp")
_REBUILD = "Build the sdist and the wheels again, from one clean checkout."


def claims(inputs: GateInputs) -> Iterator[Claim]:
    """Judge each sdist. Missing evidence of its build is a claim only under `policy.publish`."""
    for sdist in inputs.dist.sdists:
        claim = Claim(id=f"sdist:{sdist.filename}", claim="The sdist is whole, and agrees with the wheels")
        if damage := inputs.dist.contents[sdist].damage:
            yield claim.with_status("refuted", f"It is damaged: {damage}.", fix=_REBUILD)
            continue
        if problems := list(_disagreements(inputs, sdist)):
            yield claim.with_status("refuted", " ".join(problems), fix=_REBUILD)
        else:
            yield claim.with_status("proven", "It was read to its end, and its metadata fits every wheel's.")
        built = _builds_the_same(inputs, sdist)
        if built.status != "unproven" or inputs.settings.policy.publish:
            yield built


def remarks(inputs: GateInputs) -> Iterator[str]:
    """Say what is not shown of each sdist."""
    for sdist in (sdist for sdist in inputs.dist.sdists if not inputs.dist.contents[sdist].damage):
        built = _builds_the_same(inputs, sdist)
        if built.status == "unproven" and not inputs.settings.policy.publish:
            advice = f" To show it: {built.command}" if built.command else ""
            yield f"{sdist.filename} is not shown to build. {built.reason}{advice}"
        builds = [build for build in _builds_of(inputs, sdist) if not build.failure]
        if builds and (lacking := _lacking_data(inputs, builds[-1])):
            yield f"The wheel that {sdist.filename} builds lacks {first_few(lacking)}, which the other wheels have."
        anywhere = {name for w in inputs.dist.wheels for name in inputs.dist.contents[w].data_files}
        if builds and (extra := sorted(set(builds[-1].data_files) - anywhere)):
            yield f"The wheels lack {first_few(extra)}, which the wheel that {sdist.filename} builds has."
        if builds and built.status != "refuted" and (lacking := _lacking_modules(inputs, builds[-1])):
            yield f"The wheel that {sdist.filename} builds lacks compiled modules: {first_few(lacking)}."
        ours = parse_metadata(inputs.dist.files[sdist])
        dynamic = [
            name for name in _FIELDS if _is_dynamic(ours, name) and _wheels_that_differ(inputs, ours, name)
        ]
        if dynamic:
            yield f"{sdist.filename} leaves {listed(dynamic)} to the build, and the wheels have other values."


def _disagreements(inputs: GateInputs, sdist: File) -> Iterator[str]:
    ours = parse_metadata(inputs.dist.files[sdist])
    if not ours.name:
        yield "It has no PKG-INFO."
    # Before version 2.2, backends left out of an sdist's metadata whatever they had not worked out yet.
    complete = not ours.predates("2.2")
    for name in _FIELDS:
        binding = bool(ours.values(name)) or (complete and name in _READ_BY_INSTALLERS)
        if binding and not _is_dynamic(ours, name) and (wheels := _wheels_that_differ(inputs, ours, name)):
            yield _difference(inputs, ours, name, wheels[0], "the sdist")


def _difference(inputs: GateInputs, ours: Metadata, name: str, wheel: File, owner: str) -> str:
    here, there = ours.values(name), parse_metadata(inputs.dist.files[wheel]).values(name)
    return f"{name} differs: {owner} has {_only_in(here, there)} where {wheel.filename} has {_only_in(there, here)}."


def _is_dynamic(metadata: Metadata, name: str) -> bool:
    return name.lower() in map(str.lower, metadata.values("Dynamic"))


def _wheels_that_differ(inputs: GateInputs, ours: Metadata, name: str) -> list[File]:
    read, files = _FIELDS[name], inputs.dist.files
    return [wheel for wheel in inputs.dist.wheels if read(parse_metadata(files[wheel])) != read(ours)]


def _only_in(values: list[str], others: list[str]) -> str:
    return first_few(f"'{value}'" for value in values if value not in others) or "nothing"


def _builds_of(inputs: GateInputs, sdist: File) -> list[SdistBuild]:
    """List what the runs made of this sdist, oldest first."""
    runs = sorted((one.run for one in inputs.evidence), key=lambda run: run.started)
    return [
        build for run in runs for build in run.sdists if build.content == inputs.dist.contents[sdist].content
    ]


def _builds_the_same(inputs: GateInputs, sdist: File) -> Claim:
    claim = Claim(
        id=f"sdist-build:{sdist.filename}", claim="The sdist builds a wheel with the same Python files"
    )
    contents = inputs.dist.contents[sdist]
    builds = _builds_of(inputs, sdist)
    decided = [build for build in builds if not (build.failure and build.failure.infrastructure)]
    if not decided:
        reason = (
            builds[-1].failure.message if builds and builds[-1].failure else "No run built this very sdist."
        )
        command = inputs.command(claim)
        return claim.with_status("unproven", reason, command=command)
    if failure := next((build.failure for build in decided if build.failure), None):
        return claim.with_status(
            "refuted", failure.message, fix="Put all that the build needs into the sdist."
        )
    if problems := list(_other_metadata(inputs, sdist, parse_metadata(decided[-1].metadata))):
        return claim.with_status("refuted", " ".join(problems), fix=_REBUILD)
    verbatim = {*contents.python_files.values(), *contents.data_files.values()}
    differences = (_differences(decided[-1], inputs.dist.contents[w], verbatim) for w in inputs.dist.wheels)
    # Wheels for several platforms may hold different files, and the sdist was built for one.
    if closest := min(differences, key=len):
        return claim.with_status("refuted", " ".join(closest), fix=_REBUILD)
    if (own := decided[-1].entry_points) is not None:
        each = (set(own) ^ set(inputs.dist.contents[w].entry_points) for w in inputs.dist.wheels)
        if other := min(each, key=len):
            reason = f"The entry points differ in its wheel: {first_few(sorted(other))}."
            return claim.with_status("refuted", reason, fix=_REBUILD)
    lacking = _lacking_modules(inputs, decided[-1])
    # Where a compiled module has Python source beside it, compiling is an option that the sdist need not take.
    has_source = any(f"{name.replace('.', '/')}.py" in decided[-1].python_files for name in lacking)
    if lacking and inputs.settings.policy.publish and not has_source:
        reason = f"Its wheel lacks compiled modules: {first_few(lacking)}."
        return claim.with_status("refuted", reason, fix="Put all that they need into the sdist.")
    if inputs.settings.policy.publish and (lacking := _lacking_data(inputs, decided[-1])):
        reason = f"Its wheel lacks {first_few(lacking)}."
        return claim.with_status("refuted", reason, fix="Put those files into the sdist.")
    if all(build.aids for build in decided):
        return _only_with_aids(inputs, claim, decided)
    return claim.with_status(
        "proven", f"Its wheel has the same {plural(len(decided[-1].python_files), 'Python file')}."
    )


def _only_with_aids(inputs: GateInputs, claim: Claim, builds: list[SdistBuild]) -> Claim:
    reason = f"It was built only with {listed(builds[-1].aids)}, which users will not have."
    failure = next((build.unaided_failure for build in reversed(builds) if build.unaided_failure), None)
    if not failure:
        return claim.with_status("unproven", reason, command=inputs.command(claim))
    refutes = inputs.settings.policy.publish and not failure.infrastructure
    return claim.with_status(
        "refuted" if refutes else "unproven",
        f"{reason} Without: {failure.message}",
        fix="Declare what the build needs in pyproject.toml, or waive the claim.",
    )


def _lacking_data(inputs: GateInputs, build: SdistBuild) -> list[str]:
    """List the data files that every wheel has, and the sdist's wheel does not."""
    everywhere = set.intersection(*(set(inputs.dist.contents[w].data_files) for w in inputs.dist.wheels))
    return sorted(name for name in everywhere.difference(build.data_files) if not name.endswith(_TRANSLATED))


def _lacking_modules(inputs: GateInputs, build: SdistBuild) -> list[str]:
    """List the extension modules that every compiled wheel has, and the sdist's wheel does not."""
    compiled = [
        set(found) for w in inputs.dist.wheels if (found := inputs.dist.contents[w].extension_modules)
    ]
    if not compiled or build.extension_modules is None:
        return []
    return sorted(set.intersection(*compiled).difference(build.extension_modules))


def _other_metadata(inputs: GateInputs, sdist: File, built: Metadata) -> Iterator[str]:
    """Compare the metadata of the sdist's wheel, which is what its users get whatever PKG-INFO says."""
    if (built.name, Version(built.version).public) != (sdist.name, sdist.version.public):
        yield f"It builds {built.name} {built.version}."
    stated = parse_metadata(inputs.dist.files[sdist])
    for name in _READ_BY_INSTALLERS:
        differing = _wheels_that_differ(inputs, built, name)
        if name == "Requires-Dist":  # another release of the backend may spell out an extra that names others
            differing = [
                w for w in differing if _installed(parse_metadata(inputs.dist.files[w])) != _installed(built)
            ]
        if len(differing) == len(inputs.dist.wheels) and not _is_dynamic(stated, name):
            yield _difference(inputs, built, name, differing[0], "its wheel")


def _installed(metadata: Metadata) -> list[set[tuple[object, ...]]]:
    """List what the requirements come to, on each target and with each extra."""
    return [
        {
            (one.name, one.specifier, frozenset(one.extras), one.url)
            for one in metadata.requirements_with(Target(python, platform), [extra])
        }
        for python in map(Python, _MINORS)
        for platform in PLATFORMS
        for extra in ("", *metadata.extras)
    ]


def _differences(build: SdistBuild, wheel: ArchiveContents, verbatim: set[str]) -> list[str]:
    """Compare the sdist's wheel with another. A file that the build writes, as for a version, only has to be there."""

    def changed(built: Mapping[str, str], other: Mapping[str, str]) -> list[str]:
        return [name for name, own in built.items() if other.get(name, own) != own and own in verbatim]

    data = changed(build.data_hashes, wheel.data_files)
    kinds = {
        "Its wheel lacks": wheel.python_files.keys() - build.python_files.keys(),
        "Only its wheel has": build.python_files.keys() - wheel.python_files.keys(),
        "Its wheel has other code in": changed(build.python_files, wheel.python_files),
        "Its wheel has other data in": [name for name in data if not name.endswith(_TRANSLATED)],
    }
    return [f"{words} {first_few(sorted(names))}." for words, names in kinds.items() if names]
