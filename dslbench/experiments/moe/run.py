"""Check and time a block and its kernels."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import torch

import ops
from dslbench.cases.catalog import tried
from dslbench.experiments.moe import EVEN, PARTS, ROUTINGS, Block, MoeOptions, MoeRecord, workloads
from dslbench.experiments.moe.reference import looping
from dslbench.measure import backends, rehearsals, timer
from dslbench.measure.ceilings import least_seconds
from dslbench.measure.contest import Contest, as_one_graph
from dslbench.measure.faults import failing_alone
from dslbench.measure.job import Job, Rehearsal
from dslbench.measure.lineup import line_up
from dslbench.measure.settings import Settings
from dslbench.results.names import LOOP
from modules.experts import OPERATORS


def plan(settings: Settings, options: MoeOptions) -> list[Job]:
    parts = [part for part in options.parts if workloads.direction(part) in settings.directions]
    cases = itertools.product(options.shapes, options.tokens, parts)
    return [_job(settings, *case) for case in cases]


def _job(settings: Settings, block: Block, tokens: int, part: str) -> Job:
    """The layouts and routings of a part take turns in one job, so that their ratios are paired."""
    sizes = [block.hidden, block.intermediate, block.experts, block.topk]
    case: dict[str, Any] = {"task": block.name, "shape": sizes, "tokens": tokens, "part": part}
    record = functools.partial(MoeRecord, **case, dtype=settings.dtype or "bfloat16")
    entries = [
        entry
        for layout, routing in itertools.product(workloads.layouts(part), ROUTINGS)
        for entry in line_up(record(layout=layout, routing=routing), settings, yardsticks=[LOOP])
    ]
    itemsize = getattr(torch, entries[0].dtype).itemsize
    matrices = block.experts * block.hidden * block.intermediate * itemsize
    products = 4 * 2 * tokens * block.topk * block.intermediate
    read = (3 if part in workloads.BLOCK_PARTS else 2) * matrices
    # A weight's gradient counts twice, for the copy that the check or PyTorch makes of it.
    gradients = 2 * read * (part in (workloads.DW, workloads.BLOCK_BACKWARD))
    unchecked = 3 * matrices + gradients + products
    return Job(
        f"{block} {tokens} {part}",
        entries,
        functools.partial(_measure, settings, block),
        least_bytes=unchecked + read,  # A contender has its own copy of what it reads.
        operators=tried(workloads.operators(part), workloads.direction(part)),
        rehearsal=Rehearsal(functools.partial(_rehearse, settings, block), unchecked),
    )


def _rehearse(settings: Settings, block: Block, records: list[MoeRecord]) -> None:
    """Every routing has the same kernels."""
    dtype = getattr(torch, records[0].dtype)
    maker = functools.cache(lambda: workloads.Workloads(block, dtype, settings.device, 0))
    for record in (record for record in records if record.routing == EVEN):
        with rehearsals.rehearsing(record):
            backend = _backend(record)
            workload = maker().make(record.part, record.tokens, record.layout, EVEN)
            function = workload.on(backend)
            if rehearsals.is_compiled(record):
                function = as_one_graph(function, record.compile_mode)
            rehearsals.first_call(record, workload.unchecked_call(function))


def _measure(settings: Settings, block: Block, records: list[MoeRecord]) -> None:
    part, tokens, dtype = records[0].part, records[0].tokens, getattr(torch, records[0].dtype)
    maker = workloads.Workloads(block, dtype, settings.device, settings.seed)
    with Contest[MoeRecord](settings, keep_outputs=False) as contest:
        for case, rivals in itertools.groupby(records, lambda one: (one.layout, one.routing)):
            checker = (workload := maker.make(part, tokens, *case)).checker()
            for record in rivals:
                with failing_alone(record):
                    found = record.pytorch_ops
                    contest.enter(record, workload.on(_backend(record)), checker)
                    if part == workloads.BLOCK_BACKWARD:  # The router's is PyTorch's for all.
                        record.pytorch_ops = found
        flops = 4 * tokens * block.topk * block.hidden * block.intermediate  # Of the first product.
        contest.time_with_host(0 if settings.interpreted else least_seconds(0, flops))


def _backend(record: MoeRecord) -> ops.Backend:
    if record.backend == LOOP:
        return looping()
    return backends.require(record.backend, workloads.operators(record.part))


def calls_to_tune(backend: str) -> Iterator[timer.Call]:
    options = MoeOptions()
    for block in () if backends.lacking(backend, OPERATORS) else options.shapes:
        maker = workloads.Workloads(block, torch.bfloat16, "cuda", seed=0)
        for tokens, part in itertools.product(options.tokens, PARTS):
            for layout in workloads.layouts(part):
                workload = maker.make(part, tokens, layout, EVEN)
                yield workload.unchecked_call(workload.on(ops.get_backend(backend)))
