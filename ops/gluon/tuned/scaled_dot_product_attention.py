"""A producer warp feeds warpgroups of 64 queries each, and programs stay for many tiles.

A step multiplies a block of keys and the values of the block before, so a tile's first step is also
the last of the tile before. Two groups take turns at the tensor cores, and each takes its softmax
while its values are multiplied. Four keep them busy unaided, and spare those barriers.
"""

import math
from typing import NamedTuple

import triton
from torch import Tensor
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import (
    fence_async_shared,
    mbarrier,
    tma,
    warpgroup_mma,
    warpgroup_mma_wait,
)

from ops.gluon import spaces
from ops.gluon.kernels.indexing import axes_like
from ops.gluon.kernels.tiles import as_operand, new_sums, per_row
from ops.gluon.runtime import describable, describe, on_hopper
from ops.gluon.tuned import rings
from ops.gluon.tuned.rings import PANEL, Ring
from ops.toolkit import autotune, multiprocessors

_CACHED_BYTES = 2**24  # Of keys and values, which stay in the L2 cache while their heads run.


class Schedule(NamedTuple):
    batches: gl.tensor
    heads: gl.tensor
    tiles: gl.tensor
    section: gl.tensor
    keys: gl.tensor
    reach: gl.tensor
    """Query i sees the keys below i + reach."""


class Pipeline(NamedTuple):
    queries: gl.shared_memory_descriptor
    keys: gl.shared_memory_descriptor
    values: gl.shared_memory_descriptor
    query_ring: Ring
    key_ring: Ring
    value_ring: Ring
    """With four groups it is that of the keys."""
    turns: gl.shared_memory_descriptor


@gluon.jit
def place_in(wave):
    """Every second wave runs backward, which evens out causal tiles."""
    own, programs = gl.program_id(0), gl.num_programs(0)
    return wave * programs + gl.where(wave % 2 == 0, own, programs - 1 - own)


@gluon.jit
def count_waves(schedule):
    total = schedule.batches * schedule.heads * schedule.tiles
    whole = total // gl.num_programs(0)
    return whole + (place_in(whole) < total)


@gluon.jit
def divide(number, by):
    """Exact below 2**20. A division of integers would keep the tensor cores waiting."""
    quotient = ((number + 0.5) * (1.0 / by)).to(gl.int32)
    return quotient, number - quotient * by


@gluon.jit
def locate(schedule, wave, waves, ROWS: gl.constexpr):
    """A tile's batch, head, first query and end of keys. One step after all waves ends the last."""
    place = place_in(gl.minimum(wave, waves - 1))
    # Within each section of heads, the longest tiles come first.
    section, rest = divide(place, schedule.section * schedule.tiles)
    rank, member = divide(rest, schedule.section)
    batch, head = divide(section * schedule.section + member, schedule.heads)
    row = (schedule.tiles - 1 - rank) * ROWS
    end = gl.where(wave < waves, gl.minimum(schedule.keys, row + ROWS - 1 + schedule.reach), 1)
    return batch, head, row, end


@gluon.jit
def produce(query, key, value, pipeline, schedule):
    queries, keys, values, query_ring, key_ring, value_ring, turns = pipeline
    GROUPS: gl.constexpr = turns.shape[0]
    waves, turn = count_waves(schedule), 0
    earlier = (0, 0, schedule.keys, 0)  # Only zeros.
    for wave in range(waves + 1):
        batch, head, row, end = locate(schedule, wave, waves, GROUPS * PANEL)
        key_head = head // (schedule.heads // key.shape[1])
        for start in range(0, end, keys.shape[1]):
            corner = (batch, key_head, start, 0)
            stage = rings.claim(key_ring, turn, key.block_type.nbytes)
            rings.fill(key_ring, stage, keys.index(stage), key, corner)
            stage = rings.claim(value_ring, turn, value.block_type.nbytes)
            rings.fill(value_ring, stage, values.index(stage), value, earlier)
            earlier, turn = corner, turn + 1
            if start == 0:  # Last, as the earlier queries may still be in use.
                stage = rings.claim(query_ring, wave, GROUPS * query.block_type.nbytes)
                for group in gl.static_range(GROUPS):
                    at = (batch, head, row + group * PANEL, 0)
                    rings.fill(query_ring, stage, queries.index(stage * GROUPS + group), query, at)


