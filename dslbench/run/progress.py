"""A run's progress bar, and its estimate of the time left."""

import datetime
import sys
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tqdm import tqdm

from dslbench.experiments import all_experiments
from dslbench.measure.job import Job

TRIALS = "trials"

_BAR = "{percentage:3.0f}%|{bar}| {elapsed} spent, {desc}"
_MOST_FOR_A_QUICK_RECORD = 1.0
# A guess counts as much as so many seconds of measurement, or one slow job would move all.
_TRUST = 20.0


@dataclass
class _Stage:
    """The trials, or an experiment. All but `spent` are expected seconds."""

    left: float = 0.0
    done: float = 0.0
    spent: float = 0.0


class Forecast:
    """Each stage goes at the pace that it has shown, and until then at the experiments' pace."""

    def __init__(self) -> None:
        self.stages: dict[str, _Stage] = defaultdict(_Stage)

    def expect(self, stage: str, seconds: float) -> None:
        self.stages[stage].left += seconds

    def note(self, stage: str, expected: float, spent: float) -> None:
        own = self.stages[stage]
        own.left, own.done, own.spent = own.left - expected, own.done + expected, own.spent + spent

    @property
    def seconds_left(self) -> float:
        # The trials' pace is that of the host and its compile caches, and says little of the rest.
        others = [stage for name, stage in self.stages.items() if name != TRIALS]
        usual = _pace(others, 1.0)
        return sum(
            max(stage.left, 0) * _pace([stage], 1.0 if name == TRIALS else usual)
            for name, stage in self.stages.items()
        )


class Progress:
    """The time since the last piece of work ended goes to the next that ends."""

    def __init__(self) -> None:
        self._forecast, self._last = Forecast(), time.monotonic()
        self._bar: tqdm | None = None

    def expect(self, stage: str, seconds: float) -> None:
        if self._bar is None:
            self._bar, self._last = tqdm(total=0, bar_format=_BAR, leave=False), time.monotonic()
        self._forecast.expect(stage, seconds)
        self._bar.total += seconds

    def advance(self, stage: str, expected: float) -> None:
        before, self._last = self._last, time.monotonic()
        self._forecast.note(stage, expected, self._last - before)

    def show(self, activity: str) -> None:
        if self._bar is not None:
            done = sum(stage.done for stage in self._forecast.stages.values())
            self._bar.n = min(done, self._bar.total)
            self._bar.set_description_str(f"{_in_words(self._forecast.seconds_left)}, {activity}")

    @property
    def spent(self) -> Mapping[str, float]:
        return {name: stage.spent for name, stage in self._forecast.stages.items() if stage.done}

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def expected_seconds(jobs: Sequence[Job], quick: bool) -> dict[Job, float]:
    """An experiment's time goes by its records, and is dealt to its jobs by their costs."""
    found: dict[Job, float] = {}
    for name, experiment in all_experiments().items():
        own = [job for job in jobs if job.experiment == name]
        each = experiment.seconds_per_record
        each = min(each, _MOST_FOR_A_QUICK_RECORD) if quick else each
        seconds, costs = each * sum(len(job.entries) for job in own), sum(job.cost for job in own)
        found |= {job: seconds * job.cost / max(costs, 1) for job in own}
    return found


def log(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def _pace(stages: Sequence[_Stage], guess: float) -> float:
    spent, done = sum(one.spent for one in stages), sum(one.done for one in stages)
    return (spent + _TRUST * guess) / (done + _TRUST)


def _in_words(seconds: float) -> str:
    """With the hour, which stays true while a long case keeps the bar from moving."""
    end = datetime.datetime.now() + datetime.timedelta(seconds=seconds)
    return f"about {max(round(seconds / 60), 1)} min left (until {end:%H:%M})"
