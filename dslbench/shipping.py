"""Tune every kernel over the sizes that users meet, and write the winners into its backend.

Run `python -m dslbench.shipping NAME BACKEND...` on a GPU whose name holds NAME.
"""

import argparse
import contextlib
import itertools
import os
from collections.abc import Iterator, Sequence

import torch
from tqdm import tqdm

import ops
from dslbench import backends
from dslbench.cases import Case, all_cases
from dslbench.experiments import lacking
from dslbench.moe import workloads as moe
from dslbench.options import MoeOptions
from dslbench.results import BACKWARD, DIRECTIONS, EVEN, MOE_PARTS, PAPER, SIZES
from dslbench.settings import NORM_FAMILY
from modules.experts import OPERATORS
from ops.shared import tuning
from ops.shared.tuning import shipped
from ops.shared.tuning.cache import Choice

# A bucket also serves those around it, so these go in steps of four.
_WIDTHS = (1024, 4096, 16384)
_ROW_LENGTHS = (64, 128, 512, 1024, 2048, 4096, 8192)
_TOKENS = (2, 32, 100, 496, 2000)


def workloads() -> Iterator[tuple[Case, tuple[int, ...], str]]:
    """Each case with a shape and a tier."""
    for size in SIZES:
        for direction in DIRECTIONS:
            for case in all_cases(size, direction).values():
                yield from ((case, case.full, tier) for tier in ops.TIERS)
    for operator in NORM_FAMILY:
        case = all_cases(PAPER, BACKWARD)[operator]
        yield from ((case, shape, "tuned") for shape in case.sweep)
    cases = all_cases() | all_cases("prefill")
    for operator, shape in (*_model_shapes(), *_gather_shapes()):
        yield cases[operator], shape, "tuned"


def _model_shapes() -> Iterator[tuple[str, tuple[int, ...]]]:
    for tokens in _TOKENS:
        for k in _WIDTHS[: 3 if tokens < 128 else 2]:
            yield from (("mm", (tokens, k, n)) for n in (1024, 2048, 4096, 8192, 32768))
        yield "mm", (tokens, 4096, 131072 if tokens < 128 else 16384)
        yield from (("swiglu", (tokens, n)) for n in _WIDTHS)
    for rows in (2, 128, 4096):
        for n in _ROW_LENGTHS:
            yield "rms_norm", (rows, n)
            if n >= 512:
                yield "fused_add_rms_norm", (1, rows, n)
    for head_size in (64, 128):
        for batch, length in ((2, 1), (2, 40), (2, 2000)):
            yield "rotary_cache_write", (batch, length, 32, 8, head_size)
            yield "cache_attention", (batch, 32, 8, length + 127, head_size, length)


def _gather_shapes() -> Iterator[tuple[str, tuple[int, ...]]]:
    for active in (512, 1024, 2048, 3277, 4096, 16384, 32768):
        yield from ((f"gather_matmul_{side}", (16, 8192, 32768, active)) for side in ("col", "row"))


def tune(name: str, case: Case, shape: tuple[int, ...], tier: str) -> list[Choice]:
    checker = case.checker(shape, getattr(torch, case.dtype), "cuda")
    operator = ops.get_backend(name, tier).operators[case.operator]
    with tuning.recorded() as choices, contextlib.suppress(NotImplementedError):
        checker.bind(operator, checker.args, case.options)()
    return choices


def tune_moe(names: Sequence[str]) -> Iterator[Choice]:
    options = MoeOptions()
    for block in options.shapes:
        maker = moe.Workloads(block, torch.bfloat16, "cuda", seed=0)
        for tokens, part in itertools.product(options.tokens, MOE_PARTS):
            for layout in moe.layouts(part):
                on, checker = maker.make(part, tokens, layout, EVEN)
                with tuning.recorded() as choices:
                    for name in names:
                        checker.bind(on(ops.get_backend(name)), *checker.fresh_arguments())()
                yield from choices


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="such as H100")
    dsls = [name for name in backends.compared(ops.available_backends()) if name != ops.BASELINE]
    parser.add_argument("backends", nargs="+", choices=dsls)
    options = parser.parse_args()
    gpu, dsls = options.name, options.backends
    if not torch.cuda.is_available() or gpu not in torch.cuda.get_device_name():
        parser.error(f"this machine has no GPU whose name holds {gpu!r}")
    os.environ[tuning.RETUNE_VARIABLE] = "1"
    jobs = [
        (name, case, shape, tier)
        for name in dsls
        for case, shape, tier in workloads()
        if case.operator in ops.get_backend(name).operators
    ]
    choices = [choice for job in tqdm(jobs) for choice in tune(*job)]
    with_experts = [name for name in dsls if not lacking(name, OPERATORS)]
    shipped.write(gpu, [*choices, *tune_moe(with_experts)])


if __name__ == "__main__":
    main()
