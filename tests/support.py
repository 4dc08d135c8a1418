import os
import subprocess
import sys
from pathlib import Path

import torch

import ops
from dslbench.measure.checker import Checker, GradientChecker
from ops.shared import spaces
from ops.shared.machine import internals

ROOT = Path(__file__).parents[1]
DEVICE = "cpu" if internals.interpreting() else "cuda"
DTYPES = [torch.float16, torch.bfloat16, torch.float32]
COMPLETE_DSLS = ["ninetoothed", "triton"]
DSLS = [name for name in ("helion", *COMPLETE_DSLS) if name in ops.installed_backends()]
CUDA = [name for name in ops.installed_backends() if name == "cuda"]
# They have no interpreter, and their tables and tuned paths are their own.
GPU_ONLY = [name for name in ("cuda", "gluon", "tilelang") if name in ops.installed_backends()]
# What holds for every kernel is tested on these, and what only Triton's compiler shows on `DSLS`.
LANGUAGES = [*GPU_ONLY, *DSLS]
BACKENDS = [*LANGUAGES, ops.BASELINE]
ATTENTION = "scaled_dot_product_attention"
CACHE_WRITE = "rotary_cache_write"
ROTARY = "rotary_position_embedding"
WHOLE_ROW_SPACES = spaces.WHOLE_ROWS, spaces.WHOLE_POWERS, spaces.BANDS
CONSTANT = {ROTARY: (1, 2), ATTENTION: (3,)}

_MOST_BACKWARDS = {
    *("add_backward", "addmm_backward", "fused_add_rms_norm_backward", "grouped_gemm_backward"),
    *("poly_norm_backward", "rms_norm_backward", f"{ROTARY}_backward", f"{ATTENTION}_backward"),
    *("silu_backward", "softmax_backward", "swiglu_backward"),
}
# Tests that need one of these skip, and any other gap fails. `test_lacks.py` keeps it true.
LACKING = {
    "cuda": {
        *("grouped_gemm", "grouped_gemm_backward", f"{ROTARY}_backward", f"{ATTENTION}_backward"),
        *("max_pool2d", "silu_backward", "softmax_backward", "swiglu_backward"),
    },
    "gluon": {
        *("cache_attention", "fused_add_rms_norm", CACHE_WRITE, "swiglu"),
        *("gather_matmul_col", "gather_matmul_row", "grouped_gemm", "max_pool2d", "poly_norm"),
        *("chunk_sparse_linear", "sparse_bwd_dbias", "sparse_bwd_dw", "sparse_bwd_dx"),
        *_MOST_BACKWARDS,
    },
    "helion": {*("grouped_gemm", "grouped_gemm_backward"), f"tuned {CACHE_WRITE}"},
    "tilelang": {"grouped_gemm", "max_pool2d", "poly_norm", *_MOST_BACKWARDS},
    "triton": {f"tuned {CACHE_WRITE}"},
}


def lacks(name, need):
    """Whether a DSL lacks an operator, a backward or a tuned path that another DSL has."""
    return need in LACKING.get(name, ())


def dsl_of(file):
    """The DSL of a launched kernel, by its source file."""
    if file.is_relative_to(ROOT / "ops"):
        return file.relative_to(ROOT / "ops").parts[0]
    if "from helion.runtime import" in file.read_text():
        return "helion"
    return "ninetoothed" if file.is_relative_to(Path.home() / ".ninetoothed") else None


def random(*shape, dtype=torch.float16):
    return torch.randn(shape, device=DEVICE).to(dtype)


def integers(values, dtype=torch.int64):
    return torch.tensor(values, dtype=dtype, device=DEVICE)


def check(backend, operator, *args, **kwargs):
    """Hold one call against the reference, on poisoned memory, and return its output."""
    stacked = operator.endswith("attention") and args[0].dtype == torch.bfloat16
    return Checker(operator, args, kwargs, stacked).run(getattr(backend, operator)).output


def check_gradients(backend, operator, *args, grad_outputs=None, **kwargs):
    """The same for the backward. It returns the outputs, and then the gradients."""
    stacked = operator == ATTENTION and args[0].dtype == torch.bfloat16
    checker = GradientChecker(
        operator, args, kwargs, stacked, CONSTANT.get(operator, ()), grad_outputs
    )
    return checker.run(getattr(backend, operator))[0]


def small_blocks(tuner, arguments):
    """Several tiles and ragged edges even on small tensors. A block that spans a row stays so."""
    # Their threads are written for their tiles.
    if tuner.launch.__module__.startswith(tuple(f"ops.{name}." for name in GPU_ONLY)):
        return tuner.candidates(arguments)[0]
    config = tuner.candidates(arguments)[0] | {"num_warps": 4, "num_stages": 2}
    for dim, size in tuner.space.sizes(*arguments).items():
        spans_a_row = dim in "DEG" or (dim == "N" and tuner.space in WHOLE_ROW_SPACES)
        if f"BLOCK_{dim}" in config and not spans_a_row:
            config[f"BLOCK_{dim}"] = 32 if dim == "N" else 16
            if size > 100:  # Or the interpreter would take hundreds of steps.
                config[f"BLOCK_{dim}"] = max(64, 1 << (size.bit_length() - 3))
    if tuner.space is spaces.WAVES:  # Some shapes with a strip, and some without.
        config["STRIP"] = 16 * (arguments[0].shape[-2] % 4 > 0)
    if tuner.space is spaces.THIN:
        config["SPLIT_K"] = 4
    if tuner.space.sizes in (spaces.ATTENTION.sizes, spaces.CUT_ATTENTION.sizes):
        config["BLOCK_N"] = 32
    if tuner.space in (spaces.GRAD_QUERY, spaces.GRAD_KEYS):
        config |= (
            {"BLOCK_M": 16, "BLOCK_N": 32}
            if arguments[0].shape[2] < 64
            else {"BLOCK_M": 32, "BLOCK_N": 64}
        )
    if tuner.space is spaces.BANDS:
        config |= {"BLOCK_M": min(config["BLOCK_M"], 4), "STEPS": 4}
    if "BLOCK_E" in config and "STEPS" in config:
        config["STEPS"] = 2
    return config


def python(*arguments, cwd=ROOT, start=subprocess.run, **environment):
    """Run a fresh Python, which decides for itself whether to interpret."""
    inherited = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return start(
        [sys.executable, *map(str, arguments)], cwd=cwd, env=inherited | environment, **pipes
    )


def dslbench(*arguments, cwd, path=ROOT, prelude="", **how):
    """The command, from this checkout and with `path` searched too."""
    program = f"{prelude}\nimport sys; from dslbench.cli import main; sys.exit(main())"
    paths = filter(None, (str(ROOT), str(path), os.environ.get("PYTHONPATH")))
    environment = {"PYTHONPATH": os.pathsep.join(paths), "HF_HUB_OFFLINE": "1"}
    return python("-P", "-c", program, *arguments, cwd=cwd, **environment, **how)


class Operators(internals.AfterEachOperator):
    """Collects PyTorch's operators, each with its result."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def seen(self, operator, args, result):
        self.calls.append((operator, result))
        return result
