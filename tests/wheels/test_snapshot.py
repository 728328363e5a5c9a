"""A copy of a snapshot holds what the tree held, and git says the same in it as in the checkout."""

import os
import shutil

import pytest
from git_kit import commit_all, git, write_files

from compat.wheels import snapshot, trees
from compat.wheels.snapshot import Snapshot, TreeChanged

posix = pytest.mark.skipif(os.name == "nt", reason="uses symlinks or modes")
FILES = {
    "pyproject.toml": "",
    "pkg/a.py": "a\n",
    "pkg/b.py": "b\n",
    "tests/sample.egg-info/PKG-INFO": "tracked",
    "dist/fixture-1.0.tar.gz": "tracked",
    ".gitattributes": "pkg/a.py export-subst\npkg/b.py export-ignore\n",
    ".gitignore": "*.ignored\n",
}
QUESTIONS = (
    "describe --tags --long --always --dirty",
    "describe",
    "rev-parse --abbrev-ref HEAD --is-shallow-repository --show-prefix",
    "rev-list --count HEAD",
    "for-each-ref",
    "ls-files --stage --recurse-submodules",
    "status --porcelain --untracked-files=no",
    "diff-index --name-status HEAD",
    "remote -v",
    "check-attr -a pkg/a.py",
    "submodule status",
)


@pytest.fixture
def repo(tmp_path):
    folder = write_files(tmp_path / "repo", FILES)
    commit_all(folder, "v1")
    commit_all(folder)
    return folder


def answers(folder):
    git(folder, "status", check=False)
    return {line: git(folder, *line.split(), check=False) for line in QUESTIONS}


@pytest.mark.slow
@pytest.mark.parametrize(
    "steps",
    [
        "",
        "tag -am note v2",
        "tag -f v1; checkout -b feature/x",
        "checkout --detach v1",
        "rm --cached pkg/b.py",
        "rm pkg/b.py",
        "mv pkg/b.py pkg/c.py",
        "update-index --chmod=+x pkg/a.py",
        "update-index --split-index; pack-refs --all; remote add origin https://example.com/a.git",
        "checkout --orphan new",
        "sparse-checkout set pkg",
    ],
)
def test_git_says_the_same_in_the_copy(repo, tmp_path, steps):
    for step in filter(None, steps.split(";")):
        git(repo, *step.split())
    assert answers(trees.copy(repo, tmp_path / "copy")) == answers(repo)


@pytest.mark.parametrize("dirty", [False, True])
@pytest.mark.parametrize("form", ["shallow", "worktree", "submodule", "subfolder", "no commit", "deleted"])
@pytest.mark.slow
def test_git_says_the_same_for_every_form_of_checkout(repo, tmp_path, form, dirty):
    project, edited = tmp_path / "project", "pkg/a.py"
    match form:
        case "shallow":
            git(tmp_path, "clone", "--depth=1", repo.as_uri(), project)
        case "worktree":
            git(repo, "worktree", "add", "-b", "side", project, "v1")
        case "submodule":
            commit_all(write_files(project, FILES))
            git(project, "submodule", "add", repo.as_uri(), "vendor")
            commit_all(project, "v5")
            edited = "vendor/pkg/a.py"
        case "subfolder":
            project, edited = write_files(repo / "sub", FILES), "../pkg/a.py"
            commit_all(repo, "v3")
        case "no commit":
            git(write_files(project, FILES), "init")
        case "deleted":
            project = repo
            (repo / "pkg/b.py").unlink()
    if dirty:
        (project / edited).write_text("edited")
    copied, original = answers(trees.copy(project, tmp_path / "copy")), answers(project)
    if form == "subfolder" and dirty:  # the file is not in the copy, so it counts as deleted there
        for line in QUESTIONS[6:8]:
            copied[line] = copied[line].replace("D", "M")
    assert copied == original


