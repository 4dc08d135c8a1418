"""`input + other`, broadcasting. `other` may be a number."""

import torch
from torch import Tensor

from ops.shared import Launch
from ops.shared.contract.arguments import check_broadcasts, check_tensor
from ops.shared.views.layout import elementwise


def check(input: Tensor, other: Tensor | float) -> None:
    check_tensor("input", input)
    if not isinstance(other, (int, float)):
        check_tensor("other", other, like=input)
        check_broadcasts("other", other, input)


def forward(launch: Launch, input: Tensor, other: Tensor | float) -> Tensor:
    if not isinstance(other, Tensor):
        other = input.new_full((), other, dtype=torch.float32)
    return elementwise(launch, input, other)[0]
