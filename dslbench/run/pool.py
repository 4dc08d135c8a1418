"""Run jobs on this machine's devices. A job, with all its backends, stays on one."""

import math
import queue
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed, wait
from typing import Self

from dslbench.errors import UsageError
from dslbench.measure.job import Job
from dslbench.measure.processes import BYTES_FOR_A_PROCESS, host_bytes, most_at_once
from dslbench.measure.settings import Settings
from dslbench.measure.trials import Subject
from dslbench.results.provenance import Environment
from dslbench.results.records import Record
from dslbench.run.ahead import Rehearsals
from dslbench.run.environment import is_exclusive, shareable_bytes
from dslbench.run.gate import Gate, needed
from dslbench.run.passes import Passes
from dslbench.run.progress import TRIALS, Progress
from dslbench.run.seat import Outcome, Seat
from dslbench.run.worker import Worker

Outcomes = Generator[tuple[Job, Outcome], None, None]

_MOST_SUCCESSORS = 3
_PEAK_OVER_LEAST = 2


class LocalPool:
    def __init__(self, settings: Settings, devices: Sequence[str], timeout: int) -> None:
        self._settings, self._devices, self._timeout = settings, devices, timeout
        self._gate: Gate | None = None
        self._environment: Environment
        self._seats = [Seat(settings, device, timeout) for device in devices]
        self._free: queue.SimpleQueue[Seat] = queue.SimpleQueue()
        for seat in self._seats:
            self._free.put(seat)
        self._threads = ThreadPoolExecutor(len(devices))
        self._loaders = ThreadPoolExecutor(1 + _MOST_SUCCESSORS)

    def start(self) -> Self:
        """Its workers import what they need while the caller plans."""
        for seat in self._seats:
            seat.worker.start()
        if not self._settings.interpreted and (memory := shareable_bytes(self._devices)):
            self._gate = self._new_gate(most_at_once(memory)).start()
        return self

    def _new_gate(self, workers: int) -> Gate:
        return Gate(self._settings, self._devices, self._timeout, workers)

    def describe(self) -> Environment:
        """Of the devices, which must all be of one kind. It comes before `run`."""
        found = list(self._threads.map(Seat.describe, self._seats))
        if len({one.hardware for one in found}) > 1:
            pairs = zip(self._seats, found, strict=True)
            kinds = (f"{seat.worker.device} is {one.hardware}" for seat, one in pairs)
            raise UsageError(f"unlike GPUs cannot share a table: {', '.join(kinds)}")
        self._environment = found[0]
        return found[0]

    @property
    def _exclusive(self) -> bool:
        return is_exclusive(self._environment.gpu or {})

    def run(self, jobs: Sequence[Job], run: int, progress: Progress) -> Outcomes:
        """Each job of the folder's `run`, as it ends. `progress` hears of the trials."""
        workers = most_at_once(self._environment.memory_bytes * len(self._seats))
        if self._exclusive:
            workers = len(self._seats)
            for seat in self._seats:
                seat.worker.stop()
        self._gate = gate = self._gate or self._new_gate(workers)
        subjects = (one for job in jobs for entry in job.entries for one in needed(job, entry))
        if self._settings.interpreted:
            gate.submit(subjects, ours_briefly=True)
            futures = [self._threads.submit(self._run, gate, job, job.entries) for job in jobs]
        else:
            futures = self._after_the_trials(gate, workers, jobs, subjects, progress)
        for future in as_completed(futures):
            yield future.result()

    def _after_the_trials(
        self,
        gate: Gate,
        workers: int,
        jobs: Sequence[Job],
        subjects: Iterable[Subject],
        progress: Progress,
    ) -> list[Future[tuple[Job, Outcome]]]:
        """A GPU's times cannot bear the trials beside them. All that needs no time is done then."""
        early = [job for job in jobs if job.needs_no_device and not self._exclusive]
        later = [job for job in jobs if job not in early]
        spare = self._environment.memory_bytes
        spare -= math.ceil(workers / len(self._seats)) * BYTES_FOR_A_PROCESS
        successors = self._successors(later, workers, spare)
        dealt = {} if self._exclusive else self._seats[0].deal(later, successors)
        rehearsals = Rehearsals(gate, spare - len(dealt) * BYTES_FOR_A_PROCESS)
        # In the other modes, PyTorch's compiler times as it compiles.
        rehearsals.submit(later, with_pytorch=self._settings.compile_mode == "default")
        gate.submit_the_new(subjects, passes := Passes(self._settings, self._environment))

        def start(job: Job) -> Future[tuple[Job, Outcome]]:
            return self._threads.submit(self._run, gate, job, rehearsals.entries(job))

        def load(worker: Worker, own: list[Job]) -> None:
            if worker is self._seats[0].worker:
                wait(futures)
            rehearsals.load(worker, own)

        futures = list(map(start, early))
        loading = [self._loaders.submit(load, *pair) for pair in dealt.items()]
        gate.wait(progress)
        gate.keep(passes)
        gate.close()
        for future in loading:
            future.result()
        progress.advance(TRIALS, 0)  # Or closing them would count as the first job's time.
        return futures + list(map(start, later))

    def _successors(self, jobs: Sequence[Job], workers: int, spare_bytes: int) -> int:
        """How many workers may start ahead. They hold memory beside the trials, and then jobs."""
        largest = max((job.least_bytes for job in jobs), default=0)
        room = min(
            spare_bytes,
            host_bytes() - workers * BYTES_FOR_A_PROCESS,
            self._environment.memory_bytes - _PEAK_OVER_LEAST * largest,
        )
        count = room // BYTES_FOR_A_PROCESS - 1
        return max(min(count, _MOST_SUCCESSORS), 0) if len(self._seats) == 1 else 0

    def _run(self, gate: Gate, job: Job, entries: list[Record]) -> tuple[Job, Outcome]:
        entries = [gate.judge(job, entry) for entry in entries]
        seat = self._free.get()
        try:
            return job, seat.run(job, entries)
        finally:
            self._free.put(seat)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        if self._gate:
            self._gate.close()
        workers = [worker for seat in self._seats for worker in seat.workers]
        for worker in workers:
            worker.abort()
        self._loaders.shutdown()
        self._threads.shutdown()
        for worker in workers:
            worker.stop()
