"""Three operators of Liger Kernel, as a yardstick: Triton kernels that we did not write."""

import itertools

import torch
from liger_kernel.ops import LigerRMSNormFunction, LigerSiLUMulFunction, LigerSoftmaxFunction
from torch import Tensor

LABEL = "Liger"
TIMED_ONLY = True


def rms_norm(input: Tensor, weight: Tensor | None = None, eps: float | None = None) -> Tensor:
    _require_rows(input)
    eps = torch.finfo(torch.float32).eps if eps is None else eps
    # Gemma's casting rounds once, as the other backends do. In place it would spoil the gradient.
    offset, casting, in_place = 0.0, "gemma", False
    return LigerRMSNormFunction.apply(input, weight, eps, offset, casting, in_place)


def softmax(input: Tensor, dim: int = -1) -> Tensor:
    _require_rows(input)
    if dim % input.ndim != input.ndim - 1:
        raise NotImplementedError("Liger's softmax is over the last dimension")
    return LigerSoftmaxFunction.apply(input)


def swiglu(a: Tensor, b: Tensor) -> Tensor:
    _require_rows(a)
    if a.shape != b.shape:
        raise NotImplementedError("Liger's SwiGLU does not broadcast")
    if not (torch.is_grad_enabled() and (a.requires_grad or b.requires_grad)):
        return LigerSiLUMulFunction.apply(b, a)
    # Its backward writes the gradients over its inputs, so it is right only once.
    output, backwards = LigerSiLUMulFunction.apply(b.clone(), a.clone()), itertools.count()

    def refuse_a_second(gradient: Tensor) -> None:
        if next(backwards):
            raise NotImplementedError("Liger's SwiGLU backward overwrites what a second one needs")

    output.register_hook(refuse_a_second)
    return output


def _require_rows(input: Tensor) -> None:
    if not (input.ndim and input.numel()):
        raise NotImplementedError("Liger takes neither a scalar nor an empty tensor")
