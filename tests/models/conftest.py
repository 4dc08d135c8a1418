import pytest

from ops.shared import tuning
from tests.support import DEVICE


@pytest.fixture(autouse=True)
def _no_search():
    """On a GPU, compile one candidate and not all."""
    if DEVICE == "cpu":
        yield
        return
    with tuning.forced(tuning.likeliest):
        yield
