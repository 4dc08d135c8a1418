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


def least_bytes(case: Case, shape: Shape, dtype_name: str) -> int:
    """The inputs, their upcast copies, and the largest tensor that the reference makes."""
    dtype = getattr(torch, dtype_name)
    wide = reference_dtype(dtype)
    inputs, made = [], [0]

    def stand_in(*size: int) -> Tensor:
        inputs.append(torch.Size(size).numel() * (dtype.itemsize + wide.itemsize))
        return torch.empty(size, dtype=wide, device="meta")

    def note(operator: Any, result: Any) -> None:
        if isinstance(result, Tensor) and not operator.is_view:
            made.append(result.nbytes)

    # Whatever reads a tensor's values stops here, and what came before it stands.
    with contextlib.suppress(Exception), torch.device("meta"):
        arguments = case.arguments(stand_in, *shape)
        reference = case.reference or getattr(functional, case.operator)
        with sdpa_kernel(SDPBackend.MATH), AfterEachOperator(note):
            reference(*arguments, **case.options)
    return sum(inputs) + max(made)
