"""Trials, side by side in workers of their own. A backend that fails one gets no time."""

import itertools
import os
import queue
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import ops
from dslbench.measure import limits, trials
from dslbench.measure.devices import memory_bytes
from dslbench.measure.job import Job
from dslbench.measure.settings import Scope
from dslbench.measure.trials import Share, Subject, Trial
from dslbench.results.names import RESERVED
from dslbench.results.records import Record
from dslbench.run.worker import FaultError, Worker

# On a GPU nearly all of a trial's time is compiling, so a subject's are spread over workers.
_SHARES = 4
_BYTES_FOR_A_WORKER = 3 * 2**30


class Gate:
    def __init__(
        self, scope: Scope, devices: Sequence[str], timeout: int, workers: int, target: str = ""
    ) -> None:
        """With a `target`, the trials only compile."""
        self._scope, self._threads = scope, ThreadPoolExecutor(workers)
        self._try_all = limits.try_all if target else trials.try_all
        places = itertools.islice(itertools.cycle(devices), workers)
        self._workers = [Worker(scope, device, timeout, target) for device in places]
        # The last to finish is the next to start, so few trials start few processes.
        self._free: queue.LifoQueue[Worker] = queue.LifoQueue()
        for worker in self._workers:
            self._free.put(worker)
        self.shares: dict[Subject, list[Future[list[Trial]]]] = {}

    def submit(self, subject: Subject, brief: bool = False, full_size: bool = False) -> None:
        count = 1 if self._scope.interpreted else _SHARES
        shares = (Share(first, count, brief, full_size) for first in reversed(range(count)))
        if subject not in self.shares:
            self.shares[subject] = [self._threads.submit(self._try, subject, one) for one in shares]

    def trials(self, subject: Subject) -> list[Trial]:
        return [trial for share in reversed(self.shares[subject]) for trial in share.result()]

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
        worker = self._free.get()
        try:
            return worker.call(self._try_all, self._scope, subject, share)
        except FaultError as fault:
            return [
                Trial(task=fault.culprit or "all checks", status=fault.status, reason=fault.reason)
            ]
        finally:
            self._free.put(worker)


def needed(job: Job, entry: Record) -> list[Subject]:
    """PyTorch is the reference's own code, so it is checked only where it is timed."""
    if entry.backend in (ops.BASELINE, *RESERVED):
        return []
    tiers = (trials.subjects(operator, entry.backend) for operator in job.operators)
    return [own[entry.variant or "tuned"] for own in tiers if own]


def most_workers(device_bytes: int) -> int:
    fitting = min(memory_bytes("cpu"), device_bytes) // _BYTES_FOR_A_WORKER
    return max(min(len(os.sched_getaffinity(0)), fitting), 1)
