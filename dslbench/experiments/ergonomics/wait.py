"""The wait for a first result: a new process for each task, in whose new home no cache lies.

The processes go through each step together. So a timed step has only a few like it beside it, and
never a process that starts or ends.
"""

import os
import re
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from dslbench.experiments.ergonomics import ErgonomicsRecord, Wait, first_call, imports
from dslbench.experiments.ergonomics.process import ONLY_COMPILING, Environment, Process
from dslbench.measure import backends
from dslbench.measure.faults import failing_alone
from dslbench.measure.processes import cores
from dslbench.measure.settings import Settings
from dslbench.results.names import OK

_CORES_FOR_A_WAIT, _MOST_AT_ONCE = 3, 5
_SECONDS = 600
_MOVES_A_CACHE = re.compile(r"\w+_CACHE_(DIR|PATH|HOME)|TRITON_HOME")


def measure(settings: Settings, at_once: int, records: list[ErgonomicsRecord]) -> None:
    """Of one backend."""
    at_once = at_once or max(min(cores() // _CORES_FOR_A_WAIT, _MOST_AT_ONCE), 1)
    at_once, backend = min(at_once, len(records)), records[0].backend
    by_task = {record.task: record for record in records}
    for record in records:
        with failing_alone(record):
            if reason := backends.lacking(backend, [record.task]):
                raise NotImplementedError(reason)

    def each(step: Callable[[str], Any], lanes: int) -> dict[str, Any]:
        """For the tasks that have met no trouble yet."""
        with ThreadPoolExecutor(lanes) as threads:
            waiting = (task for task, record in by_task.items() if record.status is None)
            futures = {task: threads.submit(step, task) for task in waiting}
            wait(futures.values())
        results = {}
        for task, future in futures.items():
            with failing_alone(by_task[task]):
                results[task] = future.result()
        return results

    def importing(task: str) -> float:
        which = backend, task, backends.is_function(backend, task)
        return processes[task].call(_SECONDS, imports.time_the_import, *which)

    def calling(step: Callable[..., Any]) -> Callable[[str], Any]:
        place = settings.device, settings.seed
        return lambda task: processes[task].call(_SECONDS, step, backend, task, *place)

    with tempfile.TemporaryDirectory(prefix="wait_") as scratch:
        processes = {task: _process(settings, Path(scratch, task)) for task in by_task}
        try:
            each(lambda task: processes[task].start(), cores())
            imported = each(importing, at_once)
            each(calling(first_call.prepare), cores())
            seconds = each(calling(first_call.time_it), at_once)
            compiled_in = each(calling(first_call.check_and_resize), cores())
        finally:
            with ThreadPoolExecutor(len(processes)) as threads:
                list(threads.map(Process.stop, processes.values()))
    for task, sizes in compiled_in.items():
        by_task[task].status = OK
        by_task[task].wait = Wait(
            import_seconds=imported[task],
            result_seconds=seconds[task],
            at_once=at_once,
            compiles_sizes_in=sizes,
        )


def _process(settings: Settings, home: Path) -> Process:
    (temporary := home / "tmp").mkdir(parents=True)
    environment: Environment = {
        **dict.fromkeys(filter(_MOVES_A_CACHE.fullmatch, os.environ)),
        "HOME": str(home),
        "TMPDIR": str(temporary),
        **(ONLY_COMPILING if settings.interpreted else {}),
    }
    return Process(settings.device, settings.added_backends, environment)
