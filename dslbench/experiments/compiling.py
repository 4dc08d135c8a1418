"""The `compile` experiment: the registers, spills and shared memory of each operator's kernels.

On a GPU they are those of the tuned configuration. Without one, the kernels are compiled for sm_90
with the H100's shipped winner, or else with the first candidate. The sizes are the paper's.
"""

import functools
import re
import subprocess
import tempfile
from collections.abc import Callable
from typing import Any

import torch
import triton

import ops
from dslbench import backends
from dslbench.cases import Case, all_cases, case_named
from dslbench.checking import backward_call
from dslbench.contest import failing_alone
from dslbench.experiments import COMPILE, Job, labelled, lacking, unsupported
from dslbench.memory import least_bytes
from dslbench.results import FORWARD, PAPER, Record
from dslbench.settings import Settings
from ops.shared import tuning
from ops.shared.machine import internals

LEAVES_TRACES = False


def plan(settings: Settings) -> list[Job]:
    return [
        Job(
            case.name,
            _entries(case, settings),
            functools.partial(_measure, settings),
            least_bytes=0 if settings.interpreted else least_bytes(case, case.full, case.dtype),
        )
        for direction in settings.directions
        for case in all_cases(PAPER, direction).values()
        if case.operator in settings.operators and not case.candidates
    ]


def _entries(case: Case, settings: Settings) -> list[Record]:
    identity = {"experiment": COMPILE, "operator": case.name, "dtype": settings.dtype or case.dtype}
    return [
        identity | labelled(name) | {"variant": tier}
        for name in backends.compared(settings.backends)
        if name != ops.BASELINE and not backends.is_function(name, case.operator)
        for tier in backends.tiers(name)
    ]


def _measure(settings: Settings, records: list[Record]) -> list[Record]:
    case, dtype = case_named(records[0]["operator"]), getattr(torch, records[0]["dtype"])
    arguments = case.inputs(case.full, dtype, settings.device, settings.seed)
    kernels_of = _compiled if settings.interpreted else _launched
    for record in records:
        with failing_alone(record):
            if missing := lacking(record["backend"], [case.operator]):
                record.update(missing)
                continue
            function = ops.get_backend(record["backend"], record["variant"]).operators[
                case.operator
            ]
            kernels = kernels_of(functools.partial(_call, case, function, arguments))
            record.update(_describe_all(kernels))
    return records


def _call(case: Case, function: Callable[..., Any], arguments: tuple) -> Callable[[], object]:
    if case.direction == FORWARD:
        return functools.partial(function, *arguments, **case.options)
    return backward_call(function, arguments, case.options, case.constant)


def _launched(prepare: Callable[[], Callable[[], object]]) -> list[Any]:
    call = prepare()
    call()  # It may tune.
    with internals.launched_kernels() as kernels:
        call()
    return kernels


def _compiled(prepare: Callable[[], Callable[[], object]]) -> list[Any]:
    with tuning.forced(lambda tuner, arguments: tuner.expected(arguments, "H100")):
        with internals.compile_only():
            call = prepare()
        with internals.compile_only() as kernels:
            call()
    return kernels


def _describe_all(kernels: list[Any]) -> Record:
    if None in kernels:
        raise RuntimeError("a kernel does not compile")
    if not kernels:
        return unsupported("it launches no Triton kernel, and only those are read")
    distinct = {kernel.hash: kernel for kernel in kernels}.values()
    return {
        "status": "ok",
        "target": f"sm_{kernels[0].metadata.target.arch}",
        "compiled": list(map(_describe, distinct)),
    }


def _describe(kernel: Any) -> Record:
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
        usage = dict(re.findall(r"(\w+):(\d+)", subprocess.check_output(command, text=True)))
    return {
        "name": kernel.name,
        "warps": kernel.metadata.num_warps,
        "registers": int(usage["REG"]),
        "spill_bytes": int(usage["STACK"]) + int(usage["LOCAL"]),
        "shared_bytes": kernel.metadata.shared,
    }
