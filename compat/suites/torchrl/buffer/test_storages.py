import pytest
import torch
from torch.testing import assert_close
from torchrl import data
from toy_buffers import numbered, numbers_of

on_tensors = pytest.mark.parametrize("kind", ["tensor", "memmap"])

# Not strict: a fix may come from tensordict, under any release of TorchRL.
MEMMAP_LOSES_TEXT = pytest.mark.xfail(
    reason="LazyMemmapStorage gives every step the non-tensor value of the first, or refuses the others",
    raises=(AssertionError, RuntimeError),
)


def test_extend_appends_and_says_where(new_buffer, device):
    buffer = new_buffer(10, filled=3)
    assert buffer.extend(numbered(range(3, 7), device)).tolist() == [3, 4, 5, 6]
    assert len(buffer) == 7
    assert numbers_of(buffer[:]) == list(range(7))


def test_add_wraps_around(new_buffer, device):
    buffer = new_buffer(3)
    assert [int(buffer.add(step)) for step in numbered(range(5), device)] == [0, 1, 2, 0, 1]
    assert numbers_of(buffer[:]) == [3, 4, 2]


@pytest.mark.parametrize(
    ("sizes", "kept"),
    [
        ([5], [0, 1, 2, 3, 4]),
        ([3, 4], [5, 6, 2, 3, 4]),
        ([5, 5], [5, 6, 7, 8, 9]),
        ([4] * 3, [10, 11, 7, 8, 9]),
    ],
    ids=["full", "across_the_end", "one_lap", "two_laps"],
)
def test_extend_overwrites_the_oldest(sizes, kept, new_buffer, device):
    buffer = new_buffer(5)
    for steps in numbered(range(sum(sizes)), device).split(sizes):
        buffer.extend(steps)
    assert len(buffer) == 5
    assert numbers_of(buffer[:]) == kept


def test_indexing(new_buffer):
    buffer = new_buffer(10, filled=8)
    assert numbers_of(buffer[5]) == 5
    assert numbers_of(buffer[2:5]) == [2, 3, 4]
    assert numbers_of(buffer[torch.tensor([7, 0, 7])]) == [7, 0, 7]


def test_an_emptied_buffer_starts_again(new_buffer, device):
    buffer = new_buffer(10, filled=6)
    buffer.empty()
    assert len(buffer) == 0
    buffer.extend(numbered([20, 21], device))
    assert numbers_of(buffer[:]) == [20, 21]


def test_plain_tensors(new_storage, device):
    rows = torch.randn(6, 3, device=device)
    buffer = data.ReplayBuffer(storage=new_storage(10))
    buffer.extend(rows)
    sample, info = buffer.sample(20, return_info=True)
    assert_close(sample.cpu(), rows.cpu()[info["index"].tolist()])


@on_tensors
def test_the_buffer_keeps_its_own_copy(new_buffer, device):
    buffer, steps = new_buffer(5), numbered(range(5), device)
    buffer.extend(steps)
    steps["observation"].zero_()
    assert numbers_of(buffer[:]) == [0, 1, 2, 3, 4]


@on_tensors
def test_samples_are_on_the_device_of_the_storage(kind, new_buffer, device):
    expected = device if kind == "tensor" else torch.device("cpu")
    assert new_buffer(5, filled=5).sample(2)["observation"].device == expected


@on_tensors
def test_the_max_value_writer_keeps_the_best(new_buffer, device):
    buffer = new_buffer(3, writer=data.TensorDictMaxValueWriter(rank_key="number"))
    for step in numbered([4, 9, 1, 7, 2, 8], device):
        buffer.add(step)
    assert sorted(numbers_of(buffer[:])) == [7, 8, 9]


def test_a_transform_applies_to_samples(new_buffer):
    from torchrl.envs import ObservationNorm

    transform = ObservationNorm(loc=1.0, scale=2.0, in_keys=["observation"], out_keys=["scaled"])
    sample = new_buffer(8, filled=8, transform=transform).sample(16)
    assert_close(sample["scaled"].cpu(), numbered(numbers_of(sample))["observation"] * 2 + 1)


@pytest.mark.parametrize("kind", ["list", "tensor", pytest.param("memmap", marks=MEMMAP_LOSES_TEXT)])
def test_non_tensor_data_stays_with_its_step(new_buffer, device):
    from tensordict.tensorclass import NonTensorData

    buffer = new_buffer(4)
    for first in (0, 3):
        numbers = range(first, first + 3)
        notes = torch.stack([NonTensorData(f"step {number}") for number in numbers])
        buffer.extend(numbered(numbers, device).set("note", notes))
    assert buffer[:].get("note").tolist() == ["step 4", "step 5", "step 2", "step 3"]
    sample = buffer.sample(12)
    assert sample.get("note").tolist() == [f"step {number}" for number in numbers_of(sample)]


def test_a_list_storage_holds_any_object():
    objects = ["text", {"key": 1}, 3.5, (1, 2)]
    buffer = data.ReplayBuffer(storage=data.ListStorage(4), collate_fn=lambda items: items)
    for item in objects:
        buffer.add(item)
    sample, info = buffer.sample(12, return_info=True)
    assert sample == [objects[index] for index in info["index"]]
