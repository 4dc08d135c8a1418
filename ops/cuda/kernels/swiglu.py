from torch import Tensor

from ops.cuda import spaces
from ops.cuda.runtime import Kernel, cdiv, vector_width
from ops.toolkit import autotune

TAKES = ("activation",)

swiglu = Kernel(__file__, "swiglu")


@autotune(spaces.ELEMENTWISE)
def launch(
    a: Tensor, b: Tensor, output: Tensor, activation: str = "silu", *, THREADS: int, STEPS: int
) -> None:
    n, width = output.numel(), vector_width(a, b, output)
    kernel = swiglu[a.dtype, output.ndim, activation == "gelu_tanh", width, THREADS, STEPS]
    kernel(cdiv(n, THREADS * STEPS * width), THREADS)(a, b, output, n)
