"""Counts how many of the check's `import` and `python` errors are false, going by real installs.

    python benchmarks/check_precision.py [--each 40] [SUBJECT...]

A claim is one symbol of one error. Each one drawn is tried at one of its sites, on the newest release and a Python
that it names. The subject is installed with its dependencies as of that release's date, and then:

- where the site runs on import, importing its module has to fail, and so has the use by itself;
- where it is inside a function, the use by itself has to fail.

A claim is `false` when either works, and `untried` when the environment cannot be made or fails for another reason.
"""

import argparse
import collections
import json
import random
import subprocess
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

from uv import find_uv_bin

from compat.environments import interpreters
from compat.index.client import Index
from compat.index.settings import discover
from compat.model.metadata import parse_requirement
from compat.model.targets import Python
from compat.util.errors import CompatError
from compat.util.wording import plural

SUBJECTS = """
    flask==2.2.2 httpx==0.23.0 typer==0.7.0 black==22.1.0 fastapi==0.95.0 pytest==6.2.5 requests==2.25.1
    flask-login==0.5.0 flask-sqlalchemy==2.5.1 flask-wtf==0.14.3 jinja2==2.10.3 mkdocs==1.2.3 uvicorn==0.17.6
    celery==5.2.7 alembic==1.7.7 sphinx==3.5.4 pip-tools==6.5.0 torchrl==0.15.0 lightning==2.5.0 peft==0.22.0
    datastar-py==0.6.2 tqdm==4.70.2 einops==0.8.2
""".split()  # noqa: SIM905

# These need torch, which takes 5 GB for each release. The dependency in question is installed by itself, so
# only the use is tried.
HEAVY = {"lightning", "peft"}

# Runs in the environment, on any Python from 3.6 on. Prints the outcome and a detail.
ATTEMPT = r"""
import ast, builtins, importlib, inspect, os, sys, sysconfig, warnings
warnings.simplefilter("ignore")
rule, symbol, site = sys.argv[1:]
path, line = site.split(":")
module = path[:-3].replace("/__init__", "").replace("/", ".")

def end(outcome, detail=""):
    print("\n" + outcome, repr(detail)[:200], flush=True)
    os._exit(0)

def load(dotted):
    found, parts = builtins, dotted.split(".")
    for count, part in enumerate(parts, 1):
        name = ".".join(parts[:count])
        try:
            found = importlib.import_module(name)
        except ImportError as error:
            if not (name + ".").startswith(str(error.name) + ".") or not isinstance(error, ModuleNotFoundError):
                end("untried", error)
            try:
                found = getattr(found, part)
            except ImportError as refusal:
                raise AttributeError(refusal)
        except Exception as error:
            end("untried", error)
    return found

source = open(os.path.join(sysconfig.get_path("purelib"), path), "rb").read()
try:
    tree = ast.parse(source)
    compile(source, path, "exec")
except SyntaxError as error:
    end("true" if rule in ("python/syntax", "python/unparsable") else "untried", error)
if rule in ("python/syntax", "python/unparsable"):
    end("false", "it compiles")
functions = [node for node in ast.walk(tree) if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))]
bodies = [part for node in functions for part in node.body]
bodies += [node.body for node in ast.walk(tree) if isinstance(node, ast.Lambda)]
on_import = not any(getattr(node, "lineno", 0) == int(line) for part in bodies for node in ast.walk(part))
if on_import:
    try:
        importlib.import_module(module)
        end("false", module + " imports")
    except Exception:
        pass
try:
    if rule == "python/keyword":
        function, _, keyword = symbol[:-2].partition("(")
        try:
            inspect.signature(load(function)).bind_partial(**{keyword: True})
        except ValueError:
            load(function)(**{keyword: True})
    elif symbol.endswith("[...]"):
        load(symbol[:-5])[int]
    elif rule == "python/annotation":
        int | None
    else:
        load(symbol)
except (AttributeError, TypeError) as error:
    end("true", error)
end("false", symbol + " works")
"""


def check(subject):
    words = [
        sys.executable,
        "-m",
        "compat",
        "check",
        subject,
        "--only",
        "import,python",
        "--os",
        "linux",
        "--json",
    ]
    return json.loads(subprocess.run(words, capture_output=True, text=True).stdout)


