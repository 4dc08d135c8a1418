"""Trials, side by side in workers of their own. A backend that fails one gets no time."""

import contextlib
import itertools
import queue
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from typing import Self, TypeVar

import ops
from dslbench.measure import limits, trials
from dslbench.measure.job import Job
from dslbench.measure.settings import Scope
from dslbench.measure.trials import Share, Subject, Trial
from dslbench.results.names import RESERVED
from dslbench.results.records import Record
from dslbench.run.passes import Passes
from dslbench.run.progress import TRIALS, Progress
from dslbench.run.worker import FaultError, Worker
from ops.shared import discovery

Result = TypeVar("Result")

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
        self._scope, self._threads = scope, ThreadPoolExecutor(workers)
        self._try_all = limits.try_all if target else trials.try_all
        places = itertools.islice(itertools.cycle(devices), workers)
        self._workers = [Worker(scope, device, timeout, target, _NICENESS) for device in places]
        # The last to finish is the next to start, so few trials start few processes.
        self._free: queue.LifoQueue[Worker] = queue.LifoQueue()
        for worker in self._workers:
            self._free.put(worker)
        self._shares: dict[Subject, list[Future[list[Trial]]]] = {}
        self._recalled: dict[Subject, list[Trial]] = {}
        self._errands: list[Future] = []

    def start(self) -> Self:
        for worker in self._workers:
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
            share = Share(first, count, brief, full_size)
            self._shares[subject].append(self._threads.submit(self._try, subject, share))

    def submit_the_new(self, subjects: Iterable[Subject], passes: Passes) -> None:
        """Only those that have not passed before."""
        earlier = {subject: passes.of(subject) for subject in dict.fromkeys(subjects)}
        self._recalled = {subject: made for subject, made in earlier.items() if made}
        self.submit(subject for subject in earlier if subject not in self._recalled)

    def keep(self, passes: Passes) -> None:
        for subject in self._shares:
            passes.keep(subject, self.trials(subject))

    def beside(self, errand: Callable[[Worker], Result]) -> Future[Result]:
        """Lend a worker to an errand. The gate is not done until that is."""

        def with_a_worker() -> Result:
            with self._a_worker() as worker:
                return errand(worker)

        self._errands.append(future := self._threads.submit(with_a_worker))
        return future

    def done(self) -> bool:
        shares = (share for own in self._shares.values() for share in own)
        return all(one.done() for one in shares) and all(one.done() for one in self._errands)

    def wait(self, progress: Progress) -> None:
        seconds: dict[Future, float] = dict.fromkeys(self._errands, _SECONDS_IF_SHORT)
        for first, *others in self._shares.values():
            seconds |= {first: _SECONDS_IF_LONG} | dict.fromkeys(others, _SECONDS_IF_SHORT)
        progress.expect(TRIALS, sum(seconds.values()) / len(self._workers))
        progress.show(TRIALS)
        for ended, future in enumerate(as_completed(seconds), start=1):
            progress.advance(TRIALS, seconds[future] / len(self._workers))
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
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.abort()
        self._threads.shutdown()
        with ThreadPoolExecutor(len(self._workers)) as threads:
            list(threads.map(Worker.stop, self._workers))

    def _try(self, subject: Subject, share: Share) -> list[Trial]:
        try:
            with self._a_worker() as worker:
                return worker.call(self._try_all, self._scope, subject, share)
        except FaultError as fault:
            return [
                Trial(task=fault.culprit or "all checks", status=fault.status, reason=fault.reason)
            ]

    @contextlib.contextmanager
    def _a_worker(self) -> Iterator[Worker]:
        worker = self._free.get()
        try:
            yield worker
        finally:
            self._free.put(worker)


def needed(job: Job, entry: Record) -> list[Subject]:
    """PyTorch is the reference's own code, so it is checked only where it is timed."""
    if entry.backend in (ops.BASELINE, *RESERVED):
        return []
    tiers = (trials.subjects(operator, entry.backend) for operator in job.operators)
    return [own[entry.variant or "tuned"] for own in tiers if own]
