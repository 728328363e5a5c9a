import pytest
import torch
from releases import make
from torch.testing import assert_close
from toy_envs import Walk

# Name -> arguments, the zero, a member, and a value of the right type that is not one.
SPECS = {
    "Bounded": ({"low": -1.0, "high": 2.0, "shape": (2,)}, [0.0, 0.0], [-1.0, 2.0], [0.0, 2.5]),
    "Categorical": ({"n": 3}, 0, 2, 3),
    "MultiCategorical": ({"nvec": [2, 4]}, [0, 0], [1, 3], [2, 3]),
    "OneHot": ({"n": 3}, [False] * 3, [False, True, False], [True, True, False]),
    "Binary": ({"n": 2, "dtype": torch.int64}, [0, 0], [1, 0], [2, 0]),
}
each_spec = pytest.mark.parametrize("name", SPECS)


def build(name, device):
    return make(name, **SPECS[name][0], device=device)


@each_spec
def test_membership(name, device):
    spec = build(name, device)
    member, stranger = (torch.tensor(value, device=device) for value in SPECS[name][2:])
    assert spec.is_in(member)
    assert not spec.is_in(stranger)


@each_spec
def test_zero(name, device):
    zero = torch.tensor(SPECS[name][1], device=device)
    assert_close(build(name, device).zero((4,)), zero.expand(4, *zero.shape))


@pytest.mark.parametrize(
    ("name", "mean"),
    [
        ("Bounded", [0.5, 0.5]),
        ("Categorical", 1.0),
        ("MultiCategorical", [0.5, 1.5]),
        ("OneHot", [1 / 3] * 3),
        ("Binary", [0.5, 0.5]),
    ],
    ids=list(SPECS),
)
def test_draws_are_uniform_members(name, mean, device):
    spec = build(name, device)
    draws = spec.rand((4000,))
    assert spec.is_in(draws)
    assert_close(draws.float().mean(0), torch.tensor(mean, device=device), atol=0.1, rtol=0)


def test_projection_clamps_to_the_bounds(device):
    values = 3 * torch.randn(20, 2, device=device)
    assert_close(build("Bounded", device).project(values.clone()), values.clamp(-1, 2))


def test_one_hot_and_categorical_convert(device):
    indices = torch.tensor([2, 0, 1, 2], device=device)
    one_hot = torch.eye(3, device=device)[indices].bool()
    assert_close(build("Categorical", device).to_one_hot(indices).bool(), one_hot)
    assert_close(build("OneHot", device).to_categorical(one_hot), indices)


def test_expanding_keeps_the_bounds(device):
    spec = build("Bounded", device).expand(3, 2)
    assert_close(spec.space.low, torch.full((3, 2), -1.0, device=device))
    assert_close(spec.space.high, torch.full((3, 2), 2.0, device=device))


def test_a_composite_checks_nested_entries(device):
    inner = make("Composite", choice=build("Categorical", device), device=device)
    spec = make("Composite", point=build("Bounded", device), inner=inner, device=device)
    value = spec.rand()
    assert set(value.keys(True, True)) == {"point", ("inner", "choice")}
    assert spec.is_in(value)
    assert not spec.is_in(value.set(("inner", "choice"), torch.tensor(3)))


def test_an_env_completes_its_done_spec(device):
    env = Walk(device=device)
    assert set(env.done_keys) == {"done", "terminated"}
    assert (env.action_key, env.reward_key) == ("action", "reward")
    assert_close(env.fake_tensordict()["next", "done"], torch.tensor([False], device=device))


def test_check_env_specs_accepts_a_true_spec(device):
    from torchrl.envs.utils import check_env_specs

    env = Walk(device=device)
    check_env_specs(env)
    assert env.steps > 0


@pytest.mark.parametrize("lie", ["shape", "dtype", "key"])
def test_check_env_specs_rejects_a_false_spec(lie, device):
    from torchrl.envs.utils import check_env_specs

    env = Walk(device=device)
    shape = (3,) if lie == "shape" else (2,)
    dtype = torch.float16 if lie == "dtype" else torch.float32
    entry = make("Unbounded", shape=shape, dtype=dtype, device=device)
    env.observation_spec = make("Composite", {"place" if lie == "key" else "position": entry}, device=device)
    with pytest.raises((AssertionError, RuntimeError, KeyError), match=r"(?i)shape|size|dtype|key"):
        check_env_specs(env)
