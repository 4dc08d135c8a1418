"""The changes and the mistakes side by side, then each backend's waits, then its source."""

import functools
from collections.abc import Iterable

from dslbench.experiments.code.run import warn
from dslbench.experiments.ergonomics import (
    CHANGE,
    CHANGES,
    LIMITS,
    MISTAKE,
    MISTAKES,
    NAMES,
    WAIT,
    ErgonomicsOptions,
    ErgonomicsRecord,
    edits,
    folder,
    reading,
    wait,
)
from dslbench.experiments.ergonomics.tasks import TASKS
from dslbench.measure import backends
from dslbench.measure.job import Job
from dslbench.measure.settings import Settings

_QUICK_WAIT = "mm"


def plan(settings: Settings, options: ErgonomicsOptions) -> list[Job]:
    dsls = backends.dsls(settings.backends)
    for file in (file for name in dsls for file in folder.strays(name)):
        warn(f"{file} is ignored: no change or mistake has its name")

    def entries(question: str, tasks: Iterable[str], *names: str) -> list[ErgonomicsRecord]:
        cases = [ErgonomicsRecord(question=question, task=task) for task in tasks]
        return [backends.entry(case, name, "plain") for name in names for case in cases]

    patched = []
    for question, tasks in (CHANGE, CHANGES), (MISTAKE, MISTAKES):
        chosen = (task for task in tasks if TASKS[task].operator in settings.operators)
        patched += entries(question, chosen, *dsls)
    try_them = functools.partial(edits.measure, settings)
    # Its processes need the memory that an earlier job's allocator would keep.
    jobs = [Job("patches", patched, try_them, len(dsls) + 1, needs_a_fresh_process=True)]
    waits = [task for task in reading.core_tasks() if task in settings.operators]
    if settings.quick and not settings.operators_named:
        waits = [_QUICK_WAIT]
    measure = functools.partial(wait.measure, settings, options.waits_at_once)
    jobs += (Job(f"{name}'s waits", entries(WAIT, waits, name), measure) for name in dsls)
    cases = ErgonomicsRecord(question=NAMES), ErgonomicsRecord(question=LIMITS)
    read = [entry for case in cases for entry in backends.by_tier(case, dsls)]
    return [*jobs, Job("names and limits", read, reading.measure, cost=0, needs_no_device=True)]
