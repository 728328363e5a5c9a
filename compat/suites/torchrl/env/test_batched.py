"""Serial and parallel envs. Each worker imports torch anew, so all tests share one pair of them."""

from functools import partial

import pytest
import torch
from torch.testing import assert_close
from torchrl import envs
from toy_envs import NarratedWalk, Walk, assert_walked, homing_policy

WALKS = [{"start": 1.0, "horizon": 4}, {"start": 2.0, "horizon": 3}]


@pytest.fixture(scope="module", params=["SerialEnv", "ParallelEnv"])
def env(request, device):
    # Only CPU and CUDA tensors can be shared between processes.
    inner = device if device.type == "cuda" else "cpu"
    makers = [partial(NarratedWalk, device=inner, **walk) for walk in WALKS]
    batched = getattr(envs, request.param)(2, makers, device=device)
    yield batched
    if not batched.is_closed:
        batched.close()


def test_specs_gain_the_batch_dimension(env, device):
    assert env.batch_size == (2,)
    assert_close(env.action_spec.space.high, torch.ones(2, 2, device=device))


def test_reset_keeps_the_order_of_the_envs(env, device):
    assert_close(env.reset()["position"], torch.tensor([[1.0, -0.5], [2.0, -1.0]], device=device))


def test_each_env_gets_its_own_action(env):
    step = env.step(env.reset().set("action", torch.tensor([[1.0, 0.0], [0.0, -1.0]])))
    assert step["next", "position"].tolist() == [[2.0, -0.5], [2.0, -2.0]]
    assert step["next", "reward"].tolist() == [[1.5], [0.0]]


def test_rollout_stops_when_any_env_is_done(env, device):
    trajectories = env.rollout(10, homing_policy(device))
    for index, walk in enumerate(WALKS):
        assert_walked(trajectories[index], 3, **walk)


def test_only_the_env_that_is_done_is_reset(env, device):
    trajectories = env.rollout(10, homing_policy(device), break_when_any_done=False)
    for index, walk in enumerate(WALKS):
        assert_walked(trajectories[index], 10, **walk)


def test_attributes_are_read_from_every_env(env):
    env.reset()
    assert list(env.horizon) == [4, 3]


def test_seeds_are_chained_through_the_envs(env):
    single = Walk()
    assert env.set_seed(5) == single.set_seed(single.set_seed(5))


def test_non_tensor_data_is_stacked_on_reset(env):
    from tensordict.tensorclass import NonTensorStack

    notes = env.reset().get("note")
    assert isinstance(notes, NonTensorStack)
    assert notes.tolist() == ["from 1 step 0", "from 2 step 0"]


def test_non_tensor_data_is_stacked_over_a_rollout(env, device):
    from tensordict.tensorclass import NonTensorStack

    notes = env.rollout(3, homing_policy(device)).get(("next", "note"))
    assert isinstance(notes, NonTensorStack)
    assert notes.tolist() == [[f"from {start} step {step}" for step in (1, 2, 3)] for start in (1, 2)]


def test_non_tensor_data_of_a_single_env(device):
    trajectory = NarratedWalk(device=device).rollout(3)
    assert trajectory.get("note").tolist() == ["from 1 step 0", "from 1 step 1", "from 1 step 2"]


def test_batched_envs_draw_differently_from_one_seed(device):
    env = envs.SerialEnv(2, partial(Walk, start=0.0, jitter=1.0, device=device))
    env.set_seed(5)
    seeds = [5, Walk().set_seed(5)]
    expected = [torch.rand(2, generator=torch.Generator().manual_seed(seed)) for seed in seeds]
    assert_close(env.reset()["position"].cpu(), torch.stack(expected))


def test_a_transform_keeps_one_state_per_env(device):
    batched = envs.SerialEnv(2, [partial(Walk, device=device, **walk) for walk in WALKS])
    trajectories = envs.TransformedEnv(batched, envs.StepCounter()).rollout(6, break_when_any_done=False)
    assert trajectories["step_count"].squeeze(-1).tolist() == [[0, 1, 2, 3, 0, 1], [0, 1, 2, 0, 1, 2]]
