"""A device, with the worker that runs its jobs."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from dslbench.errors import UsageError
from dslbench.experiments import all_experiments
from dslbench.measure.job import Job
from dslbench.measure.settings import Scope
from dslbench.results.names import FAILED, NO_REFERENCE
from dslbench.results.provenance import Environment
from dslbench.results.records import Record, passed
from dslbench.run import environment
from dslbench.run.watch import Watch
from dslbench.run.worker import FaultError, Worker
from ops.shared.targets import USUAL_TARGET


class Outcome(NamedTuple):
    records: list[Record]
    warnings: list[str]


class Seat:
    def __init__(self, scope: Scope, device: str, timeout: int) -> None:
        self._scope, self._new_worker = scope, functools.partial(Worker, scope, device, timeout)
        self.worker = self._new_worker()
        self._successors: dict[Job, Worker] = {}
        self._previous: Job | None = None
        self._watch: Watch | None = None

    @property
    def workers(self) -> list[Worker]:
        return [self.worker, *self._successors.values()]

    def describe(self) -> Environment:
        try:
            found = self.worker.call(environment.describe, self._scope)
        except FaultError as fault:
            raise UsageError(f"cannot start on {self.worker.device}: {fault}") from fault
        self._watch = Watch(found.gpu.pop("uuid")) if found.gpu else None
        return found

    def deal(self, jobs: Sequence[Job], successors: int) -> dict[Worker, list[Job]]:
        """The jobs of its worker, and of up to so many further ones, which may start ahead."""
        stretches: list[list[Job]] = []
        for job in jobs:
            if not stretches or _needs_another_process(stretches[-1][-1], job):
                stretches.append([])
            stretches[-1].append(job)
        self._successors = {own[0]: self._new_worker() for own in stretches[1:][:successors]}
        return dict(zip(self.workers, stretches, strict=False))

    def run(self, job: Job, entries: list[Record]) -> Outcome:
        self._prepare_for(job)
        refused = [entry for entry in entries if entry.faulty]
        measured = self._measure(job, [entry for entry in entries if not entry.faulty])
        records = [record.but(device=self.worker.device) for record in refused + measured]
        timed = any(passed(record) and getattr(record, "samples", None) for record in records)
        pids = (worker.pid for worker in self.workers if worker.pid)
        return Outcome(records, self._watch.warnings(*pids) if self._watch and timed else [])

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
        if self.worker.device == "cpu":
            target = USUAL_TARGET * all_experiments()[job.experiment].compiles
            if target != self.worker.target:
                self.worker.stop()
                self.worker.target = target
        elif not job.needs_no_device:
            previous, self._previous = self._previous, job
            if previous and _needs_another_process(previous, job):
                self.worker.stop()
                self.worker = self._successors.pop(job, self.worker)


def _needs_another_process(previous: Job, job: Job) -> bool:
    leaves_traces = all_experiments()[previous.experiment].leaves_traces
    return job.needs_a_fresh_process or (leaves_traces and previous.experiment != job.experiment)
