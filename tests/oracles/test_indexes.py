"""On generated set-ups of indexes, compat locks and installs the very file that uv or pip installs."""

import contextlib
import dataclasses
import hashlib
import random
import re
import subprocess
import sys
import tomllib

import pytest
import requests
import tomli_w
from loopback import LoopbackIndex
from packaging.pylock import Pylock
from packaging_kit import make_wheel
from uv import find_uv_bin

from compat.environments.environment import environment, files_to_install
from compat.index.client import Index
from compat.index.errors import Refused
from compat.index.settings import discover
from compat.locks.request import Project, Request, Unresolvable
from compat.locks.resolver import index_for, lock_for
from compat.model.files import best_wheel
from compat.model.locks import Lock
from compat.model.targets import Platform, Python, Target
from compat.util.errors import IndexFailure

HERE = Target(Python(sys.version_info.minor), Platform.current())
NAMES = [f"pkg{letter}" for letter in "abcdefghijkl"]
VERSIONS = ("1.0", "1.0", "2.0", "2.0", "2.0+local", "3.0", "4.0rc1")
TAGS = (*["py3-none-any"] * 4, f"py3{sys.version_info.minor}-none-any", "py3-none-aix_7_ppc64")
BUILD_TAGS = (None, None, None, "1", "2", "10", "2b")
RANGES = ("", "", "", "", "<3", ">=2", "!=2.0")
MARKERS = (f"sys_platform == '{sys.platform}'", f"sys_platform != '{sys.platform}'")


