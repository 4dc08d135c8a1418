"""`a * silu(b)`, broadcasting."""

from torch import Tensor

from ops.shared import Launch
from ops.shared.contract.arguments import check_broadcasts, check_tensor
from ops.shared.views.layout import elementwise


def check(a: Tensor, b: Tensor) -> None:
    check_tensor("a", a)
    check_tensor("b", b, like=a)
    check_broadcasts("b", b, a)


def forward(launch: Launch, a: Tensor, b: Tensor) -> Tensor:
    return elementwise(launch, a, b)[0]
