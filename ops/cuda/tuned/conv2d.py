from torch import Tensor

from ops.cuda import spaces
from ops.cuda.runtime import Kernel, TensorMap, Windows, vector_width
from ops.cuda.tuned.copying import describable
from ops.cuda.tuned.persistent import PANEL, Schedule, panels, suits
from ops.toolkit import autotune, fits_int32

conv2d = Kernel(__file__, "conv2d")


def windows(weight: Tensor, stride: tuple, padding: tuple, dilation: tuple) -> Windows:
    reach = [step * (size - 1) for step, size in zip(dilation, weight.shape[2:], strict=True)]
    lower = tuple(-before for before, _ in padding)
    upper = tuple(after - far for (_, after), far in zip(padding, reach, strict=True))
    return Windows(lower, upper, stride)


@autotune(spaces.WINDOWS)
def convolve(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    output: Tensor,
    stride: tuple,
    padding: tuple,
    dilation: tuple,
    dependent: bool,
    **config: int,
) -> None:
    images, filters, *sizes = output.shape
    geometry = zip(weight.shape[2:], stride, padding, dilation, sizes, strict=True)
    axes = [f"Axis<{w}, {s}, {p[0]}, {d}, {size}>" for w, s, p, d, size in geometry]
    result = output.view(images, filters, -1).mT
    pixels, mapped = images * result.shape[1], result.is_contiguous() and filters % 8 == 0
    addend = None if bias is None else bias.expand(pixels, -1)
    width = 0 if bias is None else min(vector_width(bias), 2)
    how = windows(weight, stride, padding, dilation)
    patches = TensorMap(input.permute(0, 2, 3, 1), (1, 1, PANEL, PANEL), 128, how)
    taps = weight.permute(0, 2, 3, 1).view(filters, -1, weight.shape[1])
    rows = panels(result.view(pixels, filters), 16) if mapped else None
    tile = Schedule(False, False, **config)
    kernel = conv2d[input.dtype, *axes, tile, width, mapped]
    start = kernel(**tile.launch(output, 1, pixels, filters), dependent=dependent)
    start(patches, TensorMap(taps, (PANEL, 1, PANEL), 128), addend, rows, result, input.shape[1])


def accepts(
    input: Tensor, weight: Tensor, bias: Tensor | None, output: Tensor, *rest: tuple
) -> bool:
    # A step of fewer channels would be mostly zeros.
    suited = suits(input) and input.shape[1] >= 16 and fits_int32(input, weight, output)
    return suited and windows(weight, *rest[:3]).possible


def launch(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    output: Tensor,
    stride: tuple,
    padding: tuple,
    dilation: tuple,
    _: str,
) -> None:
    views = input.permute(0, 2, 3, 1), weight.permute(0, 2, 3, 1)
    ready = describable(*views, lambda view: view.is_contiguous() and TensorMap.describes(view))
    copied = any(new is not old for new, old in zip(ready, views, strict=True))
    input, weight = (tensor.permute(0, 3, 1, 2) for tensor in ready)
    convolve(input, weight, bias, output, stride, padding, dilation, copied)
