"""Run an operator so that a wrong kernel cannot pass by luck."""

import contextlib
import copy
import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, cast

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from dslbench.cases.case import Case, Shape
from dslbench.measure.accuracy import CheckError, Error, limits_for, measure_error, reference_dtype
from dslbench.results.names import FORWARD
from ops.shared.binding.catalog import written_names
from ops.shared.binding.parts import MissingGradientError
from ops.shared.machine.internals import AfterEachOperator, keep_compiled_graphs
from ops.torch import functional

_ALLOCATORS = ("empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided")
# Far from the seeds of inputs, or a gradient would be a copy of one.
_GRADIENT_SEED = 0x9E3779B9


Function = Callable[..., Any]


class Checker:
    """Holds implementations of one call against PyTorch on upcast inputs.

    `operator` is the name of one, or the PyTorch function itself.
    """

    def __init__(
        self,
        operator: str | Function,
        args: Sequence[Any],
        kwargs: Mapping[str, Any] | None = None,
        stacked_roundings: bool = False,
    ) -> None:
        self.args, self._kwargs = args, kwargs or {}
        self.dtype = dtype_of(args)
        self._written = [*written_names(operator).values()] if isinstance(operator, str) else []
        pytorch = _pytorch(operator)
        wide_args = [self._upcast(value) for value in args]
        wide_kwargs = {name: self._upcast(value) for name, value in self._kwargs.items()}
        # The fused attention kernels have faults of their own, such as NaN for a negative scale.
        with sdpa_kernel(SDPBackend.MATH):
            self.reference = self.bind(pytorch, wide_args, wide_kwargs)()
        self._expected = self._results(self.reference, wide_args)
        self.limits = limits_for(self.dtype)
        self._output_dtypes = [self.dtype] * len(tensors_of(self.reference))
        if stacked_roundings or callable(operator):
            narrow_args, narrow_kwargs = self.fresh_arguments()
            narrow = self.bind(pytorch, narrow_args, narrow_kwargs)()
            if callable(operator):  # It may give indices, or float32.
                self._output_dtypes = [tensor.dtype for tensor in tensors_of(narrow)]
            if stacked_roundings:
                self.limits = limits_for(self.dtype, self._error(narrow, narrow_args))

    def bind(self, function: Function, args: Sequence, kwargs: Mapping) -> Callable[[], Any]:
        """The call that is checked and timed."""
        return functools.partial(function, *args, **kwargs)

    def given(self, args: Sequence[Any]) -> "Checker":
        """The same check, of a function that takes the arguments in another form."""
        twin = copy.copy(self)
        twin.args = args
        return twin

    def fresh_arguments(self) -> tuple[Sequence[Any], Mapping[str, Any]]:
        """Copies with the same strides, which a wrong kernel is free to spoil."""
        return copy.deepcopy((self.args, self._kwargs))

    def run(self, function: Function, compiled: bool = False) -> tuple[Any, Error]:
        """Return the output and its error, or raise `CheckError`."""
        args, kwargs = self.fresh_arguments()
        if compiled:
            # Watching its allocations would compile it anew. Instead spoil the blocks that the
            # allocator hands out next. The spare arguments stay alive, or theirs might be those.
            spare = self.fresh_arguments()
            _spoil(self.bind(function, *spare))
        with contextlib.nullcontext() if compiled else AfterEachOperator(_poison):
            output = self.bind(function, args, kwargs)()

        originals = (*enumerate(self.args), *self._kwargs.items())
        for (name, before), after in zip(originals, (*args, *kwargs.values()), strict=True):
            must_stay = isinstance(before, Tensor) and name not in self._written
            if must_stay and not torch.equal(_bytes(before), _bytes(after)):
                raise CheckError(f"argument {name} was overwritten")
        for tensor, dtype in zip(tensors_of(output), self._output_dtypes, strict=False):
            if tensor.dtype != dtype:
                raise CheckError(f"output is {tensor.dtype}, not {dtype}")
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
            return value.to(reference_dtype(self.dtype))
        return value


