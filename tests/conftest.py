import os

import pytest
import torch
from hypothesis import HealthCheck, settings

from tests.support import DEVICE, DSLS, lacks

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


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not _wants_what_its_dsl_lacks(item)]


def _wants_what_its_dsl_lacks(item):
    """A test needs the operator among its parameters, and whatever its `needs` mark names."""
    params = item.callspec.params if hasattr(item, "callspec") else {}
    given = [params[key] for key in ("name", "dsl", "backend") if key in params]
    names = [one[0] if isinstance(one, tuple) else one for one in given]
    call, case = params.get("call"), params.get("case")
    operator = getattr(call, "operator", getattr(case, "name", params.get("operator", "")))
    marked = (need.format(operator) for mark in item.iter_markers("needs") for need in mark.args)
    needs = [operator, *marked]
    return any(lacks(name, need) for name in names if name in DSLS for need in needs)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and DEVICE != "cuda":
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session", autouse=True)
def _private_tuning_cache(tmp_path_factory):
    os.environ["DSLBENCH_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def offline(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)