class World:
    """Indexes and folders with random wheels. Each wheel says which file it is."""

    def __init__(self, root, rng, servers):
        self.root, self.rng, self.project = root, rng, root / "project"
        self.project.mkdir()
        self.servers = [LoopbackIndex(root / f"index{number}") for number in range(4)]
        self.default, *self.others = self.servers
        self.folders = [root / "links0", root / "links1"]
        self.files, self.variables = {}, {}
        for server in self.servers:
            servers.callback(server.close)
            server.json = rng.random() < 0.5
        for folder in self.folders:
            folder.mkdir()
        for name in NAMES:
            self.add(self.default, name, "1.0", "py3-none-any", None)
            for place in rng.sample([*self.servers, *self.folders], rng.randint(2, 5)):
                for _ in range(rng.randint(1, 4)):
                    version, tag, build = map(rng.choice, (VERSIONS, TAGS, BUILD_TAGS))
                    self.add(place, name, version, tag, build, odd=rng.random() < 0.25)
        self.requirements = {name: rng.choice(RANGES) for name in NAMES}
        self.constraints = [f"{name}<{rng.choice('23')}" for name in rng.sample(NAMES, 2)]
        self.constraints.append(f"{rng.choice(NAMES)}<2 ; {rng.choice(MARKERS)}")
        self.tool_uv = {}

    def add(self, place, name, version, tag, build, odd=False):
        folder = getattr(place, "folder", place)
        path = folder / "-".join(filter(None, [name, version, build, f"{tag}.whl"]))
        if not path.exists():
            origin = f"{folder.name}/{path.name}"
            make_wheel(self.root / "new", name, version, {f"{name}.txt": origin}, tag=tag).rename(path)
            self.files[origin] = path
            if odd and place in self.servers:
                place.details[path.name] = self.rng.choice([{"yanked": True}, {"hashes": {}}])

    def forbid_missing(self, server):
        server.fault = lambda path: (
            403 if path.startswith("/simple/") and not any(server.entries(path.split("/")[2])) else None
        )

    def constraints_file(self):
        (self.root / "inner.txt").write_text("\n".join(self.constraints[1:]))
        (self.root / "constraints.txt").write_text(f"# pins\n{self.constraints[0]}  # why\n-c inner.txt\n")
        return str(self.root / "constraints.txt")

    def configure_pip(self):
        rng = self.rng
        extra = rng.sample(self.others[:2], rng.randint(0, 2))
        links = rng.sample([*map(str, self.folders), self.others[2].flat_url], rng.randint(0, 3))
        for server in extra:
            if rng.random() < 0.4:
                self.forbid_missing(server)
        options = {
            "index-url": self.default.url,
            "extra-index-url": " ".join(server.url for server in extra),
            "find-links": " ".join(links),
            "constraint": self.constraints_file(),
        }
        sections = {"global": "", "install": ""}
        for key, value in options.items():
            if (where := rng.choice([*sections, "variable"])) == "variable":
                self.variables["PIP_" + key.upper().replace("-", "_")] = value
            elif value:
                sections[where] += f"{key} = {value}\n"
        (self.root / "pip.conf").write_text("".join(f"[{name}]\n{text}" for name, text in sections.items()))
        self.variables["PIP_CONFIG_FILE"] = str(self.root / "pip.conf")
        # pip is slow to start, so every requirement can be met.
        self.requirements = {name: text.replace(">=2", "") for name, text in self.requirements.items()}

    def configure_uv(self):
        rng = self.rng
        indexes, links = [], []
        for number, place in enumerate(rng.sample([*self.others, *self.folders], rng.randint(1, 5))):
            is_server = place in self.servers
            index = {"name": f"own{number}", "url": place.url if is_server else str(place)}
            if not is_server or rng.random() < 0.3:
                index |= {"url": place.flat_url if is_server else str(place), "format": "flat"}
                if rng.random() < 0.5:
                    links.append(index["url"])
                    continue
            elif rng.random() < 0.3:
                self.forbid_missing(place)
                index |= {"ignore-error-codes": [403]} if rng.random() < 0.6 else {}
            indexes.append(index | ({"explicit": True} if rng.random() < 0.3 else {}))
        strategy = rng.choice([None, "first-index", "unsafe-first-match", "unsafe-best-match"])
        table = {"index": indexes, "find-links": links}
        where = rng.choice(["pyproject.toml", "pyproject.toml", "uv.toml", "user"])
        if where == "pyproject.toml" and indexes:
            self.tool_uv["sources"] = {name: self.source(indexes) for name in rng.sample(NAMES, 4)}
        elif indexes and indexes[0].keys() == {"name", "url"} and rng.random() < 0.5:
            self.variables[rng.choice(["UV_INDEX", "UV_EXTRA_INDEX_URL"])] = indexes.pop(0)["url"]
        rng.choice(
            [
                lambda: indexes.insert(0, {"url": self.default.url, "default": True}),
                lambda: table.update({"index-url": self.default.url}),
                lambda: self.variables.update(UV_DEFAULT_INDEX=self.default.url),
            ]
        )()
        if strategy and rng.random() < 0.3:
            self.variables["UV_INDEX_STRATEGY"] = strategy
        elif strategy:
            (table.setdefault("pip", {}) if rng.random() < 0.3 else table)["index-strategy"] = strategy
        if rng.random() < 0.5:
            self.variables["UV_CONSTRAINT"] = self.constraints_file()
        else:
            table["constraint-dependencies"] = self.constraints
        home = self.root / "home"
        (home / "uv").mkdir(parents=True)
        self.variables |= {"XDG_CONFIG_HOME": str(home), "APPDATA": str(home), "UV_NO_SYSTEM_CONFIG": "1"}
        if where == "pyproject.toml":
            self.tool_uv |= table
        else:
            (home / "uv" if where == "user" else self.project).joinpath("uv.toml").write_text(
                tomli_w.dumps(table)
            )

    def source(self, indexes):
        entries = [{"index": self.rng.choice(indexes)["name"], "marker": marker} for marker in MARKERS]
        return self.rng.choice([{"index": entries[0]["index"]}, entries, entries[::-1], entries[1:]])

    @property
    def lines(self):
        return [name + text for name, text in self.requirements.items()]

    def write_project(self):
        project = {"name": "demo", "version": "1", "dependencies": self.lines}
        tools = {"tool": {"uv": self.tool_uv}} if self.tool_uv else {}
        (self.project / "pyproject.toml").write_text(tomli_w.dumps({"project": project, **tools}))

    def install_with(self, tool):
        """Run the real tool, and return its error or else which file it installed of each package."""
        self.write_project()
        command = {
            "uv": [find_uv_bin(), "pip", "install", "--python", sys.executable, "-r", "pyproject.toml"],
            "pip": [sys.executable, "-m", "pip", "install", "--disable-pip-version-check", *self.lines],
        }[tool]
        target = self.root / "installed"
        command += ["--quiet", "--target", target, "--no-cache-dir"]
        done = subprocess.run(
            command, cwd=self.project, capture_output=True, text=True, stdin=subprocess.DEVNULL
        )
        return done.stderr if done.returncode else origins(target)

    def request(self, lines):
        metadata = "Name: demo\nVersion: 1\n" + "".join(f"Requires-Dist: {line}\n" for line in lines)
        return Request(target=HERE, projects=(Project(metadata),))

    def origin_of(self, file):
        """Name the file that has a locked file's hash. A local version may be locked by its zip directory."""
        assert file.sha256 or (file.version.local and file.directory_hash)
        locked = file.sha256 or hashlib.sha256(requests.get(file.url, timeout=30).content).hexdigest()
        same_name = (pair for pair in self.files.items() if pair[1].name == file.filename)
        return next(o for o, path in same_name if hashlib.sha256(path.read_bytes()).hexdigest() == locked)


