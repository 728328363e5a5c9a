import pytest
import torch
from torchrl.objectives.value import functional

GAMMA, LAMBDA = 0.99, 0.95
each_form = pytest.mark.parametrize("prefix", ["", "vec_"], ids=["looped", "vectorised"])


@pytest.fixture(params=[(1, 128), (32, 128)], ids=["1x128", "32x128"])
def steps(request, device):
    shape = (*request.param, 1)
    done = torch.rand(shape, device=device) < 0.05
    values = {key: torch.randn(shape, device=device) for key in ("next_state_value", "reward")}
    return {**values, "done": done, "terminated": done.clone()}


def test_td0(steps, measure):
    """One estimate is too short to time."""
    measure(lambda: [functional.td0_return_estimate(GAMMA, **steps) for _ in range(10)])


@each_form
def test_td1(prefix, steps, measure):
    measure(getattr(functional, f"{prefix}td1_return_estimate"), GAMMA, **steps)


@each_form
def test_td_lambda(prefix, steps, measure):
    measure(getattr(functional, f"{prefix}td_lambda_return_estimate"), GAMMA, LAMBDA, **steps)


@each_form
def test_gae(prefix, steps, measure):
    estimate = getattr(functional, f"{prefix}generalized_advantage_estimate")
    measure(estimate, GAMMA, LAMBDA, torch.randn_like(steps["reward"]), **steps)
