"""The bytes that decoding must hold and must read, for the architectures of the decode loop."""

from typing import Any

from modules.decoding.network import sliding_window
from modules.decoding.support import obstacle


def footprint(model: Any, prompt_lengths: list[int], new_tokens: int) -> dict[str, int]:
    """`step_bytes` is the mean over the steps after the prefill, each of which reads once."""
    if obstacle(model):
        return {}
    weights = sum(parameter.nbytes for parameter in model.parameters())
    table = model.model.embed_tokens.weight
    looked_up = 0 if table is model.lm_head.weight else table.nbytes

    attentions = [layer.self_attn for layer in model.model.layers]
    position_bytes = 2 * len(attentions[0].k_proj.weight) * table.itemsize
    positions = len(prompt_lengths) * (max(prompt_lengths) + new_tokens)
    steps = range(1, max(new_tokens, 2))
    seen = sum(
        min(length + step, window or length + step)
        for window in map(sliding_window, attentions)
        for length in prompt_lengths
        for step in steps
    )
    return {
        "weight_bytes": weights,
        "cache_bytes": len(attentions) * positions * position_bytes,
        "step_bytes": weights - looked_up + seen * position_bytes // len(steps),
    }
