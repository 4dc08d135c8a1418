"""A row that fits one block is read once, and the weight's gradient adds up in registers."""

import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.rms_norm import gain_of
from ops.ninetoothed.kernels.rms_norm_backward import differentiate
from ops.shared import spaces
from ops.shared.tuning import autotune


def arrangement(
    input, weight, grad_output, addend, grad_input, partials, *scalars, BLOCK_M, BLOCK_N, STEPS
):
    def arrange_band(tensor):
        band = tensor.flatten(end_dim=-1).tile((BLOCK_M, BLOCK_N)).tile((STEPS, 1))
        band.dtype = band.dtype.squeeze(1)
        return band

    input, grad_output, addend, grad_input = (
        arrange_band(tensor) if tensor.ndim else tensor
        for tensor in (input, grad_output, addend, grad_input)
    )
    if weight.ndim:
        weight = weight.unsqueeze(0).tile((1, BLOCK_N)).expand((input.shape[0], -1))
    return input, weight, grad_output, addend, grad_input, partials.tile((1, BLOCK_N)), *scalars


def application(
    input,
    weight,
    grad_output,
    addend,
    grad_input,
    partials,
    eps,
    has_weight,
    has_addend,
    learns,
    unit_offset,
    stages,
):
    n = input.source.shape[-1]
    gain = weight if has_weight else 1
    gain = gain_of(gain, unit_offset)
    shares = ntl.zeros(input.dtype.shape, ntl.float32)
    for step in ntl.range(input.shape[0], num_stages=stages):
        x, grad = input[step].to(ntl.float32), grad_output[step].to(ntl.float32)
        result = addend[step] if has_addend else 0
        # With eps 0, a row past the end would have an infinite scale.
        present = input[step].offsets(0)[:, None] < input.source.shape[0]
        scale = ntl.where(present, ntl.rsqrt(ntl.sum(x * x, 1) / n + eps)[:, None], 0)
        along = scale * scale * ntl.sum(grad * gain * x, 1)[:, None] / n
        shares += grad * x * scale
        grad_input[step] = result + scale * (grad * gain - along * x)
    if learns:
        partials = ntl.sum(shares, 0)[None, :]


def accepts(input: Tensor, *_: object) -> bool:
    return input.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.BANDS)
def launch(*arguments, **config: int) -> None:
    stages, static = config["num_stages"], arguments[0].shape[-1:]
    differentiate(arrangement, application, arguments, stages, static=static, **config)
