"""Follows the job of the GitHub workflows that runs the project's tests, as it goes on Linux."""

import contextlib
import re
from typing import Any

from compat.adopt.project_files import ProjectFiles, table
from compat.adopt.recipe import ROOT, UNKNOWN
from compat.adopt.sources.choice import first_with_tests, is_special
from compat.adopt.walkthrough import Walkthrough
from compat.analysis import ci

_EXPRESSION = re.compile(r"\$\{\{\s*(.*?)\s*\}\}", re.DOTALL)
_VERSION_FROM_MATRIX = re.compile(r"(?<=[\w\]])\s?[=~]=\s?\$\{\{\s*matrix\.[^{}]*\}\}[\w.*+]*")
_COMPARISON = re.compile(r"([\w.-]+)\s*([=!])=\s*'?([^']*)'?")
_CALL = re.compile(r"(!?)\s*(?:startsWith|endsWith|contains)\(\s*([\w.-]+)\s*,\s*'([^']*)'\s*\)")
_OUR_AXES = re.compile(r"os|platform|runner|runs-on|py(thon)?([-_]?version)?", re.IGNORECASE)
_EXPORTED = re.compile(r"""^ *echo +["']?(\w+)=([^\n"']*?)["']? *>> *"?\$\{?GITHUB_ENV""", re.MULTILINE)
_MOST_VALUES = 40

Context = dict[str, str]


def follow(walk: Walkthrough, _: list[str]) -> bool:
    jobs: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {}
    for path in ci.workflow_files(walk.project.folder):
        workflow = _read(walk.project, f".github/workflows/{path.name}")
        jobs |= {
            f"{path.name} ({name})": (workflow, table(workflow, "jobs", name))
            for name in table(workflow, "jobs")
        }

    def rank(name: str) -> tuple[bool, ...]:
        workflow, job = jobs[name]
        file, _, own = name.removesuffix(")").partition(" (")
        triggers = workflow.get("on") or ()
        is_routine = any(event in triggers for event in ("push", "pull_request", "workflow_call"))
        return not is_routine, is_special(own), is_special(file), "test" not in own, "strategy" not in job

    def enter(run: Walkthrough, name: str) -> None:
        run_job(run, name, {})
        taken = _as_suites(run)
        for entry in _other_values(jobs[name][1]) if taken and run is walk else ():
            run_job(trial := walk.trial(), name, entry)
            if any(suite not in taken for suite in _as_suites(trial)):
                values = ", ".join(f"{axis}: {value}" for axis, value in entry.items())
                walk.recipe.left_out.append(f".github/workflows/{name}: the run with {values}")

    def run_job(run: Walkthrough, name: str, entry: dict[str, Any]) -> None:
        workflow, job = jobs[name]
        context = {"runner.os": "Linux", "github.workspace": ROOT, **_matrix_values(job, entry)}
        variables = _variables(table(workflow, "env") | table(job, "env"), context)
        context |= {f"env.{key}": value for key, value in variables.items()}
        folder = (table(workflow, "defaults", "run") | table(job, "defaults", "run")).get(
            "working-directory", ""
        )
        with run.within(f".github/workflows/{name}", variables):
            _steps(run, job.get("steps"), context, str(folder))

    return first_with_tests(
        walk, sorted(jobs, key=rank), enter, ".github/workflows: the other jobs with tests"
    )


def _read(project: ProjectFiles, name: str) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        return table(ci.parse_workflow(project.text(name)))
    return {}


def unreadable(project: ProjectFiles) -> list[str]:
    """List the workflows that do not parse."""
    names = (f".github/workflows/{path.name}" for path in ci.workflow_files(project.folder))
    return [name for name in names if "jobs:" in project.text(name) and not _read(project, name)]


def _as_suites(walk: Walkthrough) -> list[object]:
    return [(str(command), command.cwd, command.variables) for command in walk.recipe.commands]


def _other_values(job: dict[str, Any]) -> list[dict[str, Any]]:
    """List each value of the job's matrix, and each entry that it includes. Pythons and systems are compat's axes."""
    axes = {
        name: values for name, values in table(job, "strategy", "matrix").items() if isinstance(values, list)
    }
    axes.pop("exclude", None)
    entries = [*map(table, axes.pop("include", [])), *({name: v} for name in axes for v in axes[name])]
    own = ({name: v for name, v in entry.items() if not _OUR_AXES.fullmatch(name)} for entry in entries)
    return [entry for entry in own if entry][:_MOST_VALUES]


