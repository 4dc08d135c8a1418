import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.dependent_launch import wait_for_inputs
from ops.tilelang.kernels.elements import blocks, load
from ops.tilelang.kernels.indexing import unravel
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import rows
from ops.toolkit import autotune

TAKES = ("activation",)


@jit(a="n ...", b="n ...", output="n ...")
def swiglu(a: T.Tensor, b: T.Tensor, output: T.Tensor, activation: str, BLOCK_N: int, THREADS: int):
    T.annotate_pass_configs({"tl.enable_fast_math": True})
    with T.Kernel(blocks(output, BLOCK_N), threads=THREADS) as block:
        wait_for_inputs()
        x, y = load(a, block, BLOCK_N), load(b, block, BLOCK_N)
        for i in T.Parallel(BLOCK_N):
            gate = T.float32(y[i])
            # Either is `gate * sigmoid(logit)`, since `1 + tanh(u)` is `2 * sigmoid(2 * u)`.
            slope = 1 if activation == "silu" else 1.5957691216 * (1 + 0.044715 * gate * gate)
            output[unravel(block * BLOCK_N + i, output.shape)] = (
                x[i] * gate * T.sigmoid(slope * gate)
            )


@autotune(rows.ELEMENTWISE)
def launch(a: Tensor, b: Tensor, output: Tensor, activation: str = "silu", **config: int) -> None:
    swiglu(a, b, output, activation, **config)
