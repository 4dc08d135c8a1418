from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.product import Layout, Tiling, layout
from ops.cuda.runtime import Kernel
from ops.toolkit import autotune, fits_int32

TAKES = ("channels_last",)

conv2d = Kernel(__file__, "conv2d")


@autotune(spaces.CONV2D)
def launch(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    output: Tensor,
    stride: tuple,
    padding: tuple,
    dilation: tuple,
    precision: str,
    **config: int,
) -> None:
    filters, _, *window = weight.shape
    wide = weight.is_contiguous() and layout(weight.view(filters, -1)).wide
    tile = Tiling(input.itemsize, Layout(True, False), Layout(True, wide), precision, **config)
    grid = tile.tiles(output.numel() // filters, filters)
    # Offsets are most of the work. In 32 bits, a place far out in the padding would wrap around.
    narrow = fits_int32(input, weight, output) and max(*padding[0], *padding[1]) < 2**30
    index = "unsigned" if narrow else "uint64_t"
    start = conv2d[input.dtype, index, *window, tile](grid, tile.threads, tile.shared)
    start(input, weight, bias, output, stride, (padding[0][0], padding[1][0]), dilation)
