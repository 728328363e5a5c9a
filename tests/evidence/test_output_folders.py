"""An output folder loses only what compat wrote there, and nothing that the command reads."""

import os
import shutil
from pathlib import Path

import pytest
from triage_kit import cell, evidence, write

from compat.evidence import store
from compat.util.errors import UsageError

STORED = Path(__file__).parents[1] / "stored/1"
CELLS = [cell({"t.py::a": "passed"}, dep="1"), cell({"t.py::a": "E: x"}, dep="2")]


def visible(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("[!.]*") if p.is_file())


def replace(folder, **options):
    with store.lock_output_folder(folder, **options):
        return visible(folder)


@pytest.mark.parametrize("name", ["evidence", "plan"])
def test_a_folder_from_the_first_release_is_replaced_without_its_hidden_files(tmp_path, name):
    folder = shutil.copytree(STORED / name, tmp_path / name)
    (folder / ".gitignore").write_text("mine\n")
    (folder / "locks/notes.txt").write_text("mine")
    assert replace(folder) == ["locks/notes.txt"]
    assert replace(folder) == ["locks/notes.txt"]
    assert (folder / ".gitignore").read_text() == "mine\n"


def test_a_real_run_leaves_nothing_that_the_next_cannot_remove(project):
    project.suite("def test_it(): assert False")
    project.run("--out", "out", status=1)
    assert replace(project.root / "out") == []


def test_a_copy_of_a_cell_and_nested_evidence_stay_and_a_merge_base_goes(tmp_path):
    folder = write(evidence(CELLS, folder=tmp_path / "out"))
    write(evidence(CELLS, folder=folder / "base", base_ref="main"))
    assert store.merge_base_in(folder) == folder / "base"
    shutil.copytree(store.cell_folder(folder, CELLS[0].id), folder / "cells/saved")
    assert replace(folder) == ["cells/saved/cell.json"]

    nested = write(evidence(CELLS, folder=folder / "base"))
    assert store.merge_base_in(folder) is None
    with store.lock_output_folder(folder, reads=[nested]), pytest.raises(UsageError, match="in the way"):
        write(evidence([], folder=nested, base_ref="main"))
    assert len(store.read(nested).cells) == 2


@pytest.mark.parametrize("name", ["run.json", "cells", f"cells/{CELLS[0].id}/suite-unit.log"])
def test_a_file_in_the_way_is_refused_every_time(tmp_path, name):
    replace(folder := tmp_path / "out")
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text("mine")
    for _ in range(2):
        with pytest.raises(UsageError, match="in the way"), store.lock_output_folder(folder):
            write(evidence(CELLS, folder=folder))
    assert (folder / name).read_text() == "mine"


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
@pytest.mark.parametrize("name", ["base", "cells", "locks"])
def test_nothing_is_removed_through_a_link(tmp_path, name):
    other = shutil.copytree(STORED / "evidence", tmp_path / "other")
    write(evidence(CELLS, folder=other / "base", base_ref="main"))
    before = visible(other)
    replace(folder := tmp_path / "out")
    (folder / name).symlink_to(other / name)
    with pytest.raises(UsageError, match="in the way"), store.lock_output_folder(folder):
        write(evidence(CELLS, folder=folder / "base", base_ref="main"))
    assert visible(other) == before


@pytest.mark.parametrize("read", ["runs/out", "runs", "runs/out/base", "runs/out/../out"])
def test_a_folder_that_the_command_reads_is_refused(tmp_path, read):
    folder = write(evidence(CELLS, folder=tmp_path / "runs/out"))
    write(evidence(CELLS, folder=folder / "base", base_ref="main"))
    before = visible(folder)
    with pytest.raises(UsageError, match="This command reads"):
        replace(folder, reads=[None, tmp_path / read])
    assert visible(folder) == before


def test_a_kill_at_any_removal_leaves_a_folder_that_can_be_replaced(tmp_path, monkeypatch):
    unlink, allowed = Path.unlink, []

    def dying(path, **options):
        allowed.pop()
        unlink(path, **options)

    for count in range(7):
        folder = shutil.copytree(STORED / "evidence", tmp_path / str(count))
        write(evidence(CELLS, folder=folder / "base", base_ref="main"))
        (folder / ".gitignore").write_text("mine")
        (next((folder / "cells").iterdir()) / "probe.log").write_text("")
        allowed[:] = range(count)
        with monkeypatch.context() as patch, pytest.raises(IndexError):
            patch.setattr(Path, "unlink", dying)
            replace(folder)
        assert replace(folder) == []


def test_commands_refuse_to_write_over_what_they_read(project):
    project.matrix()
    folder = write(evidence(CELLS, folder=project.root / "out"))
    before = {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}
    project.compat("plan", "--durations", folder, "--out", folder, status=2)
    for name in ("out/run.json", "matrix.yaml"):
        project.compat("report", folder, "--markdown", name, status=2)
    project.compat("report", folder, "--markdown", "same", "--html", "same", status=2)
    assert {path: path.read_bytes() for path in before} == before
