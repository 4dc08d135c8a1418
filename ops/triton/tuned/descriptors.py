"""What tensor descriptors, Hopper's bulk copies, ask of the GPU and of a tensor."""

from torch import Tensor

from ops.shared.machine.hardware import capability


def describable(*tensors: Tensor) -> bool:
    return capability(tensors[0].device) >= (9, 0) and all(map(aligned, tensors))


def aligned(tensor: Tensor) -> bool:
    *strides, last = tensor.stride()
    return (
        tensor.itemsize == 2
        and tensor.data_ptr() % 16 == 0
        and max(tensor.shape) < 2**31
        and last == 1
        and all(stride > 0 and stride % 8 == 0 for stride in strides)
    )
