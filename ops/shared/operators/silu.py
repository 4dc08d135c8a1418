"""`input * sigmoid(input)`."""

from torch import Tensor

from ops.shared.arguments import check_tensor
from ops.shared.layout import elementwise
from ops.shared.operators import Launch


def check(input: Tensor) -> None:
    check_tensor("input", input)


def forward(launch: Launch, input: Tensor) -> Tensor:
    return elementwise(launch, input)[0]
