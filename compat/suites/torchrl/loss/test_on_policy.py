"""A2C, PPO and REINFORCE against their formulas, in value and in gradient."""

import math

import pytest
import torch
import toy_agents as toy
from releases import fixed_in
from torch.testing import assert_close
from torchrl import objectives
from toy_agents import assert_same_loss, value

ENTROPY_WEIGHT = 0.01  # TorchRL's default; the argument for it was renamed along the way.


@pytest.fixture
def batch(device):
    batch = toy.transitions(device)
    return batch.update({key: torch.randn(len(batch), 1) for key in ("advantage", "value_target")})


def build(name, batch, **options):
    """The loss, and the log density that its actor gives to the actions of the batch."""
    networks = toy.gaussian_actor(batch.device), toy.state_critic(batch.device)
    loss = toy.prepared(getattr(objectives, name)(*networks, loss_critic_type="l2", **options))
    log_prob = toy.log_density(loss.actor_network_params, batch["observation"], batch["action"])
    if "PPO" in name:
        drift = torch.linspace(-0.6, 0.6, len(batch), device=batch.device)
        batch[loss.tensor_keys.sample_log_prob] = log_prob.detach() + drift
    return loss, log_prob


def importance(loss, batch, log_prob):
    return (log_prob - batch[loss.tensor_keys.sample_log_prob]).exp()


def policy_gradient(batch, log_prob):
    return -(log_prob * batch["advantage"].squeeze(-1)).mean()


def test_a2c_objective(batch):
    loss, log_prob = build("A2CLoss", batch)
    assert_same_loss(loss, loss(batch)["loss_objective"], policy_gradient(batch, log_prob))


def test_reinforce_on_the_likeliest_actions(batch):
    loss, _ = build("ReinforceLoss", batch)
    actor, state = loss.actor_network_params, batch["observation"]
    batch["action"] = toy.gaussian(actor, state)[0].detach()
    expected = policy_gradient(batch, toy.log_density(actor, state, batch["action"]))
    assert_same_loss(loss, loss(batch)["loss_actor"], expected)


@fixed_in("0.14.1", "ReinforceLoss scores a new action in place of the stored one")
def test_reinforce_scores_the_actions_that_were_taken(batch):
    loss, log_prob = build("ReinforceLoss", batch)
    expected = policy_gradient(batch, log_prob)
    assert_same_loss(loss, loss(batch)["loss_actor"], expected)


def test_ppo_objective(batch):
    loss, log_prob = build("PPOLoss", batch)
    gain = importance(loss, batch, log_prob) * batch["advantage"].squeeze(-1)
    assert_same_loss(loss, loss(batch)["loss_objective"], -gain.mean())


@pytest.mark.parametrize("epsilon", [0.1, 0.3])
@pytest.mark.parametrize("normalize", [False, True], ids=["raw", "normalized"])
def test_clipped_ppo_objective(epsilon, normalize, batch):
    loss, log_prob = build("ClipPPOLoss", batch, clip_epsilon=epsilon, normalize_advantage=normalize)
    ratio, advantage = importance(loss, batch, log_prob), batch["advantage"].squeeze(-1)
    if normalize:
        advantage = (advantage - advantage.mean()) / advantage.std()
    gain = torch.minimum(ratio * advantage, ratio.clamp(1 - epsilon, 1 + epsilon) * advantage)
    assert_same_loss(loss, loss(batch)["loss_objective"], -gain.mean())


@pytest.mark.parametrize("name", ["A2CLoss", "PPOLoss", "ClipPPOLoss"])
def test_entropy_bonus(name, batch):
    loss, _ = build(name, batch)
    _, scale = toy.gaussian(loss.actor_network_params, batch["observation"])
    entropy = (scale.log() + math.log(2 * math.pi * math.e) / 2).sum(-1).mean()
    terms = loss(batch)
    assert_close(terms["entropy"], entropy)
    assert_same_loss(loss, terms["loss_entropy"], -ENTROPY_WEIGHT * entropy)


@pytest.mark.parametrize("name", ["A2CLoss", "PPOLoss", "ClipPPOLoss", "ReinforceLoss"])
def test_critic(name, batch):
    loss, _ = build(name, batch)
    errors = value(loss.critic_network_params, batch["observation"]) - batch["value_target"].squeeze(-1)
    term = "loss_value" if name == "ReinforceLoss" else "loss_critic"
    assert_same_loss(loss, loss(batch)[term], errors.square().mean())


def test_a_missing_advantage_is_estimated(batch):
    loss, log_prob = build("A2CLoss", batch)
    loss.make_value_estimator(objectives.ValueEstimators.TD0, gamma=toy.GAMMA)
    critic = loss.critic_network_params
    target = toy.bootstrap(batch, value(critic, batch["next", "observation"]))
    advantage = target - value(critic, batch["observation"], frozen=True)
    terms = loss(batch.exclude("advantage", "value_target"))
    assert_same_loss(loss, terms["loss_objective"], -(log_prob * advantage).mean())
