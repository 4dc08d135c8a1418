"""Few blocks walk down the rows, a load ahead, and add the weight's gradient up in registers."""

from typing import Any

from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.rms_norm_backward import differentiate
from ops.cuda.runtime import Kernel, vector_width
from ops.toolkit import autotune, multiprocessors

rms_norm_backward = Kernel(__file__, "rms_norm_backward")


def accepts(*arguments: Any) -> bool:
    """Two rows of three tensors must fit the registers, which takes packed elements."""
    input = arguments[0]
    is_packed = vector_width(*arguments[:5]) * input.itemsize == 16
    return is_packed and input.shape[-1] * input.itemsize <= spaces.WIDEST_BAND_BYTES


@autotune(spaces.BANDS)
def launch(input: Tensor, *rest: Any, RESIDENT: int, **config: int) -> None:
    blocks = RESIDENT * multiprocessors(input.device)
    differentiate(rms_norm_backward, blocks, input, *rest, **config)
