"""Data files that the wheel lacks, in the `contents` family."""

import pytest
from check_kit import loud
from contents_kit import START, found
from usage_kit import App


@pytest.mark.parametrize(
    ("code", "severity"),
    [
        ("(HERE / 'data' / 'x.txt').read_text()", "error"),
        ("open(os.path.join(os.path.dirname(os.path.abspath(__file__)), 'data', 'x.txt'))", "error"),
        ("pkgutil.get_data(__name__, 'data/x.txt')", "error"),
        ("from pkgutil import get_data as read\nread('app.data', 'x.txt')", "error"),
        ("import importlib.resources as r\nr.read_text('app', 'data/x.txt')", "error"),
        ("import app\nresources.files(app).joinpath('data/x.txt').read_text()", "error"),
        ("open(f'{HERE}/data/x.txt')", "error"),
        (
            "import sys\nif hasattr(sys, 'frozen'): D = sys.executable\nelse: D = HERE\nopen(D / 'data/x.txt')",
            "error",
        ),
        ("def _retrieve(): return open(HERE / 'data/x.txt')\ndef f(): _retrieve()", "error"),
        ("def download(get): get(HERE / 'data/x.txt')", None),
        (
            "class Writer:\n def __init__(self): dict(a=HERE / 'data/x.txt')\n"
            "class Own(Writer):\n def __init__(self): Writer.__init__(self)",
            "warning",
        ),
        (
            "class B:\n p: str\n def __init__(self): self.p = HERE / 'data/x.txt'\n"
            "if True:\n class C(B):\n  def f(self): open(self.p)",
            "error",
        ),
        ("P = HERE / 'data/x.txt'\ndef f(p=None): open(p or P)", "warning"),
        ("open(os.path.join(os.getcwd(), HERE, 'data/x.txt'))", "error"),
        ("int(HERE / '.parser_cache.bin')", None),
        ("try: resources.files\nexcept AttributeError: pass\nelse: open(HERE / 'data/x.txt')", "error"),
        ("this_dir = HERE\nopen(this_dir / 'data/x.txt')", "error"),
        ("def f():\n __copyright__ = 1\n open(HERE / 'data/x.txt')", "error"),
        ("def f():\n if os.access(HERE / 'data/x.txt', os.R_OK): open(HERE / 'data/x.txt')", None),
        ("class B:\n P = None\n def f(self): open(self.P)\nclass C(B):\n P = HERE / 'data/x.txt'", "error"),
        ("class B:\n P = HERE / 'data/x.txt'\nclass C(B):\n def f(self): open(self.P)", "error"),
        ("def f(name=HERE / 'data/x.txt'): open(name)", "warning"),
        ("OPTIONS = {'default': HERE / 'data/x.txt'}", "warning"),
        ("open('%s/data/x.txt' % HERE)", "error"),
        ("open('{}/data/x.txt'.format(HERE))", "error"),
        ("open(os.sep.join([str(HERE), 'data', 'x.txt']))", "error"),
        ("import shutil\ndef f(): shutil.copy(HERE / 'data/x.txt', 'mine.txt')", "error"),
        ("import shutil\ndef f(a): shutil.copy(a, HERE / 'data/x.txt')", None),
        ("pkgutil.get_data(resource='data/x.txt', package='app')", "error"),
        ("open(os.path.join(HERE, os.pardir, 'app', 'data/x.txt'))", "error"),
        ("D = str(HERE) + os.sep + 'data/'\nopen(D + 'x.txt')", "error"),
        ("here, _ = os.path.split(__file__)\nopen(os.path.join(here, 'data/x.txt'))", "error"),
        ("from os.path import join as j\nopen(j(HERE, 'data/x.txt'))", "error"),
        ("NAME = 'data/x.txt'\npkgutil.get_data(__name__, NAME)", "error"),
        ("import copy\ndef f(d): open(HERE / 'data/x.txt'), {}.copy(), copy.deepcopy(1)", "error"),
        ("open(os.path.join(os.path.split(__file__)[0], 'data', 'x.txt'))", "error"),
        ("open(HERE.parent / 'app' / 'data/x.txt')", "error"),
        ("open((HERE / 'data/x.py').with_suffix('.txt'))", "error"),
        ("class C:\n D = HERE / 'data'\n def f(self): open(self.D / 'x.txt')", "error"),
        (
            "class C:\n def __init__(self): self.d = HERE / 'data'\n def f(self): open(self.d / 'x.txt')",
            "error",
        ),
        (
            "class C:\n d = HERE\n def __init__(self, d): self.d = d\n def f(self): open(self.d / 'data/x.txt')",
            None,
        ),
        ("def f(): return resources.files('app').joinpath('data/x.txt').read_bytes()", "error"),
        ("def f(): return Path(__file__).parents[0] / 'data/x.txt'", "warning"),
        ("def f(x):\n if x: open(HERE / 'data/x.txt')", "warning"),
        ("try: open(HERE / 'data/x.txt')\nexcept OSError: pass", None),
        ("try: open(HERE / 'data/x.txt')\nexcept IOError: pass", None),
        ("X = HERE / 'data/x.txt'\ndef f(): open(X)\ndef g(): X.write_text('')", None),
        ("def f():\n x = HERE / 'data/x.txt'\n if x.exists(): open(x)", None),
        ("def f(db):\n os.makedirs(db)\n (HERE / 'data/x.txt').read_text()", "warning"),
        ("def f():\n download_all()\n (HERE / 'data/x.txt').read_text()", None),
        ("def f():\n os.makedirs(HERE / 'data')\n (HERE / 'data/x.txt').read_text()", None),
        ("def f(): open(HERE / '..' / 'README.md')", None),
        ("UNUSED = HERE / 'data/x.txt'", None),
    ],
)
def test_data_files(tmp_path, code, severity):
    assert found(tmp_path, START + code) == (
        [(severity, "contents/missing-data", "app/data/x.txt")] if severity else []
    )
    (tmp_path / "whole").mkdir()
    assert found(tmp_path / "whole", {"app/__init__.py": START + code, "app/data/x.txt": ""}) == []


