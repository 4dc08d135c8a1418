"""PyTorch's transforms that cannot see into a kernel, and would drop its work or crash on it."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ops.shared.machine import internals

_ADVICE = "use the torch backend there"


def refuse_transformed(operator: str, values: Iterable[object]) -> None:
    transforming = internals.transforming()
    for value in values:
        if not isinstance(value, Tensor) or (internals.is_ordinary(value) and not transforming):
            continue
        if what := _transform_of(value):
            raise NotImplementedError(f"{operator} cannot take {what}; {_ADVICE}")


def refuse_transformed_gradients(operator: str, grads: Sequence[Tensor | None]) -> None:
    """`is_grads_batched` leaves no other sign than the gradients themselves."""
    if any(grad is not None and internals.is_transformed(grad) for grad in grads):
        raise NotImplementedError(f"{operator} cannot take batched gradients; {_ADVICE}")
    refuse_transformed(operator, grads)


def _transform_of(tensor: Tensor) -> str | None:
    if torch.jit.is_tracing():
        return "part in torch.jit.trace"
    if internals.dispatches_itself(tensor):
        return f"a {type(tensor).__name__}"
    # `grad` and `jvp` also wrap the output that is allocated for an ordinary input.
    if internals.is_transformed(tensor) or internals.is_transformed(tensor.new_empty(0)):
        return "a tensor of vmap, or of another transform of torch.func"
    if forward_ad.unpack_dual(tensor).tangent is not None:
        return "a tangent of forward-mode AD"
    return None
