import pytest
import torch
import toy_agents as toy
from releases import make
from tensordict.nn import NormalParamExtractor, TensorDictModule
from torchrl import modules, objectives
from toy_agents import ACTIONS, CHOICES, OBSERVATIONS

pytestmark = pytest.mark.filterwarnings("ignore:No target network updater")

BATCH = 64


def mlp(inputs, outputs, device):
    return modules.MLP(inputs, outputs, num_cells=[32, 32], device=device)


def greedy(device):
    return modules.QValueActor(
        mlp(OBSERVATIONS, CHOICES, device), spec=make("OneHot", CHOICES, device=device)
    )


def deterministic(device):
    return modules.Actor(mlp(OBSERVATIONS, ACTIONS, device), spec=toy.action_spec(device))


def stochastic(device):
    net = torch.nn.Sequential(mlp(OBSERVATIONS, 2 * ACTIONS, device), NormalParamExtractor())
    return modules.ProbabilisticActor(
        TensorDictModule(net, ["observation"], ["loc", "scale"]),
        in_keys=["loc", "scale"],
        spec=toy.action_spec(device),
        distribution_class=modules.TanhNormal,
        return_log_prob=True,
    )


def q(device):
    return modules.ValueOperator(mlp(OBSERVATIONS + ACTIONS, 1, device), ["observation", "action"])


def v(device):
    return modules.ValueOperator(mlp(OBSERVATIONS, 1, device), ["observation"])


LOSSES = {
    "dqn": lambda device: objectives.DQNLoss(greedy(device), action_space="one_hot", delay_value=True),
    "ddpg": lambda device: objectives.DDPGLoss(deterministic(device), q(device)),
    "sac": lambda device: objectives.SACLoss(stochastic(device), q(device)),
    "redq": lambda device: objectives.REDQLoss(stochastic(device), q(device), num_qvalue_nets=4),
    "td3": lambda device: objectives.TD3Loss(deterministic(device), q(device), bounds=(-1.0, 1.0)),
    "cql": lambda device: objectives.CQLLoss(stochastic(device), q(device), num_random=2),
    "iql": lambda device: objectives.IQLLoss(stochastic(device), q(device), v(device)),
    "a2c": lambda device: objectives.A2CLoss(stochastic(device), v(device)),
    "ppo": lambda device: objectives.ClipPPOLoss(stochastic(device), v(device)),
    "reinforce": lambda device: objectives.ReinforceLoss(stochastic(device), v(device)),
}


def batch_for(name, loss, device):
    batch = toy.transitions(device, BATCH)
    if name == "dqn":
        batch["action"] = torch.nn.functional.one_hot(torch.randint(CHOICES, (BATCH,)), CHOICES)
    if name in ("a2c", "ppo", "reinforce"):
        batch.update({key: torch.randn(BATCH, 1) for key in ("advantage", "value_target")})
    if name == "ppo":
        batch[loss.tensor_keys.sample_log_prob] = -torch.rand(BATCH)
    return batch


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("name", LOSSES)
def test_loss(name, direction, mode, measure, device):
    """The backward rows include the forward pass that they need."""
    loss = LOSSES[name](device)
    batch = batch_for(name, loss, device)

    def step():
        terms = forward(batch.copy())
        if direction == "backward":
            loss.zero_grad()
            sum(term for key, term in terms.items() if key.startswith("loss")).backward()

    forward = loss
    if mode != "eager":
        step()  # A loss builds its value estimator on the first call, which is not for tracing.
        torch.compiler.reset()
        forward = torch.compile(loss, mode=mode)
        for _ in range(3):  # CUDA graphs are recorded after the calls that compile.
            step()
    measure(step)
