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
onnx2torch-py313==1.6.0 dora-search==0.1.13 linear-operator==0.6.1 marker-pdf==2.0.0 gliner==0.2.29
flagembedding==1.4.2 openunmix==1.3.0 effdet==0.4.1 julius==0.2.8 controlnet-aux==0.0.10
safety-schemas==0.0.21 google-cloud-os-login==2.23.0 resend==2.61.3 paramiko==5.1.0 awswrangler==3.19.0 cog==0.23.1
pydata-sphinx-theme==0.26.0 pytest-json-ctrf==0.6.1 trailrunner==1.4.0 pyannote-pipeline==4.1.0 flask-session==0.8.0
flake8==7.5.0 tpu-info==0.14.2 pynvml==13.0.1 lance-namespace-urllib3-client==0.13.0 awscli-local==0.23.0 optax==0.2.9
uvicorn-worker==0.4.0 click-default-group==1.2.4 databricks-cli==0.18.0 azureml-dataprep==5.5.0 httmock==1.4.0
smart-open==10.1.0 scp==0.16.2 langgraph-sdk==0.4.17 dash-pydantic-form==0.18.4 grpcio-status==1.86.1 tox-uv==1.40.1
pyramid-mako==1.2 aiormq==7.2.4
requirements-parser==0.5.0 opentelemetry-propagator-aws-xray==1.0.1 pytest-icdiff==0.6 chromadb==0.3.26
aiogram==2.25.1 xmlschema==2.3.1 submitit==1.4.5 beanie==1.20.0 minio==7.1.15 azure-mgmt-servicefabric==2.0.0
eth-account==0.9.0 coincurve==18.0.0 msal-extensions==1.0.0 sacrebleu==2.3.1 id==1.0.0 moreorless==0.4.0
outcome==1.2.0 aliyun-python-sdk-kms==2.16.1 readme-renderer==40.0 pyzipper==0.3.6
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
