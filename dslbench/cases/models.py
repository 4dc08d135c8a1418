"""Calls that public models make, in bfloat16 and in the layouts that those models pass."""

import dataclasses
import functools
from typing import Any

import torch
from torch import Tensor

from dslbench.cases import backward, decoding, dense, norms
from dslbench.cases.case import Case, Random
from dslbench.cases.other_sizes import biased_linear, linear, weighted_rows
from dslbench.results.names import BACKWARD, MODELS, PAPER, row_name

_FILES = (backward, decoding, dense, norms)
_USUAL = {case.name: case for file in _FILES for case in file.CASES if case.size == PAPER}
_ATTENTION = "scaled_dot_product_attention"
_1B, _8B, _70B = "Llama 3.2 1B", "Llama 3.1 8B", "Llama 3.1 70B"


def _call(name: str, call: str, *shape: int, **changes: Any) -> Case:
    changes |= {"size": MODELS, "call": call, "full": shape, "dtype": "bfloat16", "core": False}
    return dataclasses.replace(_USUAL[name], **changes)


_linear = functools.partial(_call, "mm", arguments=linear)
_linear_backward = functools.partial(_call, "mm_backward", arguments=linear)
_biased = functools.partial(_call, "addmm", arguments=biased_linear)


def _heads(random: Random, b: int, h: int, kv: int, s: int, d: int) -> tuple[Tensor, ...]:
    return tuple(random(b, s, heads, d).transpose(1, 2) for heads in (h, kv, kv))


def _packed_heads(random: Random, b: int, h: int, kv: int, s: int, d: int) -> tuple[Tensor, ...]:
    """Out of one projection."""
    return random(b, s, h + 2 * kv, d).transpose(1, 2).split([h, kv, kv], 1)


def _attention(call: str, *shape: int, causal: bool = True, **changes: Any) -> Case:
    grouped, passes = shape[1] != shape[2], 2.5 if changes.get("direction") == BACKWARD else 1

    def flops(b: int, h: int, kv: int, s: int, d: int) -> int:
        return round(passes * 2 * b * h * s * (s + 1 if causal else 2 * s) * d)

    def touched(b: int, h: int, kv: int, s: int, d: int) -> int:
        return (2 if passes == 1 else 4) * b * (h + kv) * s * d

    own = {
        "arguments": _heads,
        "axes": "batch heads key_heads sequence dimension",
        "quick": (2, 4, 2 if grouped else 4, 67, shape[-1]),
        "options": {"is_causal": causal, "enable_gqa": grouped},
    }
    name = row_name(_ATTENTION, changes.get("direction", "forward"))
    return _call(name, call, *shape, flops=flops, touched=touched, **own | changes)


