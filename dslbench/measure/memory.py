"""The least memory that a case's check holds, found without allocating any."""

import contextlib
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from dslbench.cases.case import Case, Shape
from dslbench.measure.accuracy import reference_dtype
from ops.shared.machine.internals import AfterEachOperator
from ops.torch import functional


class _Largest(AfterEachOperator):
    bytes = 0

    def seen(self, operator: Any, args: tuple[Any, ...], result: Any) -> Any:
        if isinstance(result, Tensor) and not operator.is_view:
            self.bytes = max(self.bytes, result.nbytes)
        return result


def least_bytes(case: Case, shape: Shape, dtype_name: str) -> int:
    """The inputs, their upcast copies, and the largest tensor that the reference makes."""
    dtype = getattr(torch, dtype_name)
    wide = reference_dtype(dtype)
    inputs, largest = [], _Largest()

    def stand_in(*size: int) -> Tensor:
        inputs.append(torch.Size(size).numel() * (dtype.itemsize + wide.itemsize))
        return torch.empty(size, dtype=wide, device="meta")

    # Whatever reads a tensor's values stops here, and what came before it stands.
    with contextlib.suppress(Exception), torch.device("meta"):
        arguments = case.arguments(stand_in, *shape)
        reference = case.reference or getattr(functional, case.operator)
        with sdpa_kernel(SDPBackend.MATH), largest:
            reference(*arguments, **case.options)
    return sum(inputs) + largest.bytes
