"""The loop over experts in a wider dtype, with no wide copy of all weights or of their gradient."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from dslbench.measure.accuracy import InPieces, Reference, reference_dtype
from dslbench.results.names import LOOP
from ops import Backend
from ops.torch import functional, grouped

On = Callable[[Backend], Callable[..., Tensor]]


def looping(product: grouped.Product = grouped.loop) -> Backend:
    """PyTorch with one product for each expert."""
    functions: dict[str, Callable[..., Tensor]] = {
        "linear": F.linear,
        "softmax": functional.softmax,
        "grouped_gemm": functools.partial(functional.grouped_gemm, product=product),
        "swiglu": functional.swiglu,
    }
    return Backend(LOOP, "Loop", "plain", functions)


def widely(on: On, wanted: Sequence[int], args: Sequence[Any]) -> list[Reference]:
    """The output, and the gradients at the places `wanted`. The last argument then starts those."""
    wide = reference_dtype(args[0].dtype)
    products: dict[int, tuple[Sequence[Tensor], Tensor]] = {}

    def product(rows: Tensor, weight: Tensor, group_sizes: Tensor) -> Tensor:
        groups = rows.split(group_sizes.tolist())
        pairs = zip(groups, weight, strict=True)
        output = torch.cat([F.linear(group, matrix.to(wide)) for group, matrix in pairs])
        products[id(weight)] = [group.detach() for group in groups], output
        return output

    def upcast(value: Any) -> Any:
        matrix = isinstance(value, Tensor) and value.is_floating_point() and value.ndim == 2
        return value.detach().to(wide).requires_grad_(bool(wanted)) if matrix else value

    inputs = list(map(upcast, args))
    if not wanted:
        return [on(looping(product))(*inputs)]
    output = on(looping(product))(*inputs[:-1])
    leaves = [inputs[place] for place in wanted]
    ends = [products[id(leaf)][1] if id(leaf) in products else leaf for leaf in leaves]
    gradients = zip(leaves, torch.autograd.grad(output, ends, inputs[-1]), strict=True)
    return [
        output.detach(),
        *(_of_weight(x, products[id(x)][0], g) if id(x) in products else g for x, g in gradients),
    ]


def _of_weight(weight: Tensor, groups: Sequence[Tensor], grad_output: Tensor) -> InPieces:
    grads = grad_output.detach().split([len(group) for group in groups])
    return InPieces(weight.shape, weight.device, lambda expert: grads[expert].T @ groups[expert])
