"""How kernels meet autograd. The formulas are in `gradients`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from ops.shared.binding.parts import REFUSAL, Part
from ops.shared.contract.transforms import refuse_transformed_gradients
from ops.shared.machine.hardware import on_its_device

_ADVICE = "use the torch backend for that gradient"


class Differentiable:
    """An operator's forward part, which autograd records where a gradient is wanted.

    With no `formula`, the result stays in the graph, so that `backward` raises and loses nothing.
    """

    def __init__(
        self,
        name: str,
        signature: inspect.Signature,
        formula: ModuleType | None,
        parts: Mapping[str, Part],
    ) -> None:
        self.name, self.formula = name, formula
        self.defaults = {name: one.default for name, one in signature.parameters.items()}
        self.forward, self.parts = parts[name], SimpleNamespace(**parts)
        self.outputs: Sequence[str] = getattr(formula, "OUTPUTS", ["output"])
        self.kept = inspect.getfullargspec(formula.backward).kwonlyargs if formula else []

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if torch.is_grad_enabled() and any(map(_requires_grad, (*args, *kwargs.values()))):
            given = self.defaults | dict(zip(self.defaults, args, strict=False)) | kwargs
            return _Operator.apply(self, *given.values())
        return self.forward(*args, **kwargs)

    def gradients(
        self, wanted: Mapping[str, torch.Size], grads: Sequence[Tensor | None], kept: dict[str, Any]
    ) -> dict[str, Tensor | None]:
        grad, found = next(grad for grad in grads if grad is not None), {}
        if self.formula:
            found = on_its_device(self.formula.backward, grad)(self.parts, wanted, *grads, **kept)
        for name in wanted.keys() - found.keys():
            message = f"{self.name} has no backward kernel for {name}; {_ADVICE}"
            found[name] = getattr(self.parts, REFUSAL)(message, grad.new_empty(wanted[name]), grad)
        return found


class _Operator(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, operator: Differentiable, *values: Any) -> Any:
        arguments = dict(zip(operator.defaults, values, strict=True))
        result = operator.forward(**arguments)
        outputs = result if isinstance(result, tuple) else [result]
        known = arguments | dict(zip(operator.outputs, outputs, strict=False))
        ctx.operator = operator
        ctx.shapes = {name: getattr(value, "shape", None) for name, value in arguments.items()}
        ctx.saved_names = [name for name in operator.kept if isinstance(known[name], Tensor)]
        ctx.constants = {name: known[name] for name in operator.kept if name not in ctx.saved_names}
        ctx.save_for_backward(*(known[name] for name in ctx.saved_names))
        ctx.set_materialize_grads(False)
        return result

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        if all(grad is None for grad in grads):
            return (None,) * len(ctx.needs_input_grad)
        refuse_transformed_gradients(ctx.operator.name, grads)
        needs = zip(ctx.shapes.items(), ctx.needs_input_grad[1:], strict=True)
        wanted = {name: shape for (name, shape), needed in needs if needed}
        saved = dict(zip(ctx.saved_names, ctx.saved_tensors, strict=True))

        def compute() -> tuple[Tensor | None, ...]:
            found = ctx.operator.gradients(wanted, grads, saved | ctx.constants)
            return None, *(found[name] if name in wanted else None for name in ctx.shapes)

        if torch.is_grad_enabled():  # Under `create_graph`.
            return _Gradients.apply(ctx.operator.name, compute, *grads, *saved.values())
        return compute()


class _Gradients(torch.autograd.Function):
    """`once_differentiable` overlooks the saved tensors, and would drop their terms in silence."""

    @staticmethod
    def forward(ctx: Any, name: str, compute: Callable[[], Any], *inputs: Tensor | None) -> Any:
        ctx.operator = name
        return compute()

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        raise NotImplementedError(f"{ctx.operator} has no second derivative; {_ADVICE}")


def _requires_grad(value: object) -> bool:
    return getattr(value, "requires_grad", False)
