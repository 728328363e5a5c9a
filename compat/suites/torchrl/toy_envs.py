"""Small environments, a policy for them, and their trajectories worked out in plain torch."""

import torch
from releases import make
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torch.testing import assert_close
from torchrl.envs import EnvBase


class Walk(EnvBase):
    """A point in the plane that each action moves. It earns the sum of its coordinates, for `horizon` steps.

    It begins at (start, -start / 2), plus `jitter` times a draw from the environment's own generator.
    """

    def __init__(self, start=1.0, horizon=4, jitter=0.0, device="cpu"):
        super().__init__(device=device, batch_size=[])
        self.start, self.horizon, self.jitter = start, horizon, jitter
        self.generator = torch.Generator()
        position = make("Unbounded", shape=(2,), device=device)
        self.observation_spec = make("Composite", position=position, device=device)
        self.action_spec = make("Bounded", low=-1.0, high=1.0, shape=(2,), device=device)
        self.reward_spec = make("Unbounded", shape=(1,), device=device)

    def _set_seed(self, seed):
        self.generator.manual_seed(seed)

    def _reset(self, tensordict=None, **kwargs):
        noise = self.jitter * torch.rand(2, generator=self.generator)
        self.position, self.steps = (origin(self.start) + noise).to(self.device), 0
        return self._observe()

    def _step(self, tensordict):
        self.position, self.steps = self.position + tensordict["action"], self.steps + 1
        return self._observe().set("reward", self.position.sum(-1, keepdim=True))

    def _observe(self):
        done = torch.tensor([self.steps >= self.horizon])
        entries = {"position": self.position.clone(), "done": done, "terminated": done.clone()}
        return TensorDict(entries, [], device=self.device)


class NarratedWalk(Walk):
    """A walk that also observes a string, such as "from 1 step 3"."""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        spec = self.observation_spec.clone()
        spec["note"] = make("NonTensor", shape=(), device=self.device)
        self.observation_spec = spec

    def _observe(self):
        return super()._observe().set_non_tensor("note", f"from {self.start:g} step {self.steps}")


def origin(start):
    return torch.tensor([start, -start / 2])


def homing_policy(device, bias=0.5):
    """action = bias - position / 4"""
    layer = torch.nn.Linear(2, 2, device=device)
    with torch.no_grad():
        layer.weight.copy_(-torch.eye(2) / 4)
        layer.bias.fill_(bias)
    return TensorDictModule(layer.requires_grad_(False), in_keys=["position"], out_keys=["action"])


def expected_walk(steps, start=1.0, horizon=4, bias=0.5):
    """What `homing_policy` does on a `Walk` that is reset whenever it is done, by key, on the CPU."""
    rows = []
    for step in range(steps):
        if step % horizon == 0:
            position = origin(start)
        action = bias - position / 4
        reached = position + action
        rows.append(
            {
                "position": position,
                "action": action,
                ("next", "position"): reached,
                ("next", "reward"): reached.sum(-1, keepdim=True),
                ("next", "done"): torch.tensor([(step + 1) % horizon == 0]),
            }
        )
        position = reached
    return {key: torch.stack([row[key] for row in rows]) for key in rows[0]}


def assert_walked(trajectory, steps, **walk):
    for key, expected in expected_walk(steps, **walk).items():
        assert_close(trajectory[key].cpu(), expected, msg=lambda text, key=key: f"{key}: {text}")