class GradientChecker(Checker):
    """The same for an operator's outputs and gradients. A gradient for each output joins `args`.

    Each floating-point tensor among the arguments gets a gradient, unless its place is `constant`.
    """

    def __init__(
        self,
        operator: str | Function,
        args: Sequence[Any],
        kwargs: Mapping[str, Any] | None = None,
        stacked_roundings: bool = False,
        constant: Collection[int] = (),
        grad_outputs: Sequence[Tensor] | None = None,
    ) -> None:
        self._count, self._constant = len(args), constant
        if grad_outputs is None:
            outputs = tensors_of(_pytorch(operator)(*args, **kwargs or {}))
            generator = torch.Generator(outputs[0].device).manual_seed(_GRADIENT_SEED)
            blanks = map(torch.empty_like, _floating(outputs))
            grad_outputs = [blank.normal_(generator=generator) for blank in blanks]
        super().__init__(operator, (*args, *grad_outputs), kwargs, stacked_roundings)

    def bind(self, function: Function, args: Sequence, kwargs: Mapping) -> Callable[[], Any]:
        inputs, grad_outputs = args[: self._count], args[self._count :]
        return backward_call(function, inputs, kwargs, self._constant, grad_outputs)


def checker_for(
    case: Case, shape: Shape, dtype: torch.dtype, device: str, seed: int = 0
) -> Checker:
    inputs, stacked = case.inputs(shape, dtype, device, seed), dtype in case.stacked_roundings
    operator = case.reference or case.operator
    if case.direction == FORWARD:
        return Checker(operator, inputs, case.options, stacked)
    return GradientChecker(operator, inputs, case.options, stacked, case.constant)


def backward_call(
    function: Function,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    constant: Collection[int],
    grad_outputs: Sequence[Tensor] | None = None,
) -> Callable[[], tuple[Tensor, ...]]:
    """Run the forward pass. The call is the backward alone, on a graph that it retains.

    It returns the outputs, and then the gradients. By default the outputs are their own gradients.
    """
    inputs, leaves = list(args), []
    for place, value in enumerate(args):
        if _floating([value]) and place not in constant:
            inputs[place] = value.detach().requires_grad_()
            leaves.append(inputs[place])
    keep_compiled_graphs()
    outputs = tensors_of(function(*inputs, **kwargs))
    results = tuple(output.detach() for output in outputs)
    outputs = _floating(outputs)
    if not any(output.requires_grad for output in outputs):
        raise MissingGradientError("its result is not connected to autograd")
    incoming = _floating(results) if grad_outputs is None else grad_outputs

    def backward() -> tuple[Tensor, ...]:
        # In this thread, whose context holds the tuner's log.
        with torch.autograd.set_multithreading_enabled(False):
            return results + torch.autograd.grad(outputs, leaves, incoming, retain_graph=True)

    return backward


def tensors_of(output: Tensor | Sequence[Tensor]) -> tuple[Tensor, ...]:
    tensors = tuple(output) if isinstance(output, (tuple, list)) else (output,)
    if strangers := [value for value in tensors if not isinstance(value, Tensor)]:
        raise CheckError(f"output is a {type(strangers[0]).__name__}, not a tensor")
    return cast(tuple[Tensor, ...], tensors)


def dtype_of(args: Sequence[Any]) -> torch.dtype:
    """A call's dtype is that of its first floating-point tensor."""
    if floating := _floating(args):
        return floating[0].dtype
    raise CheckError("no argument is a floating-point tensor")


def _floating(values: Sequence[Any]) -> tuple[Tensor, ...]:
    return tuple(x for x in values if isinstance(x, Tensor) and x.is_floating_point())


def _pytorch(operator: str | Function) -> Callable[..., Any]:
    return getattr(functional, operator) if isinstance(operator, str) else operator


def _spoil(call: Callable[[], Any]) -> None:
    for tensor in _floating(tensors_of(call())):
        tensor.fill_(torch.nan)


def _poison(operator: Any, result: Any) -> None:
    """Fill a new tensor with NaN, so that an element which no kernel writes shows."""
    if operator.overloadpacket.__name__ in _ALLOCATORS and result.is_floating_point():
        result.fill_(torch.nan)


def _bytes(tensor: Tensor) -> Tensor:
    """The whole storage, so that a write between a sliced tensor's elements shows too."""
    return tensor.new_empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
