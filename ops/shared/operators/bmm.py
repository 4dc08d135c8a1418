"""The products of (B, M, K) and (B, K, N), one for each of the batch."""

from torch import Tensor

from ops.shared.contract import autocast
from ops.shared.contract.arguments import check_shape, check_tensor
from ops.shared.operators import mm

AUTOCAST = autocast.lower


def check(input: Tensor, mat2: Tensor) -> None:
    check_tensor("input", input, ndim=[3])
    check_tensor("mat2", mat2, ndim=[3], like=input)
    check_shape("mat2", mat2, (input.shape[0], input.shape[2], mat2.shape[2]))


forward = mm.forward
