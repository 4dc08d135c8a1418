"""Blocks stay for many tiles of queries, and a producer loads their keys and values.

A consumer takes one step's exponentials while its product with the last step's values runs. More
than two also take turns at starting their products, so that one's softmax meets another's product.
"""

import math
from typing import NamedTuple

import tilelang.language as T
from tilelang import PassConfigKey
from torch import Tensor

from ops.tilelang.kernels.indexing import once, split
from ops.tilelang.kernels.product import describable
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import attention as tables
from ops.tilelang.tuned import pipeline
from ops.tilelang.tuned.pipeline import FULL_ROW, ROWS, WARP, WARPGROUP, Ring
from ops.toolkit import autotune, multiprocessors

_CACHED_BYTES = 2**24  # Of keys and values, which stay in the L2 cache while their heads run.
_FIRST_TURN = 8  # Of the named barriers.


class Schedule(NamedTuple):
    BLOCK_M: int
    BLOCK_N: int
    STAGES: int
    QUERY_STAGES: int


@T.macro
def locate(tile, query, keys, band, is_causal, plan):
    """A band of heads takes its last rows first, which in causal attention see the most keys."""
    batches, heads, length, _ = query.shape
    down = once(T.ceildiv(length, plan.BLOCK_M))
    i, j = pipeline.in_bands(tile, batches * heads, down, band)
    row = (down - 1 - j) * plan.BLOCK_M
    steps = T.ceildiv(T.min(keys, row + plan.BLOCK_M) if is_causal else keys, plan.BLOCK_N)
    batch, head = split(i, heads)
    return batch, head, row, once(steps)


def following(tile: T.int32, blocks: T.int32) -> T.int32:
    """Every second wave runs backwards, which evens out tiles that get shorter."""
    return tile + 2 * (blocks - T.truncmod(tile, blocks)) - 1


@T.macro
def load(ring, tensor, corner, buffers):
    ring.reserve()
    ring.load(tensor, corner, buffers)
    ring.commit()


@T.macro
def exponentiate(scores, softmax, row, col, keys, scale, is_causal):
    """Scores become weights. Every query sees the first key, so its peak is finite."""
    peak, total, decay = softmax
    rows, cols = scores.shape
    factor = T.alloc_fragment(rows, T.float32)
    sums = T.alloc_fragment(rows, T.float32)
    if col + cols > (T.min(keys, row + 1) if is_causal else keys):
        for i, j in T.Parallel(rows, cols):
            end = T.min(keys, row + i + 1) if is_causal else keys
            scores[i, j] = T.if_then_else(col + j < end, scores[i, j], -T.infinity(T.float32))
    T.copy(peak, decay)
    T.reduce_max(scores, peak, dim=1, clear=False)
    for i in T.Parallel(rows):
        decay[i] = T.exp2((decay[i] - peak[i]) * scale)
        # A fused multiply-add leaves the peak's rounding in the exponent. Times 1 there is none.
        factor[i] = T.if_then_else(T.abs(peak[i]) * scale < 2.0**24, scale, 1.0)
    for i, j in T.Parallel(rows, cols):
        scores[i, j] = T.exp2(T.fma(scores[i, j], factor[i], -peak[i] * factor[i]))
    T.reduce_sum(scores, sums, dim=1)
    for i in T.Parallel(rows):
        total[i] = total[i] * decay[i] + sums[i]


@T.macro
def add_values(accumulator, weights, decay, values, ring):
    for i, d in T.Parallel(*accumulator.shape):
        accumulator[i, d] *= decay[i]
    stage = ring.take()
    T.wgmma_gemm(weights, values[stage, :, :], accumulator, policy=FULL_ROW)


