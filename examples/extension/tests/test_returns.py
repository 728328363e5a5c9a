import pytest
import torch
from tdreturns import advantages, discounted_returns
from tensordict import TensorDict


@pytest.fixture(params=["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
def device(request):
    return request.param


def random_steps(shape, device, dtype=torch.float32):
    torch.manual_seed(0)
    entries = {key: torch.randn(shape, dtype=dtype) for key in ("reward", "value", "next_value")}
    return TensorDict({**entries, "done": torch.rand(shape) < 0.2}, shape).to(device)


def scan_in_torch(values, done, discount):
    out = values.clone()
    for t in reversed(range(values.shape[-1] - 1)):
        out[..., t] += discount * out[..., t + 1] * ~done[..., t]
    return out


def test_constant_rewards_give_a_geometric_series(device):
    steps = TensorDict(reward=torch.ones(8), done=torch.zeros(8, dtype=torch.bool), batch_size=[8])
    expected = (1 - 0.9 ** torch.arange(8.0, 0, -1, device=device)) / (1 - 0.9)
    torch.testing.assert_close(discounted_returns(steps.to(device), gamma=0.9)["return"], expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("shape", [(1,), (20,), (3, 20), (2, 3, 20), (3, 0)], ids=str)
def test_returns_stop_at_the_end_of_an_episode(shape, dtype, device):
    steps = random_steps(shape, device, dtype)
    expected = scan_in_torch(steps["reward"], steps["done"], 0.9)
    torch.testing.assert_close(discounted_returns(steps, gamma=0.9)["return"], expected)


@pytest.mark.parametrize("lmbda", [0.0, 0.8, 1.0])
def test_advantages_are_discounted_errors(lmbda, device):
    steps = random_steps((3, 20), device)
    errors = steps["reward"] + 0.9 * steps["next_value"] * ~steps["done"] - steps["value"]
    expected = scan_in_torch(errors, steps["done"], 0.9 * lmbda)
    torch.testing.assert_close(advantages(steps, gamma=0.9, lmbda=lmbda)["advantage"], expected)


def test_transposed_steps_are_scanned_along_their_own_last_dimension(device):
    steps = random_steps((20, 3), device).permute(1, 0)
    expected = scan_in_torch(steps["reward"], steps["done"], 0.9)
    torch.testing.assert_close(discounted_returns(steps, gamma=0.9)["return"], expected)


def test_the_input_is_left_alone(device):
    steps = random_steps((5,), device)
    discounted_returns(steps, gamma=0.9)
    assert "return" not in steps
    assert (steps == random_steps((5,), device)).all()


@pytest.mark.parametrize("reward", [torch.ones(5, 1), torch.ones(5, dtype=torch.int64)], ids=["shape", "int"])
def test_other_rewards_are_refused(reward):
    with pytest.raises(ValueError, match="one float per step"):
        discounted_returns(random_steps((5,), "cpu").set("reward", reward), gamma=0.9)


def test_the_kernel_refuses_unequal_shapes():
    with pytest.raises(RuntimeError, match="same shape"):
        torch.ops.tdreturns.reverse_scan(torch.ones(3), torch.ones(4))
