"""Run jobs on this machine's devices. A job, with all its backends, stays on one."""

import contextlib
import queue
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import NamedTuple

from dslbench.errors import UsageError
from dslbench.experiments import Experiment, all_experiments
from dslbench.measure.job import Job
from dslbench.measure.processes import BYTES_FOR_A_PROCESS, most_at_once
from dslbench.measure.settings import Scope
from dslbench.results.names import FAILED, NO_REFERENCE
from dslbench.results.provenance import Environment
from dslbench.results.records import Record, passed
from dslbench.run import environment
from dslbench.run.gate import Gate, needed
from dslbench.run.passes import Passes
from dslbench.run.progress import TRIALS, Progress
from dslbench.run.watch import Watch
from dslbench.run.worker import FaultError, Worker
from ops.shared.targets import USUAL_TARGET


class Outcome(NamedTuple):
    records: list[Record]
    warnings: list[str]


Outcomes = Generator[tuple[Job, Outcome], None, None]


class LocalPool:
    def __init__(self, scope: Scope, devices: Sequence[str], timeout: int) -> None:
        self._scope, self._devices, self._timeout = scope, devices, timeout
        self._gate: Gate | None = None
        self._environment: Environment
        self._seats = [_Seat(Worker(scope, device, timeout)) for device in devices]
        self._threads = ThreadPoolExecutor(len(devices))

    def describe(self) -> Environment:
        """Of the devices, which must all be of one kind. It comes before `run`."""
        found = list(self._threads.map(lambda seat: seat.describe(self._scope), self._seats))
        if len({one.hardware for one in found}) > 1:
            pairs = zip(self._seats, found, strict=True)
            kinds = (f"{seat.worker.device} is {one.hardware}" for seat, one in pairs)
            raise UsageError(f"unlike GPUs cannot share a table: {', '.join(kinds)}")
        self._environment = found[0]
        return found[0]

    @property
    def _exclusive(self) -> bool:
        """Such a GPU takes one process at a time."""
        return "Exclusive" in (self._environment.gpu or {}).get("compute_mode", "")

    def run(self, jobs: Sequence[Job], run: int, progress: Progress) -> Outcomes:
        """Each job of the folder's `run`, as it ends. `progress` hears of the trials."""
        gate = self._open_gate()
        rehearsed = self._try_and_rehearse(gate, jobs, progress)
        free: queue.SimpleQueue[_Seat] = queue.SimpleQueue()
        for seat in self._seats:
            free.put(seat)

        def on_a_free_seat(job: Job) -> tuple[Job, Outcome]:
            entries = [gate.judge(job, entry) for entry in rehearsed.get(job, job.entries)]
            seat = free.get()
            try:
                return job, seat.run(job, entries)
            finally:
                free.put(seat)

        for future in as_completed([self._threads.submit(on_a_free_seat, job) for job in jobs]):
            yield future.result()

    def _open_gate(self) -> Gate:
        workers = most_at_once(self._environment.memory_bytes * len(self._seats))
        if self._exclusive:
            workers = len(self._seats)
            for seat in self._seats:
                seat.worker.stop()
        self._gate = Gate(self._scope, self._devices, self._timeout, workers)
        return self._gate

    def _try_and_rehearse(
        self, gate: Gate, jobs: Sequence[Job], progress: Progress
    ) -> dict[Job, list[Record]]:
        """A GPU's times cannot bear the trials beside them, so there this waits for them."""
        subjects = (one for job in jobs for entry in job.entries for one in needed(job, entry))
        if self._scope.interpreted:
            gate.submit(subjects, ours_briefly=True)
            return {}
        # A larger one could starve a trial beside it, whose backend would then get no time.
        small = (job for job in jobs if job.least_bytes <= BYTES_FOR_A_PROCESS)
        rehearsals = {job: gate.rehearse(job) for job in small if job.rehearse}
        passes = Passes(self._scope, self._environment)
        gate.submit_the_new(subjects, passes)

        def load_what_they_compiled() -> None:
            """The first in any case, which also starts PyTorch's compiler."""
            for place, (job, rehearsal) in enumerate(() if self._exclusive else rehearsals.items()):
                if job.rehearse and rehearsal.result() and not (place and gate.done()):
                    with contextlib.suppress(FaultError):
                        self._seats[0].worker.complete(job.rehearse, job.entries)

        loading = self._threads.submit(load_what_they_compiled)
        gate.wait(progress)
        gate.keep(passes)
        rehearsed = {job: rehearsal.result() for job, rehearsal in rehearsals.items()}
        gate.close()
        loading.result()
        progress.advance(TRIALS, 0)  # Or closing them would count as the first job's time.
        return rehearsed

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        if self._gate:
            self._gate.close()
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

    def run(self, job: Job, entries: list[Record]) -> Outcome:
        self._prepare_for(job)
        refused = [entry for entry in entries if entry.faulty]
        measured = self._measure(job, [entry for entry in entries if not entry.faulty])
        records = [record.but(device=self.worker.device) for record in refused + measured]
        timed = any(map(passed, records)) and not all_experiments()[job.experiment].compiles
        watch = self._watch if timed else None
        return Outcome(records, watch.warnings(self.worker.pid) if watch else [])

    def _measure(self, job: Job, entries: list[Record]) -> list[Record]:
        """After a fault, the other backends start again without the one that caused it."""
        lost: list[Record] = []
        while entries:
            try:
                return lost + self.worker.complete(job.measure, entries)
            except FaultError as fault:
                blamed = [entry for entry in entries if entry.planned_key == fault.culprit]
                if not blamed:
                    status = NO_REFERENCE if fault.status == FAILED else fault.status
                    reason = f"in no backend's turn: {fault.reason}"
                    return lost + [entry.but(status=status, reason=reason) for entry in entries]
                lost += [entry.but(status=fault.status, reason=fault.reason) for entry in blamed]
                entries = [entry for entry in entries if entry not in blamed]
        return lost

    def _prepare_for(self, job: Job) -> None:
        experiment = all_experiments()[job.experiment]
        previous, self._experiment = self._experiment or experiment, experiment
        if self.worker.device == "cpu":
            if (target := USUAL_TARGET * experiment.compiles) != self.worker.target:
                self.worker.stop()
                self.worker.target = target
        elif job.needs_a_fresh_process or (previous != experiment and previous.leaves_traces):
            self.worker.stop()
