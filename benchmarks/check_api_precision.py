"""Counts the false errors and warnings of the rules about calls, indirect dependencies, platforms and contents.

    python benchmarks/check_api_precision.py [--most 150] [--results FOLDER] [--cpu-torch torch==X+cpu] [SUBJECT...]

A claim is one symbol of one finding. Each one drawn is tried on Python 3.11, with the newest release that it names
installed as of its own date, or else the oldest: the name has to be missing, or the signature has to refuse the
argument. A claim about the subject's own files or subclasses is tried with the subject installed, and one about a
wheel's tag with llvm-objdump. A claim is `untried` when the release does not install or import, or when its signature
is open. A CUDA torch takes 5 GB, so it is installed only in the second try. A claim also counts as `excluded`
when the subject's other requirements keep an installer from the releases that it names.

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

from precision_trials import Claim, in_binaries, in_environment, install, is_excluded

from compat.index.client import Index
from compat.index.settings import discover

# Ten current users of torch, thirty other current releases, and twenty that are at least two years old.
SUBJECTS = """
stable-baselines3==2.9.2 clean-fid==0.1.35 autogluon.multimodal==1.6.3 ultralytics==8.4.190 gandlf==0.1.5
pyfacer==0.0.5 tensordict-nightly==2026.10.26 llm-guard==0.3.16 cuga==0.4.3 tianshou==2.1.0
markdown-it-py==4.4.0 alibabacloud-credentials==1.0.12 python-hcl2==8.4.0 logfire==6.3.0 huggingface-hub==2.9.0
synchronicity==0.12.7 dagster-shared==1.13.35 flatten-json==0.1.14 presidio-anonymizer==2.2.366
python3-openid==3.2.0 nltk==3.10.4 grpcio-gcp==0.2.2 django-treebeard==7.0.3 postgrest==2.34.3 docling-core==2.110.0
triad==1.0.4 google-cloud-resource-manager==1.19.0 opentelemetry-instrumentation-pymemcache==0.66b1
youtube-transcript-api==1.2.6 cohere==7.4.0 requests-unixsocket==0.4.1 pyannote-database==6.3.0 pydocstyle==6.3.0
zope.deprecation==6.1 eth-utils==6.0.0 strictyaml==1.7.3 turbopuffer==3.1.0 fastparquet==2026.11.0
levenshtein==0.28.0 poetry-plugin-pypi-mirror==0.6.5
azure-communication-email==1.0.0 dbt-spark==1.5.0 binaryornot==0.4.4 grpc-interceptor==0.15.2 rtfde==0.0.2
python-frontmatter==1.0.0 branca==0.6.0 keyrings-alt==4.2.0 openapi-core==0.17.2 jwt==1.3.1 usaddress==0.5.10
snowplow-tracker==1.0.0 pynamodb==5.5.0 dparse==0.6.3 cffi==1.15.1 apache-sedona==1.4.1 rdflib==6.3.2 resampy==0.4.2
hypercorn==0.14.3 opencensus-ext-azure==1.1.9
""".split()  # noqa: SIM905

CHECKS = {
    "code": ["--only", "api,indirect,abi,contents", "--python", "3.11", "--os", "linux"],
    "tags": ["--only", "platform"],
}
RULES = ("api/", "indirect/", "platform/", "abi/numpy")
RULES += (
    "contents/entry-point",
    "contents/missing-data",
    "contents/left-out",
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
            if is_excluded(claim):
                counts[finding["severity"], finding["rule"].partition("/")[0], "excluded"] += 1
                detail += " (excluded)"
            said = (outcome, finding["severity"], subject, finding["rule"], symbol, finding["argument"] or "")
            print(*said, detail, flush=True)
    for severity, family in sorted({key[:2] for key in counts}):
        figures = (
            f"{counts[severity, family, one]} {one}" for one in ("true", "false", "untried", "excluded")
        )
        print(f"{severity}s of {family}:", ", ".join(figures))


if __name__ == "__main__":
    main()
