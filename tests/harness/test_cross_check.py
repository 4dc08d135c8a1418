import pytest
import torch

from dslbench.contest import Entrant
from dslbench.entering import cross_check


@pytest.mark.parametrize(("binding", "status"), [(True, "failed"), (False, "ok")])
def test_allclose_is_recorded_and_binds_only_where_it_must(binding, status):
    outputs = {"triton": 1.03, "torch": 1.0}
    records = {name: {"backend": name, "variant": "x", "status": "ok"} for name in outputs}
    entrants = [
        Entrant(print, (), print, torch.tensor([outputs[n]]), [records[n]]) for n in outputs
    ]
    cross_check(entrants, binding)
    assert records["triton"]["allclose"] == {"torch/x": False}
    assert (records["triton"]["status"], records["torch"]["status"]) == (status, "ok")
