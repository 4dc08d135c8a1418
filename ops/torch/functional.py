"""Each operator as a competent PyTorch user would write it. In a wider dtype, the reference."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ops.shared.contract.arguments import Pair
from ops.shared.contract.indices import Chunks
from ops.shared.machine.precision import tf32_allowed
from ops.shared.operators.rms_norm import DEFAULT_EPS
from ops.shared.operators.rotary_position_embedding import pairs
from ops.torch import grouped

add = torch.add
bmm = torch.bmm
linear = F.linear
mm = torch.mm
silu = F.silu


def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    return torch.addmm(input, mat1, mat2, beta=beta, alpha=alpha)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
    *,
    channels_last: bool = False,
) -> Tensor:
    if channels_last:  # There is nothing to copy if an argument has that layout.
        output = conv2d(input, weight, bias, stride, padding, dilation)
        return output.movedim(-3, -1).contiguous().movedim(-1, -3)
    if input.dtype != torch.float32 or torch.compiler.is_compiling():
        return F.conv2d(input, weight, bias, stride, padding, dilation)
    # cuDNN has a switch of its own, and uses TF32 unless told otherwise.
    switch = torch.backends.cudnn.conv  # type: ignore[attr-defined, unused-ignore]
    before, switch.fp32_precision = switch.fp32_precision, "tf32" if tf32_allowed() else "ieee"
    try:
        return F.conv2d(input, weight, bias, stride, padding, dilation)
    finally:
        switch.fp32_precision = before


def max_pool2d(
    input: Tensor,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    ceil_mode: bool = False,
) -> Tensor:
    return F.max_pool2d(input, kernel_size, stride, padding, ceil_mode=ceil_mode)


def rms_norm(
    input: Tensor,
    weight: Tensor | None = None,
    eps: float | None = None,
    *,
    unit_offset: bool = False,
) -> Tensor:
    if unit_offset and weight is not None:  # In 16 bits, the sum would lose a small weight.
        return rms_norm(_wide(input), 1 + _wide(weight), eps).to(input.dtype)
    return F.rms_norm(input, input.shape[-1:], weight, DEFAULT_EPS if eps is None else eps)


def _wide(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def rotary_position_embedding(
    input: Tensor, sin_table: Tensor, cos_table: Tensor, interleaved: bool = True
) -> Tensor:
    sin, cos = sin_table.unsqueeze(-2), cos_table.unsqueeze(-2)
    first, second = pairs(input, interleaved)
    rotated = first * cos - second * sin, first * sin + second * cos
    output = torch.stack(rotated, dim=-1).flatten(-2) if interleaved else torch.cat(rotated, dim=-1)
    return output.to(input.dtype)


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
    softcap: float | None = None,
) -> Tensor:
    if softcap is not None or not query.numel():  # With no query, cuDNN's kernel returns None.
        return _capped_attention(query, key, value, attn_mask, is_causal, scale, softcap or 1.0)
    if attn_mask is None:
        return F.scaled_dot_product_attention(
            query, key, value, is_causal=is_causal, scale=scale, enable_gqa=enable_gqa
        )
    # cuDNN's kernel misreads a mask of another dtype, and gives no zeros for a query that a boolean
    # mask hides every key from. PyTorch would make a boolean mask additive in any case.
    additive = attn_mask.to(query.dtype)
    if attn_mask.dtype == torch.bool:
        additive = additive.log()
    return F.scaled_dot_product_attention(
        query, key, value, torch.atleast_2d(additive), scale=scale, enable_gqa=enable_gqa
    )


def _capped_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    is_causal: bool,
    scale: float | None,
    softcap: float,
) -> Tensor:
    """PyTorch's fused kernels have no cap, so this stores the scores."""
    batch, heads, length, head_size = query.shape
    key_heads, keys = key.shape[1:3]
    scale = max(head_size, 1) ** -0.5 if scale is None else scale
    # The heads that share a key head are rows of one product, which spares copies of the keys.
    grouped = batch, key_heads, heads // max(key_heads, 1) * length
    scores = _wide(query).reshape(*grouped, head_size) @ _wide(key).mT
    scores = softcap * (scores.view(batch, heads, length, keys) * (scale / softcap)).tanh()
    if is_causal:
        attn_mask = scores.new_ones(length, keys, dtype=torch.bool).tril()
    if attn_mask is not None:
        scores = scores + (attn_mask.float().log() if attn_mask.dtype == torch.bool else attn_mask)
    blind = scores.isneginf().all(-1, keepdim=True)
    weights = scores.masked_fill(blind, 0).softmax(-1).masked_fill(blind, 0).to(value.dtype)
    return (weights.view(*grouped, keys) @ value).view(batch, heads, length, value.shape[3])


def softmax(input: Tensor, dim: int = -1) -> Tensor:
    return torch.softmax(input, dim)


def swiglu(a: Tensor, b: Tensor, *, activation: str = "silu") -> Tensor:
    return a * (F.silu(b) if activation == "silu" else F.gelu(b, approximate="tanh"))


def fused_add_rms_norm(
    input: Tensor,
    residual: Tensor,
    weight: Tensor | None = None,
    eps: float | None = None,
    *,
    unit_offset: bool = False,
) -> tuple[Tensor, Tensor]:
    total = input + residual
    return rms_norm(total, weight, eps, unit_offset=unit_offset), total


