import itertools

import pytest
import toy_buffers
from torchrl import data
from toy_buffers import EPISODE, numbered

CAPACITY, BATCH = 200, 20


def prioritized():
    from torchrl.data.replay_buffers.samplers import PrioritizedSampler

    return PrioritizedSampler(CAPACITY, alpha=0.7, beta=0.5)


SAMPLERS = {
    "random": lambda: data.RandomSampler(),
    "without_replacement": lambda: data.SamplerWithoutReplacement(),
    "prioritized": prioritized,
    "slice": lambda: data.SliceSampler(slice_len=EPISODE - 1, traj_key="episode"),
}
# A slice sampler cannot read a list.
PAIRS = [pair for pair in itertools.product(toy_buffers.STORAGES, SAMPLERS) if pair != ("list", "slice")]


@pytest.fixture(params=PAIRS, ids="-".join)
def buffer(request, device, tmp_path):
    """A full buffer."""
    kind, sampler = request.param
    storage = toy_buffers.storage(kind, CAPACITY, device, tmp_path / "storage")
    built = data.TensorDictReplayBuffer(storage=storage, sampler=SAMPLERS[sampler](), batch_size=BATCH)
    built.extend(numbered(range(CAPACITY), device))
    return built


def test_sample(buffer, measure):
    measure(lambda: [buffer.sample() for _ in range(3)])


def test_iterate(buffer, measure):
    measure(lambda: list(itertools.islice(buffer, 5)))


def test_populate(buffer, measure, device):
    """From empty to full, in storage that is already allocated."""
    chunks = numbered(range(CAPACITY), device).chunk(4)

    def populate():
        buffer.empty()
        for chunk in chunks:
            buffer.extend(chunk)

    measure(populate)


def test_extend(buffer, measure, device):
    """One batch over the oldest steps."""
    measure(buffer.extend, numbered(range(BATCH), device))