@gluon.jit
def hide(scores, schedule, row, start):
    if start + scores.shape[1] > gl.minimum(schedule.keys, row + schedule.reach):
        rows, cols = axes_like(scores)
        ends = gl.minimum(schedule.keys, row + rows + schedule.reach) - start
        # Less the part that depends on the thread, a column is a constant and takes no register.
        scores = gl.where(cols & ~6 < ends - (cols & 6), scores, float("-inf"))
    return scores


@gluon.jit
def fold(scores, peak, total, scale):
    """A step of the online softmax. `total` has eight sums to a row, each within one thread."""
    new_peak = gl.maximum(peak, gl.max(scores, 1))
    # A fused multiply-add leaves the peak's rounding in the exponent. Times 1 there is none.
    factor = gl.where(gl.abs(new_peak) * scale < 2.0**24, scale, 1.0)
    weights = gl.exp2(scores * factor[:, None] - (new_peak * factor)[:, None])
    decay = gl.exp2((peak - new_peak) * scale)
    parts = gl.sum(weights.reshape(PANEL, scores.shape[1] // 8, 8), 1)
    total = total * decay[:, None] + gl.convert_layout(parts, total.type.layout)
    return weights, decay, new_peak, total


@gluon.jit
def step(pipeline, schedule, turn, q, query_stage, tile, state, scale, group: gl.constexpr):
    """Returns the sums with the earlier weights' values in them, and what `fold` returns."""
    _, keys, values, query_ring, key_ring, value_ring, turns = pipeline
    IN_TURNS: gl.constexpr = turns.shape[0] == 2
    row, start, end = tile
    sums, weights, peak, total = state
    key_stage = rings.take(key_ring, turn)
    value_stage = rings.take(value_ring, turn) if IN_TURNS else key_stage
    if IN_TURNS:
        mbarrier.wait(turns.index(group), (turn + 1 - group) & 1)
    k, scores = keys.index(key_stage).permute((1, 0)), new_sums(PANEL, keys.shape[1], keys.dtype)
    scores = warpgroup_mma(q, k, scores, use_acc=False, is_async=True)
    sums = warpgroup_mma(weights, values.index(value_stage), sums, is_async=True)
    if IN_TURNS:
        mbarrier.arrive(turns.index(1 - group))

    scores = warpgroup_mma_wait(1, deps=[scores])
    if IN_TURNS:
        rings.release(key_ring, key_stage)
        if not isinstance(q, gl.tensor):
            rings.release(query_ring, query_stage, start + keys.shape[1] >= end)
    scores, decay, peak, total = fold(hide(scores, schedule, row, start), peak, total, scale)
    if IN_TURNS:  # It passes at once, but its branch keeps ptxas from waiting before the softmax.
        rings.take(value_ring, turn)
    sums, scores = warpgroup_mma_wait(0, deps=[sums, scores])
    rings.release(value_ring, value_stage)
    return sums, as_operand(scores.to(keys.dtype), sums), decay, peak, total


@gluon.jit
def consume(output, pipeline, schedule, scale, staging, group: gl.constexpr):
    queries, keys, _, query_ring, _, _, turns = pipeline
    GROUPS: gl.constexpr = turns.shape[0]
    BLOCK_N: gl.constexpr = keys.shape[1]
    BLOCK_D: gl.constexpr = keys.shape[2]
    sums, scores = new_sums(PANEL, BLOCK_D, keys.dtype), new_sums(PANEL, BLOCK_N, keys.dtype)
    weights = as_operand(scores.to(keys.dtype), sums)
    no_peak = gl.full([PANEL], float("-inf"), gl.float32, gl.SliceLayout(1, scores.type.layout))
    no_total = gl.full([PANEL, 8], 0, gl.float32, scores.type.layout)
    total, waves, turn, earlier = no_total, count_waves(schedule), 0, (0, 0, 0, 0)
    for wave in range(waves + 1):
        batch, head, row, end = locate(schedule, wave, waves, GROUPS * PANEL)
        row += group * PANEL
        stage = rings.take(query_ring, wave)
        q = queries.index(stage * GROUPS + group)
        if GROUPS == 2 and BLOCK_D <= 128:  # Then there are registers for it.
            q = q.load(gl.DotOperandLayout(0, scores.type.layout, 2))
            fence_async_shared()
            rings.release(query_ring, stage)

        inverse = per_row(1 / gl.sum(total, 1), sums)
        state = (sums, weights, no_peak, no_total)
        sums, weights, decay, peak, total = step(
            pipeline, schedule, turn, q, stage, (row, 0, end), state, scale, group
        )
        if wave > 0:
            rings.store(output, earlier, rings.panels(sums * inverse), staging)
        sums, earlier, turn = gl.zeros_like(sums), (batch, head, row, 0), turn + 1

        for start in range(BLOCK_N, end, BLOCK_N):
            state = (sums, weights, peak, total)
            sums, weights, decay, peak, total = step(
                pipeline, schedule, turn, q, stage, (row, start, end), state, scale, group
            )
            sums *= per_row(decay, sums)
            turn += 1
        if GROUPS == 4:
            rings.release(query_ring, stage)
    tma.store_wait(0)


@gluon.jit(do_not_specialize=["batches", "heads", "tiles", "section", "keys", "reach"])
def attention_kernel(
    query,
    key,
    value,
    output,
    batches,
    heads,
    tiles,
    section,
    keys,
    reach,
    scale,
    GROUPS: gl.constexpr,
    KEY_STAGES: gl.constexpr,
    VALUE_STAGES: gl.constexpr,
):
    QUERY_STAGES: gl.constexpr = 1 if GROUPS == 2 else 2
    WIDTH: gl.constexpr = key.block_shape[-1]
    schedule = Schedule(batches, heads, tiles, section, keys, reach)
    key_ring = rings.new_ring(KEY_STAGES, GROUPS, 1 if GROUPS == 2 else 2)
    pipeline = Pipeline(
        rings.buffers(query, QUERY_STAGES * GROUPS),
        rings.buffers(key, KEY_STAGES),
        rings.buffers(value, VALUE_STAGES),
        rings.new_ring(QUERY_STAGES, GROUPS),
        key_ring,
        rings.new_ring(VALUE_STAGES, GROUPS) if GROUPS == 2 else key_ring,
        rings.barriers(GROUPS, 1),
    )
    gl.warp_specialize(
        [
            (consume, (output, pipeline, schedule, scale, rings.new_staging(output, WIDTH), group))
            if group < GROUPS
            else (produce, (query, key, value, pipeline, schedule))
            for group in (0, 1, 2, 3, 4)[: GROUPS + 1]
        ],
        rings.warps(GROUPS),
        rings.registers(GROUPS),
    )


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
    return (
        attn_mask is None
        and softcap is None
        and 2**-64 < scale <= 1
        and query.shape[2] >= 64
        and query.shape[:-1].numel() < 2**26
        and on_hopper(query)
        and all(map(describable, (query, key, value, output)))
    )


@autotune(spaces.PIPELINED_ATTENTION)
def launch(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: None,
    output: Tensor,
    scale: float,
    is_causal: bool,
    precision: str,
    *,
    BLOCK_N: int,
    BLOCK_D: int,
    **config: int,
) -> None:
    group = query.shape[3]
    query, output = (tensor.transpose(2, 3).flatten(1, 2) for tensor in (query, output))
    batch, heads, length, _ = query.shape
    keys, tiles, section = key.shape[2], triton.cdiv(length, 64 * config["GROUPS"]), 1
    if is_causal:  # Then no more keys are read than there are queries.
        most = triton.cdiv(_CACHED_BYTES, 4 * length * BLOCK_D) * group
        section = next(size for size in range(most, 0, -1) if batch * heads % size == 0)
    attention_kernel[(min(batch * heads * tiles, multiprocessors(query.device)),)](
        describe(query, 64, BLOCK_D),
        describe(key, BLOCK_N, BLOCK_D),
        describe(value, BLOCK_N, BLOCK_D),
        describe(output, 64, 64),
        *(batch, heads, tiles, section, keys, 1 if is_causal else keys),
        scale * math.log2(math.e),
        **config,
    )
