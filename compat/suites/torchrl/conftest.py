"""What every TorchRL suite shares. This folder must have no __init__.py, or it would shadow `torchrl`."""

import pytest
import torch

# The tensors are tiny: more threads would only fight with the cells that run beside this one.
torch.set_num_threads(1)


def _has_mps():
    if not torch.backends.mps.is_available():
        return False
    try:
        torch.zeros(1, device="mps")
    except RuntimeError:  # Virtual Macs announce a GPU that cannot allocate.
        return False
    return True


def _devices():
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return ["cpu", *gpus, *(["mps:0"] if _has_mps() else [])]


@pytest.fixture(scope="session", params=_devices())
def device(request):
    return torch.device(request.param)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
