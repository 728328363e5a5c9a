"""Pruning removes compat's entries, and nothing else in a shared folder."""

from compat.cache import entries, folders, pruning
from compat.util.cache_dir import cache_root

KEY = "ab" * 32


def fill(folder):
    (folder / "made.txt").write_text("made")


def test_only_entries_with_a_checksum_or_a_manifest_are_removed():
    entries.save_bytes("pages", KEY, b"ours")
    entry = folders.obtain("builds", KEY, fill)
    names = ["train/part-0.csv", f"blobs/{KEY}", f"pages/{'cd' * 32}", f"builds/{'cd' * 32}/files/model.pt"]
    mine = [*(cache_root() / name for name in names), entry.files / "notes.txt"]
    for path in mine:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    assert sorted(one.path.parent.name for one in pruning.prune(0)) == ["builds", "pages"]
    assert entries.load_bytes("pages", KEY) is None
    assert not (entry.files / "made.txt").exists()
    assert (folders.obtain("builds", KEY, fill).files / "made.txt").read_text() == "made"
    assert [path.read_text() for path in mine] == ["mine"] * 5


def test_a_half_removed_entry_is_not_used_and_is_still_pruned():
    entry = folders.obtain("builds", KEY, fill)
    (entry.files / "made.txt").unlink()
    assert folders.find("builds", KEY) is None
    pruning.prune(0)
    assert not entry.path.exists()
