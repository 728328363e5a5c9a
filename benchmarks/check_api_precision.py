"""Counts the false errors and warnings of the rules about calls, indirect dependencies, platforms and contents.

    python benchmarks/check_api_precision.py [--most 150] [--results FOLDER] [--cpu-torch torch==X+cpu] [SUBJECT...]

A claim is one symbol of one finding. Each one drawn is tried on Python 3.11, with the newest release that it names
installed as of its own date, or else the oldest: the name has to be missing, or the signature has to refuse the
argument. A claim about the subject's own files is tried with the subject installed, and one about a wheel's tag with
llvm-objdump. A claim is `untried` when the release does not install or import, or when only running the subject's own
code could show it. A CUDA torch takes 5 GB, so it is installed only in the second try.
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
lion-pytorch==0.2.5 pytorch-msssim==1.0.0 e3nn==0.6.0 tensorly-torch==0.5.0 torchdiffeq==0.2.5 torchlibrosa==0.1.0
vector-quantize-pytorch==1.34.5 schedulefree==1.4.1 pytorch-crf==0.7.2 local-attention==1.11.2
tenacity==9.2.1 nh3==0.3.8 jellyfish==1.3.0 httpcore==1.0.8 dateparser==1.5.1 contourpy==1.3.3 authlib==1.10.0
greenlet==3.5.6 croniter==8.0.1 pytest-django==4.14.0 ujson==6.1.0 asgiref==3.14.0 cachecontrol==0.15.0 isort==9.0.2
cookiecutter==2.7.1 schedule==1.2.2 keyring==25.6.0 tabulate==0.9.0 uvloop==0.24.0 humanize==4.17.0 fabric==3.2.3
click-plugins==1.1.1.1 pyproj==3.7.2 imageio==2.39.0 gitpython==3.2.1 gunicorn==27.0.1 pyerfa==2.0.1.5 mako==1.4.2
nox==2026.12.24 psutil==7.2.2
pyppeteer==1.0.2 osmnx==1.3.0 eventlet==0.33.3 scrapy==2.8.0 moviepy==0.2.3.2 pywavelets==1.4.1 netcdf4==1.6.2
imagehash==4.3.1 cftime==1.6.2 apispec==6.0.2 moto==4.1.3 fastapi-utils==0.2.1 lifelines==0.27.4 nbconvert==7.2.9
djangorestframework==3.14.0 reportlab==3.6.12 emcee==3.1.4 arviz==0.15.0 yellowbrick==1.5 weasyprint==58.0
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
            stored.write_bytes(subprocess.run(words, capture_output=True).stdout)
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
        elif claim.kind in ("override", "base-order"):
            yield claim, "untried", "only the subject's own code could show it"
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
