"""A mend of ptxas, which Triton runs on every kernel.

In 12.8 and 12.9 it takes a constant for zero in a sum of two 16-bit pairs, if only one half of the
result is used. Triton writes such sums for indices that constant sizes keep small.
"""

import re
from typing import Any

from triton.backends.nvidia.compiler import CUDABackend

_PAIRED = re.compile(r"^\s*(add|min|max)\.([su]16)x2\s+(\S+), (\S+), (\S+);", re.MULTILINE)
_BY_HALVES = r"""{
.reg .b32 whole; .reg .b16 a<2>, b<2>;
mov.b32 whole, \4; mov.b32 {a0, a1}, whole;
mov.b32 whole, \5; mov.b32 {b0, b1}, whole;
\1.\2 a0, a0, b0; \1.\2 a1, a1, b1;
mov.b32 \3, {a0, a1};
}"""


def mend_assembler() -> None:
    assemble = CUDABackend.make_cubin

    def assemble_by_halves(self: Any, ptx: str, *rest: Any) -> bytes:
        return assemble(self, _PAIRED.sub(_BY_HALVES, ptx), *rest)

    CUDABackend.make_cubin = assemble_by_halves
