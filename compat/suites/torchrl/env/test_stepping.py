import pytest
import torch
from tensordict import TensorDict
from torch.testing import assert_close
from toy_envs import Walk, assert_walked, homing_policy, origin


def test_reset_starts_again(device):
    env = Walk(start=2.0, device=device)
    env.rollout(10)
    state = env.reset()
    assert_close(state["position"], torch.tensor([2.0, -1.0], device=device))
    assert not state["done"].item()


def test_step_writes_under_next_and_keeps_the_root(device):
    env = Walk(device=device)
    step = env.step(env.reset().set("action", torch.tensor([0.5, 0.25])))
    assert step["position"].tolist() == [1.0, -0.5]
    assert_close(step["next", "position"], torch.tensor([1.5, -0.25], device=device))
    assert step["next", "reward"].tolist() == [1.25]
    assert not step["next", "done"].item()


@pytest.mark.parametrize(("horizon", "following"), [(1, [1.0, -0.5]), (2, [2.0, 0.5])], ids=["done", "going"])
def test_step_and_maybe_reset(horizon, following, device):
    env = Walk(horizon=horizon, device=device)
    step, state = env.step_and_maybe_reset(env.reset().set("action", torch.ones(2)))
    assert step["next", "position"].tolist() == [2.0, 0.5]
    assert state["position"].tolist() == following


@pytest.mark.parametrize("contiguous", [True, False], ids=["contiguous", "lazy"])
@pytest.mark.parametrize(("limit", "length"), [(1, 1), (3, 3), (10, 4)])
def test_rollout_stops_at_the_limit_or_when_done(limit, length, contiguous, device):
    trajectory = Walk(device=device).rollout(limit, homing_policy(device), return_contiguous=contiguous)
    assert_walked(trajectory, length)
    assert trajectory.names == ["time"]


def test_rollout_can_carry_on_through_resets(device):
    assert_walked(Walk(device=device).rollout(10, homing_policy(device), break_when_any_done=False), 10)


def test_rollout_without_a_policy_draws_from_the_action_spec(device):
    trajectory = Walk(horizon=30, device=device).rollout(30)
    actions = trajectory["action"]
    assert -1 <= actions.min() < -0.5 < 0.5 < actions.max() <= 1
    assert_close(trajectory["next", "position"], origin(1.0).to(device) + actions.cumsum(0))


@pytest.mark.parametrize("seed", [0, 1234])
def test_the_seed_reaches_the_env(seed, device):
    env = Walk(start=0.0, jitter=1.0, device=device)
    env.set_seed(seed)
    assert_close(env.reset()["position"].cpu(), torch.rand(2, generator=torch.Generator().manual_seed(seed)))


def test_a_seed_fixes_a_rollout(device):
    def positions(seed):
        env = Walk(jitter=1.0, device=device)
        env.set_seed(seed)
        return env.rollout(4, homing_policy(device))["next", "position"]

    assert_close(positions(1), positions(1))
    assert not torch.equal(positions(1), positions(2))


def test_set_seed_returns_the_seed_for_the_next_env(device):
    env = Walk(device=device)
    assert env.set_seed(7) == env.set_seed(7) != 7
    assert env.set_seed(7, static_seed=True) == 7


@pytest.mark.parametrize("keep_other", [True, False], ids=["other", "no_other"])
@pytest.mark.parametrize("exclude_reward", [True, False], ids=["no_reward", "reward"])
@pytest.mark.parametrize("exclude_done", [True, False], ids=["no_done", "done"])
@pytest.mark.parametrize("exclude_action", [True, False], ids=["no_action", "action"])
def test_step_mdp(keep_other, exclude_reward, exclude_done, exclude_action, device):
    from torchrl.envs.utils import step_mdp

    following = {"position": [2], "inner": {"speed": [3]}, "reward": [4], "done": [True]}
    root = {"position": [0], "inner": {"speed": [1]}, "action": [5], "other": [6], "done": [False]}
    state = step_mdp(
        TensorDict({**root, "next": following}, [], device=device),
        keep_other=keep_other,
        exclude_reward=exclude_reward,
        exclude_done=exclude_done,
        exclude_action=exclude_action,
    )
    expected = {
        "position": 2,
        ("inner", "speed"): 3,
        **({"other": 6} if keep_other else {}),
        **({} if exclude_reward else {"reward": 4}),
        **({} if exclude_done else {"done": True}),
        **({} if exclude_action else {"action": 5}),
    }
    assert {key: value.item() for key, value in state.items(True, True)} == expected
