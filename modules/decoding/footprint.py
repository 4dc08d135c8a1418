"""The bytes that decoding must hold and must read, for the architectures of the decode loop."""

from typing import Any

from modules.decoding.plan import Experts, read
from modules.decoding.support import obstacle


def cached_features(model: Any) -> int:
    """The keys and values of one position, in all layers."""
    return sum(sum(layer.attention.widths[1:]) for layer in read(model).layers)


def footprint(model: Any, prompt_lengths: list[int], new_tokens: int) -> dict[str, int]:
    """`step_bytes` is the mean over the steps after the prefill, each of which reads once."""
    if obstacle(model):
        return {}
    weights = sum(parameter.nbytes for parameter in model.parameters())
    plan, table = read(model), model.model.embed_tokens.weight
    unread = 0 if table is model.lm_head.weight else table.nbytes
    for mlp in (layer.mlp for layer in plan.layers):
        if isinstance(mlp, Experts):  # At the least, since all rows may choose the same ones.
            unread += mlp.gate_up[mlp.topk :].nbytes + mlp.down[mlp.topk :].nbytes

    attentions = [layer.attention for layer in plan.layers]
    position_bytes = sum(attentions[0].widths[1:]) * table.itemsize
    positions = len(prompt_lengths) * (max(prompt_lengths) + new_tokens)
    steps = range(1, max(new_tokens, 2))
    seen = sum(
        min(length + step, window or length + step)
        for window in (attention.window for attention in attentions)
        for length in prompt_lengths
        for step in steps
    )
    return {
        "weight_bytes": weights,
        "cache_bytes": positions * cached_features(model) * table.itemsize,
        "step_bytes": weights - unread + seen * position_bytes // len(steps),
    }
