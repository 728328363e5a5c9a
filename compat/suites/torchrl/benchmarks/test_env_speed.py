from contextlib import closing
from functools import partial

import pytest
import torch
from releases import make
from tensordict import TensorDict
from torchrl import envs
from toy_envs import Walk, homing_policy

STEPS = 10


def walk(device):
    return Walk(horizon=5, device=device)


def transformed(device):
    transforms = envs.Compose(
        envs.ObservationNorm(loc=0.5, scale=2.0, in_keys=["position"], out_keys=["scaled"]),
        envs.RewardScaling(loc=0.0, scale=0.1),
        envs.RewardSum(),
        envs.StepCounter(),
        envs.InitTracker(),
    )
    return envs.TransformedEnv(walk(device), transforms)


@pytest.fixture(params=["single", "transformed", "serial", "parallel"])
def env(request, device, worker_device):
    makers = {
        "single": lambda: walk(device),
        "transformed": lambda: transformed(device),
        "serial": lambda: envs.SerialEnv(2, partial(walk, device)),
        "parallel": lambda: envs.ParallelEnv(2, partial(walk, worker_device), device=device),
    }
    with closing(makers[request.param]()) as built:
        yield built


def test_env_steps(env, measure, device):
    measure(env.rollout, STEPS, homing_policy(device), break_when_any_done=False)


@pytest.mark.parametrize("kind", ["Collector", "MultiSyncCollector", "MultiAsyncCollector"])
def test_collector_batch(kind, measure, device, worker_device):
    options = {"frames_per_batch": STEPS, "total_frames": -1}
    if kind == "MultiSyncCollector":
        options["cat_results"] = "stack"
    if kind == "Collector":
        collector = make(kind, walk(device), homing_policy(device), **options)
    else:
        collector = make(kind, [partial(walk, worker_device)] * 2, homing_policy(worker_device), **options)
    batches = iter(collector)

    def two_batches():
        # Asynchronous workers finish in pairs: of single batches, every other one would cost nothing.
        return next(batches), next(batches)

    try:
        measure(two_batches)
    finally:
        collector.shutdown()


@pytest.mark.parametrize("keep_other", [True, False], ids=["other", "no_other"])
@pytest.mark.parametrize("exclude_reward", [True, False], ids=["no_reward", "reward"])
@pytest.mark.parametrize("exclude_done", [True, False], ids=["no_done", "done"])
@pytest.mark.parametrize("exclude_action", [True, False], ids=["no_action", "action"])
def test_step_mdp(keep_other, exclude_reward, exclude_done, exclude_action, measure, device):
    from torchrl.envs.utils import step_mdp

    state = {"position": torch.zeros(2), "arm": {"angle": torch.zeros(3)}, "done": [False]}
    root = {**state, "action": torch.zeros(2), "other": torch.zeros(1)}
    step = TensorDict({**root, "next": {**state, "reward": torch.zeros(1)}}, [], device=device)
    excluded = {
        "exclude_reward": exclude_reward,
        "exclude_done": exclude_done,
        "exclude_action": exclude_action,
    }
    measure(lambda: [step_mdp(step, keep_other=keep_other, **excluded) for _ in range(STEPS)])
