"""The least memory that a case's check holds, found without allocating any."""

import contextlib
import math
from collections.abc import Iterator, Sequence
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
    dtype = getattr(torch, dtype_name)
    return _stand_ins(case, shape, dtype)[1] * dtype.itemsize


def least_bytes(case: Case, shape: Shape, dtype_name: str) -> int:
    """The inputs, their upcast copies, and the largest tensor that the reference makes."""
    wide, largest = reference_dtype(dtype := getattr(torch, dtype_name)), _Largest()
    arguments, elements = _stand_ins(case, shape, wide)
    with _without_values(), sdpa_kernel(SDPBackend.MATH), largest:
        (case.reference or getattr(functional, case.operator))(*arguments, **case.options)
    return elements * (dtype.itemsize + wide.itemsize) + largest.bytes


def _stand_ins(case: Case, shape: Shape, dtype: torch.dtype) -> tuple[Sequence[Any], int]:
    """The call's arguments, and the elements of its random inputs."""
    arguments: Sequence[Any] = ()
    elements = []

    def stand_in(*size: int) -> Tensor:
        elements.append(math.prod(size))
        return torch.empty(size, dtype=dtype, device="meta")

    with _without_values():
        arguments = case.arguments(stand_in, *shape)
    return arguments, sum(elements)


@contextlib.contextmanager
def _without_values() -> Iterator[None]:
    """Whatever reads a tensor's values stops the block, and what came before it stands."""
    with contextlib.suppress(Exception), torch.device("meta"):
        yield
