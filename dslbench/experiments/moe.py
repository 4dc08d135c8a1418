"""The `moe` experiment: a mixture-of-experts block and its kernels, by layout and by routing."""

import functools
import itertools
from operator import itemgetter

import torch

import ops
from dslbench.contest import Contest, failing_alone, line_up
from dslbench.experiments import Job, lacking
from dslbench.moe import workloads
from dslbench.options import Block
from dslbench.results import LOOP, MOE_PARTS, ROUTINGS, Record
from dslbench.settings import Settings

LEAVES_TRACES = False


def plan(settings: Settings) -> list[Job]:
    """The layouts and routings of a part take turns in one job, so that their ratios are paired."""
    return [
        Job(
            f"{block} {tokens} {part}",
            _entries(block, tokens, part, settings),
            functools.partial(_measure, settings, block),
            least_bytes=_least_bytes(block, tokens),
        )
        for block in settings.moe.shapes
        for tokens in settings.moe.tokens
        for part in MOE_PARTS
        if workloads.direction(part) in settings.directions
    ]


def _least_bytes(block: Block, tokens: int) -> int:
    """All weights in 16 bits, and the first product's weights and results in the reference's 32."""
    weights = block.experts * block.hidden * block.intermediate
    return 2 * 3 * weights + 4 * 2 * (weights + tokens * block.topk * block.intermediate)


def _entries(block: Block, tokens: int, part: str, settings: Settings) -> list[Record]:
    identity = {
        "experiment": "moe",
        "task": block.name,
        "shape": [block.hidden, block.intermediate, block.experts, block.topk],
        "tokens": tokens,
        "part": part,
        "dtype": settings.dtype or "bfloat16",
        "compile_mode": settings.compile_mode,
    }
    return [
        identity | {"layout": layout, "routing": routing} | row
        for layout in workloads.layouts(part)
        for routing in ROUTINGS
        for row in line_up(settings, ["tuned"], [LOOP])
    ]


def _measure(settings: Settings, block: Block, records: list[Record]) -> list[Record]:
    dtype = getattr(torch, records[0]["dtype"])
    maker = workloads.Workloads(block, dtype, settings.device, settings.seed)
    contest = Contest(settings, keep_outputs=False)
    for case, rivals in itertools.groupby(
        records, itemgetter("part", "tokens", "layout", "routing")
    ):
        _enter(contest, list(rivals), maker.make(*case))
    contest.time_with_host()
    return records


def _enter(contest: Contest, records: list[Record], workload: workloads.Workload) -> None:
    for record in records:
        name = record["backend"]
        with failing_alone(record):
            if name != LOOP and (missing := lacking(name, workloads.operators(record["part"]))):
                record.update(missing)
                continue
            backend = workloads.looping() if name == LOOP else ops.get_backend(name)
            contest.enter(record, workload.on(backend), workload.checker)