@pytest.mark.parametrize(
    "path", ["resources.files('app').joinpath('data', n)", "os.path.join(HERE, 'data', n)"]
)
def test_the_folder_of_a_computed_name(tmp_path, path):
    code = f"{START}def f(n): return open({path})"
    assert found(tmp_path, code) == [("warning", "contents/missing-data", "app/data")]


def test_resources_of_a_plain_module_lie_beside_it(tmp_path):
    code = START + "pkgutil.get_data('app.core', 'x.txt')"
    assert found(tmp_path, {"app/__init__.py": code, "app/core.py": "", "app/x.txt": ""}) == []


def test_an_sdist_does_not_excuse_pkg_resources(tmp_path):
    app = App(tmp_path)
    (tmp_path / "wheels/old-1.0.tar.gz").write_bytes(b"")
    result = app.check("contents", "import pkg_resources, other", requires=["old"])
    assert [(f.severity, *f.symbols) for f in loud(result)] == [
        ("error", "pkg_resources"),
        ("warning", "other"),
    ]


def test_the_anchor_of_a_resource_is_imported(tmp_path):
    code = f"{START}def use():\n return resources.files('app.fonts').joinpath('a').exists()"
    assert found(tmp_path, code) == [("error", "contents/missing-module", "app.fonts")]


def test_a_test_of_a_folders_entries_does_not_excuse_the_folder(tmp_path):
    code = START + "def f():\n for one in (HERE / 'data').iterdir():\n  if one.is_file(): yield one"
    assert found(tmp_path, code) == [("error", "contents/missing-data", "app/data")]


@pytest.mark.parametrize(
    "code",
    [
        "from .paths import DATA_DIR\nopen(DATA_DIR / 'x.txt')",
        "from . import paths\nopen(paths.ROOT / 'data' / 'x.txt')",
        "from .other import FILE_PATH\nopen(FILE_PATH)",
        "from .other import ROOT\nopen(ROOT / 'data/x.txt')",
    ],
)
def test_a_path_that_starts_in_another_module(tmp_path, code):
    files = {
        "app/__init__.py": code,
        "app/paths.py": START + "ROOT = HERE\nDATA_DIR = ROOT / 'data'",
        "app/other.py": "from .paths import ROOT\nFILE_PATH = ROOT / 'data/x.txt'",
    }
    assert found(tmp_path, files) == [("error", "contents/missing-data", "app/data/x.txt")]


