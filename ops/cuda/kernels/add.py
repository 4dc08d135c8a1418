from torch import Tensor

from ops.cuda import spaces
from ops.cuda.runtime import Kernel, cdiv, vector_width
from ops.toolkit import autotune

add = Kernel(__file__, "add")


@autotune(spaces.ELEMENTWISE)
def launch(input: Tensor, other: Tensor, output: Tensor, THREADS: int, STEPS: int) -> None:
    n, width = output.numel(), vector_width(input, other, output)
    kernel = add[input.dtype, other.dtype, output.ndim, width, THREADS, STEPS]
    kernel(cdiv(n, THREADS * STEPS * width), THREADS)(input, other, output, n)
