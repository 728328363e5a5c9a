import pytest
from releases import fixed_in
from torchrl import data
from toy_buffers import numbered, numbers_of


def through_files(source, target, folder):
    source.dumps(folder)
    target.loads(folder)
    return target


def through_state_dict(source, target, folder):
    target.load_state_dict(source.state_dict())
    return target


def routes(file_marks=()):
    """Each storage by each way to save it. TorchRL has no file format for a list of arbitrary objects."""
    in_memory = [pytest.param(kind, through_state_dict) for kind in ("list", "tensor", "memmap")]
    on_disk = [pytest.param(kind, through_files, marks=file_marks) for kind in ("tensor", "memmap")]
    return pytest.mark.parametrize(("kind", "restore"), in_memory + on_disk)


@routes()
def test_steps_and_cursor_survive(restore, new_buffer, device, tmp_path):
    source = new_buffer(5, filled=4)
    source.extend(numbered([4, 5, 6], device))
    restored = restore(source, new_buffer(5), tmp_path / "saved")
    assert numbers_of(restored[:]) == [5, 6, 2, 3, 4]
    restored.extend(numbered([7, 8], device))
    assert numbers_of(restored[:]) == [5, 6, 7, 8, 4]


@routes()
def test_a_partly_filled_buffer_keeps_its_length(restore, new_buffer, tmp_path):
    restored = restore(new_buffer(10, filled=3), new_buffer(10), tmp_path / "saved")
    assert len(restored) == 3
    assert set(numbers_of(restored.sample(50))) == {0, 1, 2}


@routes(file_marks=fixed_in("0.6", "an unfinished epoch cannot be written as JSON"))
def test_an_epoch_resumes(restore, new_buffer, tmp_path):
    source = new_buffer(9, filled=9, sampler=data.SamplerWithoutReplacement())
    seen = numbers_of(source.sample(3))
    restored = restore(source, new_buffer(9, sampler=data.SamplerWithoutReplacement()), tmp_path / "saved")
    assert sorted(seen + numbers_of(restored.sample(6))) == list(range(9))
