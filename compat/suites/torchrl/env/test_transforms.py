import pytest
import torch
from torch.testing import assert_close
from torchrl import envs
from toy_envs import Walk, expected_walk, homing_policy

STEPS = 7
WALK = expected_walk(STEPS)
POSITION, REWARD = WALK["next", "position"], WALK["next", "reward"]
STEP_IN_EPISODE = (torch.arange(STEPS) % 4).unsqueeze(-1)
SEEN = {"in_keys": ["position"], "out_keys": ["seen"]}


def roll(device, *transforms):
    """Seven steps, so one reset, of a transformed walk whose specs have been checked."""
    from torchrl.envs.utils import check_env_specs

    env = envs.TransformedEnv(Walk(device=device), envs.Compose(*transforms))
    check_env_specs(env)
    return env.rollout(STEPS, homing_policy(device), break_when_any_done=False).cpu()


@pytest.mark.parametrize(
    ("standard", "expected"),
    [(True, (POSITION - 1) / 2), (False, POSITION * 2 + 1)],
    ids=["normal", "affine"],
)
def test_observation_norm(standard, expected, device):
    transform = envs.ObservationNorm(loc=1.0, scale=2.0, standard_normal=standard, **SEEN)
    assert_close(roll(device, transform)["next", "seen"], expected)


def test_reward_scaling(device):
    assert_close(roll(device, envs.RewardScaling(loc=1.0, scale=3.0))["next", "reward"], REWARD * 3 + 1)


def test_reward_clipping(device):
    assert_close(roll(device, envs.RewardClipping(1.5, 2.5))["next", "reward"], REWARD.clamp(1.5, 2.5))


def test_compose_applies_in_order(device):
    trajectory = roll(device, envs.RewardScaling(loc=0.0, scale=2.0), envs.RewardClipping(0.0, 4.5))
    assert_close(trajectory["next", "reward"], (REWARD * 2).clamp(0, 4.5))


def test_reward_sum_restarts_with_the_episode(device):
    expected = torch.cat([episode.cumsum(0) for episode in REWARD.split(4)])
    assert_close(roll(device, envs.RewardSum())["next", "episode_reward"], expected)


def test_step_counter(device):
    trajectory = roll(device, envs.StepCounter())
    assert_close(trajectory["step_count"], STEP_IN_EPISODE)
    assert_close(trajectory["next", "step_count"], STEP_IN_EPISODE + 1)


def test_step_counter_truncates_without_terminating(device):
    trajectory = roll(device, envs.StepCounter(max_steps=3))
    expected = expected_walk(STEPS, horizon=3)
    assert_close(trajectory["next", "position"], expected["next", "position"])
    assert_close(trajectory["next", "truncated"], expected["next", "done"])
    assert not trajectory["next", "terminated"].any()


def test_init_tracker(device):
    assert_close(roll(device, envs.InitTracker())["is_init"], STEP_IN_EPISODE == 0)


def test_cat_frames_repeats_the_first_frame_after_a_reset(device):
    trajectory = roll(device, envs.CatFrames(N=2, dim=-1, **SEEN))
    previous = torch.where(STEP_IN_EPISODE == 0, WALK["position"], WALK["position"].roll(1, 0))
    assert_close(trajectory["seen"], torch.cat([previous, WALK["position"]], -1))


def test_cat_tensors(device):
    double = envs.ObservationNorm(loc=0.0, scale=2.0, **SEEN)
    join = envs.CatTensors(["position", "seen"], "both", del_keys=False)
    assert_close(roll(device, double, join)["next", "both"], torch.cat([POSITION, 2 * POSITION], -1))


def test_rename(device):
    trajectory = envs.TransformedEnv(Walk(device=device), envs.RenameTransform(**SEEN)).rollout(3)
    assert "position" not in set(trajectory.keys())
    assert_close(trajectory["next", "seen"], trajectory["seen"] + trajectory["action"])


def test_frame_skip_repeats_the_action_and_sums_the_rewards(device):
    env = envs.TransformedEnv(Walk(device=device), envs.FrameSkipTransform(2))
    step = env.step(env.reset().set("action", torch.ones(2)))
    assert step["next", "position"].tolist() == [3.0, 1.5]
    assert step["next", "reward"].tolist() == [2.5 + 4.5]


def test_an_inverse_transform_changes_what_the_base_env_receives(device):
    class Halve(envs.Transform):
        def _inv_apply_transform(self, action):
            return action / 2

    halve = Halve(in_keys=[], out_keys=[], in_keys_inv=["action"], out_keys_inv=["action"])
    env = envs.TransformedEnv(Walk(device=device), halve)
    assert env.step(env.reset().set("action", torch.ones(2)))["next", "position"].tolist() == [1.5, 0.0]
