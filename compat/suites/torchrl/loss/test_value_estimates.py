"""TD(0), TD(1), TD(lambda) and GAE, looped and vectorised, against one backward recursion."""

import pytest
import torch
import toy_agents as toy
from tensordict import TensorDict
from torch.testing import assert_close
from torchrl.objectives import value as estimators
from torchrl.objectives.value import functional
from toy_agents import GAMMA

SHAPE = (3, 12)
each_form = pytest.mark.parametrize("prefix", ["", "vec_"], ids=["looped", "vectorised"])


@pytest.fixture(params=["unbroken", "terminated", "truncated", "mixed"])
def steps(request, device):
    done = (torch.rand(*SHAPE, 1) < 0.25) & (request.param != "unbroken")
    share = {"terminated": 1.0, "mixed": 0.5}.get(request.param, 0.0)
    entries = {key: torch.randn(*SHAPE, 1) for key in ("value", "next_value", "reward")}
    entries.update(done=done, terminated=done & (torch.rand(*SHAPE, 1) < share))
    return TensorDict(entries, SHAPE).to(device)


def lambda_return(steps, lmbda):
    """G[t] = r + gamma * ((1 - lambda) * V[t + 1] + lambda * G[t + 1]), cut wherever the trajectory is."""
    returns = []
    for step in reversed(steps.unbind(-1)):
        ahead = step["next_value"]
        if returns:
            ahead = torch.where(step["done"], ahead, (1 - lmbda) * ahead + lmbda * returns[-1])
        returns.append(step["reward"] + GAMMA * ahead * ~step["terminated"])
    return torch.stack(returns[::-1], -2)


def outcome(steps):
    flags = {key: steps[key] for key in ("reward", "done", "terminated")}
    return {"next_state_value": steps["next_value"], **flags}


def assert_near(actual, expected):
    assert_close(actual, expected, atol=1e-4, rtol=1e-4)


def test_td0(steps):
    assert_near(functional.td0_return_estimate(GAMMA, **outcome(steps)), lambda_return(steps, 0.0))


@each_form
def test_td1(prefix, steps):
    estimate = getattr(functional, f"{prefix}td1_return_estimate")
    assert_near(estimate(GAMMA, **outcome(steps)), lambda_return(steps, 1.0))


@each_form
@pytest.mark.parametrize("lmbda", [0.3, 0.95])
def test_td_lambda(prefix, lmbda, steps):
    estimate = getattr(functional, f"{prefix}td_lambda_return_estimate")
    assert_near(estimate(GAMMA, lmbda, **outcome(steps)), lambda_return(steps, lmbda))


@each_form
@pytest.mark.parametrize("lmbda", [0.3, 0.95])
def test_gae(prefix, lmbda, steps):
    estimate = getattr(functional, f"{prefix}generalized_advantage_estimate")
    advantage, target = estimate(GAMMA, lmbda, steps["value"], **outcome(steps))
    errors = lambda_return(steps, 0.0) - steps["value"]
    for time in reversed(range(SHAPE[-1] - 1)):
        errors[:, time] += GAMMA * lmbda * errors[:, time + 1] * ~steps["done"][:, time]
    assert_near(advantage, errors)
    assert_near(target, errors + steps["value"])


@each_form
def test_constant_rewards_give_a_geometric_series(prefix, device):
    reward = torch.ones(1, 10, 1, device=device)
    estimate = getattr(functional, f"{prefix}td1_return_estimate")
    returns = estimate(GAMMA, torch.zeros_like(reward), reward, done=reward < 0)
    assert_near(returns.flatten(), (1 - GAMMA ** torch.arange(10.0, 0, -1, device=device)) / (1 - GAMMA))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        pytest.param("TD0Estimator", {}, id="td0"),
        pytest.param("TD1Estimator", {}, id="td1"),
        pytest.param("TDLambdaEstimator", {"lmbda": 0.7, "vectorized": False}, id="td_lambda-looped"),
        pytest.param("TDLambdaEstimator", {"lmbda": 0.7, "vectorized": True}, id="td_lambda-vectorised"),
        pytest.param("GAE", {"lmbda": 0.7, "vectorized": False}, id="gae-looped"),
        pytest.param("GAE", {"lmbda": 0.7, "vectorized": True}, id="gae-vectorised"),
    ],
)
@pytest.mark.parametrize("steps", ["mixed"], indirect=True)
def test_estimator_modules_call_the_critic(name, options, steps, device):
    critic = toy.state_critic(device).requires_grad_(False)
    path = torch.randn(SHAPE[0], SHAPE[1] + 1, toy.OBSERVATIONS, device=device)
    values = critic.module(path)
    steps.update({"value": values[:, :-1], "next_value": values[:, 1:]})
    following = steps.select("reward", "done", "terminated").set("observation", path[:, 1:])
    data = TensorDict({"observation": path[:, :-1], "next": following}, SHAPE, device=device)

    getattr(estimators, name)(gamma=GAMMA, value_network=critic, **options).to(device)(data)

    expected = lambda_return(steps, options.get("lmbda", 1.0 if name == "TD1Estimator" else 0.0))
    assert_near(data["value_target"], expected)
    assert_near(data["advantage"], expected - steps["value"])
