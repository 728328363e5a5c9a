"""Numbered steps, whose every entry follows from the number, and replay buffers to keep them in."""

import torch
from tensordict import TensorDict
from torch.testing import assert_close
from torchrl import data

STORAGES = ("list", "tensor", "memmap")
EPISODE = 5


def storage(kind, capacity, device, folder):
    if kind == "list":
        return data.ListStorage(capacity)
    if kind == "tensor":
        return data.LazyTensorStorage(capacity, device=device)
    # A memory map lives on the CPU, wherever its data came from.
    return data.LazyMemmapStorage(capacity, scratch_dir=folder)


def numbered(numbers, device="cpu"):
    number = torch.as_tensor(numbers, dtype=torch.int64)
    entries = {
        "number": number,
        "episode": number // EPISODE,
        "observation": torch.stack([number / 2, -1.0 * number], -1),
        "next": {"done": (number % EPISODE == EPISODE - 1).unsqueeze(-1), "reward": number.unsqueeze(-1) / 4},
    }
    return TensorDict(entries, number.shape).to(device)


def numbers_of(batch):
    """The numbers of a batch's steps, after checking that each step is whole."""
    numbers = batch["number"].tolist()
    expected = numbered(numbers)
    for key in ("episode", "observation", ("next", "reward")):
        assert_close(batch[key].cpu(), expected[key])
    return numbers


def frequencies(numbers, size):
    return torch.bincount(torch.tensor(numbers), minlength=size) / len(numbers)
