"""`a * silu(b)`, broadcasting. With the `activation` "gelu_tanh" it is GeGLU."""

from torch import Tensor

from ops.shared import Launch
from ops.shared.contract.arguments import check_broadcasts, check_tensor
from ops.shared.views.layout import elementwise

OPTIONS = ("activation",)
ACTIVATIONS = ("silu", "gelu_tanh")


def check(a: Tensor, b: Tensor, *, activation: str = "silu") -> None:
    check_tensor("a", a)
    check_tensor("b", b, like=a)
    check_broadcasts("b", b, a)
    if activation not in ACTIVATIONS:
        raise ValueError(f"activation must be {' or '.join(ACTIVATIONS)}, not {activation!r}")


def forward(launch: Launch, a: Tensor, b: Tensor, *, activation: str = "silu") -> Tensor:
    return elementwise(launch, a, b, scalars=scalars(activation))[0]


def scalars(activation: str) -> tuple[str, ...]:
    """The last arguments of the launch."""
    return () if activation == "silu" else (activation,)
