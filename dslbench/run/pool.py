"""Run jobs on this machine's devices. A job, with all its backends, stays on one."""

import queue
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import NamedTuple

from dslbench.errors import UsageError
from dslbench.experiments import Experiment, all_experiments
from dslbench.measure.job import Job
from dslbench.measure.settings import Scope
from dslbench.results.provenance import Environment
from dslbench.results.records import Record
from dslbench.run import environment
from dslbench.run.watch import Watch
from dslbench.run.worker import FaultError, Worker


class Outcome(NamedTuple):
    records: list[Record]
    warnings: list[str]


Outcomes = Generator[tuple[Job, Outcome], None, None]


class LocalPool:
    def __init__(self, scope: Scope, devices: Sequence[str], timeout: int) -> None:
        self._scope = scope
        self._seats = [_Seat(Worker(scope, device, timeout)) for device in devices]
        self._threads = ThreadPoolExecutor(len(devices))

    def describe(self) -> Environment:
        """Of the devices, which must all be of one kind."""
        found = list(self._threads.map(lambda seat: seat.describe(self._scope), self._seats))
        if len({one.hardware for one in found}) > 1:
            pairs = zip(self._seats, found, strict=True)
            kinds = (f"{seat.worker.device} is {one.hardware}" for seat, one in pairs)
            raise UsageError(f"unlike GPUs cannot share a table: {', '.join(kinds)}")
        return found[0]

    def run(self, jobs: Sequence[Job], run: int) -> Outcomes:
        """Each job of the folder's `run`, as it ends."""
        free: queue.SimpleQueue[_Seat] = queue.SimpleQueue()
        for seat in self._seats:
            free.put(seat)

        def on_a_free_seat(job: Job) -> tuple[Job, Outcome]:
            seat = free.get()
            try:
                return job, seat.run(job)
            finally:
                free.put(seat)

        for future in as_completed([self._threads.submit(on_a_free_seat, job) for job in jobs]):
            yield future.result()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for seat in self._seats:
            seat.worker.abort()
        self._threads.shutdown()
        for seat in self._seats:
            seat.worker.stop()


class _Seat:
    """A device with its worker."""

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self._experiment: Experiment | None = None
        self._watch: Watch | None = None

    def describe(self, scope: Scope) -> Environment:
        try:
            found = self.worker.call(environment.describe, scope)
        except FaultError as fault:
            raise UsageError(f"cannot start on {self.worker.device}: {fault}") from fault
        self._watch = Watch(found.gpu.pop("uuid")) if found.gpu else None
        return found

    def run(self, job: Job) -> Outcome:
        self._prepare_for(all_experiments()[job.experiment])
        records = [record.but(device=self.worker.device) for record in self._measure(job)]
        return Outcome(records, self._watch.warnings(self.worker.pid) if self._watch else [])

    def _measure(self, job: Job) -> list[Record]:
        """After a fault, the other backends start again without the one that caused it."""
        entries, lost = job.entries, list[Record]()
        while entries:
            try:
                return lost + self.worker.call(_completed, job.measure, entries)
            except FaultError as fault:
                blamed = [entry for entry in entries if entry.planned_key == fault.culprit]
                lost += [e.but(status=fault.status, reason=fault.reason) for e in blamed or entries]
                entries = [entry for entry in entries if blamed and entry not in blamed]
        return lost

    def _prepare_for(self, experiment: Experiment) -> None:
        previous, self._experiment = self._experiment or experiment, experiment
        if self.worker.device == "cpu":
            if experiment.compiles != self.worker.compiling:
                self.worker.stop()
                self.worker.compiling = experiment.compiles
        elif previous != experiment and previous.leaves_traces:
            self.worker.stop()


def _completed(measure: Callable[[list[Record]], None], entries: list[Record]) -> list[Record]:
    measure(entries)
    return entries
