"""Counts the false errors and warnings of the rules about calls, indirect dependencies, platforms and contents.

    python benchmarks/check_api_precision.py [--most 150] [--results FOLDER] [--cpu-torch torch==X+cpu] [SUBJECT...]

A claim is one symbol of one finding. Each one drawn is tried on Python 3.11, with the newest release that it names
installed as of its own date, or else the oldest: the name has to be missing, or the signature has to refuse the
argument. A claim about the subject's own files is tried with the subject installed, and one about a wheel's tag with
llvm-objdump. A claim is `untried` when the release does not install or import, or when only running the subject's own
code could show it. A CUDA torch takes 5 GB, so it is installed only in the second try.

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
pytorch-tcn==1.2.3 torch-pruning==1.6.1 axial-positional-embedding==0.3.12 torch-tb-profiler==0.4.3 ncps==1.0.1
pytorch-lamb==1.0.0 entmax==1.3 torchcrepe==0.0.24 pytorch-ranger==0.1.1 colt5-attention==0.11.2
django-redis==7.0.0 xlsxwriter==3.3.7 pyotp==2.12.5 werkzeug==3.1.8 trio-websocket==0.12.1 requests-oauthlib==1.3.1
wtforms-json==0.3.4 aiosqlite==0.22.0 django-cors-headers==4.9.0 zeep==5.0.0 wtforms==3.3.2 wsproto==1.3.1
watchgod==0.8.2 zstandard==0.26.0 structlog==25.5.0 stevedore==5.10.0 backoff==2.2.0 geopy==2.5.0 oauthlib==4.0.1
rich-argparse==1.8.0 yamllint==1.38.0 async-lru==2.5.0 flask-limiter==4.1.1 beautifulsoup4==4.14.3
prompt-toolkit==3.0.52 python-dotenv==1.2.5 inflect==7.6.0 tinycss2==1.5.0 django-model-utils==5.0.0
pytest-randomly==5.1.0
requests-cache==0.9.8 django-import-export==3.1.0 squarify==0.4.3 pyfakefs==5.1.0 sphinx-autodoc-typehints==1.22
pytest-flask==1.2.0 jinja2-time==0.2.0 imageio-ffmpeg==0.4.8 flask-smorest==0.40.0 django-tables2==2.5.2
cairosvg==2.6.0 jupyter-client==8.0.3 scikit-posthocs==0.7.0 adjusttext==0.8 mammoth==1.5.0 databases==0.7.0
pingouin==0.5.3 numcodecs==0.11.0 pytest-httpx==0.21.3 pygal==3.0.0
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