def _convolution(call: str, *shape: int, stride: int = 1) -> Case:
    """ResNet-50's, in channels-last, and padded to keep its size."""

    def arguments(random: Random, n: int, c: int, side: int, k: int, r: int) -> tuple[Tensor, ...]:
        return random(n, side, side, c).permute(0, 3, 1, 2), random(k, r, r, c).permute(0, 3, 1, 2)

    return _call(
        "conv2d",
        f"ResNet-50, {call}",
        *shape,
        arguments=arguments,
        flops=lambda n, c, side, k, r: 2 * n * (-(-side // stride)) ** 2 * k * c * r * r,
        quick=(2, min(shape[1], 48), 11, 24, shape[-1]),
        options={"stride": stride, "padding": shape[-1] // 2, "channels_last": True},
    )


def _halves(random: Random, m: int, n: int) -> tuple[Tensor, ...]:
    """Of one product for the gate and the up projection."""
    return random(m, 2 * n).chunk(2, 1)[::-1]


def _rotary(random: Random, b: int, s: int, h: int, d: int) -> tuple[Any, ...]:
    angles = torch.pi * random(s, d // 2)
    return random(b, s, h, d), angles.sin(), angles.cos(), False


CASES = [
    _linear(f"{_1B}, decode, QKV", 1, 2048, 3072),
    _linear(f"{_1B}, decode, logits", 1, 2048, 128256),
    _linear(f"{_70B}, decode, down", 1, 28672, 8192),
    _linear("Qwen2.5 7B, batch 32, down", 32, 18944, 3584),
    _linear(f"{_1B}, batch 64, gate and up", 64, 2048, 16384),
    _linear(f"{_70B}, batch 96, QKV", 96, 8192, 10240),
    _linear(f"{_8B}, batch 128, down", 128, 14336, 4096),
    _linear(f"{_8B}, batch 256, QKV", 256, 4096, 6144),
    _linear(f"{_70B}, prefill, output", 384, 8192, 8192),
    _linear(f"{_1B}, prefill, down", 512, 8192, 2048),
    _linear(f"{_8B}, prefill, output", 1100, 4096, 4096),
    _linear(f"{_8B}, prefill, gate and up", 2000, 4096, 28672),
    _linear_backward(f"{_1B}, training, gate", 8192, 2048, 8192),
    _linear_backward(f"{_8B}, training, down", 4096, 14336, 4096),
    _biased("Qwen2.5 7B, prefill, QKV", 700, 3584, 4608),
    _biased("ViT-B/16, batch 8, MLP", 8 * 197, 768, 3072),
    _biased("DiT-XL/2, batch 4, QKV", 4 * 256, 1152, 3456),
    _attention(f"{_1B}, prefill", 1, 32, 8, 2048, 64),
    _attention(f"{_8B}, prefill", 1, 32, 8, 1537, 128),
    _attention(f"{_70B}, prefill", 1, 64, 8, 2048, 128),
    _attention("Gemma 3 4B, prefill", 1, 8, 4, 4096, 256),
    _attention("Phi-3 mini, prefill", 1, 32, 32, 2000, 96, arguments=_packed_heads),
    _attention("ViT-B/16, batch 64", 64, 12, 12, 197, 64, causal=False),
    _attention("DiT-XL/2, batch 4", 4, 16, 16, 1024, 72, causal=False, arguments=_packed_heads),
    _attention("FLUX.1, one image", 1, 24, 24, 4608, 128, causal=False),
    _attention(f"{_1B}, training", 2, 32, 8, 2048, 64, direction=BACKWARD),
    _attention(f"{_8B}, training", 2, 32, 8, 2048, 128, direction=BACKWARD),
    _attention("Gemma 3 4B, training", 2, 8, 4, 2048, 256, direction=BACKWARD),
    _call("cache_attention", f"{_1B}, decode", 1, 32, 8, 8192, 64),
    _call("cache_attention", f"{_8B}, batch 32", 32, 32, 8, 1024, 128),
    _call("softmax", f"{_8B}, decode, logits", 1, 128256),
    _call("softmax", "Qwen2.5 7B, batch 8, logits", 8, 152064),
    _call("softmax", "Qwen3 30B-A3B, prefill, router", 8192, 128),
    _call("rms_norm", "Qwen3 8B, prefill, queries", 2048 * 32, 128, arguments=weighted_rows),
    _call("rms_norm_backward", f"{_1B}, training", 8192, 2048),
    _call("fused_add_rms_norm", f"{_8B}, prefill", 1, 2048, 4096),
    _call("swiglu", f"{_8B}, prefill", 2048, 14336, arguments=_halves),
    _call("swiglu_backward", f"{_1B}, training", 8192, 8192),
    _call("rotary_position_embedding", f"{_8B}, prefill", 1, 2048, 32, 128, arguments=_rotary),
    _call(
        "add_backward",
        "ViT-B/16, batch 256, positions",
        *(256, 197, 768),
        arguments=lambda random, b, s, n: (random(b, s, n), random(1, s, n)),
        axes="batch tokens features",
        flops=lambda b, s, n: b * s * n,
        touched=lambda b, s, n: (b + 1) * s * n,
        quick=(5, 17, 48),
    ),
    _convolution("stem", 64, 3, 224, 64, 7, stride=2),
    _convolution("stage 1, reduction", 64, 256, 56, 64, 1),
    _convolution("stage 2, spatial", 64, 128, 28, 128, 3),
    _convolution("stage 4, expansion", 64, 512, 7, 2048, 1),
]
