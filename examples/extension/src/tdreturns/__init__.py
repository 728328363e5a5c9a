"""Discounted returns and generalised advantages over a TensorDict whose last batch dimension is time."""

import torch
from tensordict import TensorDictBase

# After torch, which loads the libraries that the extension links with.
from . import _C  # noqa: F401

__all__ = ["advantages", "discounted_returns"]


def discounted_returns(steps: TensorDictBase, *, gamma: float) -> TensorDictBase:
    """Return a shallow copy of `steps` with "return", from its "reward" and "done"."""
    discounts = gamma * _continuing(steps)
    return steps.copy().set("return", _reverse_scan(steps["reward"], discounts))


def advantages(steps: TensorDictBase, *, gamma: float, lmbda: float) -> TensorDictBase:
    """Return a shallow copy of `steps` with "advantage", from "reward", "done", "value" and "next_value"."""
    discounts = gamma * _continuing(steps)
    errors = steps["reward"] + discounts * steps["next_value"] - steps["value"]
    return steps.copy().set("advantage", _reverse_scan(errors, lmbda * discounts))


def _continuing(steps: TensorDictBase) -> torch.Tensor:
    reward = steps["reward"]
    if reward.shape != steps.batch_size or not reward.is_floating_point():
        raise ValueError(
            f"reward must be one float per step, of shape {tuple(steps.batch_size)}: "
            f"got {reward.dtype} of shape {tuple(reward.shape)}"
        )
    return steps["done"].logical_not().to(reward.dtype)


def _reverse_scan(values: torch.Tensor, discounts: torch.Tensor) -> torch.Tensor:
    return torch.ops.tdreturns.reverse_scan(values.detach().cpu(), discounts.cpu()).to(values.device)