@posix
def test_symlinks_of_every_kind(repo, tmp_path):
    far = write_files(tmp_path / "far", {"shared/x.py": "x", "one.txt": "one"})
    (far / "shared/up").symlink_to(far)
    (repo / "made.ignored").write_text("made")
    links = {
        "inside.py": repo / "pkg/a.py",
        "folder": "../tests",
        "shared": far / "shared",
        "one.txt": "../../far/one.txt",
        "made.txt": "../made.ignored",
        "dangling": "nowhere",
        "loop": "loop",
        "above": tmp_path,
    }
    for name, target in links.items():
        (repo / "pkg" / name).symlink_to(target)
    commit_all(repo)
    taken = Snapshot.take(repo)
    copy = taken.copy(tmp_path / "copy")
    assert taken.links == {"pkg/inside.py": "a.py", "pkg/folder": "../tests"}
    texts = {name: (copy / "pkg" / name).read_text() for name in ("shared/x.py", "one.txt", "made.txt")}
    assert texts == {"shared/x.py": "x", "one.txt": "one", "made.txt": "made"}
    assert answers(copy) == answers(repo)
    (far / "shared/x.py").write_text("y")
    assert Snapshot.take(repo).key() != taken.key()


def test_a_copy_is_of_the_snapshot_or_is_refused(repo, tmp_path, monkeypatch):
    held = Snapshot.take(repo)
    monkeypatch.setattr(snapshot, "_HELD_FILES", 0)
    listed = Snapshot.take(repo)
    write_files(repo, {"pkg/a.py": "A\n", "pkg/new.py": ""})
    commit_all(repo, "v9")
    copy = held.copy(tmp_path / "copy")
    assert [(copy / "pkg/a.py").read_text(), (copy / "pkg/new.py").exists()] == ["a\n", False]
    assert git(copy, "describe", "--tags", "--dirty").startswith("v1-1-")
    with pytest.raises(TreeChanged, match=r"a\.py changed"):
        listed.copy(tmp_path / "refused")


def test_content_is_the_same_in_every_clone_and_after_a_commit(repo, tmp_path):
    content = Snapshot.take(repo).content()
    git(tmp_path, "clone", "--depth=1", "-c", "core.autocrlf=true", repo.as_uri(), "clone")
    assert (tmp_path / "clone/pkg/a.py").read_bytes() == b"a\r\n"
    assert Snapshot.take(tmp_path / "clone").content() == content
    write_files(repo, {"downloaded/run.json": '{"schema":1,"tool":""}', "downloaded/cells/a/probe.log": ""})
    assert Snapshot.take(repo).content() == content
    write_files(repo, {"pkg/c.py": ""})
    shutil.rmtree(repo / "downloaded")
    edited = Snapshot.take(repo).content()
    commit_all(repo)
    assert content != edited == Snapshot.take(repo).content()


@posix
def test_content_is_the_same_where_there_are_no_modes_and_no_symlinks(repo, tmp_path):
    (repo / "pkg/a.py").chmod(0o755)
    (repo / "pkg/link.py").symlink_to("../pkg/b.py")
    (repo / "folder").symlink_to("pkg")
    commit_all(repo)
    git(tmp_path, "clone", "-c", "core.symlinks=false", repo, "clone")
    git(tmp_path / "clone", "config", "core.filemode", "false")
    (tmp_path / "clone/pkg/a.py").chmod(0o644)
    assert Snapshot.take(tmp_path / "clone").content() == Snapshot.take(repo).content()

    shutil.rmtree(repo / ".git")
    unversioned = Snapshot.take(repo).content()
    (repo / "pkg/a.py").chmod(0o644)
    assert Snapshot.take(repo).content() == unversioned


@posix
def test_an_edit_that_keeps_the_size_and_the_time_is_seen(repo, monkeypatch):
    monkeypatch.setattr("compat.wheels.hashes._is_settled", lambda status: True)
    path = repo / "pkg/a.py"
    before, status = trees.file_hashes(repo), path.stat()
    while path.stat().st_ctime_ns == status.st_ctime_ns:
        path.write_text("A\n")
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert {name for name, _ in trees.file_hashes(repo).items() - before.items()} == {"pkg/a.py"}


def test_an_unreadable_folder_is_named_and_stops_nothing(tmp_path, monkeypatch):
    folder, scandir = write_files(tmp_path / "tree", {"a.py": "", "locked/b.py": ""}), os.scandir

    def refusing(path):  # a mode would not stop root
        if "locked" in str(path):
            raise PermissionError
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    taken = Snapshot.take(folder)
    assert (list(taken.files), taken.unreadable) == (["a.py"], ("locked/",))
