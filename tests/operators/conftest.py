from pathlib import Path

import pytest
import torch
import triton
from triton.runtime.interpreter import InterpretedFunction

import ops
from ops.shared import tuning
from ops.toolkit import Toolchain
from tests.support import LANGUAGES, small_blocks

KERNELS = [(name, tier) for name in LANGUAGES for tier in ops.TIERS]


@pytest.fixture(autouse=True)
def _small_blocks():
    # A GPU's backward would run in a thread of its own, which `forced` does not reach.
    with tuning.forced(small_blocks), torch.autograd.set_multithreading_enabled(False):
        yield


@pytest.fixture(params=KERNELS, ids="-".join)
def dsl(request):
    return ops.get_backend(*request.param)


@pytest.fixture(params=[*KERNELS, ("torch", "tuned")], ids="-".join)
def backend(request):
    return ops.get_backend(*request.param)


@pytest.fixture
def launches(monkeypatch):
    """The source file of each kernel that is launched. None of them runs."""
    files = []

    def record(kernel, *args, **kwargs):
        files.append(Path(kernel.fn.__code__.co_filename))

    def record_call(toolchain, call, device):
        """That of CUDA C++ has a file, and that of TileLang a function."""
        files.append(getattr(call, "source", None) or Path(call.function.__code__.co_filename))

    monkeypatch.setattr(InterpretedFunction, "run", record)
    monkeypatch.setattr(triton.JITFunction, "run", record)
    monkeypatch.setattr(Toolchain, "run", record_call)
    return files
