import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.indexing import split
from ops.tilelang.kernels.product import Form, describable, dot, load, pipelined
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import attention as tables
from ops.toolkit import autotune

TAKES = ("softcap",)


def padded(size: T.int32) -> int:
    return max(1 << (int(size) - 1).bit_length(), 16)


@T.macro
def fold(scores, accumulator, peak, total):
    """A step of the online softmax: the scores become weights, and the running results shrink."""
    rows = scores.shape[0]
    shift = T.alloc_fragment(rows, T.float32)
    decay = T.alloc_fragment(rows, T.float32)
    sums = T.alloc_fragment(rows, T.float32)
    T.copy(peak, decay)
    T.reduce_max(scores, peak, dim=1, clear=False)
    for i in T.Parallel(rows):
        # -inf minus -inf is NaN.
        shift[i] = T.if_then_else(peak[i] == -T.infinity(T.float32), 0.0, peak[i])
        decay[i] = T.__exp(decay[i] - shift[i])
    for i, j in T.Parallel(*scores.shape):
        scores[i, j] = T.__exp(scores[i, j] - shift[i])
    T.reduce_sum(scores, sums, dim=1)
    for i in T.Parallel(rows):
        total[i] = total[i] * decay[i] + sums[i]
    for i, j in T.Parallel(*accumulator.shape):
        accumulator[i, j] *= decay[i]


@jit(
    query="b h length G D",
    key="b h keys D",
    value="b h keys V",
    attn_mask="b h length G keys",
    output="b h length G V",
)
def attention(
    query: T.Tensor,
    key: T.Tensor,
    value: T.Tensor,
    attn_mask: "T.Tensor | None",
    output: T.Tensor,
    scale: T.float32,
    is_causal: bool,
    form: Form,
    softcap: T.float32,
    BLOCK_M: int,
    BLOCK_N: int,
    STAGES: int,
    THREADS: int,
) -> None:
    T.annotate_compile_flags(["--ftz=true"])  # An exponential is then one instruction.
    # A row is one position of one of the heads that share a key head.
    batches, heads, length, group, head_size = query.shape
    keys, value_size = value.shape[2:]
    down = T.ceildiv(length * group, BLOCK_M)
    with T.Kernel(batches * heads * down, threads=THREADS) as block:
        pair, place = split(block, down)
        (batch, head), row = split(pair, heads), place * BLOCK_M
        q = T.alloc_shared((BLOCK_M, padded(head_size)), query.dtype)
        k = T.alloc_shared((BLOCK_N, padded(head_size)), query.dtype)
        v = T.alloc_shared((BLOCK_N, padded(value_size)), query.dtype)
        scores = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        # Only in 16 bits is one product's result laid out as the next one's factor.
        allocate = T.alloc_shared if query.dtype == T.float32 else T.alloc_fragment
        weights = allocate((BLOCK_M, BLOCK_N), query.dtype)
        accumulator = T.alloc_fragment((BLOCK_M, padded(value_size)), T.float32)
        peak = T.alloc_fragment(BLOCK_M, T.float32)
        total = T.alloc_fragment(BLOCK_M, T.float32)

        for i, d in T.Parallel(*q.shape):
            q[i, d] = query[batch, head, (row + i) // group, (row + i) % group, d]
        T.fill(peak, -T.infinity(T.float32))
        T.clear(total)
        T.clear(accumulator)
        end = T.min(keys, (row + BLOCK_M - 1) // group + 1) if is_causal else keys
        for step in pipelined(end, BLOCK_N, STAGES):
            start = T.cast(step, row.dtype) * BLOCK_N
            load(key, (batch, head, start, 0), k, form)
            T.clear(scores)
            dot(q, k, scores, form._replace(transposed=(False, True)))
            for i, j in T.Parallel(BLOCK_M, BLOCK_N):
                position, col = (row + i) // group, start + j
                scores[i, j] *= scale
                if softcap is not None:
                    scores[i, j] = softcap * T.tanh(scores[i, j] / softcap)
                if attn_mask is not None:
                    given = attn_mask[batch, head, position, (row + i) % group, col]
                    if attn_mask.dtype == T.bool:
                        scores[i, j] = T.if_then_else(given, scores[i, j], -T.infinity(T.float32))
                    else:
                        scores[i, j] += given
                last = T.min(keys - 1, position) if is_causal else keys - 1
                scores[i, j] = T.if_then_else(col <= last, scores[i, j], -T.infinity(T.float32))
            fold(scores, accumulator, peak, total)
            T.copy(scores, weights)
            load(value, (batch, head, start, 0), v, form)
            dot(weights, v, accumulator, form)

        for i in T.Parallel(BLOCK_M):
            total[i] = T.if_then_else(total[i] == 0, 0.0, 1 / total[i])
        for i, d in T.Parallel(*accumulator.shape):
            output[batch, head, (row + i) // group, (row + i) % group, d] = (
                accumulator[i, d] * total[i]
            )


@autotune(tables.ATTENTION)
def launch(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    output: Tensor,
    scale: float,
    is_causal: bool,
    precision: str,
    softcap: float | None = None,
    **config: int,
) -> None:
    form = Form(precision, bulk=describable(key, value))
    attention(query, key, value, attn_mask, output, scale, is_causal, form, softcap, **config)
