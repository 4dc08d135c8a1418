"""A model's forward pass over a preallocated KV cache. Nothing in it waits for the GPU."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from modules.decoding.fusing import Projection, fuse
from modules.decoding.plan import MLP, Attention, Experts, Layer, Norm, Plan
from modules.experts import mix, route
from ops import Backend
from ops.shared.views.layout import as_rows

Tables = Mapping[str | None, Tensor]


class Network:
    """Row `b` of the cache holds a sequence from `starts[b]` up to `ends[b]`."""

    def __init__(
        self,
        plan: Plan,
        tables: Tables,
        backend: Backend,
        batch_size: int,
        capacity: int,
        compile_mode: str | None,
    ) -> None:
        self._plan, self._tables, self._backend = plan, tables, backend
        self._blocks = [_Block(layer, backend) for layer in plan.layers]
        self._head = fuse(plan.head)
        self._step = _Block.__call__
        if compile_mode:  # Layers of one kind share the code.
            self._step = torch.compile(self._step, mode=compile_mode, dynamic=False, fullgraph=True)

        attention = plan.layers[0].attention
        heads = attention.widths[1] // attention.head_size
        shape = batch_size, heads, capacity, attention.head_size
        self.cache = plan.embedding.new_zeros(len(self._blocks), 2, *shape)
        self.starts = plan.embedding.new_zeros(batch_size, dtype=torch.int32)
        self.ends = torch.zeros_like(self.starts)

    def __call__(self, tokens: Tensor) -> Tensor:
        """Append [B, S] tokens to the cache, and return the [B, vocabulary] logits of the last."""
        plan, length = self._plan, tokens.shape[1]
        x, residual = self._embed(tokens), None  # [B, S, hidden]
        positions = (self.ends - self.starts)[:, None]
        if length > 1:  # Only a prompt has padding, and a step pays for each kernel.
            positions = (positions + torch.arange(length, device=tokens.device)).clamp(min=0)
        tables = {kind: table[:, positions] for kind, table in self._tables.items()}
        self.ends += length

        run = self._step if length == 1 else _Block.__call__
        for block, caches in zip(self._blocks, self.cache, strict=True):
            x, residual = run(block, x, residual, tables, *caches, self.starts, self.ends)
        assert residual is not None
        x, _ = _add_norm(self._backend, plan.norm, x[:, -1], residual[:, -1])
        logits = self._backend.linear(x, *self._head)
        if plan.logit_divisor != 1:
            logits = logits / plan.logit_divisor
        if plan.logit_cap is not None:
            logits = (logits / plan.logit_cap).tanh() * plan.logit_cap
        return logits

    def _embed(self, tokens: Tensor) -> Tensor:
        x, scale = F.embedding(tokens, self._plan.embedding), self._plan.embedding_scale
        if isinstance(scale, Tensor):
            return x * scale.to(x.dtype)
        return x if scale == 1 else x * scale


class _Block:
    def __init__(self, layer: Layer, backend: Backend) -> None:
        self._layer, self._backend = layer, backend
        self._attention = _Attention(layer.attention, backend, layer.residual_scale)
        self._mlp = (
            _MLP(layer.mlp, backend, layer.residual_scale)
            if isinstance(layer.mlp, MLP)
            else _Experts(layer.mlp, backend)
        )

    def __call__(
        self, x: Tensor, residual: Tensor | None, tables: Tables, *context: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The sum of the two results is the layer's output. The next norm adds them up."""
        backend, layer = self._backend, self._layer
        x, residual = _add_norm(backend, layer.before_attention, x, residual)
        x = _norm(backend, layer.after_attention, self._attention(x, tables, *context))
        x, residual = _add_norm(backend, layer.before_mlp, x, residual)
        return _norm(backend, layer.after_mlp, self._mlp(x)), residual


class _Attention:
    def __init__(self, plan: Attention, backend: Backend, scale: float) -> None:
        self._plan, self._backend = plan, backend
        self._qkv, self._output = fuse(plan.qkv), _Output(fuse(plan.output), backend, scale)

    def __call__(
        self, x: Tensor, tables: Tables, keys: Tensor, values: Tensor, starts: Tensor, ends: Tensor
    ) -> Tensor:
        backend, plan = self._backend, self._plan
        projections = backend.linear(x, *self._qkv).split(plan.widths, dim=-1)
        query, key, value = map(self._heads, projections, (plan.q_norm, plan.k_norm, None))
        rotating = plan.rotation.get("rotary_dim", plan.head_size)
        sin, cos = tables[plan.tables][..., : rotating // 2]  # [B, S, D/2]
        query = backend.rotary_cache_write(
            query, key, value, sin, cos, keys, values, ends, interleaved=False, **plan.rotation
        ).transpose(1, 2)  # [B, H, S, D]
        output = backend.cache_attention(
            query, keys, values, starts, ends, scale=plan.scale, window=plan.window, **plan.options
        )
        return self._output(output.transpose(1, 2).flatten(2))

    def _heads(self, x: Tensor, norm: Norm | None) -> Tensor:
        """[B, S, H, D], after a norm of each head or of them all, as its weight's length says."""
        if norm is not None:
            x = _norm(self._backend, norm, x.unflatten(-1, (-1, len(norm.weight)))).flatten(2)
        return x.unflatten(-1, (-1, self._plan.head_size))


class _MLP:
    def __init__(self, plan: MLP, backend: Backend, scale: float) -> None:
        self._options, self._backend = plan.options, backend
        self._gate_up, self._down = fuse(plan.gate_up), _Output(fuse(plan.down), backend, scale)

    def __call__(self, x: Tensor) -> Tensor:
        gate, up = self._backend.linear(x, *self._gate_up).chunk(2, dim=-1)
        return self._down(self._backend.swiglu(up, gate, **self._options))


class _Experts:
    def __init__(self, plan: Experts, backend: Backend) -> None:
        self._plan, self._backend = plan, backend

    def __call__(self, x: Tensor) -> Tensor:
        backend, plan, rows = self._backend, self._plan, as_rows(x)
        logits = backend.linear(rows, plan.router)
        scores = logits.float() if plan.float32_routing else logits
        routing = route(backend, scores, plan.topk, "softmax", plan.renormalize)
        return mix(backend, rows, plan.gate_up, plan.down, *routing, **plan.options).view(x.shape)


class _Output:
    """The last product of a residual branch. `addmm` scales it with no kernel more."""

    def __init__(self, projection: Projection, backend: Backend, scale: float) -> None:
        self._backend, self._scale = backend, scale
        self._weight, self._bias = projection
        if scale != 1 and self._bias is None:
            self._bias = self._weight.new_zeros(len(self._weight))

    def __call__(self, x: Tensor) -> Tensor:
        if self._scale == 1:
            return self._backend.linear(x, self._weight, self._bias)
        scale = self._scale
        output = self._backend.addmm(self._bias, as_rows(x), self._weight.T, scale, scale)
        return output.unflatten(0, x.shape[:-1])


def _norm(backend: Backend, norm: Norm | None, x: Tensor) -> Tensor:
    return x if norm is None else backend.rms_norm(x, norm.weight, norm.eps, **norm.options)


def _add_norm(
    backend: Backend, norm: Norm | None, x: Tensor, residual: Tensor | None
) -> tuple[Tensor, Tensor]:
    if residual is None:
        return _norm(backend, norm, x), x
    if norm is None:
        total = backend.add(x, residual)
        return total, total
    return backend.fused_add_rms_norm(x, residual, norm.weight, norm.eps, **norm.options)