def origins(site):
    return {path.stem: path.read_text() for path in site.glob("pkg?.txt")}


@pytest.mark.slow
def test_compat_takes_the_file_that_the_tool_installs(round_seed, tmp_path, monkeypatch):
    rng, tool = random.Random(round_seed), "pip" if round_seed % 3 == 2 else "uv"
    with contextlib.ExitStack() as servers:
        world = World(tmp_path, rng, servers)
        world.configure_pip() if tool == "pip" else world.configure_uv()
        monkeypatch.delenv("PIP_NO_INDEX")
        if tool == "uv":
            monkeypatch.delenv("UV_NO_CONFIG")
        for name, value in world.variables.items():
            monkeypatch.setenv(name, value)
        world.write_project()
        index = Index(discover(world.project))

        while isinstance(expected := world.install_with(tool), str):
            blamed = re.search(r"\bpkg\w\b", expected)
            assert blamed, expected
            line = blamed[0] + world.requirements.pop(blamed[0])
            with pytest.raises((Unresolvable, IndexFailure)):
                lock_for(index, world.request([line]))
        assert expected.keys() == world.requirements.keys()

        lock = lock_for(index, request := world.request(world.lines))
        Pylock.from_dict(tomllib.loads(lock.text))
        chosen = {file.name: file for file in files_to_install(lock, HERE.python)}
        assert {name: world.origin_of(file) for name, file in chosen.items()} == expected

        # The static check asks the index itself, and for no target in particular.
        for name, file in chosen.items():
            try:
                files = index.files(name)
            except Refused:  # rightly, if a marker sends other systems to an index that refuses
                assert isinstance(world.tool_uv["sources"][name], list)
                files = index_for(index, request).files(name)
            release = [listed for listed in files if listed.version == file.version]
            assert best_wheel(release, HERE).url == file.url

        free = [name for name in chosen if not any(line.startswith(name) for line in world.constraints)]
        latest = lock_for(index, dataclasses.replace(request, pins=dict.fromkeys(free, "latest")))
        assert latest.id == lock.id, (latest.versions, lock.versions)

        few = rng.sample(sorted(chosen), min(2, len(chosen)))
        with environment(index, HERE.python, Lock.of(lock.releases[name] for name in few)) as env:
            assert origins(env.site_packages) == {name: expected[name] for name in few}
