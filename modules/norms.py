"""The norm family as layers."""

import torch
from torch import Tensor, nn

from modules.backends import as_backend
from ops import Backend
from ops.shared.contract.arguments import check_count, check_number


class _Norm(nn.Module):
    def __init__(self, eps: float, backend: str | Backend) -> None:
        super().__init__()
        check_number("eps", eps)
        self.eps = eps
        self.backend = as_backend(backend)

    def extra_repr(self) -> str:
        return f"eps={self.eps}, backend={self.backend.name!r}"


class FusedAddRMSNorm(_Norm):
    """Returns the RMS norm of `input + residual`, and that sum. Its state is `nn.RMSNorm`'s."""

    def __init__(
        self,
        features: int,
        eps: float = 1e-6,
        *,
        backend: str | Backend = "triton",
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(eps, backend)
        check_count("features", features)
        self.weight = nn.Parameter(torch.empty(features, device=device, dtype=dtype))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.ones_(self.weight)

    def forward(self, input: Tensor, residual: Tensor) -> tuple[Tensor, Tensor]:
        return self.backend.fused_add_rms_norm(input, residual, self.weight, self.eps)

    def extra_repr(self) -> str:
        return f"{len(self.weight)}, {super().extra_repr()}"


class PolyNorm(_Norm):
    """An activation: a learned mix of the first three powers, each normalised over a row."""

    def __init__(
        self,
        eps: float = 1e-6,
        *,
        backend: str | Backend = "triton",
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(eps, backend)
        self.weight = nn.Parameter(torch.empty(3, device=device, dtype=dtype))
        self.bias = nn.Parameter(torch.empty(1, device=device, dtype=dtype))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.constant_(self.weight, 1 / 3)
        nn.init.zeros_(self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return self.backend.poly_norm(input, self.weight, self.bias, self.eps)
