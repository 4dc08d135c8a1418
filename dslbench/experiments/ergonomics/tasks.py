"""The call that shows each change and each mistake, and PyTorch's result of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from dslbench.cases.case import Random, Shape, random_maker
from dslbench.experiments.ergonomics import DTYPE
from ops.torch import functional

ATTENTION = "scaled_dot_product_attention"


@dataclass(frozen=True)
class Task:
    operator: str
    reference: Callable[..., Tensor]
    arguments: Callable[..., tuple[Any, ...]]
    """From a maker of random tensors and the sizes of a shape."""
    quick: Shape
    """No block divides it."""
    full: Shape | None = None
    """On a GPU: where a change is timed, or where a race has its chance."""
    added: int = 0
    """How many of the last arguments only the changed launch takes."""

    @property
    def options(self) -> dict[str, bool]:
        return {"is_causal": True, "enable_gqa": True} if self.operator == ATTENTION else {}

    def inputs(self, shape: Shape, device: str, seed: int) -> tuple[Any, ...]:
        return self.arguments(random_maker(getattr(torch, DTYPE), device, seed), *shape)


def _matrices(random: Random, m: int, k: int, n: int) -> tuple[Tensor, ...]:
    return random(m, k), random(k, n)


def _biased(random: Random, m: int, k: int, n: int) -> tuple[Tensor, ...]:
    """Sums of about 1, where GELU is unlike ReLU."""
    return random(m, k) / math.sqrt(k), random(k, n), random(n)


def _small_after_large(random: Random, m: int, k: int, n: int) -> tuple[Tensor, ...]:
    """A 16-bit sum stops growing after the first term."""
    input, mat2 = (matrix.abs() / 8 for matrix in _matrices(random, m, k, n))
    input[:, 0], mat2[0] = 64, 64
    return input, mat2


def _rows(random: Random, m: int, n: int) -> tuple[Tensor, ...]:
    return (random(m, n),)


def _shifted_rows(random: Random, m: int, n: int) -> tuple[Any, ...]:
    return random(m, n) + random(m, 1), random(n), 1e-5, random(n)


def _heads(random: Random, b: int, h: int, group: int, s: int, d: int) -> tuple[Tensor, ...]:
    return random(b, h * group, s, d), random(b, h, s, d), random(b, h, s, d)


def _sloped(random: Random, b: int, h: int, group: int, s: int, d: int) -> tuple[Tensor, ...]:
    query, key, value = _heads(random, b, h, group, s, d)
    slopes = 2 ** torch.linspace(-1, -8, h * group, device=query.device)
    return query, key, value, slopes.view(h, group)


def _windowed(random: Random, b: int, h: int, group: int, s: int, d: int) -> tuple[Any, ...]:
    return *_heads(random, b, h, group, s, d), s // 4


def _bias_gelu(input: Tensor, mat2: Tensor, bias: Tensor) -> Tensor:
    return F.gelu(torch.addmm(bias, input, mat2))


def _layer_norm(input: Tensor, weight: Tensor, eps: float, bias: Tensor) -> Tensor:
    return F.layer_norm(input, input.shape[-1:], weight, bias, eps)


def _log_softmax(input: Tensor) -> Tensor:
    return input.log_softmax(-1)


def _attention(query: Tensor, key: Tensor, value: Tensor, bias: Any = 0) -> Tensor:
    """Causal, with `bias` added to the scaled scores."""
    key, value = (x.repeat_interleave(query.shape[1] // key.shape[1], 1) for x in (key, value))
    scores = query @ key.mT / math.sqrt(query.shape[-1]) + bias
    return scores.masked_fill_(_distances(query) < 0, -math.inf).softmax(-1).to(value.dtype) @ value


def _alibi(query: Tensor, key: Tensor, value: Tensor, slopes: Tensor) -> Tensor:
    return _attention(query, key, value, -slopes.reshape(-1, 1, 1) * _distances(query))


def _sliding_window(query: Tensor, key: Tensor, value: Tensor, window: int) -> Tensor:
    return _attention(query, key, value, torch.where(_distances(query) < window, 0, -math.inf))


def _distances(query: Tensor) -> Tensor:
    """How far each key lies before each query."""
    positions = torch.arange(query.shape[2], device=query.device)
    return positions[:, None] - positions


# Rows of whole 32 bytes, so that loads are pipelined as they are at the paper sizes.
_PRODUCTS = (131, 304, 144), (4096, 4096, 4096)
_ROWS = (67, 2311), (4096, 4096)
_HEADS = (2, 2, 3, 163, 48), (4, 48, 1, 1024, 64)
_MM = Task("mm", functional.mm, _matrices, _PRODUCTS[0])
_SOFTMAX = Task("softmax", functional.softmax, _rows, _ROWS[0])

TASKS = {
    "bias_gelu": Task("mm", _bias_gelu, _biased, *_PRODUCTS, added=1),
    "layer_norm": Task("rms_norm", _layer_norm, _shifted_rows, *_ROWS, added=1),
    "log_softmax": Task("softmax", _log_softmax, _rows, *_ROWS),
    "alibi": Task(ATTENTION, _alibi, _sloped, *_HEADS, added=1),
    "sliding_window": Task(ATTENTION, _sliding_window, _windowed, *_HEADS, added=1),
    "unmasked_bound": _MM,
    "wrong_padding": _SOFTMAX,
    # For less, a table may give tiles that are cubes, and those match either way.
    "mismatched_tiles": Task("mm", functional.mm, _matrices, (1031, 304, 1040)),
    "narrow_accumulator": Task("mm", functional.mm, _small_after_large, (131, 4096, 144)),
    "odd_tile": _MM,
    "too_much_shared": _MM,
    "swapped_strides": _MM,
    "misspelt_name": _SOFTMAX,
    "missing_barrier": Task("mm", functional.mm, _matrices, *_PRODUCTS),
    "wrong_axis": _SOFTMAX,
    "missing_argument": Task(ATTENTION, _attention, _heads, _HEADS[0]),
}
