import itertools

import pytest
import toy_buffers
from torchrl.data import TensorDictReplayBuffer


@pytest.fixture(params=toy_buffers.STORAGES)
def kind(request):
    return request.param


@pytest.fixture
def new_storage(kind, device, tmp_path):
    folders = (tmp_path / f"storage{count}" for count in itertools.count())
    return lambda capacity: toy_buffers.storage(kind, capacity, device, next(folders))


@pytest.fixture
def new_buffer(new_storage, device):
    """Makes a buffer, on each kind of storage in turn, that has been given steps 0 to `filled` - 1."""

    def build(capacity, filled=0, **options):
        buffer = TensorDictReplayBuffer(storage=new_storage(capacity), **options)
        if filled:
            buffer.extend(toy_buffers.numbered(range(filled), device))
        return buffer

    return build
