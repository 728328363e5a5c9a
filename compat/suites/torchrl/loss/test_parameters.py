"""Target updates, stateful networks, and starting a loss afresh."""

import pytest
import torch
import toy_agents as toy
from torch.testing import assert_close
from torchrl import objectives

pytestmark = pytest.mark.filterwarnings("ignore:No target network updater")


def td3(device):
    networks = toy.deterministic_actor(device), toy.q_critic(device)
    return toy.prepared(objectives.TD3Loss(*networks, action_spec=toy.action_spec(device), policy_noise=0.0))


def flat(loss, prefix=""):
    """A copy of all online parameters, or with "target_" of all targets, as one vector."""
    networks = (getattr(loss, f"{prefix}{name}_network_params") for name in ("actor", "qvalue"))
    return torch.cat(
        [tensor.detach().flatten() for params in networks for tensor in toy.weight_and_bias(params)]
    )


def train(loss, device):
    """One step of gradient descent."""
    terms = loss(toy.transitions(device))
    optimizer = torch.optim.SGD(loss.parameters(), lr=0.1)
    optimizer.zero_grad()
    (terms["loss_actor"] + terms["loss_qvalue"]).backward()
    optimizer.step()


def test_training_moves_only_the_online_networks(device):
    loss = td3(device)
    online, target = flat(loss), flat(loss, "target_")
    train(loss, device)
    assert (flat(loss) != online).all()
    assert_close(flat(loss, "target_"), target)


@pytest.mark.parametrize(("options", "tau"), [({"tau": 0.25}, 0.25), ({"eps": 0.9}, 0.1)], ids=["tau", "eps"])
def test_soft_updates_close_the_gap_geometrically(options, tau, device):
    loss = td3(device)
    updater = objectives.SoftUpdate(loss, **options)
    train(loss, device)
    online, target = flat(loss), flat(loss, "target_")
    assert not torch.allclose(online, target)
    for step in (1, 2, 3):
        updater.step()
        assert_close(flat(loss, "target_"), online + (1 - tau) ** step * (target - online))
    assert_close(flat(loss), online)


def test_a_hard_update_waits_and_then_copies(device):
    loss = td3(device)
    updater = objectives.HardUpdate(loss, value_network_update_interval=3)
    train(loss, device)
    target = flat(loss, "target_")
    for _ in range(2):
        updater.step()
    assert_close(flat(loss, "target_"), target)
    # Releases differ on whether the step that copies counts towards the interval.
    for _ in range(2):
        updater.step()
    assert_close(flat(loss, "target_"), flat(loss))


@pytest.mark.parametrize("name", ["actor_network", "qvalue_network"])
def test_a_stateful_net_holds_the_parameters_of_the_loss(name, device):
    loss = td3(device)
    layer = loss.get_stateful_net(name).module.layer
    assert_close((layer.weight, layer.bias), toy.weight_and_bias(getattr(loss, f"{name}_params")))


def test_a_stateful_actor_can_be_called(device):
    loss, batch = td3(device), toy.transitions(device)
    expected = toy.affine(loss.actor_network_params, batch["observation"])
    assert_close(loss.get_stateful_net("actor_network")(batch)["action"], expected)


def test_a_loss_is_reinitialised_through_its_stateful_nets(device):
    loss, batch = td3(device), toy.transitions(device)
    for name in ("actor_network", "qvalue_network"):
        net = loss.get_stateful_net(name)
        for parameter in net.parameters():
            torch.nn.init.constant_(parameter, 0.5)
        loss.from_stateful_net(name, net)
    assert (flat(loss) == 0.5).all()
    total = batch["observation"].sum(-1)
    action = 0.5 * total + 0.5
    assert_close(loss(batch)["loss_actor"], -(0.5 * (total + toy.ACTIONS * action) + 0.5).mean())


def test_a_loss_built_again_on_the_same_actor_shares_it(device):
    actor, critic, batch = toy.deterministic_actor(device), toy.q_critic(device), toy.transitions(device)
    first, second = objectives.DDPGLoss(actor, critic), objectives.DDPGLoss(actor, critic)
    toy.prepared(first)
    q = critic.module(batch["observation"], actor.module(batch["observation"]))
    assert_close(first(batch.clone())["loss_actor"], -q.mean())
    assert_close(second(batch.clone())["loss_actor"], -q.mean())


def test_a_state_dict_carries_online_and_target_networks(device):
    source, copy = td3(device), td3(device)
    copy.load_state_dict(source.state_dict())
    assert_close(flat(copy), flat(source))
    assert_close(flat(copy, "target_"), flat(source, "target_"))
