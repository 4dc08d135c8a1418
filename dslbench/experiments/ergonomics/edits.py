"""The changes and the mistakes: each patch is applied to a copy, compiled and checked."""

import queue
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

from dslbench.experiments.code.sources import Home
from dslbench.experiments.ergonomics import (
    CHANGE,
    DTYPE,
    FAILS,
    HARMLESS,
    MISTAKE,
    REFUSED,
    SILENT,
    UNWRITABLE,
    ErgonomicsRecord,
    Reaction,
    attempts,
    messages,
    patches,
)
from dslbench.experiments.ergonomics.attempts import Attempt, Step
from dslbench.experiments.ergonomics.copies import Copy
from dslbench.experiments.ergonomics.folder import declarations_of, patch_of
from dslbench.experiments.ergonomics.process import ONLY_COMPILING, EndedError, Process, Result
from dslbench.experiments.ergonomics.tasks import TASKS
from dslbench.measure import backends, devices
from dslbench.measure.accuracy import CheckError
from dslbench.measure.contest import Contest
from dslbench.measure.faults import failing_alone
from dslbench.measure.processes import most_at_once
from dslbench.measure.settings import Settings
from dslbench.results.names import OK
from dslbench.results.records import Contender, passed

_SECONDS_TO_COMPILE = 300
# Of a kernel that is compiled already. On a GPU, a wrong barrier can spin for ever.
_SECONDS_TO_RUN, _SECONDS_TO_INTERPRET = 60, 300


class _Entry(Contender):
    """A change at the timer. It has the key of its record, which a crash is put down to."""

    KEY = ErgonomicsRecord.KEY

    question: str
    task: str


class _Lane(NamedTuple):
    """On a GPU the two are one. Without, Triton either compiles or interprets in a process."""

    compiler: Process
    runner: Process


def measure(settings: Settings, records: list[ErgonomicsRecord]) -> None:
    with tempfile.TemporaryDirectory(prefix="patched_") as scratch:
        copies = {}
        for place, record in enumerate(records):
            with failing_alone(record):
                if copy := _copy(record, Path(scratch).resolve() / str(place)):
                    copies[place] = copy
        tried = _side_by_side(settings, [(records[at], copy) for at, copy in copies.items()])
        changed = [(record, attempt) for record, attempt in tried if record.question == CHANGE]
        for task in () if settings.interpreted else dict.fromkeys(one.task for one, _ in changed):
            time_changes(settings, [pair for pair in changed if pair[0].task == task])


def _copy(record: ErgonomicsRecord, folder: Path) -> Copy | None:
    """None for a mistake that cannot be written."""
    backend, operator = record.backend, TASKS[record.task].operator
    if why := declarations_of(backend).cannot_be_written.get(record.task):
        record.status, record.reaction = OK, Reaction(outcome=UNWRITABLE, note=why)
        return None
    if (patch := patch_of(backend, record.task)) is None:
        raise NotImplementedError(f"{backend} has no patch")
    if backends.lacking(backend, [operator]) or backends.is_function(backend, operator):
        raise CheckError(f"its patch needs a launch in kernels/{operator}.py")
    revisions = patches.apply(patch, Home.of_backend(backend).path)
    record.edit = patches.measure(patch, revisions)
    (copy := Copy(backend, record.task, folder, revisions)).write()
    return copy


def _side_by_side(
    settings: Settings, work: list[tuple[ErgonomicsRecord, Copy]]
) -> list[tuple[ErgonomicsRecord, Attempt]]:
    """Those that have passed, each with its attempt at the largest shape."""
    lanes = [_lane(settings) for _ in range(most_at_once(devices.memory_bytes(settings.device)))]
    free: queue.LifoQueue[_Lane] = queue.LifoQueue()
    for lane in lanes:
        free.put(lane)

    def on_a_free_lane(record: ErgonomicsRecord, copy: Copy) -> Attempt:
        lane = free.get()
        try:
            return _try(settings, record, copy, lane)
        finally:
            free.put(lane)

    with ThreadPoolExecutor(len(lanes)) as threads:
        futures = {threads.submit(on_a_free_lane, *pair): pair[0] for pair in work}
        for future in as_completed(futures):
            with failing_alone(futures[future]):
                future.result()
        list(threads.map(Process.stop, {process for lane in lanes for process in lane}))
    return [(record, future.result()) for future, record in futures.items() if passed(record)]


def _lane(settings: Settings) -> _Lane:
    runner = Process(settings.device, settings.added_backends, {})
    compiler = Process("cpu", settings.added_backends, ONLY_COMPILING)
    return _Lane(compiler if settings.interpreted else runner, runner)


def _try(settings: Settings, record: ErgonomicsRecord, copy: Copy, lane: _Lane) -> Attempt:
    task, is_mistake = TASKS[copy.task], record.question == MISTAKE
    shapes = [task.quick, task.full] if task.full and not settings.quick else [task.quick]
    to_run = _SECONDS_TO_INTERPRET if settings.interpreted else _SECONDS_TO_RUN

    def react(
        process: Process, seconds: int, step: Callable[[Attempt], Step], outcome: str
    ) -> Reaction | None:
        try:
            made = process.call(seconds, step, attempt)
        except EndedError as error:
            made = Step(str(error))
        if made.pytorch_ops:
            record.pytorch_ops = list(made.pytorch_ops)
        if made.error:
            said = messages.message(process.log + made.error, made.frames, copy)
            return Reaction(outcome=outcome, message=said)
        return Reaction(outcome=SILENT, note=made.wrong) if made.wrong else None

    for shape in shapes:
        attempt = Attempt(settings, copy, shape, {})
        configs = _without_the_patch(lane.compiler, attempts.compile_unchanged, attempt)
        attempt = attempt._replace(configs=configs)
        found = react(lane.compiler, _SECONDS_TO_COMPILE, attempts.compile_patched, REFUSED)
        # A change is checked at the paper sizes where it is timed.
        if not found and (is_mistake or shape == task.quick):
            backends.require(copy.backend, [task.operator])
            if is_mistake:
                _without_the_patch(lane.runner, attempts.run_unchanged, attempt)
            found = react(lane.runner, to_run, attempts.run_patched, FAILS)
        if found:
            break
    if is_mistake:
        record.reaction = found or Reaction(outcome=HARMLESS)
    elif found:
        raise CheckError(found.message.text if found.message else found.note)
    record.status = OK
    return attempt


def _without_the_patch(
    process: Process, step: Callable[[Attempt], Result], attempt: Attempt
) -> Result:
    try:
        return process.call(_SECONDS_TO_COMPILE, step, attempt)
    except CheckError as error:
        raise CheckError(f"without the patch: {error}") from error


def time_changes(settings: Settings, changed: list[tuple[ErgonomicsRecord, Attempt]]) -> None:
    """One change in all languages, alone on the GPU. What was compiled is in the caches."""
    checker = changed[0][1].checker()
    entries = [_Entry(**record.stored(), dtype=DTYPE) for record, _ in changed]
    with Contest[_Entry](settings, keep_outputs=False) as contest:
        for entry, (_, attempt) in zip(entries, changed, strict=True):
            with failing_alone(entry):
                contest.enter(entry, attempt.patched(), checker)
        contest.time()
    for entry, (record, _) in zip(entries, changed, strict=True):
        record.status, record.reason = entry.status, entry.reason
        if passed(entry):
            record.samples, record.pytorch_ops = entry.samples, entry.pytorch_ops
