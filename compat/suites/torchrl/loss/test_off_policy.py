"""Each term of each loss against its formula, in value and in gradient."""

import math

import pytest
import torch
import toy_agents as toy
from torch.nn import functional
from torch.testing import assert_close
from torchrl import objectives
from toy_agents import affine, assert_same_loss, bootstrap, draw, prepared, value

pytestmark = pytest.mark.filterwarnings("ignore:No target network updater")

DISTANCES = {"l1": functional.l1_loss, "l2": functional.mse_loss, "smooth_l1": functional.smooth_l1_loss}
ALPHA, TARGET_ENTROPY = 0.3, -1.5
ENTROPY = {"alpha_init": ALPHA, "target_entropy": TARGET_ENTROPY}


@pytest.fixture
def batch(device):
    return toy.transitions(device)


def parts(batch):
    return batch["observation"], batch["action"], batch["next", "observation"]


def squared_errors(predictions, target):
    """Summed over the members of an ensemble, averaged over the batch."""
    return (predictions - target).square().sum(0).mean()


def dqn(batch, space="OneHot", double=False, **options):
    """The loss, with the predictions and targets that it should compare. Makes the actions discrete."""
    actor = toy.greedy_actor(batch.device, space)
    name = "one_hot" if space == "OneHot" else "categorical"
    loss = objectives.DQNLoss(actor, action_space=name, delay_value=True, double_dqn=double, **options)
    prepared(loss)
    chosen = torch.randint(toy.CHOICES, batch.shape, device=batch.device)
    batch["action"] = functional.one_hot(chosen, toy.CHOICES) if space == "OneHot" else chosen
    rows = torch.arange(len(batch), device=batch.device)
    online, target = loss.value_network_params, loss.target_value_network_params
    following = batch["next", "observation"]
    best = affine(online if double else target, following).argmax(-1)
    predictions = affine(online, batch["observation"])[rows, chosen]
    return loss, predictions, bootstrap(batch, affine(target, following)[rows, best])


@pytest.mark.parametrize("space", ["OneHot", "Categorical"])
@pytest.mark.parametrize("double", [False, True], ids=["plain", "double"])
def test_dqn(space, double, batch):
    loss, predictions, targets = dqn(batch, space, double)
    assert_same_loss(loss, loss(batch)["loss"], functional.mse_loss(predictions, targets))


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_dqn_distances_and_reductions(distance, reduction, batch):
    loss, predictions, targets = dqn(batch, loss_function=distance, reduction=reduction)
    assert_same_loss(
        loss, loss(batch)["loss"], DISTANCES[distance](predictions, targets, reduction=reduction)
    )


def test_dqn_writes_priorities(batch):
    loss, predictions, targets = dqn(batch)
    loss(batch)
    assert_close(batch["td_error"].squeeze(-1), (predictions - targets).square())


def ddpg(device, **options):
    return prepared(objectives.DDPGLoss(toy.deterministic_actor(device), toy.q_critic(device), **options))


def test_ddpg_actor(batch, device):
    loss, (state, _, _) = ddpg(device), parts(batch)
    q = value(loss.value_network_params, state, affine(loss.actor_network_params, state), frozen=True)
    assert_same_loss(loss, loss(batch)["loss_actor"], -q.mean())


@pytest.mark.parametrize("delay", [False, True], ids=["online", "delayed"])
def test_ddpg_critic(delay, batch, device):
    loss, (state, action, following) = ddpg(device, delay_actor=delay, delay_value=delay), parts(batch)
    actor = loss.target_actor_network_params if delay else loss.actor_network_params
    critic = loss.target_value_network_params if delay else loss.value_network_params
    target = bootstrap(batch, value(critic, following, affine(actor, following)))
    expected = functional.mse_loss(value(loss.value_network_params, state, action), target)
    assert_same_loss(loss, loss(batch)["loss_value"], expected)


def td3(device, **options):
    networks = toy.deterministic_actor(device), toy.q_critic(device)
    spec = toy.action_spec(device)
    return prepared(objectives.TD3Loss(*networks, action_spec=spec, loss_function="l2", **options))


def test_td3_actor_follows_the_first_critic(batch, device):
    loss, (state, _, _) = td3(device), parts(batch)
    q = value(loss.qvalue_network_params, state, affine(loss.actor_network_params, state), frozen=True)
    assert_same_loss(loss, loss(batch)["loss_actor"], -q[0].mean())


@pytest.mark.parametrize("noise", [{"policy_noise": 0.0}, {"noise_clip": 0.0}], ids=["none", "clipped"])
def test_td3_critics_bootstrap_from_the_lower_target(noise, batch, device):
    loss, (state, action, following) = td3(device, **noise), parts(batch)
    next_action = affine(loss.target_actor_network_params, following).clamp(-1, 1)
    target = bootstrap(batch, value(loss.target_qvalue_network_params, following, next_action).amin(0))
    expected = squared_errors(value(loss.qvalue_network_params, state, action), target)
    assert_same_loss(loss, loss(batch)["loss_qvalue"], expected)


def soft(name, device, **options):
    networks = toy.gaussian_actor(device), toy.q_critic(device)
    return prepared(getattr(objectives, name)(*networks, loss_function="l2", **ENTROPY, **options))


def soft_target(loss, batch, alpha=ALPHA):
    following = batch["next", "observation"]
    action, log_prob = draw(loss.actor_network_params, following)
    q = value(loss.target_qvalue_network_params, following, action).amin(0)
    return bootstrap(batch, q - alpha * log_prob)


