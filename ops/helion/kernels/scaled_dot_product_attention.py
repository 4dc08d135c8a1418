import helion.language as hl
import torch
from torch import Tensor

from ops.helion.runtime import run
from ops.toolkit import autotune, spaces


def zero_rows(zeros, row):
    """`hl.zeros` does not pad a width below 16 as a loaded row is padded."""
    return zeros.unsqueeze(1) + torch.zeros_like(row).unsqueeze(0)


def fold(scores, v, accumulator, peak, total):
    """A step of the online softmax: take one block of keys into the running results."""
    new_peak = torch.maximum(peak, scores.amax(1))
    shift = torch.where(new_peak == -torch.inf, 0, new_peak)  # -inf minus -inf is NaN.
    weights = torch.exp(scores - shift.unsqueeze(1))
    decay = torch.exp(peak - shift)
    result = hl.dot(weights.to(v.dtype), v, accumulator * decay.unsqueeze(1))
    return result, new_peak, total * decay + weights.sum(1)


def attention_kernel(query, key, value, attn_mask, output, scale, is_causal: hl.constexpr):
    batch_size, heads, length, _, _ = query.shape
    group, head_size = hl.specialize(query.shape[3:])
    keys, value_size = value.size(2), hl.specialize(value.size(3))
    # A row is one position of one of the heads that share a key head.
    for rows, head, batch in hl.tile([length * group, heads, batch_size], block_size=[None, 1, 1]):
        b, h = batch.begin, head.begin
        positions, members = (rows.index // group)[:, None], (rows.index % group)[:, None]
        q = query[b, h, positions, members, hl.arange(head_size)[None, :]]

        peak = hl.full([rows], -torch.inf, dtype=torch.float32)
        total = hl.zeros([rows], dtype=torch.float32)
        accumulator = zero_rows(total, value[b, h, 0, :])
        end = min(keys, (rows.end - 1) // group + 1) if is_causal else keys
        for cols in hl.tile(end):
            scores = hl.dot(q, key[b, h, cols, :].T, out_dtype=torch.float32) * scale
            # Also with nothing to hide, or the scale would fuse with subtracting a rounded peak.
            last = positions.clamp(max=keys - 1) if is_causal else keys - 1
            scores = torch.where(cols.index[None, :] <= last, scores, -torch.inf)
            if attn_mask is not None:
                given = attn_mask[b, h, positions, members, cols.index[None, :]]
                if given.dtype == torch.bool:
                    scores = torch.where(given, scores, -torch.inf)
                else:
                    scores += given
            accumulator, peak, total = fold(scores, value[b, h, cols, :], accumulator, peak, total)

        result = accumulator / torch.where(total == 0, 1, total)[:, None]
        output[b, h, positions, members, hl.arange(value_size)[None, :]] = result


@autotune(spaces.ATTENTION)
def launch(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    output: Tensor,
    scale: float,
    is_causal: bool,
    precision: str,
    **config: int,
) -> None:
    arguments = query, key, value, attn_mask, output, scale, is_causal
    # The keys grow at every step of decoding, which must not compile anew.
    run(attention_kernel, *arguments, blocks="MN", precision=precision, static=False, **config)