def test_a_file_of_the_repositorys_root_that_is_read_on_import(tmp_path):
    code = START + "(HERE.parent / 'VERSION').read_text()"
    assert found(tmp_path, code) == [("error", "contents/missing-data", "VERSION")]


def test_a_resource_that_is_entered_as_a_path(tmp_path):
    code = f"{START}with resources.path('app', 'x.txt') as path: run(path)"
    assert found(tmp_path, code) == [("warning", "contents/missing-data", "app/x.txt")]


@pytest.mark.parametrize("file", ["other-stubs/__init__.pyi", "app/font.ttf"])
def test_a_wheel_of_data_or_of_another_projects_stubs(tmp_path, file):
    assert found(tmp_path, {"app/__init__.py": None, file: ""}) == []


@pytest.mark.parametrize(
    "name", ["'data/' + n + '.json'", "f'data/{n}'", "'data/%s' % n", "'data/{0}'.format(n)"]
)
def test_the_folder_of_a_computed_resource(tmp_path, name):
    code = f"{START}def f(n): pkgutil.get_data('app', {name})"
    assert found(tmp_path, code) == [("warning", "contents/missing-data", "app/data")]


@pytest.mark.parametrize(("handler", "count"), [("return None", 0), ("raise KeyError(n)", 1)])
def test_a_folder_whose_files_may_be_missing(tmp_path, handler, count):
    code = f"def f(n):\n p = HERE.joinpath('data', n)\n try: return p.read_text()\n except FileNotFoundError: {handler}"
    assert len(found(tmp_path, START + code)) == count


def test_the_data_of_a_module_that_is_named_for_a_system(tmp_path):
    assert found(tmp_path, {"app/_windows_lib.py": START + "print(dict(a=HERE / 'x.dll'))"}) == []


@pytest.mark.parametrize(
    ("helper", "call", "severity"),
    [
        ("def get(name): return (HERE / name).read_text()", "get('x.txt')", "error"),
        ("def get(mode, name): return pkgutil.get_data('app', name)", "get(1, name='x.txt')", "error"),
        ("def get(name): return os.path.join(HERE, name)", "open(get('x.txt'))", "error"),
        ("def get(name): return os.path.join(HERE, name)", "WHERE = get('x.txt')", "warning"),
        ("def get(name): return resources.files('app').joinpath(name).open()", "get('x.txt')", "error"),
        ("def get(name): return (HERE / name).read_text()", "get('there.txt')", None),
        ("def get(name): return (HERE / name).read_text()", "try: get('x.txt')\nexcept OSError: pass", None),
        ("def get(name): return HERE / name", "if get('x.txt').exists(): open(get('x.txt'))", None),
        ("def get(name): return HERE / name", "open(get('x.txt'), 'w')", None),
        ("def get(name):\n name = 'there.txt'\n return open(HERE / name)", "get('x.txt')", None),
    ],
)
@pytest.mark.parametrize("is_apart", [False, True])
def test_a_file_name_that_is_passed_to_a_helper(tmp_path, helper, call, severity, is_apart):
    files = {"app/there.txt": "", "app/use.py": f"{START}{helper}\n{call}"}
    if is_apart:
        files |= {
            "app/util.py": START + helper,
            "app/__init__.py": "from .util import get",
            "app/use.py": f"from app import get\n{call}",
        }
    assert found(tmp_path, files) == ([(severity, "contents/missing-data", "app/x.txt")] if severity else [])


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (
            "class A:\n def get(self, n): open(HERE / f'{n}.txt')\n def use(self): self.get('x')",
            ["app/x.txt"],
        ),
        ("def get(n):\n name = f'words/{n.lower()}.gz'\n pkgutil.get_data('app', name)", ["app/words"]),
        ("SEARCHED = [Path.home(), HERE / 'pages', HERE / 'pages' / 'old']", ["app/pages"]),
        ("SEARCHED = [Path.home(), HERE / 'pages']", []),
        ("def get(n): run(os.path.join(HERE, f'words{n[0]}.txt'))", ["app/words"]),
        (
            "try: import zlib\nexcept ImportError: zlib = None\nif zlib is not None: open(HERE / 'x.gz')",
            ["app/x.gz"],
        ),
        ("def get(n): open(HERE / f'data/{n.lower()}.txt')", ["app/data"]),
        ("def get(name='x.txt'): open(HERE / name)", ["app/x.txt"]),
        (
            "def get(n):\n try: pkgutil.get_data('app', os.path.join('w', n))\n except OSError: raise KeyError(n)",
            ["app/w"],
        ),
        ("def where(): return os.path.join(HERE, '.suffix_cache/')", []),
    ],
)
def test_paths_with_computed_parts(tmp_path, code, expected):
    assert [one[2] for one in found(tmp_path, START + code)] == expected


