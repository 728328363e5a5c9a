"""The ways in which a batch of tensors leaves a process, there and back."""

import io
import pickle

import pytest
import torch
from tensordict import TensorDict


def with_pickle(batch, folder):
    return pickle.loads(pickle.dumps(batch))


def with_torch_save(batch, folder):
    stream = io.BytesIO()
    torch.save(batch.to_dict(), stream)
    stream.seek(0)
    return torch.load(stream, weights_only=True)


def with_numpy(batch, folder):
    arrays = pickle.loads(pickle.dumps(batch.cpu().numpy()))
    return TensorDict(arrays, batch.batch_size, device=batch.device)


def with_consolidation(batch, folder):
    return pickle.loads(pickle.dumps(batch.consolidate()))


def with_memmap(batch, folder):
    batch.cpu().memmap(folder)
    return TensorDict.load_memmap(folder)


@pytest.mark.parametrize("rows", [16, 1024])
@pytest.mark.parametrize(
    "round_trip",
    [with_pickle, with_torch_save, with_numpy, with_consolidation, with_memmap],
    ids=lambda function: function.__name__,
)
def test_serialise(round_trip, rows, measure, device, tmp_path):
    batch = TensorDict({f"entry{index}": torch.randn(rows, 32) for index in range(4)}, [rows], device=device)
    measure(round_trip, batch, tmp_path)
