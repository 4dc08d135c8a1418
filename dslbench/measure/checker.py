"""Run an operator so that a wrong kernel cannot pass by luck."""

import contextlib
import copy
import functools
import math
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from dslbench.measure import devices
from dslbench.measure.accuracy import (
    CheckError,
    Error,
    Reference,
    limits_for,
    reference_dtype,
    worst_error,
)
from dslbench.measure.observer import Observer
from dslbench.measure.snapshots import same_bits, snapshot
from dslbench.measure.workspace import Workspace
from ops.shared.binding.catalog import written_names
from ops.shared.binding.parts import MissingGradientError
from ops.shared.machine.internals import compile_backwards_like_eager
from ops.shared.views.layout import overlaps_itself
from ops.torch import functional

Function = Callable[..., Any]
Widely = Callable[[Sequence[Any]], list[Reference]]

OUTLIVES = "its work outlives the call, on another stream or thread, and so would escape the timer"
# Far from the seeds of inputs, or a gradient would be a copy of one.
_GRADIENT_SEED = 0x9E3779B9


class Verdict(NamedTuple):
    output: Any
    error: Error
    pytorch_ops: list[str]


class Checker:
    """Holds implementations of one call against PyTorch on upcast inputs.

    `operator` is the name of one, or the PyTorch function itself. `others` are other values for
    the floating-point arguments, which repeated calls get in turn with `args`. By default the
    first argument has its rows in another order. `widely` takes the arguments and gives the
    expected results, where upcasting all of them at once would take too much memory.
    """

    def __init__(
        self,
        operator: str | Function,
        args: Sequence[Any],
        kwargs: Mapping[str, Any] | None = None,
        stacked_roundings: bool = False,
        others: Sequence[Any] = (),
        widely: Widely | None = None,
    ) -> None:
        self.args, self.kwargs, self.dtype = args, kwargs or {}, dtype_of(args)
        self.written = [*written_names(operator).values()] if isinstance(operator, str) else []
        self._pytorch, self._others, self._widely = _pytorch(operator), others, widely
        self.expected = self._wide_results(args)
        self.reference = self.expected[: len(self.expected) - len(self.written)]
        self.limits = limits_for(self.dtype)
        self._output_dtypes = [self.dtype] * len(self.reference)
        self._snapshots: list[list[Tensor]] = []
        self.pytorch_is_finite = True
        if stacked_roundings or callable(operator):
            room = self.workspace()
            narrow = self.bind(self._pytorch, room)()
            if callable(operator):  # It may give indices, or float32.
                self._output_dtypes = [tensor.dtype for tensor in tensors_of(narrow)]
            if stacked_roundings:
                own = worst_error(self.results(narrow, room), self.expected)
                self.limits, self.pytorch_is_finite = (
                    limits_for(self.dtype, own),
                    own.max < math.inf,
                )

    def bind(self, function: Function, room: Workspace) -> Callable[[], Any]:
        """The call that is checked and timed."""
        return functools.partial(function, *room.args, **room.kwargs)

    def given(self, args: Sequence[Any]) -> "Checker":
        """The same check, of a function that takes the arguments in another form."""
        twin = copy.copy(self)
        twin.args = args
        return twin

    def workspace(self) -> Workspace:
        return Workspace(self.args, self.kwargs)

    def run(self, function: Function, compiled: bool = False) -> Verdict:
        """Raise `CheckError` unless the call is right."""
        room, observer, threads = self.workspace(), Observer(), set(threading.enumerate())
        if compiled:
            # Watching its allocations would compile it anew. Instead spoil the blocks that the
            # allocator hands out next. The spare arguments stay alive, or theirs might be those.
            spare = self.workspace()
            for tensor in _floating(tensors_of(self.bind(function, spare)())):
                tensor.fill_(torch.nan)
        devices.synchronize(self.expected[0].device.type)
        with contextlib.nullcontext() if compiled else observer:
            call = self.bind(function, room)
            observer.arithmetic.clear()  # A backward is timed without its forward pass.
            output = call()
        results = self.results(output, room)
        on_return = list(map(snapshot, results))
        devices.synchronize(self.expected[0].device.type)
        try:
            room.require_unchanged(self.written)
            observer.require_intact()
            for tensor, dtype in zip(results, self._output_dtypes, strict=False):
                if tensor.dtype != dtype:
                    raise CheckError(f"output is {tensor.dtype}, not {dtype}")
            (error := worst_error(results, self.expected)).require(self.limits)
        except CheckError:
            _let_threads_finish(threads)
            raise
        finally:
            if not all(map(same_bits, on_return, map(snapshot, results))):
                raise CheckError(OUTLIVES)
        return Verdict(output, error, sorted(observer.arithmetic))

    def results(self, output: Any, room: Workspace) -> list[Tensor]:
        """The outputs, and then the arguments that the operator writes."""
        results = [*tensors_of(output), *(room.args[place] for place in self.written)]
        if strays := {one.device for one in results} - {one.device for one in self.expected}:
            raise CheckError(f"output is on {strays.pop()}, not on {self.expected[0].device}")
        return results

    def other_values(self) -> dict[int, Tensor]:
        """By their places. An expanded tensor can take no others."""
        places = [place for place, value in enumerate(self.args) if _can_change(value)]
        pairs = dict(enumerate(zip(self.args, self._others, strict=False)))
        found = {
            place: other
            for place, (own, other) in pairs.items()
            if place in places and getattr(other, "shape", None) == own.shape
        }
        return found or {place: _rolled(self.args[place]) for place in places[:1]}

    def changing_values(self) -> dict[int, Tensor]:
        """Those of `other_values` that may change between two runs of one bound call."""
        return self.other_values()

    def lasting(self, results: list[Tensor]) -> list[Tensor]:
        """The results that one bound call returns again and again."""
        return []

    def expected_snapshots(self) -> list[list[Tensor]]:
        """Of the results for `args`, and for `changing_values`."""
        if not self._snapshots:
            (room := self.workspace()).load(self.changing_values())
            both = self.expected, self._wide_results(room.args)
            self._snapshots += [list(map(snapshot, results)) for results in both]
        return self._snapshots

    def _wide_results(self, args: Sequence[Any]) -> list[Any]:
        if self._widely:
            return self._widely(args)

        def upcast(value: Any) -> Any:
            return value.to(reference_dtype(self.dtype)) if _floating([value]) else value

        room = Workspace((), {})
        room.args = list(map(upcast, args))
        room.kwargs = {name: upcast(value) for name, value in self.kwargs.items()}
        # The fused attention kernels have faults of their own, such as NaN for a negative scale.
        with sdpa_kernel(SDPBackend.MATH):
            output = self.bind(self._pytorch, room)()
        return [*tensors_of(output), *(room.args[place] for place in self.written)]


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
        others: Sequence[Any] = (),
        widely: Widely | None = None,
    ) -> None:
        self._count, self._constant = len(args), constant
        outputs = tensors_of(_pytorch(operator)(*args, **kwargs or {}))
        self._outputs = len(outputs)
        if grad_outputs is None:
            generator = torch.Generator(outputs[0].device).manual_seed(_GRADIENT_SEED)
            blanks = map(torch.empty_like, _floating(outputs))
            grad_outputs = [blank.normal_(generator=generator) for blank in blanks]
        every = *args, *grad_outputs
        super().__init__(operator, every, kwargs, stacked_roundings, others, widely)

    def bind(self, function: Function, room: Workspace) -> Callable[[], Any]:
        inputs, grad_outputs = room.args[: self._count], room.args[self._count :]
        return backward_call(function, inputs, room.kwargs, self._constant, grad_outputs)

    def changing_values(self) -> dict[int, Tensor]:
        """The graph holds on to the forward's inputs. Negation leaves every error as large."""
        places = range(self._count, len(self.args))
        return {place: -self.args[place] for place in places if _can_change(self.args[place])}

    def lasting(self, results: list[Tensor]) -> list[Tensor]:
        return results[: self._outputs]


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
    compile_backwards_like_eager()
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


