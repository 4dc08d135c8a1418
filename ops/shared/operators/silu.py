"""`input * sigmoid(input)`."""

from torch import Tensor

from ops.shared import Launch
from ops.shared.contract.arguments import check_tensor
from ops.shared.views.layout import elementwise


def check(input: Tensor) -> None:
    check_tensor("input", input)


def forward(launch: Launch, input: Tensor) -> Tensor:
    return elementwise(launch, input)[0]
