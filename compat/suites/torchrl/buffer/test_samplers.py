import itertools

import pytest
import torch
from torch.testing import assert_close
from torchrl import data
from toy_buffers import EPISODE, frequencies, numbered, numbers_of

# A slice sampler reads the whole of one key at once, which a list cannot give it.
on_tensors = pytest.mark.parametrize("kind", ["tensor", "memmap"])


def test_random_samples_are_uniform_over_what_was_written(new_buffer):
    numbers = numbers_of(new_buffer(10, filled=4, sampler=data.RandomSampler()).sample(1000))
    assert set(numbers) == {0, 1, 2, 3}
    assert_close(frequencies(numbers, 4), torch.full((4,), 0.25), atol=0.06, rtol=0)


def test_a_sample_says_where_it_came_from(new_buffer):
    sample = new_buffer(10, filled=10).sample(20)
    assert sample["index"].flatten().tolist() == numbers_of(sample)


def test_the_seed_fixes_a_sample(new_buffer):
    buffer = new_buffer(20, filled=20)

    def sample(seed):
        torch.manual_seed(seed)
        return numbers_of(buffer.sample(10))

    assert sample(1) == sample(1) != sample(2)


def test_iterating_a_random_sampler_does_not_end(new_buffer):
    batches = [numbers_of(batch) for batch in itertools.islice(new_buffer(4, filled=4, batch_size=3), 20)]
    assert [len(batch) for batch in batches] == [3] * 20
    assert set(itertools.chain(*batches)) == {0, 1, 2, 3}


@pytest.mark.parametrize(("drop_last", "sizes"), [(False, [4, 4, 2]), (True, [4, 4])], ids=["keep", "drop"])
def test_an_epoch_repeats_no_step(drop_last, sizes, new_buffer):
    buffer = new_buffer(20, filled=10, batch_size=4, sampler=data.SamplerWithoutReplacement(drop_last))
    epochs = [[numbers_of(batch) for batch in buffer] for _ in range(2)]
    for batches in epochs:
        assert [len(batch) for batch in batches] == sizes
        assert len(set(itertools.chain(*batches)) & set(range(10))) == sum(sizes)
    assert epochs[0] != epochs[1]


def test_an_unshuffled_epoch_is_in_order(new_buffer):
    buffer = new_buffer(6, filled=6, batch_size=3, sampler=data.SamplerWithoutReplacement(shuffle=False))
    assert [numbers_of(batch) for batch in buffer] == [[0, 1, 2], [3, 4, 5]]


def slice_starts(sample, length):
    """The first number of each slice, after checking that it runs on within one episode."""
    slices = torch.tensor(numbers_of(sample)).view(-1, length)
    assert_close(slices, slices[:, :1] + torch.arange(length))
    assert_close(slices[:, 0] // EPISODE, slices[:, -1] // EPISODE)
    return slices[:, 0].tolist()


@on_tensors
@pytest.mark.parametrize("size", [{"slice_len": 3}, {"num_slices": 200}], ids=["slice_len", "num_slices"])
@pytest.mark.parametrize("ends", [{"traj_key": "episode"}, {"end_key": ("next", "done")}], ids=["id", "done"])
def test_slices_start_wherever_they_fit(size, ends, new_buffer):
    buffer = new_buffer(20, filled=15, sampler=data.SliceSampler(**size, **ends))
    assert set(slice_starts(buffer.sample(600), 3)) == {0, 1, 2, 5, 6, 7, 10, 11, 12}


@on_tensors
def test_the_end_of_a_slice_is_marked_truncated(new_buffer):
    sample = new_buffer(15, filled=15, sampler=data.SliceSampler(slice_len=3, traj_key="episode")).sample(12)
    assert sample["next", "truncated"].flatten().tolist() == [False, False, True] * 4


@on_tensors
def test_a_slice_follows_its_episode_around_the_end_of_the_storage(new_buffer, device):
    buffer = new_buffer(12, filled=10, sampler=data.SliceSampler(slice_len=4, traj_key="episode"))
    buffer.extend(numbered(range(10, 15), device))
    assert set(slice_starts(buffer.sample(400), 4)) == {5, 6, 10, 11}


@on_tensors
def test_slices_longer_than_every_episode_are_refused(new_buffer):
    buffer = new_buffer(10, filled=10, sampler=data.SliceSampler(slice_len=6, traj_key="episode"))
    with pytest.raises(RuntimeError, match="sufficient length"):
        buffer.sample(6)


@on_tensors
def test_slices_without_replacement_visit_each_episode_once(new_buffer):
    sampler = data.SliceSamplerWithoutReplacement(slice_len=3, traj_key="episode")
    buffer = new_buffer(20, filled=20, batch_size=6, sampler=sampler)
    assert sorted(start // EPISODE for batch in buffer for start in slice_starts(batch, 3)) == [0, 1, 2, 3]
