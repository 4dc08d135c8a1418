"""The block and the three kernels of its first product, each as a call that can be checked."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from dslbench.experiments.moe import FUSED, LAYOUTS, PARTS, SKEWED, Block
from dslbench.experiments.moe.routing import choose_experts, steer
from dslbench.measure.checker import Checker, GradientChecker
from dslbench.results.names import BACKWARD, FORWARD, LOOP
from modules import experts
from ops import Backend
from ops.torch import functional, grouped

PRODUCT, DX, DW, BLOCK_FORWARD, BLOCK_BACKWARD = PARTS
_BLOCK_PARTS = BLOCK_FORWARD, BLOCK_BACKWARD


class Workload(NamedTuple):
    on: Callable[[Backend], Callable[..., Tensor]]
    checker: Checker


def direction(part: str) -> str:
    return FORWARD if part in (PRODUCT, BLOCK_FORWARD) else BACKWARD


def layouts(part: str) -> tuple[str, ...]:
    return (FUSED,) if part in _BLOCK_PARTS else LAYOUTS


def operators(part: str) -> tuple[str, ...]:
    return experts.OPERATORS if part in _BLOCK_PARTS else ("grouped_gemm",)


@functools.cache
def looping() -> Backend:
    """PyTorch with one product for each expert. It is the reference too."""
    loop = functools.partial(functional.grouped_gemm, product=grouped.loop)
    functions: dict[str, Callable[..., Tensor]] = {
        "linear": torch.nn.functional.linear,
        "softmax": functional.softmax,
        "grouped_gemm": loop,
        "swiglu": functional.swiglu,
    }
    return Backend(LOOP, "Loop", "plain", functions)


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
        if part in _BLOCK_PARTS:  # A router sends a token to an expert only once.
            return self._whole(part, self._choose(tokens, min(crowded, tokens)))
        return self._product(part, self._choose(tokens, crowded), layout == FUSED)

    def _product(self, part: str, chosen: Tensor, fused: bool) -> Workload:
        group_sizes, order = experts.sort_rows(chosen, self._block.experts)
        x = self._random(len(chosen) if fused else chosen.numel(), self._block.hidden)
        args = x, self._gate_up, group_sizes, order if fused else None
        flags = {"topk": self._block.topk, "permute_x": fused, "permute_y": fused}
        reference = looping().grouped_gemm
        if part == PRODUCT:
            checker = Checker(reference, args, flags)
        else:
            summed = fused and part == DX  # A token's gradient adds up its rounded rows.
            checker = GradientChecker(reference, args, flags, summed, [1 if part == DX else 0])
        return Workload(lambda backend: backend.grouped_gemm, checker)

    def _whole(self, part: str, chosen: Tensor) -> Workload:
        def on(backend: Backend) -> Callable[..., Tensor]:
            return functools.partial(_block, backend, self._block)

        x = self._random(len(chosen), self._block.hidden)
        args = x, steer(x, chosen, self._block.experts), self._gate_up, self._down
        kind = Checker if part == BLOCK_FORWARD else GradientChecker
        return Workload(on, kind(on(looping()), args, stacked_roundings=True))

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
