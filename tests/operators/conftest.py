import pytest

import ops
from ops.shared import tuning
from tests.support import DSLS, small_blocks

KERNELS = [(name, tier) for name in DSLS for tier in ops.TIERS]


@pytest.fixture(autouse=True)
def _small_blocks():
    with tuning.forced(small_blocks):
        yield


@pytest.fixture(params=KERNELS, ids="-".join)
def dsl(request):
    return ops.get_backend(*request.param)


@pytest.fixture(params=[*KERNELS, ("torch", "tuned")], ids="-".join)
def backend(request):
    return ops.get_backend(*request.param)
