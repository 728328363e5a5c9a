"""Every test that needs TorchRL's C++ extension. Where it does not load, these fail rather than skip."""

import pytest
import torch
from releases import fixed_in, needs, since
from torch.testing import assert_close
from torchrl import data
from toy_buffers import frequencies, numbered, numbers_of

PRIORITIES = torch.tensor([1.0, 2.0, 4.0, 9.0])
DRAWS = 2000


def sampler(capacity, alpha=1.0, beta=1.0):
    from torchrl.data.replay_buffers.samplers import PrioritizedSampler

    return PrioritizedSampler(capacity, alpha=alpha, beta=beta)


def weights_of(batch):
    """Importance weights, under whichever key the release writes."""
    return batch["priority_weight" if since("0.11") else "_weight"].flatten().cpu()


def assert_drawn_in_proportion(buffer, masses):
    drawn = frequencies(numbers_of(buffer.sample(DRAWS)), len(masses))
    assert_close(drawn, masses / masses.sum(), atol=0.04, rtol=0)


@pytest.mark.parametrize("alpha", [0.5, 1.0])
def test_steps_are_drawn_by_priority(alpha, new_buffer):
    buffer = new_buffer(8, filled=4, sampler=sampler(8, alpha))
    buffer.update_priority(torch.arange(4), PRIORITIES)
    assert_drawn_in_proportion(buffer, PRIORITIES**alpha)


@pytest.mark.parametrize("beta", [0.4, 1.0])
def test_importance_weights(beta, new_buffer):
    buffer = new_buffer(8, filled=4, sampler=sampler(8, alpha=0.7, beta=beta))
    buffer.update_priority(torch.arange(4), PRIORITIES)
    batch = buffer.sample(40)
    assert_close(weights_of(batch), PRIORITIES[numbers_of(batch)] ** (-0.7 * beta))


def test_new_steps_get_the_highest_priority(new_buffer, device):
    buffer = new_buffer(8, filled=4, sampler=sampler(8))
    buffer.update_priority(torch.arange(4), PRIORITIES)
    buffer.extend(numbered([4, 5], device))
    assert_drawn_in_proportion(buffer, torch.tensor([1.0, 2.0, 4.0, 9.0, 9.0, 9.0]))


def test_an_overwritten_step_loses_its_priority(new_buffer, device):
    buffer = new_buffer(4, filled=4, sampler=sampler(4))
    buffer.update_priority(torch.arange(4), PRIORITIES)
    buffer.extend(numbered([4, 5], device))
    assert_drawn_in_proportion(buffer, torch.tensor([0.0, 0.0, 4.0, 9.0, 9.0, 9.0]))


def test_priorities_are_updated_from_a_sample(new_storage, device):
    buffer = data.TensorDictPrioritizedReplayBuffer(alpha=1.0, beta=1.0, storage=new_storage(4))
    buffer.extend(numbered(range(4), device))
    batch = buffer.sample(200)
    batch["td_error"] = PRIORITIES[numbers_of(batch)]
    buffer.update_tensordict_priority(batch)
    assert_drawn_in_proportion(buffer, PRIORITIES)


@needs("0.9", "reading priorities in extend")
def test_extend_reads_priorities_from_a_key(new_storage, device):
    buffer = data.TensorDictPrioritizedReplayBuffer(alpha=1.0, beta=1.0, storage=new_storage(4))
    buffer.extend(numbered(range(4), device).set("td_error", PRIORITIES))
    assert_drawn_in_proportion(buffer, PRIORITIES)


def test_iterating_a_buffer_of_plain_tensors(new_storage, device):
    buffer = data.PrioritizedReplayBuffer(alpha=1.0, beta=1.0, storage=new_storage(4), batch_size=5)
    buffer.extend(torch.arange(10, 14, device=device))
    buffer.update_priority(torch.arange(4), torch.tensor([0.0, 0.0, 1.0, 0.0]))
    assert [batch.tolist() for _, batch in zip(range(3), buffer)] == [[12] * 5] * 3


@fixed_in("0.9", "updated priorities cannot be written as JSON")
@pytest.mark.parametrize("kind", ["tensor", "memmap"])
def test_priorities_are_saved_and_loaded(new_buffer, tmp_path):
    source, restored = new_buffer(4, filled=4, sampler=sampler(4)), new_buffer(4, sampler=sampler(4))
    source.update_priority(torch.arange(4), PRIORITIES)
    source.dumps(tmp_path / "saved")
    restored.loads(tmp_path / "saved")
    assert_drawn_in_proportion(restored, PRIORITIES)


@pytest.mark.parametrize("kind", ["tensor", "memmap"])
def test_prioritized_slices_start_at_the_step_with_priority(new_buffer):
    slices = data.PrioritizedSliceSampler(10, alpha=1.0, beta=1.0, slice_len=3, traj_key="episode")
    buffer = new_buffer(10, filled=10, sampler=slices)
    buffer.update_priority(torch.arange(10), (torch.arange(10) == 6).float())
    assert numbers_of(buffer.sample(9)) == [6, 7, 8] * 3
