"""Tries a claim of `compat check` against a real install, or against LLVM's reading of a binary."""

import functools
import re
import subprocess
import tempfile
import zipfile
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from uv import find_uv_bin

from compat.analysis.wheel_members import extension_name
from compat.confirm import attempt
from compat.environments import interpreters
from compat.model.targets import Python

ATTEMPT = """
import importlib, importlib.metadata, inspect, os, runpy, sys, sysconfig, warnings
warnings.simplefilter("ignore")
attempt, (kind, symbol, argument, site) = runpy.run_path(sys.argv[1]), sys.argv[2:]
if kind == "abstract-method":
    owner, _ = attempt["_find"](symbol)
    outcome = "fails" if symbol.rpartition(".")[2] in owner.__abstractmethods__ else "works", ""
elif kind in ("override", "base-order"):
    path, line = site.split(":")
    module = importlib.import_module(path[:-3].removesuffix("/__init__").replace("/", "."))
    lines = inspect.getsource(module).splitlines()[: int(line)]
    own = [text[6:].partition("(")[0] for text in lines if text.startswith("class ")][-1]
    cls, method = getattr(module, own), symbol.rpartition(".")[2]
    if kind == "override":
        refusal = "surplus-argument" if argument.isdigit() else "unknown-keyword"
        callees = symbol, f"{module.__name__}.{own}.{method}"
        base, outcome = (attempt["try_call"](one, refusal, argument) for one in callees)
        if base[0] == "fails":  # then the override may not require it
            outcome = attempt["try_call"](callees[1], "missing-argument", argument)
    else:
        try:
            getattr(attempt["_find"](symbol)[0], method)(cls.__new__(cls))
            outcome = "works", ""
        except AttributeError as error:
            outcome = "fails" if "'super' object" in str(error) else "unknown", str(error)
elif kind == "numpy":
    outcome = attempt["try_extension"](symbol)
elif kind in ("missing-data", "left-out"):
    is_there = os.path.exists(os.path.join(sysconfig.get_path("purelib"), symbol))
    outcome = "works" if is_there else "fails", "is not installed"
elif kind == "entry-point":
    outcome = attempt["try_name"](symbol.replace(":", "."))
elif argument:
    outcome = attempt["try_call"](symbol, kind, argument)
else:
    outcome = attempt["try_name"](symbol)
print("\\n" + outcome[0], outcome[1][:150].replace("\\n", " "))
"""
OUTCOMES = {"fails": "true", "works": "false"}
CALL_KINDS = {
    "the keyword": "unknown-keyword",
    "is required by": "missing-argument",
    "cannot take": "surplus-argument",
    "twice": "surplus-argument",
    "an override": "override",
    "has to define": "abstract-method",
    "next base class": "base-order",
}
FORMATS = {"linux": "elf", "macos": "mach-o", "windows": "coff"}


class Claim(NamedTuple):
    """One symbol of one finding."""

    subject: str
    finding: dict
    symbol: str

    @property
    def kind(self):
        """What is wrong. A dependency's own call has one rule for all kinds, so its message tells."""
        named = (name for text, name in CALL_KINDS.items() if text in self.finding["message"])
        return next(named, self.finding["rule"].partition("/")[2])

    def requirements(self, end):
        """List what to install: the release at that end of those that it names, the subject, or both."""
        finding = self.finding
        release = [f"{finding['dependency']}=={finding['releases'][end]}"] if finding["releases"] else []
        if extra := re.search(r"the extra (\S+) does not", finding["message"]):
            return (self.subject.replace("==", f"[{extra[1]}]=="),)
        needs_subject = self.kind in ("numpy", "override", "base-order") or not release
        return (*release, self.subject) if needs_subject else tuple(release)


def is_excluded(claim):
    """Whether uv resolves the subject, and not together with the newest or the oldest release that the claim names."""
    finding = claim.finding
    pins = [f"{finding['dependency']}=={one}" for one in finding["releases"][:1] + finding["releases"][-1:]]
    return bool(pins) and _resolves(claim.subject) and not any(_resolves(claim.subject, pin) for pin in pins)


