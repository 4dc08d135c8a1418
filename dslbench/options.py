"""The options of single experiments. Each field is a flag of `run`, such as `--gather-batch`."""

import argparse
import dataclasses
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from dslbench.errors import UsageError


def count(text: str, least: int = 0) -> int:
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"must be a whole number from {least} up, not {text!r}")
    if int(text) >= 2**63:
        raise argparse.ArgumentTypeError(f"must be below 2**63, not {text}")
    return int(text)


def positive(text: str) -> int:
    return count(text, least=1)


def several(text: str) -> int:
    return count(text, least=2)


def seconds(text: str) -> int:
    return min(positive(text), 2**31 // 1000)  # The longest that `poll` waits.


def assignment(text: str) -> tuple[str, str]:
    name, _, value = map(str.strip, text.partition("="))
    if not (name and value):
        raise argparse.ArgumentTypeError(f"must be written like name=value, not {text!r}")
    return name, value


def length(text: str) -> float:
    """In TeX's points."""
    units = {"pt": 1, "in": 72.27, "cm": 72.27 / 2.54, "mm": 72.27 / 25.4}
    found = re.fullmatch(rf"(\d+\.?\d*) *({'|'.join(units)})", text.strip().lower())
    if not (found and 150 <= (points := float(found[1]) * units[found[2]]) <= 1000):
        raise argparse.ArgumentTypeError(
            f"must be from 150pt to 1000pt, in {', '.join(units)}, such as 3.3in, not {text!r}"
        )
    return points


def shape(text: str) -> tuple[int, ...]:
    sizes = re.split(r"\s*[x,\N{MULTIPLICATION SIGN}]\s*", text.lower().strip("()[] ").rstrip(","))
    try:
        return tuple(map(positive, sizes))
    except argparse.ArgumentTypeError:
        raise argparse.ArgumentTypeError(
            f"must be sizes from 1 up, written like 4x1024x4096, not {text!r}"
        ) from None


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
        raise argparse.ArgumentTypeError(
            f"{text!r} must have from {max(topk, 2)} experts up to its hidden size, not {experts}"
        )
    return Block("x".join(map(str, sizes)), hidden, intermediate, experts, topk)


def _real(allowed: Callable[[float], bool], description: str) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not allowed(float(text)):
            raise argparse.ArgumentTypeError(f"must be {description}, not {text!r}")
        return float(text)

    return number


above_zero = _real(lambda value: 0 < value < math.inf, "above 0")


def _option(default: Any, help: str, quick: Any = None, **argument: Any) -> Any:
    """`quick` is the default at the quick sizes. The rest is for argparse."""
    if default:
        shown = " ".join(map(str, default)) if isinstance(default, tuple) else default
        help = f"{help} (default: {shown})"
    argument = argument or {"type": positive, "metavar": "N"}
    metadata = {"quick": default if quick is None else quick, "argument": argument | {"help": help}}
    return dataclasses.field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Options:
    EXPERIMENT: ClassVar[str]

    @classmethod
    def add_to(cls, parser: argparse.ArgumentParser) -> None:
        group = parser.add_argument_group(f"the {cls.EXPERIMENT} experiment")
        for field in dataclasses.fields(cls):
            flag = f"--{cls.EXPERIMENT}-{field.name.replace('_', '-')}"
            group.add_argument(flag, **field.metadata["argument"])

    @classmethod
    def chosen(cls, given: argparse.Namespace, quick: bool) -> Self:
        values = {}
        for field in dataclasses.fields(cls):
            value = getattr(given, f"{cls.EXPERIMENT}_{field.name}")
            if value is None:
                value = field.metadata["quick"] if quick else field.default
            values[field.name] = tuple(sorted(set(value))) if isinstance(value, list) else value
        return cls(**values)


@dataclass(frozen=True)
class GatherOptions(Options):
    EXPERIMENT = "gather"

    batch: int = _option(16, "rows of the input", quick=4)
    features: int = _option(8192, "width of the input and the output", quick=136)
    neurons: int = _option(32768, "width of the hidden layer", quick=2048)
    step: int = _option(4096, "between counts of active neurons", quick=1024)


@dataclass(frozen=True)
class SweepOptions(Options):
    EXPERIMENT = "sweep"

    shapes: tuple[tuple[int, ...], ...] = _option(
        (),
        "such as 4x1024x4096, for the operators of --ops (default: each one's own grid)",
        type=shape,
        nargs="+",
        metavar="SHAPE",
    )


@dataclass(frozen=True)
class MoeOptions(Options):
    EXPERIMENT = "moe"

    shapes: tuple[Block, ...] = _option(
        tuple(_BLOCKS.values()),
        "of the block: a name, or hidden x intermediate x experts x top-k, such as 1024x512x8x2",
        quick=(block("32x16x3x2"),),
        type=block,
        nargs="+",
        metavar="SHAPE",
    )
    tokens: tuple[int, ...] = _option(
        (128, 1024), "in a call", quick=(6,), type=positive, nargs="+", metavar="N"
    )


@dataclass(frozen=True)
class TrainOptions(Options):
    EXPERIMENT = "train"

    text: str | None = _option(None, "a UTF-8 file (default: Tiny Shakespeare)", metavar="FILE")
    tokenizer: str | None = _option(
        None, "a Hugging Face id or a local folder (default: GPT-2's)", metavar="NAME"
    )
    vocab_size: int = _option(50257, "raised to the tokenizer's, if that is larger", quick=1)
    d_model: tuple[int, ...] = _option(
        (512, 1024, 2048), "a model for each", quick=(64,), type=positive, nargs="+", metavar="N"
    )
    layers: int = _option(6, "blocks of the GPT", quick=2)
    heads: int = _option(8, "attention heads", quick=2)
    expansion: int = _option(4, "the feed-forward's width over d_model")
    dropout: float = _option(
        0.1, "probability", type=_real(lambda p: 0 <= p < 1, "from 0 to below 1"), metavar="P"
    )
    steps: int = _option(500, "of AdamW", quick=8)
    warmup_steps: int = _option(5, "the first steps, not timed", quick=1, type=count, metavar="N")
    learning_rate: float = _option(5e-4, "constant", type=above_zero, metavar="RATE")
    batch: int = _option(8, "sequences in a step", quick=2)
    context: int = _option(256, "tokens in a sequence", quick=32)
    validation_batches: int = _option(4, "in each validation", quick=1)
    chunk_size: int = _option(64, "rows in a chunk", quick=8)
    active_share: float = _option(
        0.1,
        "of a layer's chunks, at least one",
        type=_real(lambda share: 0 < share <= 1, "above 0, and at most 1"),
        metavar="SHARE",
    )
    sparse_layers: str = _option(
        "down",
        "the feed-forward's down projection, or every linear layer of the blocks",
        choices=("down", "all"),
    )
    sparse_dx: bool = _option(
        False, "pass gradients back through the active chunks only", action="store_true"
    )

    def __post_init__(self) -> None:
        for width in self.d_model:
            if width % self.heads:
                raise UsageError(f"--train-heads {self.heads} must divide --train-d-model {width}")
        if self.warmup_steps >= self.steps:
            raise UsageError(
                f"--train-steps {self.steps} leaves no step to time after "
                f"--train-warmup-steps {self.warmup_steps}"
            )
