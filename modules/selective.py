"""An MLP that computes only the neurons that its caller picks."""

from typing import cast

from torch import Tensor, nn

from modules.backends import as_backend
from ops import Backend
from ops.shared.views.layout import as_rows

_ACTIVATIONS = {nn.ReLU: "relu", nn.GELU: "gelu", nn.SiLU: "silu", nn.Identity: None}


class SelectiveMLP(nn.Module):
    """For inference, from `nn.Sequential(nn.Linear, activation, nn.Linear)`.

    It copies the second weight, so that each neuron's part is contiguous, and shares the rest.
    """

    def __init__(self, dense: nn.Sequential, backend: str | Backend = "triton") -> None:
        super().__init__()
        up, self.activation, down = _parts(dense)
        self.backend = as_backend(backend)
        self.up_weight, self.up_bias = up.weight, up.bias
        by_neuron = down.weight.detach().T.contiguous()
        self.down_weight = nn.Parameter(by_neuron, down.weight.requires_grad)
        self.down_bias = down.bias

    def forward(self, x: Tensor, index: Tensor) -> Tensor:
        """The dense MLP with the other neurons zeroed. A neuron listed twice counts twice."""
        hidden = self.backend.gather_matmul_col(
            as_rows(x), self.up_weight, index, self.up_bias, self.activation
        )
        output = self.backend.gather_matmul_row(hidden, self.down_weight, index, self.down_bias)
        return output.view(*x.shape[:-1], output.shape[1])

    def extra_repr(self) -> str:
        neurons, activation = len(self.up_weight), self.activation
        return f"{neurons=}, {activation=}, backend={self.backend.name!r}"


def _parts(dense: nn.Sequential) -> tuple[nn.Linear, str | None, nn.Linear]:
    """Types must match exactly: a subclass may compute something else."""
    kinds = [type(layer) for layer in dense] if type(dense) is nn.Sequential else [type(dense)]
    if len(kinds) != 3 or kinds[::2] != [nn.Linear, nn.Linear]:
        found = ", ".join(kind.__name__ for kind in kinds)
        raise TypeError(f"dense must be nn.Sequential(Linear, activation, Linear), not ({found})")
    up, activation, down = cast(tuple[nn.Linear, nn.Module, nn.Linear], dense)
    if type(activation) not in _ACTIVATIONS or getattr(activation, "approximate", "none") != "none":
        raise ValueError(
            f"dense must have nn.ReLU, the exact nn.GELU, nn.SiLU or nn.Identity, not {activation}"
        )
    if up.out_features != down.in_features:
        raise ValueError(
            f"dense makes {up.out_features} neurons in its first layer, and takes "
            f"{down.in_features} in its second"
        )
    return up, _ACTIVATIONS[type(activation)], down
