"""A run: the experiments' jobs on a pool of devices, each saved as it ends."""

import argparse
import contextlib
import dataclasses
import datetime
import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from dslbench.errors import UsageError
from dslbench.experiments import Experiment, all_experiments
from dslbench.measure.job import Job
from dslbench.measure.settings import Settings
from dslbench.options.group import Options
from dslbench.report.recipe import write_recipe
from dslbench.results.names import OUT_OF_MEMORY, SKIPPED
from dslbench.results.provenance import Environment, Run
from dslbench.results.records import passed
from dslbench.results.store import Results
from dslbench.run.placement import Placement
from dslbench.run.pool import LocalPool
from dslbench.run.progress import Progress, expected_seconds, log
from dslbench.run.seat import Outcome
from dslbench.run.slurm import ClusterPool

Pool = LocalPool | ClusterPool


@dataclasses.dataclass(frozen=True)
class Request:
    settings: Settings
    experiments: Mapping[Experiment, Options]
    arguments: Sequence[str]
    """The command line's."""
    resume: bool
    timeout: int
    memory_bytes: float = math.inf
    """The device's, once that is known."""

    @property
    def options(self) -> dict[Experiment, Options]:
        device = self.settings.device, self.memory_bytes, self.settings.dtype
        return {one: options.on(*device) for one, options in self.experiments.items()}

    def plan(self) -> list[Job]:
        """All at once, so that a wrong call shows before any long work."""
        plans = (one.run.plan(self.settings, options) for one, options in self.options.items())
        jobs = [job for plan in plans for job in plan if job.entries]
        keys = Counter(entry.planned_key for job in jobs for entry in job.entries)
        if twice := [key for key, count in keys.items() if count > 1]:
            raise UsageError(f"two records would share the key {twice[0]}: their KEY lacks a field")
        return jobs

    def is_a_default(self, job: Job) -> bool:
        """Whether its experiment has a job of this size when no option is given."""
        experiment = all_experiments()[job.experiment]
        usual = experiment.options.chosen(
            argparse.Namespace(), quick=self.settings.quick, whole=True
        )
        if self.settings.operator_files or self.experiments[experiment] == usual:
            return not self.settings.operator_files
        try:
            jobs = dataclasses.replace(self, experiments={experiment: usual}).plan()
        except UsageError:
            return False
        return any((one.name, one.least_bytes) == (job.name, job.least_bytes) for one in jobs)

    def begun(self, environment: Environment) -> Run:
        settings = dataclasses.asdict(self.settings)
        settings["experiments"] = [experiment.name for experiment in self.experiments]
        for experiment, options in self.options.items():
            settings |= options.stored(experiment.name)
        return Run(
            started=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            arguments=list(self.arguments),
            settings=json.loads(json.dumps(settings)),  # As it is read back.
            environment=environment,
            warnings=[],
        )


def run(request: Request, placement: Placement, results: Results, folder: Path) -> int:
    """Add to `results`, and save them in `folder`. Return how many cases did not run."""
    with contextlib.closing(_pool(request, placement, folder)) as pool:
        jobs = request.plan()
        environment, assumed = pool.describe(), request.options
        request = dataclasses.replace(request, memory_bytes=environment.memory_bytes)
        if request.options != assumed:
            log("The usual defaults do not fit this device, so smaller ones stand in.")
            jobs = request.plan()
        _begin(results, request.begun(environment), request.resume)
        results.save(folder)
        write_recipe(results, folder)
        if request.settings.interpreted:
            log("Under Triton's interpreter: checks are real, times say nothing of speed.")
        for caveat in environment.caveats():
            log(f"warning: {caveat}")
        _Recorder(request, results, folder).run(_missing(jobs, results), pool)
    return len(_missing(jobs, results))


def _pool(request: Request, placement: Placement, folder: Path) -> Pool:
    if placement.slurm_partition:
        return ClusterPool(request.settings, placement, request.timeout, folder)
    return LocalPool(request.settings, placement.devices, request.timeout).start()


def _begin(results: Results, run: Run, resume: bool) -> None:
    if not (resume and results.runs):
        if resume:
            log("There is no run to resume, so this one starts from the first case.")
        results.begin_run(run)
    elif causes := results.runs[-1].differences(run):
        raise UsageError(
            f"--resume cannot go on with the folder's last run, which differs: {'; '.join(causes)}"
        )


def _missing(jobs: list[Job], results: Results) -> list[Job]:
    done = {record.planned_key for record in results.newest}
    return [job for job in jobs if any(entry.planned_key not in done for entry in job.entries)]


class _Recorder:
    def __init__(self, request: Request, results: Results, folder: Path) -> None:
        self._request, self._results, self._folder = request, results, folder
        self._said: set[str] = set()

    def run(self, jobs: list[Job], pool: Pool) -> None:
        pending = [job for job in jobs if not self._refused(job)]
        expected = expected_seconds(pending, self._request.settings.quick)
        run = self._results.runs[-1]
        before = Counter(run.seconds)  # Of a run that is resumed.
        with contextlib.closing(Progress()) as progress:
            for job in pending:
                progress.expect(job.experiment, expected[job])
            progress.show("starting")
            for job, outcome in pool.run(list(pending), len(self._results.runs) - 1, progress):
                progress.advance(job.experiment, expected[job])
                run.seconds = dict(before + Counter(progress.spent))
                self._record(job, outcome)
                pending.remove(job)
                progress.show(pending[0].title if pending else "ending")

    def _refused(self, job: Job) -> bool:
        if job.least_bytes <= (memory := self._results.environment.memory_bytes):
            return False
        reason = (
            f"{job.title} needs at least {job.least_bytes / 2**30:,.1f} GiB, and the device has "
            f"{memory / 2**30:,.1f}, so it was not started"
        )
        refused = [entry.but(status=OUT_OF_MEMORY, reason=reason) for entry in job.entries]
        self._record(job, Outcome(refused, []))
        return True

    def _record(self, job: Job, outcome: Outcome) -> None:
        starved = [record for record in outcome.records if record.status == OUT_OF_MEMORY]
        # Where there is ample room and another backend fits, it is not the size that is at fault.
        ample = 3 * job.least_bytes < self._results.environment.memory_bytes
        greedy = ample and any(map(passed, outcome.records))
        if starved and not greedy and self._request.is_a_default(job):
            for record in starved:
                record.status = SKIPPED
        known = self._results.runs[-1].warnings
        for warning in outcome.warnings:
            if warning not in known:
                known.append(warning)
                log(f"warning: {warning} Its times may be too long.")
        self._results.add(outcome.records)
        self._results.save(self._folder)
        for record in outcome.records:
            if not passed(record) and (record.faulty or record.reason not in self._said):
                self._said.add(record.reason)
                log(f"{record.status}: {record.key}: {record.reason}")
