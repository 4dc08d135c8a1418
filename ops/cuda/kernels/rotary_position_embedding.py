from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.rotation import pair_layout
from ops.cuda.runtime import Kernel, cdiv
from ops.toolkit import autotune

rotary_position_embedding = Kernel(__file__, "rotary_position_embedding")


@autotune(spaces.ROTARY)
def launch(
    input: Tensor,
    sin: Tensor,
    cos: Tensor,
    output: Tensor,
    interleaved: bool,
    THREADS: int,
    STEPS: int,
) -> None:
    input, output = (
        tensor.unflatten(-1, (-1, 2)) if interleaved else tensor.unflatten(-1, (2, -1)).mT
        for tensor in (input, output)
    )
    batch, length, heads, pairs = sin.shape
    width, adjacent = pair_layout((input, output), sin, cos)
    threads = batch * length * cdiv(heads, STEPS) * pairs // width
    types = input.dtype, sin.dtype, cos.dtype
    kernel = rotary_position_embedding[*types, width, adjacent, THREADS, STEPS]
    kernel(cdiv(threads, THREADS), THREADS)(input, sin, cos, output)
