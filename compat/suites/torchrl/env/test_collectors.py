from functools import partial

import pytest
import torch
from releases import make
from torch.testing import assert_close
from torchrl import envs
from toy_envs import Walk, assert_walked, expected_walk, homing_policy


def collect(kind, env, policy, **options):
    collector = make(kind, env, policy, **options)
    try:
        return [batch.clone() for batch in collector]
    finally:
        collector.shutdown()


def collect_here(device, **options):
    return collect("Collector", Walk(device=device), homing_policy(device), **options)


@pytest.mark.parametrize("frames", [1, 3, 12])
def test_batches_join_into_one_trajectory(frames, device):
    batches = collect_here(device, frames_per_batch=frames, total_frames=12)
    assert [len(batch) for batch in batches] == [frames] * (12 // frames)
    assert_walked(torch.cat(batches), 12)


def test_each_episode_has_its_own_id(device):
    batches = collect_here(device, frames_per_batch=5, total_frames=10)
    assert torch.cat(batches)["collector", "traj_ids"].tolist() == [0, 0, 0, 0, 1, 1, 1, 1, 2, 2]


def test_max_frames_per_traj(device):
    (batch,) = collect_here(device, frames_per_batch=7, total_frames=7, max_frames_per_traj=2)
    assert_walked(batch, 7, horizon=2)


def test_reset_at_each_iter(device):
    first, second = collect_here(device, frames_per_batch=3, total_frames=6, reset_at_each_iter=True)
    assert_walked(first, 3)
    assert_walked(second, 3)


def test_the_policy_takes_over_after_the_random_frames(device):
    random, steered = collect_here(device, frames_per_batch=4, total_frames=8, init_random_frames=4)
    assert not torch.allclose(random["action"], 0.5 - random["position"] / 4)
    assert_walked(steered, 4)


def test_split_trajectories_are_padded_and_masked(device):
    (batch,) = collect_here(device, frames_per_batch=6, total_frames=6, split_trajs=True)
    mask = batch["collector", "mask"]
    assert mask.tolist() == [[True] * 4, [True, True, False, False]]
    assert_close(batch["position"][mask].cpu(), expected_walk(6)["position"])


def test_a_batched_env_shares_out_the_frames(device):
    env = envs.SerialEnv(2, [partial(Walk, start=start, device=device) for start in (1.0, 2.0)])
    (batch,) = collect("Collector", env, homing_policy(device), frames_per_batch=12, total_frames=12)
    assert_walked(batch[0], 6, start=1.0)
    assert_walked(batch[1], 6, start=2.0)


def worker_device(device):
    """Only CPU and CUDA tensors can be shared between processes."""
    return device if device.type == "cuda" else torch.device("cpu")


def test_synchronous_workers_each_deliver_and_get_new_weights(device):
    device = worker_device(device)
    policy = homing_policy(device)
    makers = [partial(Walk, start=start, device=device) for start in (1.0, 2.0)]
    options = {"frames_per_batch": 8, "total_frames": 16, "cat_results": "stack"}
    collector = make("MultiSyncCollector", makers, policy, **options)
    batches = []
    try:
        for batch in collector:
            batches.append(batch.clone())
            if len(batches) == 1:
                policy.module.bias.fill_(0.25)
                collector.update_policy_weights_()
    finally:
        collector.shutdown()
    assert len(batches) == 2
    for batch, bias in zip(batches, (0.5, 0.25)):
        # Older releases stack the workers in the order in which they first answered.
        near, far = sorted(batch.unbind(0), key=lambda walk: walk["position"][0, 0].item())
        assert_walked(near, 4, start=1.0, bias=bias)
        assert_walked(far, 4, start=2.0, bias=bias)


def test_an_asynchronous_worker_loses_no_frame(device):
    device = worker_device(device)
    makers = [partial(Walk, device=device)]
    batches = collect(
        "MultiAsyncCollector", makers, homing_policy(device), frames_per_batch=3, total_frames=9
    )
    assert_walked(torch.cat(batches), 9)