@pytest.mark.parametrize(
    ("code", "severity"),
    [
        (
            "import json\ndef load(): open(HERE / 'x.txt')\ndef other():\n if os.path.exists('a'): json.load(1)",
            "error",
        ),
        (
            "def join(n): return HERE / n\nopen(join('x.txt'))\ndef save(): open('a', 'w').write(','.join('ab'))",
            "error",
        ),
        ("def at(n): return HERE / n\ndef main(a):\n os.path.exists(a)\n open(at('x.txt'))", "warning"),
        ("def main(args):\n for one in args.files: os.path.isfile(one)\n run(HERE / 'x.txt')", "warning"),
        (
            "def main():\n given = parser.parse_args()\n os.makedirs(given.out)\n open(HERE / 'x.txt')",
            "warning",
        ),
        ("def main(args):\n for one in [HERE / 'x.txt']: os.path.isfile(one)\n open(HERE / 'x.txt')", None),
    ],
)
def test_code_that_handles_other_files_hides_nothing(tmp_path, code, severity):
    assert found(tmp_path, START + code) == (
        [(severity, "contents/missing-data", "app/x.txt")] if severity else []
    )


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("(__package__)", ["app/templates"]),
        ("('app', package_path='pages')", ["app/pages"]),
        ("('app', x)", []),
    ],
)
def test_the_folder_of_a_template_loader(tmp_path, call, expected):
    app = App(tmp_path)
    app.release("jinja2", "3", "")
    result = app.check("contents", f"import jinja2\njinja2.PackageLoader{call}", requires=["jinja2"])
    assert [symbol for one in loud(result) for symbol in one.symbols] == expected


@pytest.mark.parametrize(
    ("code", "severity"),
    [
        ("open(HERE / 'x.txt')", "warning"),
        ("def use(): open(HERE / 'x.txt')", "note"),
        ("from app.other import fetch\nfetch()\nopen(HERE / 'x.txt')", "note"),
    ],
)
def test_a_read_of_a_file_that_other_code_tests_for(tmp_path, code, severity):
    files = {
        "app/other.py": START + "def fetch():\n if not os.path.exists(HERE / 'x.txt'): run(HERE / 'x.txt')",
        "app/part.py": START + code,
    }
    assert [one.severity for one in App(tmp_path).check("contents", files, requires=()).findings] == [
        severity
    ]


def test_a_path_that_a_lambda_builds(tmp_path):
    code = "full = lambda name: os.path.join(HERE, name)\nopen(full('x.txt'))"
    assert found(tmp_path, START + code) == [("error", "contents/missing-data", "app/x.txt")]


@pytest.mark.parametrize("init", ["", "from app import conf"])
def test_an_anchor_that_is_imported_with_from(tmp_path, init):
    code = "from app import conf\n(resources.files(conf) / 'x.json').read_text()"
    files = {"app/__init__.py": init, "app/conf/__init__.py": "", "app/use.py": START + code}
    assert found(tmp_path, files) == [("error", "contents/missing-data", "app/conf/x.json")]


@pytest.mark.parametrize(
    "code",
    [
        "with resources.as_file(resources.files('app') / 'x.txt') as p: p.read_text()",
        "with resources.path('app', 'x.txt') as p: open(p)",
        "open(file=HERE / 'x.txt')",
        "open(os.path.join(__path__[0], 'x.txt'))",
    ],
)
def test_more_ways_to_read_a_resource(tmp_path, code):
    assert found(tmp_path, START + code) == [("error", "contents/missing-data", "app/x.txt")]


def test_a_name_of_constants_that_goes_to_another_modules_function(tmp_path):
    files = {
        "app/__init__.py": "from app.util import load\nclass C:\n DIR = 'lua'\n SCRIPT = load(f'{DIR}/a.lua')",
        "app/util.py": START + "def load(name): return (HERE / name).read_bytes()",
    }
    assert found(tmp_path, files) == [("error", "contents/missing-data", "app/lua/a.lua")]
