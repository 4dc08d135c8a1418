import ninetoothed.language as ntl

from ops.ninetoothed.kernels.swiglu import arrangement, logit
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def application(a, b, grad_output, grad_a, grad_b, activation):
    x = a
    gate = ntl.cast(b, ntl.float32)
    logits = logit(gate, activation)
    sigmoid = ntl.sigmoid(logits)
    grad = grad_output * sigmoid
    grad_a = grad * gate
    slope = 1 if activation == "silu" else 1.5957691216 * (1 + 3 * 0.044715 * gate * gate)
    grad_b = grad * x * (1 + gate * (1 - sigmoid) * slope)


@autotune(spaces.ELEMENTWISE)
def launch(a, b, grad_output, grad_a, grad_b, activation="silu", **config: int) -> None:
    run(arrangement, application, a, b, grad_output, grad_a, grad_b, activation, **config)
