"""Write compat/analysis/stdlib/table.json from real interpreters and typeshed.

    python scripts/stdlib_table.py --typeshed OLD --typeshed NEW PYTHON...

Give at least one interpreter of every minor version, in a row. A name is lacking only where every source
lacks it, so a second build or a late patch release of a version makes the table safer. Typeshed adds what a
Linux build cannot show: other systems, optional C functions, and keywords that have no signature. Each
--typeshed is the `typeshed` folder of a typeshed-client release; 2.7.0 is the last that describes 3.8.
This script needs typeshed-client.
"""

import argparse
import ast
import contextlib
import json
import logging
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import typeshed_client
from typeshed_client.parser import ImportedName, OverloadedName

TABLE = Path(__file__).parents[1] / "compat/analysis/stdlib/table.json"
SYSTEMS = {"linux": "linux", "macos": "darwin", "windows": "win32"}
# Typeshed keeps these among the standard library's stubs.
NOT_STANDARD = ("_typeshed", "typing_extensions")
ALIASES = ("os.path", "collections.abc", "typing.io", "typing.re", "pyexpat.errors", "pyexpat.model")
ALIASES += ("xml.parsers.expat.errors", "xml.parsers.expat.model")


def probe(python, tried):
    command = [python, "-I", "-S", "-B", str(Path(__file__).with_name("stdlib_probe.py"))]
    return json.loads(subprocess.check_output(command, input=json.dumps(tried), text=True))


def observe(pythons):
    """Run the probe on each interpreter, asking it also for the names that any other has."""
    tried = {alias: set() for alias in ALIASES}
    for python in pythons:
        for module, names in probe(python, {alias: [] for alias in ALIASES})["modules"].items():
            tried.setdefault(module, set()).update(name for name in names or () if "." not in name)
    return [probe(python, {module: sorted(names) for module, names in tried.items()}) for python in pythons]


class Typeshed:
    """Reads the standard library's stubs in one typeshed folder."""

    def __init__(self, folder):
        self.folder = folder
        rows = re.findall(r"^([\w.]+): \d\.(\d+)-(?:3\.(\d+))?", (folder / "VERSIONS").read_text(), re.M)
        self.spans = {module: range(int(first), int(last or 99) + 1) for module, first, last in rows}
        self.oldest = min(span[-1] for span in self.spans.values())

    def modules(self, minor):
        for path in self.folder.rglob("*.pyi"):
            parts = [
                part for part in path.relative_to(self.folder).with_suffix("").parts if part != "__init__"
            ]
            spans = [self.spans.get(".".join(parts[: end + 1])) for end in range(len(parts))]
            if parts[0] not in NOT_STANDARD and all(minor in span for span in spans if span):
                yield ".".join(parts)

    def describe(self, minor, platform):
        """Describe the names that the stubs export, in the probe's format."""
        context = typeshed_client.get_search_context(
            typeshed=self.folder, search_path=[], version=(3, minor), platform=platform
        )
        resolver, modules = typeshed_client.Resolver(context), {}
        for module in self.modules(minor):
            found = modules[module] = {}
            for name, info in resolver.get_module(tuple(module.split("."))).names.items():
                if not info.is_exported or is_stubs_own(name, info.ast):
                    continue
                if isinstance(info.ast, ImportedName):
                    with contextlib.suppress(AttributeError, RecursionError):
                        info = resolver.get_fully_qualified_name(f"{module}.{name}").info
                members = info.child_nodes or {}
                makers = [members[key].ast for key in ("__init__", "__new__") if key in members]
                found[name] = stub_keywords(makers or [info.ast])
                found.update({f"{name}.{key}": stub_keywords([item.ast]) for key, item in members.items()})
        return modules


def is_stubs_own(name, node):
    renamed = isinstance(node, ImportedName) and node.name not in (None, name)
    return renamed or "type_check_only" in map(ast.unparse, getattr(node, "decorator_list", []))


def stub_keywords(nodes):
    """List the stubs' parameters. Positional-only ones count, since some C functions take them as keywords."""
    found = set()
    for node in nodes:
        for function in node.definitions if isinstance(node, OverloadedName) else [node]:
            if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef) or function.args.kwarg:
                return None
            declared = [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]
            found.update(argument.arg.removeprefix("__") for argument in declared)
    return sorted(found)


