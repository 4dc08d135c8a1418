"""A mixture-of-experts layer."""

import torch
from torch import Tensor, nn

from modules.backends import as_backend
from modules.experts import ROUTERS, mix, route
from ops import Backend
from ops.shared.contract.arguments import check_count, check_flag
from ops.shared.views.layout import as_rows


class MoE(nn.Module):
    """Each token goes through `topk` of `experts` gated MLPs, which a linear router picks."""

    def __init__(
        self,
        features: int,
        intermediate: int,
        experts: int,
        topk: int,
        *,
        router: str = "softmax",
        renormalize: bool = False,
        weight_before: bool = False,
        backend: str | Backend = "triton",
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        check_count("features", features)
        check_count("intermediate", intermediate)
        check_count("experts", experts)
        check_count("topk", topk)
        if topk > experts:
            raise ValueError(f"topk must be at most the {experts} experts, not {topk}")
        if router not in ROUTERS:
            raise ValueError(f"unknown router {router!r}; choose from {', '.join(ROUTERS)}")
        check_flag("renormalize", renormalize)
        check_flag("weight_before", weight_before)
        self.topk, self.router = topk, router
        self.renormalize, self.weight_before = renormalize, weight_before
        self.backend = as_backend(backend)

        def parameter(*shape: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(shape, device=device, dtype=dtype))

        self.router_weight = parameter(experts, features)
        self.gate_up_weight = parameter(experts, 2 * intermediate, features)
        self.down_weight = parameter(experts, features, intermediate)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Each matrix as `nn.Linear` would start it."""
        for weight in self.parameters():
            bound = weight.shape[-1] ** -0.5
            nn.init.uniform_(weight, -bound, bound)

    def forward(self, x: Tensor) -> Tensor:
        logits = as_rows(self.backend.linear(x, self.router_weight))
        routing = route(self.backend, logits, self.topk, self.router, self.renormalize)
        weights = self.gate_up_weight, self.down_weight
        return mix(self.backend, as_rows(x), *weights, *routing, self.weight_before).view(x.shape)

    def extra_repr(self) -> str:
        experts, features, intermediate = self.down_weight.shape
        names = "topk", "router", "renormalize", "weight_before"
        options = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
        return f"{features}, {intermediate}, {experts}, {options}, backend={self.backend.name!r}"
