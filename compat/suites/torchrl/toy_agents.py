"""Affine actors and critics for TorchRL's losses, and the same functions in plain torch."""

import math

import torch
from releases import make
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torch import distributions, nn
from torch.testing import assert_close
from torchrl import modules

OBSERVATIONS, ACTIONS, CHOICES = 3, 2, 4
GAMMA = 0.9


class Affine(nn.Module):
    def __init__(self, inputs, outputs, device):
        super().__init__()
        self.layer = nn.Linear(inputs, outputs, device=device)

    def forward(self, *inputs):
        return self.layer(torch.cat(inputs, -1))


class GaussianHead(Affine):
    def forward(self, observation):
        loc, spread = super().forward(observation).chunk(2, -1)
        return loc, spread.sigmoid() + 0.5


class FixedNoiseNormal(distributions.Independent):
    """Always draws one deviation above its mean, which gives the losses that sample an exact value.

    The log density there is minus the entropy, so a sampled entropy is exact as well.
    """

    def __init__(self, loc, scale):
        super().__init__(distributions.Normal(loc, scale, validate_args=False), 1, validate_args=False)

    def rsample(self, sample_shape=()):
        draw = self.base_dist.loc + self.base_dist.scale
        return draw.expand(*sample_shape, *draw.shape)

    def sample(self, sample_shape=()):
        return self.rsample(sample_shape).detach()

    @property
    def deterministic_sample(self):
        return self.mean


def action_spec(device):
    return make("Bounded", low=-1.0, high=1.0, shape=(ACTIONS,), device=device)


def deterministic_actor(device):
    return modules.Actor(Affine(OBSERVATIONS, ACTIONS, device), spec=action_spec(device))


def gaussian_actor(device):
    head = GaussianHead(OBSERVATIONS, 2 * ACTIONS, device)
    return modules.ProbabilisticActor(
        TensorDictModule(head, ["observation"], ["loc", "scale"]),
        in_keys=["loc", "scale"],
        spec=action_spec(device),
        distribution_class=FixedNoiseNormal,
        return_log_prob=True,
    )


def greedy_actor(device, space="OneHot"):
    spec = make(space, CHOICES, device=device)
    return modules.QValueActor(Affine(OBSERVATIONS, CHOICES, device), spec=spec)


def q_critic(device):
    return modules.ValueOperator(Affine(OBSERVATIONS + ACTIONS, 1, device), ["observation", "action"])


def state_critic(device):
    return modules.ValueOperator(Affine(OBSERVATIONS, 1, device), ["observation"])


def transitions(device, size=12):
    """Random steps, of which a third are terminated and another third only truncated."""
    kind = (torch.arange(size) % 3).unsqueeze(-1)
    following = {
        "observation": torch.randn(size, OBSERVATIONS),
        "reward": torch.randn(size, 1),
        "done": kind > 0,
        "terminated": kind == 2,
    }
    root = {"observation": torch.randn(size, OBSERVATIONS), "action": torch.rand(size, ACTIONS) * 2 - 1}
    return TensorDict({**root, "next": following}, [size]).to(device)


def prepared(loss):
    """Set GAMMA, and make every network, ensemble member and target differ, so that a mix-up shows."""
    loss.make_value_estimator(gamma=GAMMA)
    for name, child in loss.named_children():
        if name.endswith("_params"):
            for tensor in child.values(True, True):
                tensor.data.normal_(std=0.5)
    return loss


def weight_and_bias(params):
    leaves = {key[-1]: tensor for key, tensor in params.items(True, True)}
    return leaves["weight"], leaves["bias"]


def affine(params, *inputs, frozen=False):
    """An Affine's output, [batch, out], or an ensemble's, [member, batch, out]."""
    weight, bias = (tensor.detach() if frozen else tensor for tensor in weight_and_bias(params))
    return torch.cat(inputs, -1) @ weight.transpose(-1, -2) + bias.unsqueeze(-2)


def value(params, *inputs, frozen=False):
    return affine(params, *inputs, frozen=frozen).squeeze(-1)


def gaussian(params, observation):
    loc, spread = affine(params, observation).chunk(2, -1)
    return loc, spread.sigmoid() + 0.5


def log_density(params, observation, action):
    loc, scale = gaussian(params, observation)
    return (-(((action - loc) / scale) ** 2) / 2 - scale.log() - math.log(2 * math.pi) / 2).sum(-1)


def draw(params, observation):
    """The Gaussian actor's action and its log density."""
    loc, scale = gaussian(params, observation)
    action = loc + scale
    return action, log_density(params, observation, action)


def bootstrap(batch, next_value):
    alive = ~batch["next", "terminated"].squeeze(-1)
    return (batch["next", "reward"].squeeze(-1) + GAMMA * alive * next_value).detach()


def assert_same_loss(loss, actual, expected):
    """The same value forward, and the same gradient backward for every parameter of `loss`."""
    assert_close(actual, expected, atol=1e-5, rtol=1e-4)
    parameters = {name: tensor for name, tensor in loss.named_parameters() if tensor.requires_grad}

    def gradients(output):
        found = torch.autograd.grad(
            output.sum(), [*parameters.values()], retain_graph=True, allow_unused=True
        )
        return {
            name: torch.zeros_like(tensor) if gradient is None else gradient
            for (name, tensor), gradient in zip(parameters.items(), found)
        }

    wanted = gradients(expected)
    assert any(gradient.any() for gradient in wanted.values())
    assert_close(gradients(actual), wanted, atol=1e-4, rtol=1e-4)
