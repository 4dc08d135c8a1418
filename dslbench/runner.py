"""`dslbench run`: the cases on a pool of devices, saved one by one, and then the report."""

import contextlib
import dataclasses
import datetime
import json
import os
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from dslbench import experiments, provenance
from dslbench.cluster import ClusterPool
from dslbench.errors import UsageError
from dslbench.experiments import Job
from dslbench.folder import claimed
from dslbench.placement import Placement
from dslbench.pool import LocalPool, Outcome, Pool
from dslbench.report.repeating import write_recipe
from dslbench.report.writing import write_report
from dslbench.results import FILE_NAME, OUT_OF_MEMORY, Results, entry_key, faulty, key_of, passed
from dslbench.settings import Settings

_BAR = "{percentage:3.0f}%|{bar}| {elapsed} spent, {remaining} left{postfix}"


def run(
    settings: Settings, placement: Placement, folder: Path, arguments: Sequence[str], resume: bool
) -> bool:
    """Return whether every case ran and none failed. `arguments` are the command line's."""
    with claimed(folder):
        results = Results.load(folder) if (folder / FILE_NAME).exists() else Results()
        # All at once, so that a wrong call shows before any long work.
        plans = (experiments.load(name).plan(settings) for name in settings.experiments)
        jobs = [job for plan in plans for job in plan if job.entries]
        with contextlib.closing(_pool(settings, placement, folder)) as pool:
            _begin(results, _new_run(settings, arguments, pool.describe()), resume)
            results.save(folder)
            write_recipe(results, folder)
            if settings.interpreted:
                _log("Under Triton's interpreter: checks are real, times say nothing of speed.")
            _Recorder(results, folder).run(_missing(jobs, results), pool)
        write_report(results, folder, processes=os.cpu_count() or 1)

    failures = len(settings.unavailable) + sum(map(faulty, results.newest))
    if missing := len(_missing(jobs, results)):
        _log(f"{missing} cases did not run. The same command with --resume runs them.")
    _log(f"{f'{failures} failed' if failures else 'Every check passed'}. Results are in {folder}")
    return not (failures or missing)


def _pool(settings: Settings, placement: Placement, folder: Path) -> Pool:
    if placement.slurm_partition:
        return ClusterPool(settings, placement, folder)
    return LocalPool(settings, placement.devices, placement.timeout)


def _new_run(settings: Settings, arguments: Sequence[str], environment: dict) -> dict[str, Any]:
    return {
        "started": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "arguments": list(arguments),
        "settings": json.loads(json.dumps(dataclasses.asdict(settings))),  # As it is read back.
        "environment": environment,
        "warnings": [],
    }


def _begin(results: Results, run: dict[str, Any], resume: bool) -> None:
    if not (resume and results.runs):
        if resume:
            _log("There is no run to resume, so this one starts from the first case.")
        results.begin_run(run)
        return
    last = results.runs[-1]
    causes = provenance.measuring_differences(last["environment"], run["environment"])
    settings = (provenance.flattened(one.get("settings", {})) for one in (last, run))
    if causes := causes + provenance.differences(*settings):
        raise UsageError(
            f"--resume cannot go on with the folder's last run, which differs: {'; '.join(causes)}"
        )


def _missing(jobs: list[Job], results: Results) -> list[Job]:
    done = set(map(entry_key, results.newest))
    return [job for job in jobs if not done.issuperset(map(entry_key, job.entries))]


class _Recorder:
    def __init__(self, results: Results, folder: Path) -> None:
        self._results, self._folder = results, folder
        self._said: set[str] = set()

    def run(self, jobs: list[Job], pool: Pool) -> None:
        pending = [job for job in jobs if not self._refused(job)]
        weights = _weights(pending)
        with tqdm(total=sum(weights.values()), bar_format=_BAR, disable=not pending) as bar:
            for job, outcome in pool.run(list(pending), len(self._results.runs) - 1):
                self._record(outcome)
                pending.remove(job)
                bar.set_postfix_str(pending[0].title if pending else "", refresh=False)
                bar.update(weights[job])

    def _refused(self, job: Job) -> bool:
        if job.least_bytes <= (memory := self._results.environment["memory_bytes"]):
            return False
        reason = (
            f"{job.title} needs at least {job.least_bytes / 2**30:,.1f} GiB, and the device has "
            f"{memory / 2**30:,.1f}, so it was not started"
        )
        refusal = {"status": OUT_OF_MEMORY, "reason": reason}
        self._record(Outcome([entry | refusal for entry in job.entries], []))
        return True

    def _record(self, outcome: Outcome) -> None:
        known = self._results.runs[-1]["warnings"]
        for warning in outcome.warnings:
            if warning not in known:
                known.append(warning)
                _log(f"warning: {warning} Its times may be too long.")
        self._results.add(outcome.records)
        self._results.save(self._folder)
        for record in outcome.records:
            if not passed(record) and (faulty(record) or record["reason"] not in self._said):
                self._said.add(record["reason"])
                _log(f"{record['status']}: {key_of(record)}: {record['reason']}")


def _weights(jobs: list[Job]) -> dict[Job, float]:
    """Costs compare only within an experiment."""
    return {
        job: job.cost / statistics.mean(j.cost for j in jobs if j.experiment == job.experiment)
        for job in jobs
    }


def _log(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
