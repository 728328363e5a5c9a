"""`compat check`."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import click
from packaging.utils import canonicalize_name

from compat.check.options import CheckOptions
from compat.check.run import run_check
from compat.cli import options as shared
from compat.cli import output
from compat.config.config import Config
from compat.config.load import find_file, load_config
from compat.config.model import Settings
from compat.evidence.base import FORMAT
from compat.evidence.findings import FAMILIES, CheckResult
from compat.index.client import Index
from compat.judge.new_findings import CheckComparison
from compat.model.axes import is_location, parse_extras
from compat.model.metadata import parse_requirement
from compat.model.targets import Platform, Python
from compat.plan.matrix import cells_of
from compat.report.findings import render
from compat.util.errors import BrokenError, UsageError
from compat.util.wording import did_you_mean
from compat.wheels import pyproject
from compat.wheels.backend import BuildFailed
from compat.wheels.loader import PackageLoader
from compat.wheels.subject import Subject
from compat.wheels.trees import BUILD_FILES

T = TypeVar("T")


@click.command("check")
@click.argument("named", metavar="[SUBJECT]", required=False)
@shared.config_file
@shared.subject
@shared.profile
@click.option("--only", multiple=True, metavar="FAMILY,...", help=f"Only these of: {', '.join(FAMILIES)}.")
@click.option("--python", multiple=True, metavar="VERSION", help="This Python, in place of the claimed ones.")
@click.option("--os", multiple=True, metavar="NAME", help="This system, in place of the shipped ones.")
@click.option("--dep", multiple=True, metavar="REQUIREMENT", help="Read only these releases of dependencies.")
@click.option(
    "--extras", multiple=True, metavar="NAME,...", help="Read every release for these extras, or `all`."
)
@click.option(
    "--beyond", is_flag=True, help="Also read the releases that are not admitted, and pre-releases."
)
@click.option(
    "--confirm", is_flag=True, help="Confirm each range by installing the releases around its bounds."
)
@click.option("--fix", is_flag=True, help="Write true ranges and classifiers into pyproject.toml.")
@click.option(
    "--base", metavar="REF_OR_SUBJECT", help="Fail only on errors that this git ref or subject lacks."
)
@click.option("-v", "--verbose", is_flag=True, help="Also list notes, unknown names and every site.")
@shared.refresh
@shared.as_json
def command(
    *,
    named: str | None,
    config_file: Path | None,
    subject: str | None,
    profile: str | None,
    only: tuple[str, ...],
    python: tuple[str, ...],
    os: tuple[str, ...],
    dep: tuple[str, ...],
    extras: tuple[str, ...],
    beyond: bool,
    confirm: bool,
    fix: bool,
    base: str | None,
    verbose: bool,
    refresh: bool,
    as_json: bool,
) -> None:
    """Test a package's claims against every admitted release, with nothing installed.

    SUBJECT is a release, source folder, git URL, sdist, wheel or folder of wheels. The default is that of
    matrix.yaml, or else this folder.
    """
    if named and subject:
        raise UsageError("Give the subject once: as an argument, or with --subject.")
    options = CheckOptions(
        families=tuple(sorted(_parsed("--only", only, _family), key=FAMILIES.index)) or FAMILIES,
        pythons=_parsed("--python", python, Python.parse),
        platforms=_parsed("--os", os, Platform.parse),
        deps=tuple(map(_dependency, dep)),
        extras=_parsed("--extras", extras, parse_extras),
        beyond=beyond,
    )
    here = not (config_file or find_file()) and any(Path(name).is_file() for name in BUILD_FILES)
    if not (named or subject or here or config_file or find_file()):
        raise UsageError(
            "There is no matrix.yaml or project here. Name a subject: compat check NAME==VERSION."
        )
    config = load_config(config_file, subject=named or subject or ("." if here else None), profile=profile)
    index = Index(config.index_settings(), refresh=refresh, stale_ok=not refresh)
    with output.Progress() as shown, _showing_build_output(shown):
        progress = functools.partial(shown.update, "check")
        checker = _Checker(index, config, options, progress, is_chosen=not named or config_file is not None)
        path = checker.pyproject() if fix else None
        before = checker.check_base(base) if base else None
        result = checker.confirm(checker.check()) if confirm else checker.check()
        if path:
            result = checker.fix(path, result, shown.say)
    if before and before.failed_reads:
        unread = f"The base was not read whole, so no error is shown to be new. {before.failed_reads[0]}"
        result = result.model_copy(update={"remarks": (*result.remarks, unread)})
    compared = CheckComparison.of(result, before) if before else None
    verdict = compared.verdict(result) if compared else result.verdict
    if as_json:
        document = {"schema": FORMAT, "verdict": verdict, **result.model_dump()}
        if compared:
            findings = [
                {**one.model_dump(), "class": compared.classes[one]} for one in compared.ordered(result)
            ]
            document |= {"base": compared.base.subject, "findings": findings}
        output.show_json(document)
        for sentence in result.failed_reads[:10]:
            shown.say(f"not read: {sentence}")
    else:
        output.show(render(result, verbose=verbose, compared=compared))
    raise click.exceptions.Exit({"passed": 0, "failed": 1, "incomplete": 3}[verdict])


@contextlib.contextmanager
def _showing_build_output(shown: output.Progress) -> Iterator[None]:
    try:
        yield
    except BuildFailed as failure:
        for line in failure.last_lines():
            shown.say(line)
        raise


class _Checker:
    """Loads the subject, and runs the check, `--fix` and `--confirm` on it."""

    def __init__(
        self,
        index: Index,
        config: Config,
        options: CheckOptions,
        progress: Callable[[str], None],
        *,
        is_chosen: bool,
    ) -> None:
        self._index, self._options, self._progress = index, options, progress
        self._config, self._loader = config, PackageLoader(index, config, progress)
        self._subject = self._loader.load(config.settings.subject)
        if config.path and not is_chosen and not _is_about(config, self._subject):
            settings = Settings(subject=config.settings.subject, index=config.settings.index)
            self._config = dataclasses.replace(config, settings=settings, path=None)
            self._loader = PackageLoader(index, self._config, progress)

    def check(self) -> CheckResult:
        return self._check(self._loader, self._subject)

    def check_base(self, text: str) -> CheckResult:
        """Check the merge base of a git ref, or another subject, in the same way."""
        from compat.runner import merge_base

        name = self._subject.name
        if merge_base.is_ref(self._subject, self._config.folder, text):
            commit = merge_base.find(self._subject, self._config.folder, text)
            with merge_base.checked_out(commit, self._config, self._index, name, None) as checkout:
                return self._check_other(checkout.loader, checkout.subject)
        requirement = parse_requirement(text)
        if not (is_location(text) or Path(text).exists() or (requirement and requirement.name == name)):
            raise UsageError(
                f"--base {text} is neither a git ref nor a subject, such as {name}==VERSION or a wheel. "
                "If it should be a ref, `git rev-parse` in the project says why git does not find it."
            )
        other = self._loader.load(str(Path(text).absolute()) if Path(text).exists() else text)
        if other.name != name:
            raise UsageError(f"--base {text} is {other.name}, not {name}. Give another --base.")
        return self._check_other(self._loader, other)

    def _check_other(self, loader: PackageLoader, subject: Subject) -> CheckResult:
        try:
            return self._check(loader, subject)
        except BrokenError as error:
            return CheckResult(subject=str(subject), families=(), failed_reads=(str(error),))

    def _check(self, loader: PackageLoader, subject: Subject) -> CheckResult:
        tested = None
        if "matrix" in self._config.settings.model_fields_set and not self._options.narrowed:
            tested = [cell.target for cell in cells_of(self._config, loader, subject).cells]
        wheels, progress = loader.wheels(subject), self._progress
        return run_check(
            self._index,
            subject,
            wheels,
            config=self._config,
            tested=tested,
            progress=progress,
            options=self._options,
        )

    def pyproject(self) -> Path:
        """Find the file that `--fix` rewrites."""
        source = self._subject.source
        if source and source.is_user_folder and (path := source.folder / "pyproject.toml").is_file():
            return path
        raise UsageError(
            "--fix rewrites pyproject.toml, so the subject must be a source folder that has one."
        )

    def fix(self, path: Path, result: CheckResult, say: Callable[[str], None]) -> CheckResult:
        """Fix the file, and return the result of checking afterwards.

        The changes are said at once, since building and checking again can fail.
        """
        from compat.check.fix import fix

        made: list[str] = []
        left = ["--fix changed nothing, since an index did not answer."]
        if not self._index.stale:
            made, left = fix(path, result)
        changes = [f"Fixed in pyproject.toml: {change}" for change in made]
        for change in changes:
            say(change)
        if made:
            self._loader = PackageLoader(self._index, self._config, self._progress)
            self._subject = self._loader.load(str(path.parent))
            result = self.check().model_copy(update={"confirmations": result.confirmations})
        return result.model_copy(update={"remarks": (*result.remarks, *changes, *left)})

    def confirm(self, result: CheckResult) -> CheckResult:
        from compat.confirm.edges import confirm

        return confirm(self._index, self._loader.wheels(self._subject), result, self._progress)


def _is_about(config: Config, subject: Subject) -> bool:
    """Say whether a matrix.yaml that merely lies in this folder seems to be for the same project."""
    spec = load_config(config.path).settings.subject
    if is_location(spec) or (config.folder / spec).is_dir():
        name = pyproject.read(config.folder / spec).get("project", {}).get("name")
    else:
        name = requirement.name if (requirement := parse_requirement(spec)) else None
    return not isinstance(name, str) or canonicalize_name(name) == subject.name


def _parsed(option: str, texts: tuple[str, ...], parse: Callable[[str], T]) -> tuple[T, ...]:
    try:
        return tuple(dict.fromkeys(parse(word.strip()) for text in texts for word in text.split(",")))
    except ValueError as error:
        raise UsageError(f"{option}: {error}") from None


def _family(text: str) -> str:
    if text not in FAMILIES:
        raise ValueError(f"'{text}' is not a family of rules. {did_you_mean(text, FAMILIES)}")
    return text


def _dependency(text: str) -> str:
    name, equals, version = text.partition("=")
    spelled = f"{name}=={version}" if equals and name[-1:].isalnum() and version[:1].isdigit() else text
    requirement = parse_requirement(spelled)
    if requirement is None or requirement.url or requirement.marker:
        raise UsageError(
            f"--dep: '{text}' is not a name with a range. Write it like 'torch==2.6.0' or 'numpy>=2'."
        )
    return str(requirement)
