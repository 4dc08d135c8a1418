import helion.language as hl
import torch
from torch import Tensor

from ops.helion.kernels.scaled_dot_product_attention import fold, zero_rows
from ops.helion.runtime import run
from ops.toolkit import autotune, spaces


def cache_attention_kernel(
    query, key_cache, value_cache, starts, ends, outputs, log_totals, scale, window
):
    parts, batch_size, heads, length, group, _ = outputs.shape
    capacity, head_size = key_cache.size(2), hl.specialize(key_cache.size(3))
    grid = [length * group, heads, batch_size, parts]
    for rows, head, batch, part in hl.tile(grid, block_size=[None, 1, 1, 1]):
        b, h, features = batch.begin, head.begin, hl.arange(head_size)[None, :]
        tokens, members = (rows.index // group)[:, None], (rows.index % group)[:, None]
        q = query[b, h, tokens, members, features]

        start, end = starts[b].clamp(0, capacity).int(), ends[b].clamp(0, capacity).int()
        lasts = end - length + tokens
        firsts = torch.maximum(start, lasts - window + 1)
        first = torch.maximum(start, end - length + rows.begin // group - window + 1)
        stop = end - length + (rows.end - 1) // group + 1
        share = ((stop - first).clamp(min=0) + parts - 1) // parts
        low = first + part.begin * share

        peak = hl.full([rows], -torch.inf, dtype=torch.float32)
        total = hl.zeros([rows], dtype=torch.float32)
        accumulator = zero_rows(total, value_cache[b, h, 0, :])
        for cols in hl.tile(low, torch.minimum(low + share, stop)):
            scores = hl.dot(q, key_cache[b, h, cols, :].T, out_dtype=torch.float32) * scale
            visible = (cols.index[None, :] >= firsts) & (cols.index[None, :] <= lasts)
            scores = torch.where(visible, scores, -torch.inf)
            accumulator, peak, total = fold(
                scores, value_cache[b, h, cols, :], accumulator, peak, total
            )

        result = accumulator / torch.where(total == 0, 1, total)[:, None]
        outputs[part.begin, b, h, tokens, members, features] = result
        log_totals[part.begin, b, h, rows] = peak + total.log()


def attend(tensors: tuple, outputs: Tensor, scalars: tuple, **config: int) -> Tensor:
    """Each of `outputs` gets the attention over an equal part of the keys.

    It returns the logarithms of the softmax's denominators, by which parts can be merged.
    """
    *leading, length, group, head_size = outputs.shape
    # One spare, since a dimension of size 1 is not masked.
    log_totals = outputs.new_empty(*leading, length * group + 1, dtype=torch.float32)
    scale, window, precision = scalars
    arguments = *tensors, outputs, log_totals, scale, window
    static = head_size >= 16  # A static kernel pads one narrow query wrongly.
    run(
        cache_attention_kernel,
        *arguments,
        blocks="MN",
        precision=precision,
        static=static,
        **config,
    )
    return log_totals


@autotune(spaces.ATTENTION)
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
    attend((query, key_cache, value_cache, starts, ends), output[None], scalars, **config)