def tensors_of(output: Any) -> tuple[Tensor, ...]:
    """A subclass could put its work off until it is first read."""
    tensors = tuple(output) if isinstance(output, tuple | list) else (output,)
    if strangers := [one for one in tensors if type(one) not in (Tensor, torch.nn.Parameter)]:
        raise CheckError(f"output is a {type(strangers[0]).__name__}, not a plain tensor")
    return tensors


def dtype_of(args: Sequence[Any]) -> torch.dtype:
    """A call's dtype is that of its first floating-point tensor."""
    if floating := _floating(args):
        return floating[0].dtype
    raise CheckError("no argument is a floating-point tensor")


def _floating(values: Sequence[Any]) -> tuple[Tensor, ...]:
    return tuple(x for x in values if isinstance(x, Tensor) and x.is_floating_point())


def _can_change(value: Any) -> bool:
    return bool(_floating([value])) and not overlaps_itself(value)


def _rolled(tensor: Tensor) -> Tensor:
    """Whole rows move, so that what holds of each row still does."""
    return tensor.roll(1, 0) if tensor.ndim and len(tensor) > 1 else tensor.roll(1)


def _pytorch(operator: str | Function) -> Function:
    return getattr(functional, operator) if isinstance(operator, str) else operator


def _let_threads_finish(earlier: set[threading.Thread]) -> None:
    """So that a result which is only late is not called wrong."""
    time.sleep(0.05)
    for thread in set(threading.enumerate()) - earlier:
        thread.join(1)
