"""The estimate of the time left, on simulated runs."""

import random

import pytest

from dslbench.run.progress import TRIALS, Forecast, expected_seconds

MINUTE = 60


@pytest.fixture
def default_run(on_a_gpu):
    """Each piece of work's stage and expected seconds, in order."""
    jobs = on_a_gpu("--backends", "ninetoothed", "triton", "torch").plan()
    expected = expected_seconds(jobs, quick=False)
    return [(TRIALS, 0.5)] * 500 + [(job.experiment, expected[job]) for job in jobs]


def estimates(work, seconds):
    """After each piece: the time spent, the estimate, and the time that is truly left."""
    forecast, spent = Forecast(), 0
    for stage, expected in work:
        forecast.expect(stage, expected)
    for (stage, expected), taken in zip(work, seconds, strict=True):
        forecast.note(stage, expected, taken)
        spent += taken
        yield spent, forecast.seconds_left, sum(seconds) - spent


@pytest.mark.parametrize("seed", range(5))
def test_it_stays_within_a_factor_of_two_where_every_guess_is_off(seed, default_run):
    chance = random.Random(seed)
    paces = {stage: 2 ** chance.uniform(-0.75, 0.75) for stage, _ in default_run}
    seconds = [one * paces[stage] * 2 ** chance.uniform(-1, 1) for stage, one in default_run]
    found = estimates(default_run, seconds)
    errors = [guess / left for spent, guess, left in found if min(spent, left) > 2 * MINUTE]
    assert 0.5 < min(errors) <= max(errors) < 2


def test_warm_caches_do_not_shorten_the_experiments(default_run):
    seconds = [one / 20 if stage == TRIALS else one for stage, one in default_run]
    _, guess, left = list(estimates(default_run, seconds))[499]
    assert guess == pytest.approx(left)


def test_a_slow_gpu_is_learnt_from_the_first_experiments(default_run):
    seconds = [one if stage == TRIALS else 4 * one for stage, one in default_run]
    last = max(place for place, (stage, _) in enumerate(default_run) if stage == "ops")
    _, guess, left = list(estimates(default_run, seconds))[last]
    assert guess == pytest.approx(left, rel=0.2)


@pytest.mark.parametrize("operator", ["mm", "swiglu"])
def test_what_is_counted_beside_the_trials_sets_no_pace(operator, on_a_gpu):
    jobs = on_a_gpu("--experiments", "ergonomics", "--ops", operator).plan()
    expected = expected_seconds(jobs, quick=False)
    assert [expected[job] for job in jobs if job.needs_no_device] == [0]


def test_an_experiments_time_follows_its_records_and_its_costs(on_a_gpu):
    call = "--experiments train --train-d-model 512 1024 --backends triton torch"
    narrow, wide = jobs = on_a_gpu(*call.split()).plan()
    assert expected_seconds(jobs, quick=False) == pytest.approx({narrow: 4.8, wide: 19.2})
    assert sum(expected_seconds(jobs, quick=True).values()) == pytest.approx(6)