def poly_norm(input: Tensor, weight: Tensor, bias: Tensor, eps: float = 1e-6) -> Tensor:
    x = _wide(input)  # x ** 6 overflows float16.
    cubic, quadratic, linear = (rms_norm(x**power, eps=eps) for power in (3, 2, 1))
    w = weight.to(x.dtype)
    return (w[0] * cubic + w[1] * quadratic + w[2] * linear + bias.to(x.dtype)).to(input.dtype)


def rotary_cache_write(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sin_table: Tensor,
    cos_table: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    ends: Tensor,
    interleaved: bool = True,
    *,
    rotary_dim: int | None = None,
) -> Tensor:
    # One rotation for both halves the number of kernels, which is what a decoding step pays for.
    both = torch.cat([query, key], 2)
    if rotary_dim is None:
        both = rotary_position_embedding(both, sin_table, cos_table, interleaved)
    elif rotary_dim:
        first = both[..., :rotary_dim]
        rotated = rotary_position_embedding(first, sin_table, cos_table, interleaved)
        both = torch.cat([rotated, both[..., rotary_dim:]], -1)
    query, key = both.split([query.shape[2], key.shape[2]], dim=2)
    positions = _positions_below(ends, query.shape[1])[:, :, None, None].expand_as(key)
    key_cache.transpose(1, 2).scatter_(1, positions, key)
    value_cache.transpose(1, 2).scatter_(1, positions, value)
    return query


def cache_attention(
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    starts: Tensor,
    ends: Tensor,
    *,
    scale: float | None = None,
    window: int | None = None,
    softcap: float | None = None,
) -> Tensor:
    # Slicing the cache would wait for the GPU, so all of it is read, under a mask.
    keys = torch.arange(key_cache.shape[2], device=query.device)
    positions = _positions_below(ends, query.shape[2])[:, None, :, None]
    visible = (keys >= starts[:, None, None, None]) & (keys <= positions)
    if window is not None:
        visible &= keys > positions - min(window, len(keys))
    return scaled_dot_product_attention(
        query, key_cache, value_cache, visible, scale=scale, enable_gqa=True, softcap=softcap
    )


def _positions_below(ends: Tensor, count: int) -> Tensor:
    return ends[:, None] + torch.arange(-count, 0, device=ends.device)


def gather_matmul_col(
    input: Tensor,
    weight: Tensor,
    index: Tensor,
    bias: Tensor | None = None,
    activation: str | None = None,
) -> Tensor:
    chosen_bias = None if bias is None else bias.index_select(0, index)
    output = F.linear(input, weight.index_select(0, index), chosen_bias)
    return output if activation is None else getattr(F, activation)(output)


def gather_matmul_row(
    input: Tensor, weight: Tensor, index: Tensor, bias: Tensor | None = None
) -> Tensor:
    return F.linear(input, weight.index_select(0, index).T, bias)


def sparse_bwd_dw(
    input: Tensor, grad_output: Tensor, active_chunks: Chunks, chunk_size: int
) -> Tensor:
    output = input.new_zeros(grad_output.shape[1], input.shape[1])
    for rows in _chunk_slices(active_chunks, chunk_size):
        output[rows].addmm_(grad_output[:, rows].T, input, beta=0)
    return output


def sparse_bwd_dbias(grad_output: Tensor, active_chunks: Chunks, chunk_size: int) -> Tensor:
    output = grad_output.new_zeros(grad_output.shape[1])
    for rows in _chunk_slices(active_chunks, chunk_size):
        output[rows] = grad_output[:, rows].sum(0)
    return output


def sparse_bwd_dx(
    grad_output: Tensor, weight: Tensor, active_chunks: Chunks, chunk_size: int
) -> Tensor:
    # One product of the chunks side by side. A product for each would round its sum each time.
    chunks = _chunk_slices(active_chunks, chunk_size) or [slice(0)]
    left = torch.cat([grad_output[:, rows] for rows in chunks], dim=1)
    return left @ torch.cat([weight[rows] for rows in chunks])


def _chunk_slices(active_chunks: Chunks, chunk_size: int) -> list[slice]:
    chunks = active_chunks.tolist() if isinstance(active_chunks, Tensor) else active_chunks
    return [slice(chunk * chunk_size, (chunk + 1) * chunk_size) for chunk in sorted(set(chunks))]


def grouped_gemm(
    input: Tensor,
    weight: Tensor,
    group_sizes: Tensor,
    gather_indices: Tensor | None = None,
    *,
    topk: int = 1,
    permute_x: bool = False,
    permute_y: bool = False,
    topk_weights: Tensor | None = None,
    sum_topk: bool = False,
    product: grouped.Product = grouped.product,
) -> Tensor:
    if gather_indices is None:
        return product(input, weight, group_sizes)
    slots = gather_indices.long()
    rows = input.index_select(0, slots // topk) if permute_x else input
    output = product(rows, weight, group_sizes)
    if topk_weights is not None:
        output = (output * topk_weights.flatten().index_select(0, slots)[:, None]).to(input.dtype)
    if permute_y:
        output = torch.empty_like(output).index_copy_(0, slots, output)
    return output.unflatten(0, (output.shape[0] // topk, topk)).sum(1) if sum_topk else output
