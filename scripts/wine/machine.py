"""Sets up a Windows machine in a folder: a Wine prefix, CPython, git, and this checkout with its test tools.

It needs Debian on x86-64, micromamba and uv. Each part is made once.
"""

import contextlib
import ctypes
import fcntl
import hashlib
import os
import re
import select
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from uv import find_uv_bin

CHECKOUT = Path(__file__).resolve().parents[2]
PYTHON = "3.11"  # from 3.12, `shutil.copy2` and `platform` call functions in which Wine 8 aborts
_ADDR_NO_RANDOMIZE = 0x40000
_DEBIAN_PACKAGES = ("wine", "wine64", "gcc-mingw-w64-x86-64-win32", "libz-mingw-w64-dev", "make")
# Without the mount manager, which is another process that each `stat` would ask, Python starts twice as fast.
_DISABLED = (
    *("mountmgr.sys", "winebus.sys", "wineusb.sys"),
    *("mscoree", "mshtml", "winemenubuilder.exe", "winedbg.exe"),
)
# Microsoft's C and C++ runtimes, which lie beside Python. NumPy and torch extensions crash in those of Wine 8.
_NATIVE = ("ucrtbase", "vcruntime140", "vcruntime140_1", "msvcp140", "msvcp140_atomic_wait")
_PASSED_ON = re.compile(r"PATH|HOME|USER|CI|COLUMNS|COMPAT_\w+|UV_\w*INDEX\w*|\w+_PROXY", re.IGNORECASE)
_CERTIFICATES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")
_GIT_SETTINGS, _GIT_SHELL = (Path(__file__).with_name(name) for name in ("git.mak", "sh.c"))


def windows_path(path: Path) -> str:
    """Spell a path of this machine as programs under Wine see it."""
    return "Z:" + str(path.resolve()).replace("/", "\\")