@functools.cache
def _resolves(*requirements):
    words = [find_uv_bin(), "pip", "compile", "-", "--python-version", "3.11", "--no-config"]
    return (
        "No solution found"
        not in subprocess.run(words, input="\n".join(requirements), capture_output=True, text=True).stderr
    )


def install(index, folder, requirements, *, cpu_torch, any_torch):
    """Install on Python 3.11: a dependency alone as of its own date, and the subject as a user gets it today."""
    uv, name, _, release = find_uv_bin(), *requirements[0].partition("==")
    python = interpreters.find(Python(11)).executable
    subprocess.run([uv, "venv", "-q", "--clear", "--python", python, folder], check=True)
    add = [uv, "pip", "install", "--python", folder, *requirements]
    ways = [add]
    if len(requirements) == 1 and "[" not in name and index:
        dates = [f.uploaded for f in index.files(name) if str(f.version) == release and f.uploaded]
        add = [*add, "--only-binary", ":all:", "setuptools<80"]
        ways = [
            *([*add, "--exclude-newer", (max(dates) + timedelta(30)).isoformat()] for _ in dates[:1]),
            add,
        ]
    for words in ways:
        planned = subprocess.run([*words, "--dry-run"], capture_output=True, text=True)
        if planned.returncode:
            continue
        if " torch==" not in planned.stderr:
            return subprocess.run(words, capture_output=True).returncode == 0
        if cpu_torch and not subprocess.run([*add, cpu_torch], capture_output=True).returncode:
            return True
        return any_torch and not subprocess.run([*words, "--no-cache"], capture_output=True).returncode
    return False


def in_environment(folder, claim):
    """Return `true`, `false` or `untried`, and a detail."""
    symbol = claim.symbol
    if claim.kind == "numpy":
        binaries = re.findall(r"\S+\.so\b", " ".join([*claim.finding["sites"], claim.finding["message"]]))
        symbol = next(filter(None, map(extension_name, binaries)), None)
        symbol = symbol or re.findall(r"(\S+) \S+\.$", claim.finding["message"])[0].replace("-", "_")
    asked = [attempt.__file__, claim.kind, symbol, claim.finding["argument"] or "", claim.finding["sites"][0]]
    done = subprocess.run(
        [folder / "bin/python", "-I", "-c", ATTEMPT, *asked], capture_output=True, text=True
    )
    outcome, _, detail = (done.stdout.splitlines() or ["unknown it does not import"])[-1].partition(" ")
    return OUTCOMES.get(outcome, "untried"), detail


def in_binaries(index, claim):
    """Look for the claim's symbol in what llvm-objdump says of the binaries that it names."""
    name, _, version = claim.subject.partition("==")
    system = claim.finding["platforms"][0].partition("-")[0]
    word = claim.symbol if claim.kind == "architecture" else {"windows": "win_"}.get(system, system)
    wheels = [f for f in index.files(name) if str(f.version) == version and word in f.filename and f.is_wheel]
    with tempfile.TemporaryDirectory() as scratch:
        for file in wheels:
            index.download(file, path := Path(scratch, "wheel"))
            with zipfile.ZipFile(path) as wheel:
                for site in set(claim.finding["sites"]).intersection(wheel.namelist()):
                    if _shows(wheel.extract(site, scratch), claim, system):
                        return "true", f"{site} in {file.filename}"
    return "false", "no binary shows it"


def _shows(binary, claim, system):
    def read(*words):
        return subprocess.run([*words, binary], capture_output=True, text=True, errors="replace").stdout

    if claim.kind == "architecture":
        formats = read("llvm-objdump", "--arch=all", "-f").lower()
        is_arm = bool(re.search("aarch64|arm64", claim.symbol))
        fitting = rf"file format {FORMATS[system]}.*({'aarch64|arm64' if is_arm else 'x86-64'})"
        return claim.symbol == "any" or not re.search(fitting, formats)
    text = read("llvm-objdump", "--arch=all", "-p") + read("llvm-nm", "--arch=all", "-u")
    text += read("llvm-nm", "-D", "-u")
    wanted = re.escape(claim.symbol.removeprefix("macOS "))
    return bool(
        re.search(rf"(minos|version) {wanted}\b" if "macOS" in claim.symbol else rf"{wanted}\b", text)
    )
