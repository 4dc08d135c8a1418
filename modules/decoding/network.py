"""A model's forward pass over a preallocated KV cache. Nothing in it waits for the GPU."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from modules.decoding.fusing import fuse
from modules.layers import linear, rms_norm
from ops import Backend


class Network:
    """Row `b` of the cache holds a sequence from `starts[b]` up to `ends[b]`."""

    def __init__(self, model: Any, backend: Backend, batch_size: int, capacity: int) -> None:
        self._model, self._backend = model, backend
        self._blocks = [_Block(layer, backend) for layer in model.model.layers]

        weight, head_size = model.lm_head.weight, model.model.layers[0].self_attn.head_dim
        shape = batch_size, model.config.num_key_value_heads, capacity, head_size
        self.cache = weight.new_zeros(len(self._blocks), 2, *shape)
        self.starts = weight.new_zeros(batch_size, dtype=torch.int32)
        self.ends = torch.zeros_like(self.starts)

        positions = torch.arange(capacity, device=weight.device)
        cos, sin = model.model.rotary_emb(positions.float(), positions[None])
        # transformers repeats each table for the two halves of a head.
        self._tables = torch.stack([sin[0], cos[0]])[..., : head_size // 2].contiguous()

    def __call__(self, tokens: Tensor) -> Tensor:
        """Append [B, S] tokens to the cache, and return the [B, vocabulary] logits of the last."""
        model, length = self._model, tokens.shape[1]
        x, residual = F.embedding(tokens, model.model.embed_tokens.weight), None  # [B, S, hidden]
        positions = (self.ends - self.starts)[:, None] + torch.arange(length, device=tokens.device)
        sin, cos = self._tables[:, positions.clamp(min=0)]  # [B, S, D/2]
        self.ends += length

        for block, caches in zip(self._blocks, self.cache, strict=True):
            x, residual = block(x, residual, sin, cos, *caches, self.starts, self.ends)
        assert residual is not None
        x, _ = _add_norm(self._backend, model.model.norm, x[:, -1], residual[:, -1])
        return linear(self._backend, model.lm_head, x)


class _Block:
    def __init__(self, layer: Any, backend: Backend) -> None:
        self._layer, self._backend = layer, backend
        attention, mlp = layer.self_attn, layer.mlp
        projections = attention.q_proj, attention.k_proj, attention.v_proj
        self._qkv, self._gate_up = fuse(*projections), fuse(mlp.gate_proj, mlp.up_proj)
        self._heads = [len(projection.weight) // attention.head_dim for projection in projections]
        self._window = sliding_window(attention)

    def __call__(
        self, x: Tensor, residual: Tensor | None, *context: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The sum of the two results is the layer's output. The next norm adds them up."""
        backend, layer = self._backend, self._layer
        x, residual = _add_norm(backend, layer.input_layernorm, x, residual)
        x = self._attend(x, *context)
        x, residual = _add_norm(backend, layer.post_attention_layernorm, x, residual)
        gate, up = backend.linear(x, *self._gate_up).chunk(2, dim=-1)
        return linear(backend, layer.mlp.down_proj, backend.swiglu(up, gate)), residual

    def _attend(
        self,
        x: Tensor,
        sin: Tensor,
        cos: Tensor,
        keys: Tensor,
        values: Tensor,
        starts: Tensor,
        ends: Tensor,
    ) -> Tensor:
        backend, attention = self._backend, self._layer.self_attn
        heads = backend.linear(x, *self._qkv).unflatten(-1, (-1, attention.head_dim))
        query, key, value = heads.split(self._heads, dim=2)  # [B, S, H, D]
        if hasattr(attention, "q_norm"):
            query = rms_norm(backend, attention.q_norm, query)
            key = rms_norm(backend, attention.k_norm, key)
        query = backend.rotary_cache_write(
            query, key, value, sin, cos, keys, values, ends, interleaved=False
        ).transpose(1, 2)  # [B, H, S, D]
        output = backend.cache_attention(
            query, keys, values, starts, ends, scale=attention.scaling, window=self._window
        )
        return linear(backend, attention.o_proj, output.transpose(1, 2).flatten(2))


def sliding_window(attention: Any) -> int | None:
    """Qwen sets it by layer and Mistral for the model."""
    if attention.config.model_type == "mistral":
        return attention.config.sliding_window
    return getattr(attention, "sliding_window", None)


def _add_norm(
    backend: Backend, norm: Any, x: Tensor, residual: Tensor | None
) -> tuple[Tensor, Tensor]:
    if residual is None:
        return rms_norm(backend, norm, x), x
    return backend.fused_add_rms_norm(x, residual, norm.weight, norm.variance_epsilon)
