"""Run an operator so that a wrong kernel cannot pass by luck."""

import contextlib
import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from dslbench.accuracy import CheckError, Error, limits_for, measure_error, reference_dtype
from ops.shared.binding import written_arguments
from ops.torch import functional

_ALLOCATORS = {
    torch.empty,
    torch.empty_like,
    torch.empty_strided,
    Tensor.new_empty,
    Tensor.new_empty_strided,
}


class Checker:
    """Holds implementations of one call against PyTorch on upcast inputs.

    `operator` is the name of one, or the PyTorch function itself.
    """

    def __init__(
        self,
        operator: str | Callable[..., Tensor],
        args: Sequence[Any],
        kwargs: Mapping[str, Any] | None = None,
        stacked_roundings: bool = False,
    ) -> None:
        self.args, self._kwargs = args, kwargs or {}
        self._dtype = args[0].dtype
        self._written = written_arguments(operator) if isinstance(operator, str) else ()
        pytorch = getattr(functional, operator) if isinstance(operator, str) else operator
        wide_args = [self._upcast(value) for value in args]
        wide_kwargs = {name: self._upcast(value) for name, value in self._kwargs.items()}
        # The fused attention kernels have faults of their own, such as NaN for a negative scale.
        with sdpa_kernel(SDPBackend.MATH):
            self.reference = pytorch(*wide_args, **wide_kwargs)
        self._expected = self._results(self.reference, wide_args)
        self.limits = limits_for(self._dtype)
        if stacked_roundings:
            narrow_args, narrow_kwargs = self.fresh_arguments()
            narrow = pytorch(*narrow_args, **narrow_kwargs)
            self.limits = limits_for(self._dtype, self._error(narrow, narrow_args))

    def given(self, args: Sequence[Any]) -> "Checker":
        """The same check, of a function that takes the arguments in another form."""
        twin = copy.copy(self)
        twin.args = args
        return twin

    def fresh_arguments(self) -> tuple[Sequence[Any], Mapping[str, Any]]:
        """Copies with the same strides, which a wrong kernel is free to spoil."""
        return copy.deepcopy((self.args, self._kwargs))

    def run(self, function: Callable[..., Any], compiled: bool = False) -> tuple[Any, Error]:
        """Return the output and its error, or raise `CheckError`."""
        args, kwargs = self.fresh_arguments()
        if compiled:
            # Watching its allocations would compile it anew. Instead spoil the blocks that the
            # allocator hands out next. The spare arguments stay alive, or theirs might be those.
            spare = self.fresh_arguments()
            _spoil(function, *spare)
        with contextlib.nullcontext() if compiled else _Poison():
            output = function(*args, **kwargs)

        originals = (*enumerate(self.args), *self._kwargs.items())
        for (name, before), after in zip(originals, (*args, *kwargs.values()), strict=True):
            must_stay = isinstance(before, Tensor) and name not in self._written
            if must_stay and not torch.equal(_bytes(before), _bytes(after)):
                raise CheckError(f"argument {name} was overwritten")
        for tensor in tensors_of(output):
            if tensor.dtype != self._dtype:
                raise CheckError(f"output is {tensor.dtype}, not {self._dtype}")
        error = self._error(output, args)
        error.require(self.limits)
        return output, error

    def _results(self, output: Any, args: Sequence[Any]) -> list[Tensor]:
        return [*tensors_of(output), *(args[place] for place in self._written)]

    def _error(self, output: Any, args: Sequence[Any]) -> Error:
        """The worst of each kind, over the outputs and the arguments that the operator writes."""
        results = self._results(output, args)
        if len(results) != len(self._expected):
            raise CheckError(f"there are {len(results)} results, not {len(self._expected)}")
        errors = list(map(measure_error, results, self._expected))
        worst = max(errors, key=lambda error: error.max)
        return Error(worst.max, max(error.rms for error in errors), worst.worst)

    def _upcast(self, value: Any) -> Any:
        if isinstance(value, Tensor) and value.is_floating_point():
            return value.to(reference_dtype(self._dtype))
        return value


def tensors_of(output: Tensor | tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return output if isinstance(output, tuple) else (output,)


def _spoil(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
    for tensor in tensors_of(function(*args, **kwargs)):
        tensor.fill_(torch.nan)


class _Poison(TorchFunctionMode):
    """Fills new tensors with NaN, so that an element which no kernel writes shows."""

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any | None = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in _ALLOCATORS and result.is_floating_point():
            result.fill_(torch.nan)
        return result


def _bytes(tensor: Tensor) -> Tensor:
    """The whole storage, so that a write between a sliced tensor's elements shows too."""
    return tensor.new_empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
