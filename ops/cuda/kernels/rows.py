"""The host's side of `rows.cuh`."""

from typing import NamedTuple

from torch import Tensor

from ops.cuda.runtime import Kernel, cdiv, vector_width


class RowTile(NamedTuple):
    width: int
    threads: int
    steps: int
    rows: int

    def __str__(self) -> str:
        return f"RowTile<{', '.join(map(str, self))}>"

    @property
    def block(self) -> tuple[int, int]:
        return self.threads, self.rows

    def grid(self, input: Tensor) -> int:
        return cdiv(input.shape[:-1].numel(), self.rows)


def row_tile(*tensors: Tensor | None, BLOCK_N: int, HELD: int, THREADS: int) -> RowTile:
    """A thread holds `HELD` of `BLOCK_N` columns, and rows make a block up to `THREADS`."""
    threads = min(cdiv(BLOCK_N, HELD), 1024)
    held = BLOCK_N // threads
    width = min(vector_width(*tensors), held)
    return RowTile(width, threads, held // width, cdiv(THREADS, threads))


def launch_rows(kernel: Kernel, *arguments: Tensor | float | None, **config: int) -> None:
    """The first argument has the rows. So may any other tensor of its width."""
    input, *others = (argument for argument in arguments if isinstance(argument, Tensor))
    tile = row_tile(input, *(one for one in others if one.shape[-1] == input.shape[-1]), **config)
    kernel[input.dtype, input.ndim, tile](tile.grid(input), tile.block)(*arguments)
