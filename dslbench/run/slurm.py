"""Run jobs on a Slurm cluster, through submitit.

Each task takes a share of the jobs, and leaves a file for each. The main process alone reads those
into `results.json`.
"""

import contextlib
import hashlib
import json
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from dslbench.errors import UsageError
from dslbench.measure.job import Job
from dslbench.measure.settings import Settings, bring
from dslbench.results.folder import write_whole
from dslbench.results.provenance import Environment
from dslbench.run.placement import Placement
from dslbench.run.pool import LocalPool, Outcomes
from dslbench.run.progress import Progress
from dslbench.run.seat import Outcome
from dslbench.run.watch import output_of

CLUSTER = "slurm"
_POLL_SECONDS, _QUEUE_SECONDS = 2, 30


class ClusterPool:
    def __init__(
        self, settings: Settings, placement: Placement, timeout: int, folder: Path
    ) -> None:
        try:
            import submitit
        except ImportError as error:
            raise UsageError("--slurm-partition needs submitit: install the slurm extra") from error
        self._settings, self._placement, self._timeout = settings, placement, timeout
        self._folder = folder.absolute() / "slurm"
        self._tasks: list[Any] = []
        self._asked = time.monotonic()
        self._environment: Environment | None = None
        try:
            self._executor = submitit.AutoExecutor(self._folder / "logs", cluster=CLUSTER)
        except RuntimeError as error:
            raise UsageError(f"--slurm-partition: {error}") from error
        options = {name.replace("_", "-"): value for name, value in placement.slurm_options}
        # Since Slurm 22.05, `srun` does not take this over from `sbatch`.
        cores = options.get("cpus-per-task")
        gpu = {} if settings.interpreted else {"gres": "gpu:1"}
        self._executor.update_parameters(
            name="dslbench",
            timeout_min=placement.slurm_minutes,
            slurm_partition=placement.slurm_partition,
            slurm_additional_parameters=gpu | options,
            slurm_srun_args=[f"--cpus-per-task={cores}"] if cores else [],
        )
        # A task inherits the environment, and a checkout need not be installed.
        paths = str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))

    def describe(self) -> Environment:
        task = self._submit(_describe, self._settings, self._timeout)
        print(f"Waiting for Slurm job {task.job_id}, which describes a node", file=sys.stderr)
        while not self._all_ended([task]):
            time.sleep(_POLL_SECONDS)
        if failure := _failure(task):
            raise UsageError(failure)
        self._environment = found = task.result()
        return found

    def run(self, jobs: Sequence[Job], run: int, progress: Progress) -> Outcomes:
        """The trials are the tasks' own, so `progress` hears nothing of them."""
        mailbox = self._folder / f"run-{run}"
        mailbox.mkdir(parents=True, exist_ok=True)
        waiting = {mailbox / _file_name(job): job for job in jobs}
        yield from _collect(waiting)  # What the tasks of an interrupted run have left.

        shared = self._settings, self._timeout, self._environment
        count = min(self._placement.slurm_jobs, len(waiting))
        shares = (dict(list(waiting.items())[place::count]) for place in range(count))
        tasks = [self._submit(_work, *shared, share) for share in shares]
        while waiting and not self._all_ended(tasks):
            time.sleep(_POLL_SECONDS)
            yield from _collect(waiting)
        yield from _collect(waiting)
        for failure in filter(None, map(_failure, tasks if waiting else ())):
            print(failure, file=sys.stderr)
        self._tasks.clear()  # They end by themselves.

    def close(self) -> None:
        for task in self._tasks:
            if not task.paths.result_pickle.exists():
                task.cancel(check=False)

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        from submitit.core.utils import FailedJobError

        try:
            self._tasks.append(self._executor.submit(function, *arguments))
        except FailedJobError as error:
            raise UsageError(f"Slurm refused the job: {error}") from error
        return self._tasks[-1]

    def _all_ended(self, tasks: Sequence[Any]) -> bool:
        """submitit would wait for ever for a preempted job, or for any dead one without `sacct`."""
        running = {task.job_id for task in tasks if not task.done()}
        if running and CLUSTER == "slurm" and time.monotonic() - self._asked > _QUEUE_SECONDS:
            self._asked = time.monotonic()
            queue = output_of("squeue", "--me", "--all", "--noheader", "--format=%i")
            return queue is not None and running.isdisjoint(queue.split())
        return not running


def _failure(task: Any) -> str | None:
    cause = "it left the queue with no result, as after a preemption or at its time limit"
    if task.done():
        if not (error := task.exception()):
            return None
        lines = str(error).splitlines()
        cause = next((line.strip() for line in reversed(lines) if "Error: " in line), cause)
    return f"Slurm job {task.job_id} failed ({cause}); see {task.paths.stderr}"


def _file_name(job: Job) -> str:
    return hashlib.sha256(job.entries[0].key.encode()).hexdigest()[:16] + ".json"


def _collect(waiting: dict[Path, Job]) -> Outcomes:
    for path in [path for path in waiting if path.exists()]:
        job, (records, warnings) = waiting.pop(path), json.loads(path.read_bytes())
        yield job, Outcome(list(map(job.entries[0].model_validate, records)), warnings)
        path.unlink()


def _describe(settings: Settings, timeout: int) -> Environment:
    with contextlib.closing(LocalPool(settings, [settings.device], timeout)) as pool:
        return pool.describe()


def _work(settings: Settings, timeout: int, expected: Environment, jobs: dict[Path, Job]) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # submitit would go on after `scancel`.
    bring(settings.added_backends, settings.operator_files)  # The pool asks for their trials.
    with contextlib.closing(LocalPool(settings, [settings.device], timeout)) as pool:
        if differences := expected.differences(pool.describe()):
            raise UsageError(f"this node is unlike the first: {'; '.join(differences)}")
        paths = {job: path for path, job in jobs.items()}
        for job, outcome in pool.run(list(jobs.values()), 0, Progress()):
            records = [record.stored() for record in outcome.records]
            write_whole(paths[job], json.dumps([records, outcome.warnings]))
