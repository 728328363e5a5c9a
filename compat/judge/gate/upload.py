"""Whether PyPI would accept each file: a claim under `policy.publish`, and otherwise a remark."""

import email
import io
import re
from collections.abc import Iterator

from compat.judge.gate.claims import Claim
from compat.judge.gate.inputs import GateInputs
from compat.model.files import File
from compat.model.metadata import Metadata, parse_metadata, parse_requirement
from compat.util.wording import first_few

_ACCEPTED_PLATFORMS = re.compile(
    r"any|win32|win_\w+|linux_armv[67]l|(manylinux|musllinux_|macosx_|ios_|android_|pyodide_|pyemscripten_)\w+"
)
_CONTENT_TYPES = ("text/plain", "text/markdown", "text/x-rst")
_LONGEST_SUMMARY = 512


def claims(inputs: GateInputs) -> Iterator[Claim]:
    for file in inputs.dist.files if inputs.settings.policy.publish else ():
        claim = Claim(id=f"upload:{file.filename}", claim="PyPI would accept it")
        if problems := list(_problems(file, inputs.dist.files[file])):
            reason, fix = (" ".join(texts) for texts in zip(*problems, strict=True))
            yield claim.with_status("refuted", reason, fix=fix)
        else:
            yield claim.with_status(
                "proven", "Its tags, version, requirements, classifiers and description are allowed."
            )


def remarks(inputs: GateInputs) -> Iterator[str]:
    if inputs.settings.policy.publish:
        return
    files: dict[str, list[str]] = {}
    for file, text in inputs.dist.files.items():
        for problem, _ in _problems(file, text):
            files.setdefault(problem, []).append(file.filename)
    for problem, names in files.items():
        yield f"PyPI would not accept {first_few(names)}. {problem}"


def _problems(file: File, text: str) -> Iterator[tuple[str, str]]:
    """Yield each reason why PyPI would reject the file, with its fix."""
    from trove_classifiers import classifiers

    metadata = parse_metadata(text)
    if platforms := sorted(
        {tag.platform for tag in file.tags if not _ACCEPTED_PLATFORMS.fullmatch(tag.platform)}
    ):
        yield (
            f"Its platform tag is {first_few(platforms)}.",
            "Repair the wheel, as with auditwheel, for a portable tag.",
        )
    if file.filename.endswith(".zip"):
        yield "An sdist has to be a .tar.gz.", "Build it again with a current backend."
    if file.version.local:
        yield (
            f"Its version has the local part +{file.version.local}.",
            "Build from a clean checkout of a release tag.",
        )
    if direct := [requirement.name for requirement in metadata.all_requirements if requirement.url]:
        yield f"It requires {first_few(direct)} by URL.", "Require a release instead."
    if invalid := [line for line in metadata.values("Requires-Dist") if not parse_requirement(line)]:
        yield f"These requirements are not valid: {first_few(invalid)}.", "Correct them."
    if unknown := [classifier for classifier in metadata.classifiers if classifier not in classifiers]:
        yield f"These classifiers are not allowed: {first_few(unknown)}.", "Correct or remove them."
    if len(metadata.value("Summary")) > _LONGEST_SUMMARY:
        yield f"Its summary has over {_LONGEST_SUMMARY} characters.", "Shorten it."
    if error := _rendering_error(metadata):
        yield f"Its description does not render: {error}", "Correct the markup, or state its content type."


def _rendering_error(metadata: Metadata) -> str | None:
    """Render the description as PyPI does. Only reStructuredText, which is the default, can fail."""
    kind = metadata.value("Description-Content-Type").partition(";")[0].strip().lower() or "text/x-rst"
    if kind not in _CONTENT_TYPES:
        return f"{kind} is not a known content type."
    message = email.message_from_string(metadata.text)
    folded = re.sub(r"\n( {8}| {7}\|)", "\n", message.get("Description", ""))
    description = str(message.get_payload()).strip("\n") or folded
    if kind != "text/x-rst" or not description.strip():
        return None
    from readme_renderer import rst

    errors = io.StringIO()
    if rst.render(description, stream=errors) is not None:
        return None
    return errors.getvalue().strip().partition("\n")[0].replace("<string>:", "line ")