def _matrix_values(job: dict[str, Any], given: dict[str, Any]) -> Context:
    """Pick one ordinary value of each axis that is not given: Linux, the last of several versions, or the first."""
    matrix = table(job, "strategy", "matrix")
    axes = {name: values for name, values in matrix.items() if isinstance(values, list) and values}
    included = [table(entry) for entry in axes.pop("include", [])]
    axes.pop("exclude", None)
    chosen: dict[str, Any] = {} if axes or not included else dict(included[0])
    for name, values in axes.items():
        texts = [value for value in values if isinstance(value, str)]
        versions = [text for text in texts if re.fullmatch(r"[\d.]+", text)]
        chosen[name] = [*versions[-1:], *(text for text in texts if not is_special(text)), values[0]][0]
        if any(re.match(r"[=~<>]=?\s*\d", text) for text in texts):
            chosen[name] = ""  # specifiers for a dependency, of which the first matrix takes the latest
    chosen |= given
    flat = {f"{name}.{key}": item for name, value in chosen.items() for key, item in table(value).items()}
    absent = {key: "" for entry in included for key in entry}
    return {
        f"matrix.{name}": value for name, value in (absent | chosen | flat).items() if isinstance(value, str)
    }


def _steps(walk: Walkthrough, steps: Any, context: Context, folder: str) -> None:
    for step in map(table, steps if isinstance(steps, list) and not walk.is_lost else []):
        if not _may_hold(step.get("if"), context):
            continue
        if walk.recipe.commands and re.search(r"github\.(ref|event)", str(step.get("if"))):
            _steps(trial := walk.trial(), [{**step, "if": None}], context, folder)
            walk.leave_out(
                *(f"`{c}`, which runs on some branches or events only" for c in trial.recipe.commands)
            )
            continue
        variables = _variables(table(step, "env"), context)
        script = step.get("run") or table(step, "with").get("run") or table(step, "with").get("command")
        cwd = step.get("working-directory", folder)
        with walk.within(walk.origin, variables, _filled(cwd, context) if isinstance(cwd, str) else ""):
            if isinstance(script, str) and step.get("shell") != "python":
                walk.script(_filled(_VERSION_FROM_MATRIX.sub("", script), context))
            elif isinstance(uses := step.get("uses"), str) and uses.startswith("./"):
                action = _read(walk.project, f"{uses}/action.yml") or _read(
                    walk.project, f"{uses}/action.yaml"
                )
                inputs = {
                    name: table(one).get("default", "") for name, one in table(action, "inputs").items()
                }
                given = {
                    f"inputs.{k}": v for k, v in _variables(inputs | table(step, "with"), context).items()
                }
                _steps(walk, table(action, "runs").get("steps"), context | given, "")
        exported = _EXPORTED.findall(_filled(script, context)) if isinstance(script, str) else ()
        walk.variables |= {name: UNKNOWN if "$" in value else value for name, value in exported}


def _variables(written: dict[str, Any], context: Context) -> dict[str, str]:
    return {name: _filled(value, context) for name, value in written.items() if isinstance(value, str)}


def _filled(text: str, context: Context) -> str:
    return _EXPRESSION.sub(lambda match: context.get(match[1], UNKNOWN), text)


def _may_hold(condition: Any, context: Context) -> bool:
    """Evaluate a step's `if` as far as it tests the system or the matrix. The rest counts as true."""

    def atom(text: str) -> bool:
        text = text.strip(" \n(") if "(" not in text.strip(" \n(") else text.strip()
        if (match := _COMPARISON.fullmatch(text.rstrip(" )"))) and match[1] in context:
            return (context[match[1]].lower() == match[3].lower()) == (match[2] == "=")
        if (match := _CALL.fullmatch(text)) and match[2] in context:
            return (match[3].lower() in context[match[2]].lower()) != bool(match[1])
        if (name := text.lstrip("! ")) in context:
            return (context[name] not in ("", "false")) != text.startswith("!")
        return text not in ("failure()", "false")

    text = _EXPRESSION.sub(r"\1", condition) if isinstance(condition, str) else ""
    return any(all(map(atom, choice.split("&&"))) for choice in text.split("||"))