@jit(
    query="b heads length d",
    key="b key_heads keys d",
    value="b key_heads keys e",
    output="b heads length e",
)
def attention(
    query: T.Tensor,
    key: T.Tensor,
    value: T.Tensor,
    output: T.Tensor,
    scale: T.float32,
    is_causal: bool,
    width: int,
    band: T.int32,
    blocks: T.int32,
    plan: Schedule,
) -> None:
    T.annotate_pass_configs(pipeline.OWN_BARRIERS | {PassConfigKey.TL_ENABLE_FAST_MATH: True})
    (batches, heads, length, _), (_, key_heads, keys, _) = query.shape, key.shape
    rows, cols, stages, query_stages = plan
    count = rows // ROWS
    consumers, turns = count * WARPGROUP, count > 2
    with T.Kernel(blocks, threads=consumers + WARPGROUP) as block:
        q = T.alloc_shared((query_stages, rows, width), query.dtype)
        k = T.alloc_shared((stages, cols, width), query.dtype)
        v = T.alloc_shared((stages, cols, width), query.dtype)
        q_ring, k_ring, v_ring = (
            Ring(depth, consumers) for depth in (query_stages, stages, stages)
        )
        scores = T.alloc_fragment((rows, cols), T.float32)
        weights = T.alloc_fragment((rows, cols), query.dtype)
        accumulator = T.alloc_fragment((rows, width), T.float32)
        softmax = peak, total, decay = [T.alloc_fragment(rows, T.float32) for _ in range(3)]
        tiles = once(batches * heads * T.ceildiv(length, rows))
        tile = T.alloc_var(T.int32, block)
        thread = T.get_thread_binding()

        if thread >= consumers:
            pipeline.give_registers(rows)
            if thread < consumers + WARP:
                while tile < tiles:
                    batch, head, row, steps = locate(tile, query, keys, band, is_causal, plan)
                    key_head = once(T.truncdiv(head, T.truncdiv(heads, key_heads)))
                    load(q_ring, query, (batch, head, row, 0), q)
                    load(k_ring, key, (batch, key_head, 0, 0), k)
                    for step in T.serial(steps):
                        if step + 1 < steps:
                            load(k_ring, key, (batch, key_head, step * cols + cols, 0), k)
                        load(v_ring, value, (batch, key_head, step * cols, 0), v)
                    tile = following(tile, blocks)
        else:
            pipeline.take_registers(rows)
            consumer = thread // WARPGROUP
            own_turn, next_turn = _FIRST_TURN + consumer, _FIRST_TURN + (consumer + 1) % count
            if turns and consumer == count - 1:
                T.named_barrier_arrive(next_turn, 2 * WARPGROUP)
            while tile < tiles:
                batch, head, row, steps = locate(tile, query, keys, band, is_causal, plan)
                T.fill(peak, -T.infinity(T.float32))
                T.clear(total)
                T.clear(accumulator)
                held = q_ring.take()
                stage = T.alloc_var(T.int32, k_ring.take())
                T.wgmma_gemm(q[held, :, :], k[stage, :, :], scores, False, True, FULL_ROW, True)
                pipeline.wait_for(scores, 0)
                k_ring.release()
                exponentiate(scores, softmax, row, 0, keys, scale, is_causal)
                T.copy(scores, weights)
                if steps > 1:
                    stage = k_ring.take()
                for step in T.serial(1, steps):
                    if turns:
                        T.sync_threads(own_turn, 2 * WARPGROUP)
                    T.wgmma_gemm(q[held, :, :], k[stage, :, :], scores, False, True, FULL_ROW, True)
                    add_values(accumulator, weights, decay, v, v_ring)
                    if turns:
                        T.named_barrier_arrive(next_turn, 2 * WARPGROUP)
                    pipeline.wait_for(scores, 1)
                    k_ring.release()
                    exponentiate(scores, softmax, row, step * cols, keys, scale, is_causal)
                    # Without a branch between them, ptxas puts the exponentials after the wait.
                    pipeline.pin(scores)
                    if step + 1 < steps:
                        stage = k_ring.take()
                    pipeline.wait_for(accumulator, 0)
                    v_ring.release()
                    T.copy(scores, weights)
                q_ring.release()
                add_values(accumulator, weights, decay, v, v_ring)
                for i in T.Parallel(rows):
                    total[i] = 1 / total[i]
                pipeline.wait_for(accumulator, 0)
                v_ring.release()
                for i, d in T.Parallel(rows, width):
                    accumulator[i, d] *= total[i]
                pipeline.store(accumulator, output, (batch, head), row, 0)
                tile = following(tile, blocks)
            T.tma_store_wait()


def by_head(tensor: Tensor) -> Tensor:
    """(B, key heads, S, group, D) as (B, H, S, D) again, which is a view."""
    return tensor.transpose(2, 3).flatten(1, 2)


def accepts(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    output: Tensor,
    scale: float,
    is_causal: bool,
    precision: str,
    softcap: float | None = None,
) -> bool:
    usual = attn_mask is None and softcap is None and 2**-64 < scale <= 1 and query.shape[2] >= 64
    return (
        usual
        and pipeline.on_hopper(query)
        and describable(by_head(query), key, value, by_head(output))
    )


@autotune(tables.PIPELINED)
def launch(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: None,
    output: Tensor,
    scale: float,
    is_causal: bool,
    precision: str,
    **config: int,
) -> None:
    group, query, output, plan = query.shape[3], by_head(query), by_head(output), Schedule(**config)
    batches, heads, length, head_size = query.shape
    size = max(head_size, value.shape[3])
    width = next(width for width in (64, 96, 128, 256) if width >= size)
    # Causal queries read no more keys than there are queries.
    band = math.ceil(_CACHED_BYTES / (4 * length * size)) * group if is_causal else 1
    tiles = batches * heads * math.ceil(length / plan.BLOCK_M)
    sizes = width, min(band, batches * heads), min(tiles, multiprocessors(query.device))
    attention(query, key, value, output, scale * math.log2(math.e), is_causal, *sizes, plan)