class Observations:
    """Collects what the interpreters and the stubs say of each module and name, by minor version."""

    def __init__(self, observed, typesheds):
        self.minors = sorted({one["minor"] for one in observed})
        self.real = defaultdict(lambda: defaultdict(list))  # (module, name) -> minor -> keyword lists
        self.stub = defaultdict(lambda: defaultdict(list))
        self.systems = defaultdict(set)
        self.listed = defaultdict(set)
        self.stubbed = []
        self.unopened = defaultdict(set)
        for one in observed:
            self._add(self.real, one["minor"], one["modules"])
            for module in (module for module, names in one["modules"].items() if names is None):
                self.unopened[module].add(one["minor"])
            for module in one["listed"]:
                self.listed[module].add(one["minor"])
        for minor in self.minors:
            fitting = [typeshed for typeshed in typesheds if typeshed.oldest <= minor]
            if fitting and minor >= 8:
                self.stubbed.append(minor)
                for system, platform in SYSTEMS.items():
                    for key in self._add(self.stub, minor, fitting[-1].describe(minor, platform)):
                        self.systems[key].add(system)

    @staticmethod
    def _add(table, minor, modules):
        keys = []
        for module, names in modules.items():
            table[module, ""][minor].append(None)
            if names:
                keys.append((module, ""))
            for name, keywords in (names or {}).items():
                table[module, name][minor].append(keywords)
                keys.append((module, name))
        return keys

    def versions(self, key):
        """Return the minor versions that have it. What no interpreter has is as old as its first mention."""
        module, name = key
        real, stub = set(self.real.get(key, ())), set(self.stub.get(key, ()))
        if name.endswith(("__class_getitem__", "__or__")):  # stubs are generic where the classes are not
            return real
        found = real | stub | (set() if name else self.listed.get(module, set()))
        # A module that an old interpreter has and cannot import here, as ctypes.wintypes, is taken to be unchanged.
        found |= {
            minor for minor in self.unopened[module] if minor < self.stubbed[0] and self.stubbed[0] in found
        }
        if not real and (first := min(found)) <= (self.stubbed[0] if stub else 10):
            found |= {minor for minor in self.minors if minor < first}
        return found

    def keywords(self, key):
        """Yield each keyword that some versions of the function reject, with the versions that may take it."""
        taken = {}
        for minor in self.versions(key):
            real, stub = self.real.get(key, {}).get(minor, []), self.stub.get(key, {}).get(minor, [])
            lists = [words for words in real if words is not None]
            if lists or not stub or None not in stub:
                lists += [words for words in stub if words is not None]
            taken[minor] = {word for words in lists for word in words} if lists else None
        for minor in sorted(taken, reverse=True):  # before the stubs begin
            if (
                taken[minor] is None
                and minor < self.stubbed[0]
                and not any(self.real.get(key, {}).get(minor, []))
            ):
                taken[minor] = taken.get(minor + 1)
        for word in sorted(set().union(*filter(None, taken.values())) - {"self", "cls"}):
            minors = {minor for minor, words in taken.items() if words is None or word in words}
            if len(minors) < len(taken) and not word.startswith("_"):
                yield word, minors


def spans(minors):
    """Write minor versions as ranges, such as `8-11,13-13`."""
    starts = sorted(minor for minor in minors if minor - 1 not in minors)
    ends = sorted(minor for minor in minors if minor + 1 not in minors)
    return ",".join(f"{start}-{end}" for start, end in zip(starts, ends, strict=True))


def tabulate(observations):
    """Build the table: by module, then by versions or systems.

    An entry is `.` for the module itself, `name`, `Class.name` or `name(keyword`.
    """
    table = defaultdict(lambda: defaultdict(list))
    for key in sorted(
        {*observations.real, *observations.stub, *((module, "") for module in observations.listed)}
    ):
        module, name = key
        owner, _, member = name.partition(".")
        if member and (key not in observations.real or (module, f"{owner}.*") in observations.real):
            continue
        if (member and (module, owner) not in observations.stub) or (
            name.startswith("__")
            and (module != "builtins" or name == "__builtins__")  # which every module has
        ):
            continue
        minors = observations.versions(key)
        if not member or minors != observations.versions((module, owner)):
            table[module][spans(minors)].append(name or ".")
        for word, taking in () if name.startswith("_") else observations.keywords(key):
            table[module][spans(taking)].append(f"{name}({word}")
        systems = observations.systems.get(key, set(SYSTEMS))
        if not member and systems != (observations.systems[module, ""] if name else set(SYSTEMS)):
            table[module][",".join(sorted(systems))].append(name or ".")
    return {module: {when: " ".join(names) for when, names in rows.items()} for module, rows in table.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--typeshed", type=Path, action="append", required=True, help="oldest first")
    parser.add_argument("pythons", nargs="+")
    options = parser.parse_args()
    logging.disable()
    observations = Observations(observe(options.pythons), [Typeshed(folder) for folder in options.typeshed])
    document = {"format": 1, "minors": observations.minors, "modules": tabulate(observations)}
    TABLE.write_text(json.dumps(document, indent=0, sort_keys=True) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
