"""`moe`: a mixture-of-experts block and its kernels, by layout and by routing."""

import argparse
from dataclasses import dataclass

from pydantic import Field

from dslbench.errors import require_known
from dslbench.experiments import Experiment
from dslbench.options.group import Options, option
from dslbench.options.values import shape
from dslbench.results.records import ONCE_PASSED, Contender, Rounds

PARTS = ("forward", "dx", "dw", "block_forward", "block_backward")
SORTED, FUSED = LAYOUTS = ("sorted", "fused")
EVEN, SKEWED = ROUTINGS = ("even", "skewed")


@dataclass(frozen=True, order=True)
class Block:
    """A mixture-of-experts block."""

    name: str
    hidden: int
    intermediate: int
    experts: int
    topk: int
    router: str = "softmax"
    renormalize: bool = True
    weight_before: bool = False

    def __str__(self) -> str:
        return self.name


_BLOCKS = {
    "qwen3": Block("qwen3", 2048, 768, 128, 8),
    "llama4": Block("llama4", 5120, 8192, 16, 1, "sigmoid", renormalize=False, weight_before=True),
}


def block(text: str) -> Block:
    if text.lower() in _BLOCKS:
        return _BLOCKS[text.lower()]
    try:
        hidden, intermediate, experts, topk = sizes = shape(text)
    except (argparse.ArgumentTypeError, ValueError):
        raise argparse.ArgumentTypeError(
            f"must be {', '.join(_BLOCKS)}, or hidden x intermediate x experts x top-k, written "
            f"like 1024x512x8x2, not {text!r}"
        ) from None
    if not max(topk, 2) <= experts <= hidden:
        allowed = f"from {max(topk, 2)} experts up to its hidden size"
        raise argparse.ArgumentTypeError(f"{text!r} must have {allowed}, not {experts}")
    return Block("x".join(map(str, sizes)), hidden, intermediate, experts, topk)


@dataclass(frozen=True)
class MoeOptions(Options):
    shapes: tuple[Block, ...] = option(
        tuple(_BLOCKS.values()),
        "of the block: a name, or hidden x intermediate x experts x top-k, such as 1024x512x8x2",
        quick=(block("32x16x3x2"),),
        type=block,
        metavar="SHAPE",
    )
    tokens: tuple[int, ...] = option((128, 1024), "in a call", quick=(6,))
    parts: tuple[str, ...] = option(PARTS, "of the block", sort=False, metavar="PART")

    def __post_init__(self) -> None:
        require_known("part", self.parts, PARTS)


class MoeRecord(Contender):
    KEY = ("task", "shape", "dtype", "tokens", "part", "layout", "routing")

    experiment: str = "moe"
    task: str
    shape: list[int] = Field(min_length=4, max_length=4)
    tokens: int
    part: str
    layout: str
    routing: str
    samples: Rounds = Field(default=[])
    """Empty if its call waits for the GPU."""
    elapsed_samples: Rounds = ONCE_PASSED


EXPERIMENT = Experiment(MoeRecord, MoeOptions, place=7, seconds_per_record=0.3)
