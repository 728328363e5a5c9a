"""Counts the false errors and warnings of the rules about calls, indirect dependencies, platforms and contents.

    python benchmarks/check_api_precision.py [--most 150] [--results FOLDER] [--cpu-torch torch==X+cpu] [SUBJECT...]

A claim is one symbol of one finding. Each one drawn is tried on Python 3.11, with the newest release that it names
installed as of its own date, or else the oldest: the name has to be missing, or the signature has to refuse the
argument. A claim about the subject's own files or subclasses is tried with the subject installed, and one about a
wheel's tag with llvm-objdump. A claim is `untried` when the release does not install or import, or when its signature
is open. A CUDA torch takes 5 GB, so it is installed only in the second try.

An install does not show that the subject's code gets to the use, or what class its object has. Read the sites too.
"""

import argparse
import collections
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from precision_trials import Claim, in_binaries, in_environment, install

from compat.index.client import Index
from compat.index.settings import discover

# Ten current users of torch, thirty other current releases, and twenty that are at least two years old.
SUBJECTS = """
pytorch-forecasting==1.8.0 facenet-pytorch==2.6.0 torchtnt==0.2.4 silero-vad==6.3 vocos==0.1.0 stanza==1.15.1
pytorch-wavelets==1.3.0 norse==1.0.0 conformer==0.3.2 asteroid-filterbanks==0.4.0
anyio==4.17.0 apprise==2.4.0 asyncpraw==8.0.3 bioframe==0.8.0 cf-xarray==0.11.3 datasette==0.65.7
dependency-injector==4.49.1 django-health-check==4.8.0 django-modeltranslation==0.20.6 django-q2==1.11.1
dropbox==12.2.5 fastapi-cli==0.0.35 flask-security==5.9.2 flask-openapi3==4.3.2 geocube==0.7.1 hdmf==6.2.0
jupyterhub==6.1.1 lm-format-enforcer==0.11.3 metpy==1.7.1 movingpandas==0.23.0 ollama==0.6.5
pandas-market-calendars==5.5.0 pyinfra==3.10.0 pyvo==1.10.0 schemathesis==4.32.5 scikit-rf==2.3.0
sphinx-needs==9.1.0 tavern==3.7.1 weasel==1.1.0 xesmf==0.9.2
pyts==0.12.0 tpot==0.11.7 imbalanced-ensemble==0.1.7 sweetviz==2.1.4 statannotations==0.5.0 pandas-bokeh==0.5.5
mplsoccer==1.1.9 flask-jsonrpc==2.2.2 flask-sock==0.5.2 django-admin-sortable2==2.0.5 django-hijack==3.2.1
django-push-notifications==3.0.0 pytest-factoryboy==2.1.0 sphinxcontrib-napoleon==0.7 sphinx-autoapi==1.8.4
aiohttp-swagger==1.0.16 graphene-sqlalchemy==2.3.0 eralchemy==1.2.10 pytube3==9.6.4 asgi-lifespan==1.0.1
""".split()  # noqa: SIM905

CHECKS = {
    "code": ["--only", "api,indirect,abi,contents", "--python", "3.11", "--os", "linux"],
    "tags": ["--only", "platform"],
}
RULES = ("api/", "indirect/", "platform/", "abi/numpy")
RULES += (
    "contents/entry-point",
    "contents/missing-data",
    "contents/incomplete-extra",
    "contents/missing-module",
)


def claims_of(subject, results):
    for name, options in CHECKS.items():
        if not (stored := results / f"{subject}.{name}.json").is_file():
            words = [sys.executable, "-m", "compat", "check", subject, *options, "--json"]
            with tempfile.TemporaryDirectory() as empty:  # away from this project's matrix.yaml
                stored.write_bytes(subprocess.run(words, capture_output=True, cwd=empty).stdout or b"{}")
        result = json.loads(stored.read_bytes())
        if "findings" not in result:
            print("unchecked", subject, name, result)
        for finding in result.get("findings", ()):
            if finding["severity"] != "note" and finding["rule"].startswith(RULES):
                yield from (Claim(subject, finding, symbol) for symbol in finding["symbols"])


def outcomes(index, claims, end, cpu_torch):
    """Yield each claim with its outcome and a detail, on the release at that end of those that it names."""
    groups = collections.defaultdict(list)
    for claim in claims:
        if claim.finding["rule"].startswith("platform/"):
            yield claim, *in_binaries(index, claim)
        else:
            groups[claim.requirements(end), bool(claim.finding["releases"])].append(claim)
    for (requirements, is_dated), own in groups.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder, dates = Path(scratch, "env"), index if is_dated else None
            is_installed = install(dates, folder, requirements, cpu_torch=cpu_torch, any_torch=end == 0)
            for claim in own:
                outcome, detail = in_environment(folder, claim) if is_installed else ("untried", "no install")
                yield claim, outcome, f"{' '.join(requirements)}: {detail}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--most", type=int, default=150, help="how many claims to draw")
    parser.add_argument("--results", type=Path, default=Path("build/check_api"), help="where checks are kept")
    parser.add_argument("--cpu-torch", help="a CPU torch that uv can find, for releases that work with it")
    parser.add_argument("subjects", nargs="*", default=SUBJECTS)
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)
    claims = [claim for subject in options.subjects for claim in claims_of(subject, options.results)]
    print(f"{len(claims)} claims in {len(options.subjects)} packages", flush=True)
    waiting = random.Random(0).sample(claims, min(options.most, len(claims)))
    index, counts = Index(discover(Path.cwd())), collections.Counter()
    for end in (-1, 0):
        trying, waiting = waiting, []
        for claim, outcome, detail in outcomes(index, trying, end, options.cpu_torch):
            if outcome == "untried" and end:
                waiting.append(claim)
                continue
            subject, finding, symbol = claim
            counts[finding["severity"], finding["rule"].partition("/")[0], outcome] += 1
            said = (outcome, finding["severity"], subject, finding["rule"], symbol, finding["argument"] or "")
            print(*said, detail, flush=True)
    for severity, family in sorted({key[:2] for key in counts}):
        figures = (f"{counts[severity, family, one]} {one}" for one in ("true", "false", "untried"))
        print(f"{severity}s of {family}:", ", ".join(figures))


if __name__ == "__main__":
    main()