def site_of(finding, symbol, folder):
    """Return the first of the finding's sites whose statement names the symbol."""
    word = symbol.removesuffix("[...]").removesuffix("=)").replace("(", ".").rpartition(".")[2]
    for site in finding["sites"]:
        path, line = site.split(":")
        rest = (folder / path).read_text(encoding="utf-8", errors="replace").splitlines()[int(line) - 1 :]
        closing = next((at for at, text in enumerate(rest) if ")" in text), 0) if rest[0].endswith("(") else 0
        if word in " ".join(rest[: closing + 1]):
            return site
    return finding["sites"][0]


def interpreter(finding):
    """Yield the finding's Pythons that this machine has, nearest to 3.10 first."""
    for text in sorted(finding["pythons"], key=lambda text: abs(Python.parse(text).minor - 10)):
        try:
            yield str(interpreters.find(Python.parse(text)).executable)
        except CompatError:
            continue


def install(index, folder, python, subject, pin):
    """Install the subject and the pinned dependency, and say whether that worked.

    It tries both together, as of the later one's date, and then the dependency first and the subject by
    itself.

    Old releases often use six without declaring it.
    """
    wanted = [parse_requirement(text) for text in filter(None, (subject, pin))]
    files = [[f for f in index.files(r.name) if f.version in r.specifier and f.uploaded] for r in wanted]
    date = max(min(file.uploaded for file in group) for group in files) + timedelta(days=30)
    uv = [find_uv_bin(), "-q"]
    add = [
        *uv,
        "pip",
        "install",
        "--python",
        str(folder),
        "--exclude-newer",
        date.isoformat(),
        "--only-binary",
        ":all:",
    ]
    ways = [[[*add, *map(str, wanted)]], [[*add, pin or "six", "six"], [*add, "--no-deps", subject]]]
    for way in ways[1:] if pin and subject.partition("==")[0] in HEAVY else ways:
        steps = [[*uv, "venv", "--clear", "--python", python, str(folder)], *way]
        if all(subprocess.run(step, capture_output=True).returncode == 0 for step in steps):
            return True
    return False


def confirm(index, subject, pin, claims):
    """Try the claims in one environment, and yield each with its outcome and a detail."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "env")
        made = any(install(index, folder, python, subject, pin) for python in interpreter(claims[0][0]))
        for finding, symbol in claims:
            if not made:
                yield finding, symbol, "untried", "it does not install"
                continue
            site = site_of(finding, symbol, next(folder.glob("lib/*/site-packages")))
            words = [folder / "bin/python", "-I", "-c", ATTEMPT, finding["rule"], symbol, site]
            printed = subprocess.run(words, capture_output=True, text=True, cwd=scratch).stdout.splitlines()
            outcome, _, detail = (printed or ["untried it crashed"])[-1].partition(" ")
            yield finding, symbol, outcome, f"{site} {detail}"


def outcomes_of(index, subject, claims):
    """Yield the outcome of each claim.

    A claim that cannot be tried on its newest release is tried on the middle one, and then on the oldest.
    """
    for share in (1, 0.5, 0):
        groups = collections.defaultdict(list)
        for finding, symbol in claims:
            releases = finding["releases"]
            pin = releases and f"{finding['dependency']}=={releases[int(share * (len(releases) - 1))]}"
            groups[pin or None, tuple(finding["pythons"])].append((finding, symbol))
        claims = []
        for (pin, _), own in groups.items():
            for finding, symbol, outcome, detail in confirm(index, subject, pin, own):
                if outcome == "untried" and share and len(finding["releases"]) > 1:
                    claims.append((finding, symbol))
                else:
                    yield outcome, f"{finding['rule']} {symbol} {pin or ''} {detail}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--each", type=int, default=40, help="how many claims to draw from each subject")
    parser.add_argument("subjects", nargs="*", default=SUBJECTS)
    options = parser.parse_args()
    index, outcomes = Index(discover(Path.cwd())), collections.Counter()
    for subject in options.subjects:
        result = check(subject)
        errors = [finding for finding in result["findings"] if finding["severity"] == "error"]
        claims = [(finding, symbol) for finding in errors for symbol in finding["symbols"]]
        print(
            f"{subject}: {plural(len(claims), 'claim')}, {len(result['unknowns'])} of {result['names']} names unknown",
            flush=True,
        )
        for outcome, detail in outcomes_of(
            index, subject, random.Random(0).sample(claims, min(options.each, len(claims)))
        ):
            outcomes[outcome] += 1
            print(f"  {outcome:8}{detail}", flush=True)
    print(", ".join(f"{outcomes[outcome]} {outcome}" for outcome in ("true", "false", "untried")))
    return int(outcomes["false"] * 100 > outcomes["true"] + outcomes["false"])


if __name__ == "__main__":
    sys.exit(main())
