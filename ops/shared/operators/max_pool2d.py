"""The largest value in each window of (N, C, H, W) or (C, H, W) images. A NaN counts as largest."""

from torch import Tensor

from ops.shared import Launch
from ops.shared.contract.arguments import Pair, as_pair, check_flag, check_tensor


def check(
    input: Tensor,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    ceil_mode: bool = False,
) -> None:
    check_tensor("input", input, ndim=[3, 4])
    check_flag("ceil_mode", ceil_mode)
    if 0 in input.shape[-3:]:
        raise ValueError(f"input must hold channels and pixels, but has shape {tuple(input.shape)}")
    window, steps, borders = _pairs(kernel_size, stride, padding)
    if any(2 * border > size for border, size in zip(borders, window, strict=True)):
        raise ValueError(f"padding must be at most half of kernel_size {window}, not {padding!r}")
    if min(map(_count_windows, input.shape[-2:], window, steps, borders, [ceil_mode] * 2)) < 1:
        raise ValueError(
            f"kernel_size {window} is larger than input of shape {tuple(input.shape)}, once padded"
        )


def forward(
    launch: Launch,
    input: Tensor,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    ceil_mode: bool = False,
) -> Tensor:
    geometry = _pairs(kernel_size, stride, padding)
    output_size = map(_count_windows, input.shape[-2:], *geometry, [ceil_mode] * 2)
    output = input.new_empty(*input.shape[:-2], *output_size)
    if output.numel():
        launch(*((input, output) if input.ndim == 4 else (input[None], output[None])), *geometry)
    return output


def _pairs(kernel_size: Pair, stride: Pair | None, padding: Pair) -> tuple[tuple[int, int], ...]:
    window = as_pair("kernel_size", kernel_size, minimum=1)
    steps = window if stride is None else as_pair("stride", stride, minimum=1)
    return window, steps, as_pair("padding", padding, minimum=0)


def _count_windows(size: int, window: int, stride: int, padding: int, ceil_mode: bool) -> int:
    count = (size + 2 * padding - window + (stride - 1) * ceil_mode) // stride + 1
    return min(count, (size + padding - 1) // stride + 1)  # None starts in the far padding.
