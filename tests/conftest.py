import contextlib
import gc
import importlib
import os

import pytest
import torch
from hypothesis import HealthCheck, settings

from tests.needs import why_it_cannot_run
from tests.support import DEVICE

# The workers already fill the cores.
torch.set_num_threads(1)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    # On a GPU nearly every example compiles a kernel of its own.
    max_examples=8 if DEVICE == "cuda" else 15,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # Or each full collection walks torch, transformers and every test again.


def pytest_runtest_setup(item):
    if reason := why_it_cannot_run(item):
        pytest.skip(reason)


@pytest.fixture(scope="session", autouse=True)
def _private_tuning_cache(tmp_path_factory):
    os.environ["DSLBENCH_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def _emulated(pytestconfig):
    with contextlib.ExitStack() as stack:
        if pytestconfig.getoption("emulate"):
            stack.enter_context(importlib.import_module("tests.cuda.cpu").on_cpu())
        yield


@pytest.fixture
def offline(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)