class Machine:
    """A folder from which Windows programs run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder = folder.resolve()
        self.python = folder / "venv/Scripts/python.exe"
        programs = (self.python.parent, folder / "git/mingw64/bin", folder / "python/Library/bin")
        self.variables = {
            **{name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)},
            **{name: windows_path(Path(os.environ[name])) for name in _CERTIFICATES if name in os.environ},
            "LINUX_PYTHON": sys.executable,  # with which a test runs compat on both systems
            "PYTHONPYCACHEPREFIX": windows_path(folder / "bytecode"),  # apart from Linux's, in the checkout
            "LC_ALL": "C.UTF-8",  # for file names. Windows programs still get code page 1252
            "WINEPREFIX": str(folder / "prefix"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": f"{','.join(_DISABLED)}=;{','.join(_NATIVE)}=n,b",
            "WINEPATH": ";".join(map(windows_path, programs)),
        }

    def run(self, *command: str | Path, cwd: Path | None = None) -> int:
        """Run a Windows program, and return its status."""
        # Wine gives a program no usable handle for a file, so the output goes through a pipe.
        with subprocess.Popen(
            ["wine", *command],
            cwd=cwd,
            env=self.variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
        ) as process:
            assert process.stdout
            while True:  # a service that Wine starts meanwhile holds the pipe open for good
                has_ended = process.poll() is not None
                ready = select.select([process.stdout], [], [], 0 if has_ended else 0.1)[0]
                if ready and (chunk := process.stdout.read(2**16)):
                    sys.stdout.buffer.write(chunk.replace(b"\r\n", b"\n"))
                    sys.stdout.flush()
                elif ready or has_ended:
                    return process.wait()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Set up what is missing and start Wine. The last command to leave ends every process of this machine."""
        # Debian's Wine has no preloader, so a heap that Linux places at random can cover the page that Windows
        # programs need at 0x7ffe0000. Then the process does not start. Children inherit this setting.
        ctypes.CDLL(None).personality(_ADDR_NO_RANDOMIZE)
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "in-use").open("w") as in_use:
            fcntl.flock(in_use, fcntl.LOCK_SH)
            try:
                with (self.folder / "setting-up").open("w") as setting_up:
                    fcntl.flock(setting_up, fcntl.LOCK_EX)
                    self._set_up()
                yield
            finally:
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(in_use, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if shutil.which("wineserver"):
                        self._quietly("wineserver", "--kill", check=False)

    def _set_up(self) -> None:
        _install_debian_packages()
        self._make("python", _install_python, PYTHON)
        self._make("git", _build_git, _GIT_SETTINGS.read_bytes(), _GIT_SHELL.read_bytes())
        self._make("prefix", self._create_prefix)
        # Left to start on demand, Wine's services would hold the first program's pipe open.
        self._quietly("wineserver", "--persistent", check=False)
        self._quietly("wine", "cmd", "/c", "exit")
        pyproject = (CHECKOUT / "pyproject.toml").read_text("utf-8")
        self._make("venv", self._create_venv, CHECKOUT, self.folder, PYTHON, pyproject)

    def _make(self, name: str, make: Callable[[Path], None], *inputs: object) -> None:
        """Make a part, unless it was finished before from the same inputs."""
        part, record = self.folder / name, self.folder / f"{name}.done"
        key = hashlib.sha256(repr(inputs).encode()).hexdigest()
        if part.is_dir() and record.is_file() and record.read_text("ascii") == key:
            return
        print(f"Setting up {part}", flush=True)
        record.unlink(missing_ok=True)
        shutil.rmtree(part, ignore_errors=True)
        make(part)
        record.write_text(key, "ascii")

    def _quietly(self, *command: str, check: bool = True) -> None:
        null = subprocess.DEVNULL
        subprocess.run(command, env=self.variables, stdin=null, stdout=null, stderr=null, check=check)

    def _create_prefix(self, prefix: Path) -> None:
        self._quietly("wineboot", "--init")
        self._quietly("wine", "winecfg", "-v", "win10")
        self._quietly("wineserver", "--wait")
        # Rust programs, such as uv, import a function that Wine 8 has only under its older name.
        exports = prefix / "bcryptprimitives.def"
        exports.write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n", "ascii")
        library = prefix / "drive_c/windows/system32/bcryptprimitives.dll"
        if not library.exists():
            _call("x86_64-w64-mingw32-gcc", "-shared", "-nostdlib", "-Wl,-e,0", "-o", library, exports)

    def _create_venv(self, venv: Path) -> None:
        """Install the checkout with its test tools, by a Windows uv that this system's own fetches."""
        with tempfile.TemporaryDirectory(dir=self.folder) as work:
            _call(
                *(find_uv_bin(), "pip", "install", "--quiet", "--target", work, "uv"),
                *("--python", sys.executable, "--python-platform", "windows"),
            )
            uv = [Path(work, "bin/uv.exe"), "--quiet", "--cache-dir", windows_path(Path(work, "cache"))]
            for arguments in (
                ("venv", "--python", windows_path(self.folder / "python/python.exe"), windows_path(venv)),
                ("pip", "install", "--python", windows_path(self.python), "--editable", ".[dev]"),
            ):
                if status := self.run(*uv, *arguments, cwd=CHECKOUT):
                    raise subprocess.CalledProcessError(status, ["uv.exe", *arguments])


def _call(*command: str | Path, cwd: Path | None = None) -> None:
    subprocess.run(command, cwd=cwd, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


def _ask(*command: str) -> Sequence[str]:
    return subprocess.run(command, capture_output=True, text=True).stdout.splitlines()


def _install_debian_packages() -> None:
    if missing := [name for name in ("apt-get", "micromamba") if not shutil.which(name)]:
        sys.exit(f"Setting Wine up needs Debian and micromamba, and {missing[0]} is not on PATH.")
    states = _ask("dpkg-query", "--show", "--showformat", "${db:Status-Status}\n", *_DEBIAN_PACKAGES)
    if states.count("installed") == len(_DEBIAN_PACKAGES):
        return
    install = ("apt-get", "install", "-qq", "-y", "--no-install-recommends", *_DEBIAN_PACKAGES)
    if os.geteuid():
        sys.exit(f"Install Wine and MinGW first: sudo {' '.join(install)}")
    _call("apt-get", "update", "-qq")
    _call(*install)


def _install_python(folder: Path) -> None:
    _call(
        *("micromamba", "create", "--quiet", "--yes", "--prefix", folder, "--platform", "win-64"),
        *("--override-channels", "--channel", "conda-forge", f"python={PYTHON}"),
    )
    for name in ("lib", "bin"):  # laid out for Linux, and `lib` would hide `Lib`
        shutil.rmtree(folder / name, ignore_errors=True)


def _build_git(folder: Path) -> None:
    """Build git for Windows from Debian's source package, which is fetched with apt settings of its own."""
    work = folder / "work"
    (work / "lists/partial").mkdir(parents=True)
    line = "deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)"
    sources = _ask("apt-get", "indextargets", "--format", line, "Label: Debian", "Component: main")
    if not sources:
        sys.exit("apt knows no Debian repository. Run `apt-get update` first.")
    (work / "sources.list").write_text(f"{sources[0]}\n", "utf-8")
    settings = {
        "Dir::Etc::SourceList": work / "sources.list",
        "Dir::Etc::SourceParts": work / "lists/partial",
        "Dir::State::Lists": work / "lists",
        "Dir::Cache": work,
    }
    apt = ("apt-get", "-qq", *(f"--option={name}={value}" for name, value in settings.items()))
    _call(*apt, "update")
    (downloads := folder / "source").mkdir()
    _call(*apt, "source", "--download-only", "git", cwd=downloads)
    with tarfile.open(next(downloads.glob("git_*.orig.tar.xz"))) as archive:
        archive.extractall(downloads, filter="tar")
    source = next(downloads.glob("git-*"))
    shutil.copyfile(_GIT_SETTINGS, source / "config.mak")
    jobs = f"--jobs={len(os.sched_getaffinity(0))}"
    _call("make", "--silent", jobs, "uname_S=MINGW", "uname_R=3", "MSYSTEM=MINGW64", "git.exe", cwd=source)
    (programs := folder / "mingw64/bin").mkdir(parents=True)
    (folder / "mingw64/share/git-core/templates").mkdir(parents=True)
    (helpers := folder / "mingw64/libexec/git-core").mkdir(parents=True)
    for program in (programs / "git.exe", helpers / "git-upload-pack.exe"):
        os.link(source / "git.exe", program)
    _call("x86_64-w64-mingw32-gcc", "-municode", "-o", helpers / "sh.exe", _GIT_SHELL)
    shutil.rmtree(work)
    shutil.rmtree(downloads)
