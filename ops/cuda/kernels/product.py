"""What the host must know of product.cuh."""

import math
from typing import NamedTuple

from torch import Tensor

from ops.cuda.runtime import cdiv, vector_width
from ops.toolkit import column_major


class Layout(NamedTuple):
    along_terms: bool
    wide: bool

    def __str__(self) -> str:
        return f"Layout<{self.along_terms:d}, {self.wide:d}>"


def layout(operand: Tensor, lines: int = 0, terms: int = 0) -> Layout:
    """Of (..., lines, terms). Where either is looked up, give the length of its adjacent runs."""
    along_terms = not column_major(operand)
    view, run = (operand, terms) if along_terms else (operand.mT, lines)
    return Layout(along_terms, math.gcd(vector_width(view), run) * view.itemsize == 16)


class Tiling(NamedTuple):
    itemsize: int
    left: Layout
    right: Layout
    precision: str
    BLOCK_M: int
    BLOCK_N: int
    BLOCK_K: int
    WARPS_M: int
    WARPS_N: int
    STAGES: int

    def __str__(self) -> str:
        numbers = ", ".join(map(str, self[4:]))
        return f"Tiling<{numbers}, {self.precision == 'tf32':d}, {self.left}, {self.right}>"

    def tiles(self, m: int, n: int) -> int:
        return cdiv(m, self.BLOCK_M) * cdiv(n, self.BLOCK_N)

    @property
    def threads(self) -> int:
        return 32 * self.WARPS_M * self.WARPS_N

    @property
    def shared(self) -> int:
        stage = self._slab(self.left, self.BLOCK_M) + self._slab(self.right, self.BLOCK_N)
        return max(self.STAGES * stage, 4 * self.BLOCK_M * (self.BLOCK_N + 8))

    def _slab(self, layout: Layout, lines: int) -> int:
        padding = 4 * lines if layout.along_terms else 8 * self.BLOCK_K
        return (lines * self.BLOCK_K + padding * (self.itemsize == 4)) * self.itemsize
