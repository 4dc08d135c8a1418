"""`dslbench run`: each experiment's cases in a worker, saved one by one, and then the report."""

import dataclasses
import datetime
import sys
from pathlib import Path

from tqdm import tqdm

from dslbench import environment, experiments
from dslbench.experiments import Job, outcome_of
from dslbench.report import write_report
from dslbench.results import FILE_NAME, Record, Results, key_of, require_writable
from dslbench.settings import Settings
from dslbench.worker import Worker

_BAR = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} spent, {remaining} left{postfix}"


def run(settings: Settings, folder: Path) -> bool:
    """Return whether no case failed."""
    require_writable(folder)
    results = Results.load(folder) if (folder / FILE_NAME).exists() else Results()
    # All at once, so that a wrong call shows before any long work.
    plans = {name: experiments.load(name).plan(settings) for name in settings.experiments}
    worker = Worker(settings)
    failures = len(settings.unavailable)
    try:
        results.begin_run(
            {
                "started": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
                "settings": dataclasses.asdict(settings),
                "environment": worker.call(environment.describe, settings.device),
            }
        )
        results.save(folder)
        if settings.interpreted:
            _log("Running under Triton's interpreter: checks are real, times say nothing of speed.")
        for name, jobs in plans.items():
            failures += _run_experiment(name, jobs, worker, results, folder)
            if experiments.load(name).LEAVES_TRACES and not settings.interpreted:
                worker.stop()
    finally:
        worker.stop()
    write_report(results, folder)
    _log(f"{f'{failures} failed' if failures else 'Every check passed'}. Results are in {folder}")
    return not failures


def _run_experiment(
    name: str, jobs: list[Job], worker: Worker, results: Results, folder: Path
) -> int:
    failures, said = 0, set()
    jobs = [job for job in jobs if job.entries]
    with tqdm(total=sum(job.cost for job in jobs), desc=name, bar_format=_BAR) as bar:
        for job in jobs:
            bar.set_postfix_str(job.name)
            records = _run_job(job, worker)
            results.add(records)
            results.save(folder)
            for record in records:
                if record["status"] == "failed":
                    _log(f"failed: {key_of(record)}: {record['reason']}")
                elif record["status"] != "ok" and record["reason"] not in said:
                    said.add(record["reason"])
                    _log(f"{record['status']}: {key_of(record)}: {record['reason']}")
            if failed := sum(record["status"] == "failed" for record in records):
                failures += failed
                worker.stop()  # A CUDA error would stay with the process.
            bar.update(job.cost)
    return failures


def _run_job(job: Job, worker: Worker) -> list[Record]:
    try:
        return worker.call(job.measure, job.entries)
    except Exception as error:
        return [entry | outcome_of(error) for entry in job.entries]


def _log(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
