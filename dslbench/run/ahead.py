"""The jobs' rehearsals, which compile for them while the trials keep the GPU from any timing."""

import contextlib
import functools
import random
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future, as_completed

from dslbench.measure import rehearsals
from dslbench.measure.job import Job, Rehearsal
from dslbench.measure.processes import BYTES_FOR_A_PROCESS
from dslbench.results.records import Record
from dslbench.run.gate import Gate
from dslbench.run.worker import FaultError, Worker

# Of a process's share of the GPU, what its context leaves.
_BYTES_OF_ITS_OWN = BYTES_FOR_A_PROCESS - 2**30


class Rehearsals:
    def __init__(self, gate: Gate, spare_bytes: int) -> None:
        """`spare_bytes` of the device belong to no process. Large rehearsals take turns in them."""
        self._gate, self._spare_bytes = gate, max(spare_bytes, 0)
        gate.crew.add_memory(self._spare_bytes)
        self._futures: dict[Job, list[Future[list[Record]]]] = defaultdict(list)

    def submit(self, jobs: Sequence[Job], with_pytorch: bool) -> None:
        """Into the caches on disk, each backend by itself."""
        parts = [(job, *part) for job in jobs for part in self._parts(job, with_pytorch)]
        # Neighbours share kernels, and two workers that meet one at once both compile it.
        random.Random(0).shuffle(parts)
        for job, rehearsal, entries in parts:
            errand = functools.partial(_perform, rehearsal, entries)
            self._futures[job].append(self._gate.beside(errand, _excess(rehearsal)))

    def entries(self, job: Job) -> list[Record]:
        """With the seconds that compiling took. It waits for that."""
        own = {one.planned_key: one for future in self._futures[job] for one in future.result()}
        return [own.get(entry.planned_key, entry) for entry in job.entries]

    def load(self, worker: Worker, jobs: Sequence[Job]) -> None:
        """Into the process that will run `jobs`, for as long as the trials last."""
        if any(rehearsals.is_compiled(entry) for job in jobs for entry in job.entries):
            with contextlib.suppress(FaultError):
                worker.call(rehearsals.start_the_compiler)
        compiled = {future: job.rehearsal for job in jobs for future in self._futures[job]}
        for future in as_completed(compiled):
            own = list(filter(rehearsals.has_kernels, future.result()))
            if (rehearsal := compiled[future]) and own and not self._gate.done():
                with self._gate.crew.memory_lent(_excess(rehearsal)):
                    _perform(rehearsal, own, worker)

    def _parts(self, job: Job, with_pytorch: bool) -> list[tuple[Rehearsal, list[Record]]]:
        """None if it could starve a trial, whose backend would then get no time."""
        if not job.rehearsal or _excess(job.rehearsal) > self._spare_bytes:
            return []
        by_backend = defaultdict(list)
        for entry in job.entries:
            if rehearsals.has_kernels(entry) or (with_pytorch and rehearsals.is_compiled(entry)):
                by_backend[entry.backend].append(entry)
        return [(job.rehearsal, entries) for entries in by_backend.values()]


def _perform(rehearsal: Rehearsal, entries: list[Record], worker: Worker) -> list[Record]:
    """The job itself will meet a fault again."""
    with contextlib.suppress(FaultError):
        return worker.complete(functools.partial(rehearsals.perform, rehearsal), entries)
    return entries


def _excess(rehearsal: Rehearsal) -> int:
    return max(rehearsal.most_bytes - _BYTES_OF_ITS_OWN, 0)
