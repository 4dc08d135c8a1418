"""The plain kernels again, as persistent programs that walk the tiles in groups."""

from collections.abc import Callable

from torch import Tensor

from ops.helion.runtime import run
from ops.helion.spaces import WAVES
from ops.helion.tuned.copying import copy
from ops.helion.tuned.descriptors import DESCRIBED
from ops.toolkit import autotune, capability, column_major, empty_aligned, spaces, worth_aligning

PERSISTENT = DESCRIBED | {"pid_type": "persistent_interleaved", "range_flattens": (True, None)}
# Storing by halves frees shared memory for another stage of loads. So does an addend by pointers.
BY_HALVES = PERSISTENT | {"epilogue_subtile": 2}
WITH_ADDEND = BY_HALVES | {"indexing": (*["tensor_descriptor"] * 2, "pointer", "tensor_descriptor")}


def accepts(input: Tensor, output: Tensor) -> bool:
    return input.itemsize == 2 and spaces.is_wide_product(output)


def realigned(matrix: Tensor) -> Tensor:
    """`matrix`, or a copy each of whose rows starts where a wide load can."""
    if column_major(matrix):
        return realigned(matrix.mT).mT
    if matrix.stride(-1) == 1 and matrix.stride(-2) % 8 == matrix.data_ptr() % 16 == 0:
        return matrix
    buffer = empty_aligned(matrix)[..., : matrix.shape[-1]]
    copy(matrix, buffer)
    return buffer


def built_on(kernel: Callable) -> Callable:
    @autotune(WAVES)
    def launch(
        input: Tensor,
        mat2: Tensor,
        output: Tensor,
        addend: Tensor | None,
        beta: float,
        alpha: float,
        GROUP: int,
        DESCRIBE: int,
        **config: int,
    ) -> None:
        call: tuple
        if addend is not None:
            call, options = (kernel, addend, input, mat2, output, beta, alpha), WITH_ADDEND
        elif output.ndim == 2:
            call, options = (kernel, input, mat2, output), BY_HALVES
        else:  # Helion stores the second half in the wrong place behind a batch's index.
            call, options = (kernel, input, mat2, output), PERSISTENT
        described = DESCRIBE and capability(input.device) >= (9, 0)
        run(*call, blocks="MNK", l2_groupings=(GROUP,), **options if described else {}, **config)

    def multiply(
        input: Tensor,
        mat2: Tensor,
        output: Tensor,
        addend: Tensor | None,
        beta: float,
        alpha: float,
    ) -> None:
        if worth_aligning(input, mat2, output):
            input, mat2 = realigned(input), realigned(mat2)
        launch(input, mat2, output, addend, beta, alpha)

    return multiply
