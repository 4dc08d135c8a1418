"""The block and the three kernels of its first product, each as a call that can be checked."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dslbench.experiments.moe import FUSED, LAYOUTS, PARTS, SKEWED, Block
from dslbench.experiments.moe.reference import On, looping, widely
from dslbench.experiments.moe.routing import choose_experts, steer
from dslbench.measure.checker import Checker, Function, GradientChecker, backward_call
from dslbench.results.names import BACKWARD, FORWARD
from modules import experts
from ops import Backend

PRODUCT, DX, DW, BLOCK_FORWARD, BLOCK_BACKWARD = PARTS
BLOCK_PARTS = BLOCK_FORWARD, BLOCK_BACKWARD


class Workload(NamedTuple):
    on: On
    args: Sequence[Any]
    wanted: Sequence[int]
    """The places of the arguments that get a gradient."""
    stacked: bool
    """Whether several roundings stack up."""

    def checker(self) -> Checker:
        narrow, wide = self.on(looping()), functools.partial(widely, self.on, self.wanted)
        if not self.wanted:
            return Checker(narrow, self.args, None, self.stacked, widely=wide)
        return GradientChecker(narrow, self.args, None, self.stacked, self._constant, widely=wide)

    def unchecked_call(self, function: Function) -> Callable[[], object]:
        if not self.wanted:
            return functools.partial(function, *self.args)
        return backward_call(function, self.args, {}, self._constant)

    @property
    def _constant(self) -> list[int]:
        return [place for place in range(len(self.args)) if place not in self.wanted]


def direction(part: str) -> str:
    return FORWARD if part in (PRODUCT, BLOCK_FORWARD) else BACKWARD


def layouts(part: str) -> tuple[str, ...]:
    return (FUSED,) if part in BLOCK_PARTS else LAYOUTS


def operators(part: str) -> tuple[str, ...]:
    return experts.OPERATORS if part in BLOCK_PARTS else ("grouped_gemm",)


class Workloads:
    """Those of one block. They share its weights, which take gigabytes."""

    def __init__(self, block: Block, dtype: torch.dtype, device: str, seed: int) -> None:
        self._block, self._dtype, self._device, self._seed = block, dtype, device, seed
        torch.manual_seed(seed)
        self._gate_up = self._weight(2 * block.intermediate, block.hidden)
        self._down = self._weight(block.hidden, block.intermediate)

    def make(self, part: str, tokens: int, layout: str, routing: str) -> Workload:
        torch.manual_seed(self._seed)
        crowded = tokens * self._block.topk // 2 if routing == SKEWED else 0
        if part in BLOCK_PARTS:  # A router sends a token to an expert only once.
            return self._whole(part, self._choose(tokens, min(crowded, tokens)))
        return self._product(part, self._choose(tokens, crowded), layout == FUSED)

    def _product(self, part: str, chosen: Tensor, fused: bool) -> Workload:
        group_sizes, order = experts.sort_rows(chosen, self._block.experts)
        x = self._random(len(chosen) if fused else chosen.numel(), self._block.hidden)
        args = x, self._gate_up, group_sizes, order if fused else None
        flags = {"topk": self._block.topk, "permute_x": fused, "permute_y": fused}

        def on(backend: Backend) -> Callable[..., Tensor]:
            return functools.partial(backend.grouped_gemm, **flags)

        summed = fused and part == DX  # A token's gradient adds up its rounded rows.
        return Workload(on, args, {PRODUCT: (), DX: (0,), DW: (1,)}[part], summed)

    def _whole(self, part: str, chosen: Tensor) -> Workload:
        def on(backend: Backend) -> Callable[..., Tensor]:
            return functools.partial(_block, backend, self._block)

        x = self._random(len(chosen), self._block.hidden)
        args = x, steer(x, chosen, self._block.experts), self._gate_up, self._down
        return Workload(on, args, range(len(args) * (part == BLOCK_BACKWARD)), stacked=True)

    def _choose(self, tokens: int, crowded: int) -> Tensor:
        return choose_experts(self._block, tokens, crowded).to(self._device)

    def _weight(self, outputs: int, inputs: int) -> Tensor:
        return self._random(self._block.experts, outputs, inputs).mul_(inputs**-0.5)

    def _random(self, *shape: int) -> Tensor:
        return torch.randn(shape, dtype=self._dtype, device=self._device)


def _block(backend: Backend, block: Block, x: Tensor, router: Tensor, *weights: Tensor) -> Tensor:
    """`modules.MoE`, with its parameters as arguments."""
    logits = backend.linear(x, router)
    routing = experts.route(backend, logits, block.topk, block.router, block.renormalize)
    return experts.mix(backend, x, weights[0], weights[1], *routing, block.weight_before)