@pytest.mark.parametrize("name", ["SACLoss", "CQLLoss"])
def test_soft_actor(name, batch, device):
    loss, (state, _, _) = soft(name, device), parts(batch)
    action, log_prob = draw(loss.actor_network_params, state)
    q = value(loss.qvalue_network_params, state, action, frozen=True).amin(0)
    assert_same_loss(loss, loss(batch)["loss_actor"], (ALPHA * log_prob - q).mean())


@pytest.mark.parametrize("name", ["SACLoss", "CQLLoss"])
def test_soft_temperature(name, batch, device):
    loss = soft(name, device)
    log_prob = draw(loss.actor_network_params, batch["observation"])[1].detach()
    terms = loss(batch)
    assert_same_loss(loss, terms["loss_alpha"], -loss.log_alpha * (log_prob + TARGET_ENTROPY).mean())
    assert terms["alpha"].item() == pytest.approx(ALPHA)
    assert_close(terms["entropy"], -log_prob.mean())


@pytest.mark.parametrize("members", [2, 3])
def test_sac_critics(members, batch, device):
    loss, (state, action, _) = soft("SACLoss", device, num_qvalue_nets=members), parts(batch)
    expected = squared_errors(value(loss.qvalue_network_params, state, action), soft_target(loss, batch))
    assert_same_loss(loss, loss(batch)["loss_qvalue"], expected)


def test_redq_actor_follows_the_mean_critic(batch, device):
    loss, (state, _, _) = soft("REDQLoss", device, num_qvalue_nets=4), parts(batch)
    action, log_prob = draw(loss.actor_network_params, state)
    q = value(loss.qvalue_network_params, state, action, frozen=True)
    assert_same_loss(loss, loss(batch)["loss_actor"], (ALPHA * log_prob - q).mean())


def test_redq_critics_bootstrap_from_some_pair_of_targets(batch, device):
    loss = soft("REDQLoss", device, num_qvalue_nets=3, sub_sample_len=2)
    state, action, following = parts(batch)
    next_action, log_prob = draw(loss.actor_network_params, following)
    next_q = value(loss.target_qvalue_network_params, following, next_action) - ALPHA * log_prob
    q = value(loss.qvalue_network_params, state, action)
    pairs = [[0, 1], [0, 2], [1, 2]]
    candidates = [(q - bootstrap(batch, next_q[pair].amin(0))).square().mean() for pair in pairs]
    actual = loss(batch)["loss_qvalue"]
    assert_same_loss(loss, actual, min(candidates, key=lambda candidate: (candidate - actual).abs().item()))


@pytest.mark.parametrize("deterministic", [False, True], ids=["soft", "deterministic"])
def test_cql_critics(deterministic, batch, device):
    loss, (state, action, _) = soft("CQLLoss", device, deterministic_backup=deterministic), parts(batch)
    target = soft_target(loss, batch, alpha=0.0 if deterministic else ALPHA)
    expected = squared_errors(value(loss.qvalue_network_params, state, action), target)
    assert_same_loss(loss, loss(batch)["loss_qvalue"], expected)


def test_cql_behaviour_cloning(batch, device):
    loss, (state, action, _) = soft("CQLLoss", device), parts(batch)
    actor = loss.actor_network_params
    expected = ALPHA * draw(actor, state)[1] - toy.log_density(actor, state, action)
    assert_same_loss(loss, loss(batch)["loss_actor_bc"], expected.mean())


def test_cql_penalty(batch, device):
    """Critics that ignore the action cancel out, which leaves the densities of the three proposals."""
    loss = soft("CQLLoss", device, num_random=1, min_q_weight=2.0)
    weight, _ = toy.weight_and_bias(loss.qvalue_network_params)
    weight.data[..., toy.OBSERVATIONS :] = 0
    batch["next", "observation"] = batch["observation"].clone()
    log_prob = draw(loss.actor_network_params, batch["observation"])[1]
    uniform = torch.full_like(log_prob, toy.ACTIONS * math.log(0.5))
    per_critic = 2.0 * torch.stack([-uniform, -log_prob, -log_prob]).logsumexp(0).mean()
    assert_close(loss(batch)["loss_cql"], 2 * per_critic)


def iql(batch, **options):
    """The loss, and how far the lower target critic lies above the state value."""
    device, (state, action, _) = batch.device, parts(batch)
    networks = toy.gaussian_actor(device), toy.q_critic(device), toy.state_critic(device)
    loss = prepared(objectives.IQLLoss(*networks, loss_function="l2", **options))
    q = value(loss.target_qvalue_network_params, state, action, frozen=True).amin(0)
    return loss, q - value(loss.value_network_params, state)


@pytest.mark.parametrize("temperature", [0.5, 20.0])
def test_iql_actor(temperature, batch):
    loss, advantage = iql(batch, temperature=temperature)
    weights = (temperature * advantage.detach()).exp().clamp(max=100)
    log_prob = toy.log_density(loss.actor_network_params, batch["observation"], batch["action"])
    assert_same_loss(loss, loss(batch)["loss_actor"], -(weights * log_prob).mean())


@pytest.mark.parametrize("expectile", [0.5, 0.9])
def test_iql_value(expectile, batch):
    loss, advantage = iql(batch, expectile=expectile)
    expected = torch.where(advantage > 0, expectile, 1 - expectile) * advantage.square()
    assert_same_loss(loss, loss(batch)["loss_value"], expected.mean())


def test_iql_critics(batch):
    (loss, _), (state, action, following) = iql(batch), parts(batch)
    target = bootstrap(batch, value(loss.value_network_params, following))
    expected = squared_errors(value(loss.qvalue_network_params, state, action), target)
    assert_same_loss(loss, loss(batch)["loss_qvalue"], expected)
