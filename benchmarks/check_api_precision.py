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
xgrammar==0.2.9 fastai==2.8.12 lpips==0.1.4 optimum==2.3.1 surya-ocr==0.22.1 bitsandbytes==0.51.0
nvidia-modelopt==0.49.0 spandrel==0.4.2 trl==1.21.0 easyocr==1.7.2
dbt-common==1.39.0 google-cloud-orchestration-airflow==1.23.0 pytest-instafail==0.5.0 tink==1.16.1
opentelemetry-instrumentation-fastapi==0.67b1 s3transfer==0.19.5 orderedmultidict==1.0.2 python-whois==0.9.6
pytest-metadata==3.1.1 sphinx-jinja==2.0.2 msoffcrypto-tool==6.1.0 allure-python-commons==2.16.2
microsoft-kiota-serialization-json==1.19.1 pipdeptree==4.2.23 facebook-business==27.0.2 preshed==3.0.16
ibm-cloud-sdk-core==3.28.3 wmill==1.850.0 openlineage-integration-common==1.56.0 opsgenie-sdk==2.1.5
mkdocs-monorepo-plugin==1.1.2 inquirerpy==0.3.4 pydantic==2.14.4 mangum==0.22.0 soda-core-spark-df==3.5.6
pytest-random-order==1.2.0 dagster-slack==0.29.27 fpdf2==2.9.0 apache-airflow-providers-common-compat==1.24.0
boto3==1.45.11
qtpy==2.3.1 eth-rlp==0.3.0 impyla==0.18.0 azure-mgmt-privatedns==1.1.0 albumentations==1.3.1 pybuildkite==1.2.3
argon2-cffi==21.3.0 dataproperty==1.0.0 osqp==0.6.3 responses==0.23.1 notebook-shim==0.2.3
jupyter-server-terminals==0.4.4 runs==1.1.0 sqlalchemy-jsonfield==1.0.1.post0 discord-py==2.3.1 vulture==2.7
structlog-sentry==2.0.3 xarray-einstats==0.5.1 pyyaml-env-tag==0.1 webdriver-manager==3.8.6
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
