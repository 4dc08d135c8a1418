"""What Gluon asks of the GPU, and of the tensors that it copies without registers."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

from ops.toolkit import TritonToolchain, capability, column_major


class Gluon(TritonToolchain):
    runs_on_cpu = False


def on_hopper(tensor: Tensor) -> bool:
    """Later GPUs have no warpgroup products either."""
    return capability(tensor.device) == (9, 0)


def needs_hopper(launch: Callable[..., None]) -> Callable[..., None]:
    """It refuses before the tuner searches."""

    def checked(*arguments: Any) -> None:
        if not on_hopper(arguments[0]):
            raise NotImplementedError("needs a Hopper GPU")
        launch(*arguments)

    return checked


def has_wide_rows(tensor: Tensor) -> bool:
    """Whether the compiler sees its rows as whole pieces of 16 bytes, as `async_copy` needs."""
    *strides, last = tensor.stride()
    return last == 1 and all(n % 16 == 0 for n in (tensor.data_ptr(), tensor.shape[-1], *strides))


def describable(tensor: Tensor) -> bool:
    *strides, last = tensor.stride()
    return (
        tensor.itemsize == 2
        and tensor.data_ptr() % 16 == 0
        and max(tensor.shape) < 2**30
        and last == 1
        and all(stride > 0 and stride % 8 == 0 for stride in strides)
    )


def describe(tensor: Tensor, rows: int, cols: int) -> TensorDescriptor:
    """For tiles of its last two dimensions."""
    layout = gl.NVMMASharedLayout(swizzle_byte_width=128, element_bitwidth=16, rank=tensor.ndim)
    return TensorDescriptor.from_tensor(tensor, [1] * (tensor.ndim - 2) + [rows, cols], layout)


def reading(*matrices: Tensor) -> tuple[tuple[bool, ...], tuple[bool, ...]]:
    """Whose tiles lie by columns in shared memory, and whose `async_copy` can bring."""
    views = (matrix.mT if column_major(matrix) else matrix for matrix in matrices)
    return tuple(map(column_major, matrices)), tuple(map(has_wide_rows, views))
