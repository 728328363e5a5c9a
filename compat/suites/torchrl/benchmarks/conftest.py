import multiprocessing
import sys

import pytest
import torch

COMPILE_MODES = ("default", "reduce-overhead", "max-autotune")


def pytest_addoption(parser):
    parser.addoption(
        "--torch-compile",
        action="append",
        default=[],
        choices=COMPILE_MODES,
        help="also time the losses under torch.compile in this mode; may be repeated",
    )


def pytest_generate_tests(metafunc):
    if "mode" in metafunc.fixturenames:
        metafunc.parametrize("mode", ["eager", *dict.fromkeys(metafunc.config.getoption("--torch-compile"))])


@pytest.fixture
def measure(benchmark, device):
    """Times a call, with the work that it queued on the device, after one call to warm it up."""
    benchmark.extra_info["device"] = device.type

    def run(function, *args, **kwargs):
        def call():
            function(*args, **kwargs)
            if device.type == "cuda":
                torch.cuda.synchronize(device)
            elif device.type == "mps":
                torch.mps.synchronize()

        call()
        benchmark(call)

    return run


@pytest.fixture
def worker_device(device):
    """The device for worker processes, which are forked where that is safe.

    A spawned worker spends seconds importing torch, and starting workers is not what is timed.
    """
    method = multiprocessing.get_start_method(allow_none=True)
    if sys.platform == "linux" and not torch.cuda.is_available():
        multiprocessing.set_start_method("fork", force=True)
    yield device if device.type == "cuda" else torch.device("cpu")
    multiprocessing.set_start_method(method, force=True)
