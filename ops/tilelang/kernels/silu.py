import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.dependent_launch import wait_for_inputs
from ops.tilelang.kernels.elements import blocks, load
from ops.tilelang.kernels.indexing import unravel
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import rows
from ops.toolkit import autotune


@jit(input="n ...", output="n ...")
def silu(input: T.Tensor, output: T.Tensor, BLOCK_N: int, THREADS: int):
    T.annotate_pass_configs({"tl.enable_fast_math": True})
    with T.Kernel(blocks(output, BLOCK_N), threads=THREADS) as block:
        wait_for_inputs()
        x = load(input, block, BLOCK_N)
        for i in T.Parallel(BLOCK_N):
            output[unravel(block * BLOCK_N + i, output.shape)] = x[i] * T.sigmoid(T.float32(x[i]))


@autotune(rows.ELEMENTWISE)
def launch(input: Tensor, output: Tensor, **config: int) -> None:
    silu(input, output, **config)
