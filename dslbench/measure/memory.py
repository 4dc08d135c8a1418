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


def input_bytes(case: Case, shape: Shape, dtype_name: str) -> int:
    return _dry_run(case, shape, dtype_name)[0] * getattr(torch, dtype_name).itemsize


def least_bytes(case: Case, shape: Shape, dtype_name: str) -> int:
    """The inputs, their upcast copies, and the largest tensor that the reference makes."""
    dtype, (elements, largest) = getattr(torch, dtype_name), _dry_run(case, shape, dtype_name)
    return elements * (dtype.itemsize + reference_dtype(dtype).itemsize) + largest


def _dry_run(case: Case, shape: Shape, dtype_name: str) -> tuple[int, int]:
    """The inputs' elements, and the bytes of the reference's largest tensor."""
    wide, inputs, largest = reference_dtype(getattr(torch, dtype_name)), [], _Largest()

    def stand_in(*size: int) -> Tensor:
        inputs.append(torch.Size(size).numel())
        return torch.empty(size, dtype=wide, device="meta")

    # Whatever reads a tensor's values stops here, and what came before it stands.
    with contextlib.suppress(Exception), torch.device("meta"):
        arguments = case.arguments(stand_in, *shape)
        reference = case.reference or getattr(functional, case.operator)
        with sdpa_kernel(SDPBackend.MATH), largest:
            reference(*arguments, **case.options)
    return sum(inputs), largest.bytes
