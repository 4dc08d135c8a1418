"""`w[0] * n(x ** 3) + w[1] * n(x ** 2) + w[2] * n(x) + bias`, where `n` is a bare `rms_norm`."""

from torch import Tensor

from ops.shared import Launch
from ops.shared.contract.arguments import check_number, check_shape, check_tensor
from ops.shared.operators import rms_norm
from ops.shared.views.layout import coalesce

DEFAULT_EPS = 1e-6


def check(input: Tensor, weight: Tensor, bias: Tensor, eps: float = DEFAULT_EPS) -> None:
    rms_norm.check(input)
    for name, parameter, size in (("weight", weight, 3), ("bias", bias, 1)):
        check_tensor(name, parameter, like=input)
        check_shape(name, parameter, [size])
    check_number("eps", eps)


def forward(
    launch: Launch, input: Tensor, weight: Tensor, bias: Tensor, eps: float = DEFAULT_EPS
) -> Tensor:
    output = input.new_empty(input.shape)
    if output.numel():
        rows, results = coalesce(input, output, keep=1)
        launch(rows, weight, bias, results, float(eps))
    return output
