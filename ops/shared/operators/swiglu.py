"""`a * silu(b)`, broadcasting."""

from torch import Tensor

from ops.shared.arguments import check_broadcasts, check_tensor
from ops.shared.layout import elementwise
from ops.shared.operators import Launch


def check(a: Tensor, b: Tensor) -> None:
    check_tensor("a", a)
    check_tensor("b", b, like=a)
    check_broadcasts("b", b, a)


def forward(launch: Launch, a: Tensor, b: Tensor) -> Tensor:
    return elementwise(launch, a, b)[0]
