import pytest
import torch

from dslbench import cli
from dslbench.cli.run import requested
from dslbench.measure.checker import Checker
from dslbench.measure.contest import Contest
from tests.harness.samples import operator_record
from tests.support import DEVICE


@pytest.mark.parametrize(("binding", "status"), [(True, "failed"), (False, "ok")])
def test_allclose_is_recorded_and_binds_only_where_it_must(binding, status):
    x = torch.full((100,), 8.0, dtype=torch.float16, device=DEVICE)
    spiked = torch.ones_like(x).index_fill(0, x.new_zeros(1).long(), 1.018)
    contest = Contest(requested(cli.parse(["run"])).settings)
    ours, theirs = (operator_record("mm", name, "x", 1) for name in ("triton", "torch"))
    contest.enter(ours, lambda x: x * spiked, Checker(torch.clone, [x]))
    contest.enter(theirs, torch.clone, Checker(torch.clone, [x]))
    contest.cross_check(binding)
    assert ours.allclose == {"torch/x": False}
    assert (ours.status, theirs.status) == (status, "ok")
