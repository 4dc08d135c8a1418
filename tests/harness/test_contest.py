"""How backends meet on one case, by clocks that give what they are told to."""

import pytest
import torch

from dslbench.measure import timer
from dslbench.measure.checker import Checker
from dslbench.measure.contest import Contest
from dslbench.results.records import Contender
from ops.shared.tuning.timer import WaitingError
from tests.support import DEVICE, random

ELAPSED = 2.0


@pytest.fixture
def contest(on_a_gpu, monkeypatch):
    """A function takes the seconds in its `takes`, or waits for the GPU if that is None."""
    taken = []

    def device_times(call, samples, between):
        for _ in range(samples):
            between()
            call()
        if taken[-1] is None:
            raise WaitingError
        return [taken[-1]] * samples

    def enter(backend, takes=1.0, function=torch.abs, x=None):
        def timed(x):
            taken.append(takes)
            return function(x)

        record = Contender(experiment="", dtype="", backend=backend, variant="x")
        made.enter(record, timed, Checker(torch.abs, [random(3) if x is None else x]))
        return record

    monkeypatch.setattr(timer, "device_times", device_times)
    monkeypatch.setattr(timer, "wall_seconds", lambda call, *_: (call(), ELAPSED)[1])
    monkeypatch.setattr(timer, "l2_flusher", lambda **_: list)
    made = Contest(on_a_gpu("--rounds", "2", "--backends", "torch").settings)
    made.add = enter
    return made


@pytest.mark.parametrize(("binding", "status"), [(True, "failed"), (False, "ok")])
@pytest.mark.parametrize("worse", ["triton", "torch"])
def test_a_failed_allclose_blames_the_one_further_from_the_reference(
    binding, status, worse, contest
):
    x = torch.full((100,), 8.0, dtype=torch.float16, device=DEVICE)
    spiked = torch.ones_like(x).index_fill(0, x.new_zeros(1).long(), 1.018)
    records = {
        name: contest.add(name, function=spiked.mul if name == worse else torch.abs, x=x)
        for name in ("triton", "torch")
    }
    contest.cross_check(binding)
    assert records["triton"].allclose == {"torch/x": False}
    assert [records.pop(worse).status, *(one.status for one in records.values())] == [status, "ok"]


def test_a_time_that_beats_the_ceilings_fails_and_is_not_kept(contest):
    with contest:
        fast, near, _ = contest.add("a", 1e-6), contest.add("b", 8e-5), contest.add("torch", 2e-4)
        contest.time(least_seconds=1e-4)
    assert (fast.status, fast.samples, near.status) == ("failed", None, "ok")
    assert "1.0 µs beat this GPU's ceilings, at which the case takes 100.0 µs" in fast.reason


def test_ceilings_that_pytorch_beats_too_fail_no_one(contest):
    records = contest.add("a", 1e-6), contest.add("torch", 2e-6)
    contest.time(least_seconds=1e-4)
    assert [record.status for record in records] == ["ok", "ok"]


@pytest.mark.parametrize(("backend", "takes"), [("b", None), ("loop", 1.0)])
def test_a_call_that_waits_for_the_gpu_loses_only_its_device_time(backend, takes, contest):
    quick, waiting = contest.add("a"), contest.add(backend, takes)
    contest.time_with_host()
    assert quick.samples == [[1.0] * timer.SAMPLES] * 2
    assert quick.elapsed_samples == waiting.elapsed_samples == [[ELAPSED] * timer.SAMPLES] * 2
    assert (waiting.status, waiting.samples) == ("ok", None)
    contest.time()
    assert (quick.status, quick.by_elapsed_time, waiting.status) == ("ok", False, "unsupported")


def test_where_pytorch_waits_all_go_by_elapsed_time(contest):
    ours, theirs = contest.add("a"), contest.add("torch", None)
    contest.time()
    for record in (ours, theirs):
        assert (record.status, record.seconds, record.by_elapsed_time) == ("ok", ELAPSED, True)
    assert (ours.columns()["device_seconds"], theirs.device_samples) == (1.0, [])


@pytest.mark.parametrize(("factor", "status"), [(1, "ok"), (1 + 2**-10, "ok"), (1.1, "failed")])
def test_results_that_differ_from_an_earlier_turns_are_checked_anew(factor, status, contest):
    factors = [1]
    record = contest.add("triton", function=lambda x: x.abs() * factors[-1])
    (entrant,) = contest.entrants
    entrant.turn(timer.on_the_device)
    factors.append(factor)
    contest.each(lambda entrant: entrant.turn(timer.on_the_device))
    assert record.status == status
