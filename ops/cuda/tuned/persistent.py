"""The host's side of persistent.cuh, and its dense product."""

from typing import Any, NamedTuple

from torch import Tensor

from ops.cuda import spaces
from ops.cuda.runtime import Kernel, TensorMap, cdiv, vector_width
from ops.cuda.tuned.copying import describable
from ops.toolkit import autotune, capability, column_major, multiprocessors, worth_aligning

PANEL = 64
SPARE_BYTES = 3072
"""Of shared memory, for the barriers and what a kernel keeps behind them."""

persistent = Kernel(__file__, "persistent")


class Schedule(NamedTuple):
    left_transposed: bool
    right_transposed: bool
    BLOCK_M: int
    BLOCK_N: int
    CLUSTER: int
    STAGES: int
    ONCE: int

    def __str__(self) -> str:
        return f"Schedule<{', '.join(str(int(value)) for value in (*self[2:], *self[:2]))}>"

    def launch(self, output: Tensor, *sizes: int) -> dict[str, Any]:
        """For a (batch, m, n): no more blocks than it takes to end in as many waves."""
        batch, m, n = sizes
        tiles = batch * cdiv(m, self.BLOCK_M * self.CLUSTER) * cdiv(n, self.BLOCK_N)
        waves = cdiv(tiles, multiprocessors(output.device) // self.CLUSTER)
        rows = self.STAGES * (self.BLOCK_M + self.BLOCK_N) + 2 * self.BLOCK_M
        return {
            "grid": cdiv(tiles, waves) * self.CLUSTER,
            "block": 128 * (1 + self.BLOCK_M // PANEL),
            "shared": rows * PANEL * output.itemsize + SPARE_BYTES,
            "cluster": self.CLUSTER,
        }


def suits(*tensors: Tensor) -> bool:
    """16-bit, on Hopper, and with coordinates that 32 bits hold."""
    small = all(max(tensor.shape) < 2**30 for tensor in tensors)
    return small and tensors[0].itemsize == 2 and capability(tensors[0].device) == (9, 0)


def stored(matrix: Tensor) -> Tensor:
    """A batch of matrices, whose rows run as memory does."""
    batch = matrix if matrix.ndim == 3 else matrix[None]
    return batch.mT if column_major(batch) else batch


def panels(matrix: Tensor, rows: int = PANEL) -> TensorMap:
    return TensorMap(stored(matrix), (1, rows, PANEL), swizzle=128)


@autotune(spaces.PERSISTENT)
def launch(
    input: Tensor,
    mat2: Tensor,
    output: Tensor,
    addend: Tensor | None,
    beta: float,
    alpha: float,
    **config: int,
) -> None:
    tile = Schedule(column_major(input), not column_major(mat2), **config)
    output = output if output.ndim == 3 else output[None]
    mapped = output.shape[2] % 8 == 0 and TensorMap.describes(output)
    width = 0 if addend is None else min(vector_width(addend), 2)
    maps = panels(input), panels(mat2), panels(output, 16) if mapped else None
    start = persistent[input.dtype, tile, width, mapped](**tile.launch(output, *output.shape))
    start(*maps, output, addend, input.shape[-1], beta, alpha)


def accepts(input: Tensor, mat2: Tensor, output: Tensor) -> bool:
    wide = output.shape[-1] >= PANEL
    in_place = all(TensorMap.describes(stored(matrix)) for matrix in (input, mat2))
    return wide and suits(input, mat2) and (in_place or worth_aligning(input, mat2, output))


def multiply(
    input: Tensor, mat2: Tensor, output: Tensor, addend: Tensor | None, beta: float, alpha: float
) -> None:
    copies = describable(stored(input), stored(mat2))
    pairs = zip(copies, (input, mat2), strict=True)
    left, right = (copy.mT if column_major(matrix) else copy for copy, matrix in pairs)
    launch(left, right, output, addend, beta, alpha)
