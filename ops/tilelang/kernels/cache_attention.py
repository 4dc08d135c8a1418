import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.dependent_launch import wait_for_inputs
from ops.tilelang.kernels.indexing import once, split
from ops.tilelang.kernels.product import Form, dot
from ops.tilelang.kernels.scaled_dot_product_attention import fold, padded
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import decoding
from ops.toolkit import autotune

TAKES = ("softcap",)


@jit(
    query="batch H length G D",
    key_cache="batch H capacity D",
    value_cache="batch H capacity D",
    starts="batch",
    ends="batch",
    outputs="PARTS batch H length G D",
    log_totals="PARTS batch H length G",
)
def cache_attention(
    query: T.Tensor,
    key_cache: T.Tensor,
    value_cache: T.Tensor,
    starts: T.Tensor,
    ends: T.Tensor,
    outputs: T.Tensor,
    log_totals: "T.Tensor | None",
    scale: T.float32,
    window: T.int32,
    precision: str,
    softcap: float | None = None,
    *,
    BLOCK_M: int,
    BLOCK_N: int,
    STAGES: int,
    THREADS: int,
):
    """Each of `outputs` gets the attention over an equal part of the keys.

    `log_totals` gets the logarithms of the softmax's denominators, by which parts can be merged.
    """
    T.annotate_pass_configs({"tl.disable_warp_specialized": True})
    PARTS, batch, H, length, G, D = outputs.shape
    BLOCK_D = padded(D)
    tiles, capacity = T.ceildiv(length * G, BLOCK_M), key_cache.shape[2]
    with T.Kernel(batch * H * tiles, PARTS, threads=THREADS) as (block, part):
        q = T.alloc_shared((BLOCK_M, BLOCK_D), query.dtype)
        k = T.alloc_shared((BLOCK_N, BLOCK_D), query.dtype)
        v = T.alloc_shared((BLOCK_N, BLOCK_D), query.dtype)
        # Only in 16 bits is one product's result laid out as the next one's factor.
        allocate = T.alloc_shared if query.dtype == T.float32 else T.alloc_fragment
        weights = allocate((BLOCK_M, BLOCK_N), query.dtype)
        scores = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        sums = T.alloc_fragment((BLOCK_M, BLOCK_D), T.float32)
        peak = T.alloc_fragment((BLOCK_M,), T.float32)
        last = T.alloc_fragment((BLOCK_M,), T.int32)
        total = T.alloc_fragment((BLOCK_M,), T.float32)
        b, tile = split(block // H, tiles)
        head, row = block % H, tile * BLOCK_M

        wait_for_inputs()
        start = T.int32(T.clamp(T.int64(starts[b]), 0, capacity))
        end = T.int32(T.clamp(T.int64(ends[b]), 0, capacity))
        for i, d in T.Parallel(BLOCK_M, BLOCK_D):
            q[i, d] = query[b, head, (row + i) // G, (row + i) % G, d]
        first = T.max(start, end - length + row // G - window + 1)
        stop = T.min(end - length + (row + BLOCK_M - 1) // G + 1, end)
        share = T.ceildiv(T.max(stop - first, 0), PARTS)
        # A pipelined loop must count in 32 bits.
        low = once(T.int32(first + part * share))
        high = once(T.int32(T.min(low + share, stop)))

        for i in T.Parallel(BLOCK_M):
            last[i] = end - length + (row + i) // G
        T.fill(peak, -T.infinity(T.float32))
        T.clear(total)
        T.clear(sums)
        for step in T.Pipelined(T.ceildiv(T.max(high - low, 0), BLOCK_N), num_stages=STAGES):
            col = low + step * BLOCK_N
            # Past the end, a cache may hold NaN. So the last key stands in, with no weight.
            for j, d in T.Parallel(BLOCK_N, BLOCK_D):
                k[j, d] = key_cache[b, head, T.min(col + j, high - 1), d]
            for j, d in T.Parallel(BLOCK_N, BLOCK_D):
                v[j, d] = value_cache[b, head, T.min(col + j, high - 1), d]
            T.clear(scores)
            dot(q, k, scores, Form(precision, transposed=(False, True)))
            for i, j in T.Parallel(BLOCK_M, BLOCK_N):
                scaled = scores[i, j] * scale
                score = scaled if softcap is None else softcap * T.tanh(scaled / softcap)
                back = last[i] - (col + j)
                visible = (back >= 0) & (back < window) & (col + j < high)
                scores[i, j] = T.Select(visible, score, -T.infinity(T.float32))

            fold(scores, sums, peak, total)
            T.copy(scores, weights)
            dot(weights, v, sums, Form(precision))

        # The largest weight is 1, unless a query saw no key.
        for i, d in T.Parallel(BLOCK_M, BLOCK_D):
            at = part, b, head, (row + i) // G, (row + i) % G
            outputs[*at, d] = sums[i, d] * (1 / T.max(total[i], 1))
        if log_totals is not None:
            for i in T.Parallel(BLOCK_M):
                log_totals[part, b, head, (row + i) // G, (row + i) % G] = peak[i] + T.log(total[i])


@autotune(decoding.ATTENTION)
def launch(
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    starts: Tensor,
    ends: Tensor,
    output: Tensor,
    *scalars: float | str,
    **config: int,
) -> None:
    cache_attention(
        query, key_cache, value_cache, starts, ends, output[None], None, *scalars, **config
    )
