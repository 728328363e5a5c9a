"""Verifies every `abi` error on real packages against a real install and the real loader. Linux only.

    python benchmarks/check_abi.py [NAME==VERSION ...]

An error is true when, with one of its releases installed and imported, each binary that it names fails to load
and no loaded library defines any of its symbols. The fewest releases that cover all errors are installed, each
of them up to 6 GB. Exits 1 when an error is false or could not be tried.
"""

import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator

from compat.check.options import CheckOptions
from compat.check.run import run_check
from compat.config.load import load_config
from compat.environments.environment import environment
from compat.evidence.findings import Finding
from compat.index.client import Index
from compat.locks.resolver import resolve
from compat.model.files import File, best_wheel
from compat.model.targets import Platform, Python, Target
from compat.util.wording import plural
from compat.wheels.loader import PackageLoader

TARGET = Target(Python(11), Platform.current())
SUBJECTS = [
    "torchrl==0.15.0",
    "torchrl==0.13.3",
    "torchrl==0.7.2",
    "torchaudio==2.11.0",
    "torchcodec==1.0.0",
    "torchtext==0.18.0",
    "torchvision==0.29.2",
    "pymongoarrow==1.15.0",
    "pyside6-essentials==6.12.1",
    "tensorflow-text==2.22.0",
]

# Prints, for each finding, whether its binaries fail to load and whether its symbols are nowhere.
LOADER = """
import contextlib, ctypes, importlib, json, os, re, sys, sysconfig
module, findings = json.load(sys.stdin)
importlib.import_module(module)
def error_of(site):
    try:
        ctypes.CDLL(os.path.join(sysconfig.get_path("platlib"), site))
    except OSError as error:
        return str(error)
sites = sorted({site for _, sites in findings for site in sites})
errors = {site: error_of(site) for site in sites + sites}
paths = set(re.findall(r"/\\S+\\.so[.\\d]*$", open("/proc/self/maps").read(), re.M))
libraries = []
for path in paths:
    with contextlib.suppress(OSError):  # mapped, but not as a library
        libraries.append(ctypes.CDLL(path, os.RTLD_NOLOAD))
assert any(f"/{module}/" in one._name for one in libraries), "no library of the dependency is loaded"
def exists(name):
    return any(path.endswith("/" + name) for path in paths) or any(hasattr(one, name) for one in libraries)
print(json.dumps([[all(errors[site] for site in sites), not any(map(exists, symbols))] for symbols, sites in findings]))
"""


def errors_of(index: Index, loader: PackageLoader, spec: str) -> Iterator[tuple[File, Finding]]:
    subject = loader.load(spec)
    options = CheckOptions(families=("abi",), pythons=(TARGET.python,), platforms=(TARGET.platform,))
    result = run_check(index, subject, loader.wheels(subject), config=None, options=options)
    errors = [finding for finding in result.findings if finding.fails]
    ranges = ", ".join(f"{one.dependency} {one.not_ruled_out}" for one in result.ranges)
    counts = f"{plural(len(errors), 'error')}, {plural(result.names, 'name')}, {len(result.unknowns)} unknown"
    print(f"{spec}: {result.verdict}, {counts}; {ranges}", flush=True)
    wheel = best_wheel(subject.files, TARGET)
    assert wheel, f"{spec} has no wheel for {TARGET}"
    return ((wheel, finding) for finding in errors)


def verdicts(index: Index, name: str, release: str, wheel: File, findings: list[Finding]) -> list[str]:
    """Install the release with the wheel, and say for each finding whether the loader confirms it."""
    lock = resolve(index, TARGET, [f"{name}==={release}"])
    request = json.dumps([name.replace("-", "_"), [(finding.symbols, finding.sites) for finding in findings]])
    with environment(index, TARGET.python, lock, [wheel]) as made:
        done = subprocess.run(
            [made.python, "-I", "-c", LOADER], input=request, capture_output=True, text=True
        )
    if done.returncode:
        print(done.stderr[-500:])
        return ["not tried"] * len(findings)
    return ["true" if all(answer) else "false" for answer in json.loads(done.stdout.splitlines()[-1])]


def main() -> int:
    config = load_config(None, subject=SUBJECTS[0])
    index = Index(config.index_settings())
    loader = PackageLoader(index, config)
    pending = [pair for spec in sys.argv[1:] or SUBJECTS for pair in errors_of(index, loader, spec)]
    totals: Counter[str] = Counter()
    while pending:
        covered = Counter(
            (finding.dependency or "", release) for _, finding in pending for release in finding.releases
        )
        ((name, release), _), *_ = covered.most_common()
        now = [
            (wheel, finding)
            for wheel, finding in pending
            if finding.dependency == name and release in finding.releases
        ]
        pending = [pair for pair in pending if pair not in now]
        for wheel in dict.fromkeys(wheel for wheel, _ in now):
            findings = [finding for its, finding in now if its == wheel]
            found = verdicts(index, name, release, wheel, findings)
            totals.update(found)
            print(f"{wheel.name} {wheel.version} with {name} {release}: {dict(Counter(found))}", flush=True)
            for verdict, finding in zip(found, findings, strict=True):
                if verdict != "true":
                    print(f"  {verdict}: {finding.message}")
    print(dict(totals))
    return int(set(totals) != {"true"})


if __name__ == "__main__":
    sys.exit(main())
