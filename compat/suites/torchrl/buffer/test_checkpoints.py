import pickle

import pytest
from torchrl import data
from toy_buffers import numbered, numbers_of


def through_files(source, target, folder):
    source.dumps(folder)
    target.loads(folder)
    return target


def through_state_dict(source, target, folder):
    target.load_state_dict(source.state_dict())
    return target


def through_pickle(source, target, folder):
    return pickle.loads(pickle.dumps(source))


each_route = pytest.mark.parametrize(
    ("kind", "restore"),
    [
        pytest.param(kind, restore, id=f"{kind}-{restore.__name__}")
        for kind in ("list", "tensor", "memmap")
        for restore in (through_files, through_state_dict, through_pickle)
        # TorchRL has no file format for a list of arbitrary objects.
        if (kind, restore) != ("list", through_files)
    ],
)


@each_route
def test_steps_and_cursor_survive(restore, new_buffer, device, tmp_path):
    source = new_buffer(5, filled=4)
    source.extend(numbered([4, 5, 6], device))
    restored = restore(source, new_buffer(5), tmp_path / "saved")
    assert numbers_of(restored[:]) == [5, 6, 2, 3, 4]
    restored.extend(numbered([7, 8], device))
    assert numbers_of(restored[:]) == [5, 6, 7, 8, 4]


@each_route
def test_a_partly_filled_buffer_keeps_its_length(restore, new_buffer, tmp_path):
    restored = restore(new_buffer(10, filled=3), new_buffer(10), tmp_path / "saved")
    assert len(restored) == 3
    assert set(numbers_of(restored.sample(50))) == {0, 1, 2}


@each_route
def test_an_epoch_resumes(restore, new_buffer, tmp_path):
    source = new_buffer(9, filled=9, sampler=data.SamplerWithoutReplacement())
    seen = numbers_of(source.sample(3))
    restored = restore(source, new_buffer(9, sampler=data.SamplerWithoutReplacement()), tmp_path / "saved")
    assert sorted(seen + numbers_of(restored.sample(6))) == list(range(9))
