from torch import Tensor

from ops.cuda import spaces
from ops.cuda.runtime import Kernel, cdiv, vector_width
from ops.toolkit import autotune

silu = Kernel(__file__, "silu")


@autotune(spaces.ELEMENTWISE)
def launch(input: Tensor, output: Tensor, THREADS: int, STEPS: int) -> None:
    n, width = output.numel(), vector_width(input, output)
    kernel = silu[input.dtype, output.ndim, width, THREADS, STEPS]
    kernel(cdiv(n, THREADS * STEPS * width), THREADS)(input, output, n)
