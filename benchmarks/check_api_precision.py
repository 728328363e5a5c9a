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
torcheval==0.0.7 pytorch-ignite==0.5.5 gpytorch==1.15.2 pyro-ppl==1.9.2 opacus==1.6.0 kornia==0.10.0
pytorch-metric-learning==2.9.0 nflows==0.14 higher==0.2.1 torchinfo==1.8.0
plotnine==0.15.9 altair==6.4.0 mlxtend==0.25.0 category-encoders==2.13.0 umap-learn==0.6.1 librosa==0.11.0
geopandas==1.2.1 pydantic-settings==2.16.4 flask-admin==2.2.1 flask-restx==1.3.2 drf-spectacular==0.30.0
django-allauth==65.23.4 sqlalchemy-utils==0.43.0 marshmallow-sqlalchemy==1.6.0 kombu==5.7.0 pytest-xdist==3.9.0
pytest-bdd==9.0.1 myst-parser==5.2.1 twine==7.0.0 httpie==3.2.4 tweepy==4.17.0 gspread==6.2.1 pdfplumber==0.11.11
wordcloud==1.9.6 missingno==0.5.2 connexion==3.4.0 ipywidgets==8.1.9 jsonschema==4.26.0 mplfinance==0.12.10b0
premailer==3.10.0
pandas-datareader==0.10.0 scikit-optimize==0.9.0 lime==0.2.0.1 eli5==0.13.0 flask-restful==0.3.9 flask-mail==0.9.1
flask-principal==0.4.0 django-extensions==3.2.1 graphene-django==3.0.0 pytest-html==3.2.0 sphinx-gallery==0.11.1
nbsphinx==0.8.12 hdbscan==0.8.33 scikit-plot==0.3.7 pyldavis==3.4.0 qrcode==7.3.1 mpld3==0.5.8 dataset==1.5.2
prince==0.7.1 feature-engine==1.5.2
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
