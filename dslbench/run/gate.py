"""Trials, side by side in workers of their own. A backend that fails one gets no time."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, as_completed
from typing import Self

import ops
from dslbench.measure import limits, trials
from dslbench.measure.job import Job
from dslbench.measure.settings import Scope
from dslbench.measure.trials import Share, Subject, Trial
from dslbench.results.names import RESERVED
from dslbench.results.records import Record
from dslbench.run.crew import Crew
from dslbench.run.passes import Passes
from dslbench.run.progress import TRIALS, Progress
from dslbench.run.worker import FaultError, Result, Worker
from ops.shared import discovery

# On a GPU nearly all of a trial's time is compiling, so a subject's are spread over workers.
_SHARES = 4
# Of a worker, from cold. A first share, which has the candidates, is long.
_SECONDS_IF_LONG, _SECONDS_IF_SHORT = 11, 3
# The one worker that times the jobs has the longest way to go, so it keeps a whole core.
_NICENESS = 5


class Gate:
    def __init__(
        self, scope: Scope, devices: Sequence[str], timeout: int, workers: int, target: str = ""
    ) -> None:
        """With a `target`, the trials only compile."""
        self._scope = scope
        self._try_all = limits.try_all if target else trials.try_all
        places = itertools.islice(itertools.cycle(devices), workers)
        self.crew = Crew([Worker(scope, device, timeout, target, _NICENESS) for device in places])
        self._shares: dict[Subject, list[Future[list[Trial]]]] = {}
        self._recalled: dict[Subject, list[Trial]] = {}
        self._errands: list[Future] = []

    def start(self) -> Self:
        for worker in self.crew.workers:
            worker.start()
        return self

    def submit(
        self, subjects: Iterable[Subject], ours_briefly: bool = False, full_size: bool = False
    ) -> None:
        """In passes over the subjects, the longest shares first: those with the candidates.

        A pass takes one tier after the other. Many tuned calls end in the plain kernel, and two
        workers that meet a kernel at once both compile it.
        """
        self._shares = {subject: [] for subject in subjects}
        count, order = 1, list(self._shares)  # Without a GPU, the jobs await them in this order.
        if not self._scope.interpreted:
            order.reverse()  # Backward passes take longest, and at the end would leave cores idle.
            count, order = _SHARES, sorted(order, key=lambda one: one.tier)
        for first, subject in itertools.product(range(count), order):
            brief = ours_briefly and discovery.is_ours(subject.backend)
            errand = functools.partial(self._try, subject, Share(first, count, brief, full_size))
            self._shares[subject].append(self.crew.submit(errand))

    def submit_the_new(self, subjects: Iterable[Subject], passes: Passes) -> None:
        """Only those that have not passed before."""
        earlier = {subject: passes.of(subject) for subject in dict.fromkeys(subjects)}
        self._recalled = {subject: made for subject, made in earlier.items() if made}
        self.submit(subject for subject in earlier if subject not in self._recalled)

    def keep(self, passes: Passes) -> None:
        for subject in self._shares:
            passes.keep(subject, self.trials(subject))

    def beside(self, errand: Callable[[Worker], Result], size: int) -> Future[Result]:
        """Give the crew an errand. The gate is not done until that is."""
        self._errands.append(future := self.crew.submit(errand, size))
        return future

    def done(self) -> bool:
        shares = (share for own in self._shares.values() for share in own)
        return all(one.done() for one in shares) and all(one.done() for one in self._errands)

    def wait(self, progress: Progress) -> None:
        seconds: dict[Future, float] = dict.fromkeys(self._errands, _SECONDS_IF_SHORT)
        for first, *others in self._shares.values():
            seconds |= {first: _SECONDS_IF_LONG} | dict.fromkeys(others, _SECONDS_IF_SHORT)
        progress.expect(TRIALS, sum(seconds.values()) / len(self.crew.workers))
        progress.show(TRIALS)
        for ended, future in enumerate(as_completed(seconds), start=1):
            progress.advance(TRIALS, seconds[future] / len(self.crew.workers))
            progress.show(f"{TRIALS} {ended}/{len(seconds)}")

    def trials(self, subject: Subject) -> list[Trial]:
        if subject in self._recalled:
            return self._recalled[subject]
        return [trial for share in self._shares[subject] for trial in share.result()]

    def judge(self, job: Job, entry: Record) -> Record:
        """The entry with a status if a trial failed, and otherwise with its `pytorch_ops`."""
        made = [(one, trial) for one in needed(job, entry) for trial in self.trials(one)]
        if failed := [(subject, trial) for subject, trial in made if trial.faulty]:
            (subject, first), more = failed[0], f" (and {len(failed) - 1} more)" * (len(failed) > 1)
            reason = (
                f"{subject.operator} fails `dslbench check`{more}: {first.task}: {first.reason}"
            )
            return entry.but(status=first.status, reason=reason)
        names = sorted({name for _, trial in made for name in trial.pytorch_ops})
        return entry.but(pytorch_ops=names) if made else entry

    def close(self) -> None:
        self.crew.close()

    def _try(self, subject: Subject, share: Share, worker: Worker) -> list[Trial]:
        try:
            return worker.call(self._try_all, self._scope, subject, share)
        except FaultError as fault:
            return [
                Trial(task=fault.culprit or "all checks", status=fault.status, reason=fault.reason)
            ]


def needed(job: Job, entry: Record) -> list[Subject]:
    """PyTorch is the reference's own code, so it is checked only where it is timed."""
    if entry.backend in (ops.BASELINE, *RESERVED):
        return []
    tiers = (trials.subjects(operator, entry.backend) for operator in job.operators)
    return [own[entry.variant or "tuned"] for own in tiers if own]
