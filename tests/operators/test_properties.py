"""Random shapes and strides against the reference."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ops
from ops.shared.views.layout import overlaps_itself
from tests.support import (
    ATTENTION,
    BACKENDS,
    DTYPES,
    LANGUAGES,
    ROTARY,
    check,
    integers,
    lacks,
    random,
)

# Helion compiles a kernel for every example.
pytestmark = pytest.mark.thorough("helion")

sizes = st.sampled_from([0, 1, 2, 7, 16, 33, 50])
positive = st.sampled_from([1, 2, 7, 16, 33, 50])
few = st.integers(1, 3)
dtypes = st.sampled_from(DTYPES)

# For the operators that have no tuned path at these sizes.
every_backend = pytest.mark.parametrize("name", BACKENDS)


@st.composite
def strided(draw, shape, dtype):
    """A tensor that may be permuted, sliced, offset or expanded."""
    ndim = len(shape)
    layout = draw(st.sampled_from(["contiguous", "permuted", "sliced", "expanded"]))
    if layout == "contiguous" or not ndim:
        return random(*shape, dtype=dtype)
    if layout == "permuted":
        order = draw(st.permutations(range(ndim)))
        stored = random(*(shape[dim] for dim in order), dtype=dtype)
        return stored.permute([order.index(dim) for dim in range(ndim)])
    dim = draw(st.integers(0, ndim - 1))
    if layout == "expanded":
        return random(*shape[:dim], 1, *shape[dim + 1 :], dtype=dtype).expand(shape)
    stored = random(*shape[:dim], 2 * shape[dim] + 1, *shape[dim + 1 :], dtype=dtype)
    return stored[(slice(None),) * dim + (slice(1, None, 2),)]


@st.composite
def broadcastable(draw, shape):
    kept = shape[draw(st.integers(0, len(shape))) :]
    return [draw(st.sampled_from([size, 1])) for size in kept]


@st.composite
def rows(draw):
    return [*draw(st.lists(few, max_size=3)), draw(sizes)]


@st.composite
def indices(draw, size):
    """In any order, with repeats, and perhaps empty or strided."""
    length = draw(st.sampled_from([0, 1, 3, 16, 37])) if size else 0
    values = draw(st.lists(st.integers(0, max(size - 1, 0)), min_size=length, max_size=length))
    index = integers(values, draw(st.sampled_from([torch.int32, torch.int64])))
    return index.repeat_interleave(2)[1::2] if draw(st.booleans()) else index


@every_backend
@given(st.data(), rows(), dtypes, st.sampled_from(["add", "swiglu"]))
def test_binary_elementwise(name, data, shape, dtype, operator):
    operator = "add" if lacks(name, operator) else operator
    shapes = data.draw(st.permutations([shape, data.draw(broadcastable(shape))]))
    check(ops.get_backend(name), operator, *(data.draw(strided(shape, dtype)) for shape in shapes))


@every_backend
@given(st.data(), rows(), dtypes)
def test_silu(name, data, shape, dtype):
    check(ops.get_backend(name), "silu", data.draw(strided(shape, dtype)))


@given(st.data(), rows(), dtypes)
def test_softmax(backend, data, shape, dtype):
    dim = data.draw(st.integers(-len(shape), len(shape) - 1))
    check(backend, "softmax", data.draw(strided(shape, dtype)), dim)


@given(st.data(), rows(), dtypes, st.sampled_from([None, 1e-6, 0.5]))
def test_rms_norm(backend, data, shape, dtype, eps):
    weight = data.draw(st.none() | strided(shape[-1:], dtype))
    check(backend, "rms_norm", data.draw(strided(shape, dtype)), weight, eps)


@pytest.mark.needs("fused_add_rms_norm")
@given(st.data(), rows(), dtypes, st.sampled_from([None, 0.5]))
def test_fused_add_rms_norm(backend, data, shape, dtype, eps):
    terms = (data.draw(strided(shape, dtype)) for _ in range(2))
    weight = data.draw(st.none() | strided(shape[-1:], dtype))
    check(backend, "fused_add_rms_norm", *terms, weight, eps)


@given(st.data(), sizes, sizes | st.just(96), sizes, dtypes)
def test_mm(backend, data, m, k, n, dtype):
    check(backend, "mm", data.draw(strided([m, k], dtype)), data.draw(strided([k, n], dtype)))


@every_backend
@given(st.data(), st.integers(0, 3), sizes, sizes, sizes, dtypes)
def test_bmm(name, data, b, m, k, n, dtype):
    operands = (data.draw(strided(shape, dtype)) for shape in ([b, m, k], [b, k, n]))
    check(ops.get_backend(name), "bmm", *operands)


@given(st.data(), sizes, sizes | st.just(96), sizes, dtypes, st.sampled_from([0, 1, -0.5]))
def test_addmm(backend, data, m, k, n, dtype, beta):
    shapes = data.draw(broadcastable([m, n])), [m, k], [k, n]
    operands = (data.draw(strided(shape, dtype)) for shape in shapes)
    check(backend, "addmm", *operands, beta=beta, alpha=data.draw(st.sampled_from([1, 0.75])))


@pytest.mark.thorough("ninetoothed")
@given(st.data(), st.integers(0, 2), st.sampled_from([1, 3, 16]), few | st.just(33), dtypes)
def test_conv2d(backend, data, batch, channels, filters, dtype):
    def pair(low, high):
        return data.draw(st.tuples(st.integers(low, high), st.integers(low, high)))

    input = data.draw(strided([batch, channels, *pair(5, 6)], dtype))
    weight = data.draw(strided([filters, channels, *pair(1, 3)], dtype))
    bias = data.draw(st.none() | strided([filters], dtype))
    check(backend, "conv2d", input, weight, bias, pair(1, 3), pair(0, 2), pair(1, 2))


@pytest.mark.needs("max_pool2d")
@given(st.data(), st.sampled_from([[], [0], [2]]), few, dtypes, st.booleans())
def test_max_pool2d(backend, data, batch, channels, dtype, ceil_mode):
    window, image = data.draw(st.tuples(few, few)), data.draw(st.tuples(*[st.integers(3, 8)] * 2))
    stride = data.draw(st.none() | few | st.tuples(few, few))
    padding = tuple(data.draw(st.integers(0, size // 2)) for size in window)
    input = data.draw(strided([*batch, channels, *image], dtype))
    check(backend, "max_pool2d", input, window, stride, padding, ceil_mode)


@given(st.data(), few, st.integers(0, 9), few, positive, dtypes, st.booleans())
def test_rotary(backend, data, batch, length, heads, half, dtype, interleaved):
    leading = data.draw(st.sampled_from([[], [1], [batch]]))
    tables = strided([*leading, length, half], data.draw(st.sampled_from([dtype, torch.float32])))
    input = data.draw(strided([batch, length, heads, 2 * half], dtype))
    check(backend, ROTARY, input, data.draw(tables), data.draw(tables), interleaved)


@pytest.mark.needs("rotary_cache_write")
@pytest.mark.thorough("ninetoothed")
@every_backend
@given(st.data(), few, few, few, few, positive, dtypes, st.booleans())
def test_rotary_cache_write(name, data, batch, length, heads, group, half, dtype, interleaved):
    shapes = ([batch, length, count, 2 * half] for count in (group * heads, heads, heads))
    new = [data.draw(strided(shape, dtype)) for shape in shapes]
    tables = [data.draw(strided([batch, length, half], torch.float32)) for _ in range(2)]
    cache = strided([batch, heads, 7, 2 * half], dtype).filter(lambda t: not overlaps_itself(t))
    ends = integers([data.draw(st.integers(length, 7)) for _ in range(batch)])
    arguments = *new, *tables, data.draw(cache), data.draw(cache), ends, interleaved
    check(ops.get_backend(name), "rotary_cache_write", *arguments)


@pytest.mark.needs("cache_attention")
@pytest.mark.thorough("ninetoothed")
@given(st.data(), few, few, few, st.sampled_from([3, 40, 260]), positive, dtypes)
def test_cache_attention(dsl, data, batch, length, group, capacity, head_size, dtype):
    query = data.draw(strided([batch, 2 * group, length, head_size], dtype))
    caches = [data.draw(strided([batch, 2, capacity, head_size], dtype)) for _ in range(2)]
    positions = st.lists(st.integers(0, capacity), min_size=2, max_size=2).map(sorted)
    extents = integers([data.draw(positions) for _ in range(batch)]).T
    window = data.draw(st.sampled_from([None, 1, 20]))
    check(dsl, "cache_attention", query, *caches, *extents, window=window)


@pytest.mark.thorough("ninetoothed")
@pytest.mark.parametrize("name", LANGUAGES)
@given(st.data(), st.integers(1, 2), few, few | st.just(17), positive, dtypes)
def test_attention(name, data, key_heads, group, length, keys, dtype):
    batch, heads = data.draw(st.integers(1, 2)), key_heads * group
    head_size, value_size = data.draw(st.sampled_from([(8, 8), (24, 24), (16, 5), (3, 40)]))
    query = data.draw(strided([batch, heads, length, head_size], dtype))
    key = data.draw(strided([batch, key_heads, keys, head_size], dtype))
    value = data.draw(strided([batch, key_heads, keys, value_size], dtype))
    masking = data.draw(st.sampled_from(["none", "causal", "boolean", "additive"]))
    mask = None
    if masking in ("boolean", "additive"):
        mask = data.draw(strided(data.draw(broadcastable([batch, heads, length, keys])), dtype))
        mask = mask > -0.5 if masking == "boolean" else mask
    options = {"is_causal": masking == "causal", "scale": data.draw(st.sampled_from([None, -0.2]))}
    check(ops.get_backend(name), ATTENTION, query, key, value, mask, enable_gqa=True, **options)


@pytest.mark.needs("gather_matmul_col")
@every_backend
@given(st.data(), sizes, sizes, sizes, dtypes, st.sampled_from([None, "relu"]))
def test_gather_matmul_col(name, data, m, k, neurons, dtype, activation):
    input, weight = (data.draw(strided(shape, dtype)) for shape in ([m, k], [neurons, k]))
    index, bias = data.draw(indices(neurons)), data.draw(st.none() | strided([neurons], dtype))
    check(ops.get_backend(name), "gather_matmul_col", input, weight, index, bias, activation)


@pytest.mark.needs("gather_matmul_row")
@every_backend
@given(st.data(), sizes, sizes, sizes, dtypes)
def test_gather_matmul_row(name, data, m, n, neurons, dtype):
    index, bias = data.draw(indices(neurons)), data.draw(st.none() | strided([n], dtype))
    input, weight = (data.draw(strided(shape, dtype)) for shape in ([m, len(index)], [neurons, n]))
    check(ops.get_backend(name), "gather_matmul_row", input, weight, index, bias)


chunk_sizes = st.sampled_from([1, 5, 16, 24, 2**40])


@pytest.mark.needs("sparse_bwd_dw")
@given(st.data(), sizes, sizes, sizes, chunk_sizes, dtypes)
def test_sparse_bwd_dw(backend, data, m, d_in, d_out, chunk_size, dtype):
    input, grad_output = (data.draw(strided([m, width], dtype)) for width in (d_in, d_out))
    chunks = data.draw(indices(-(-d_out // chunk_size)))[: 3 if chunk_size > 5 else None]
    check(backend, "sparse_bwd_dw", input, grad_output, chunks, chunk_size)


@pytest.mark.needs("sparse_bwd_dbias", "sparse_bwd_dx")
@every_backend
@given(st.data(), sizes, sizes, sizes, chunk_sizes, dtypes)
def test_sparse_bwd_dbias_and_dx(name, data, m, d_in, d_out, chunk_size, dtype):
    grad_output, weight = (data.draw(strided(s, dtype)) for s in ([m, d_out], [d_out, d_in]))
    chunks = data.draw(indices(-(-d_out // chunk_size)))[: 3 if chunk_size > 5 else None]
    check(ops.get_backend(name), "sparse_bwd_dbias", grad_output, chunks, chunk_size)
    check(ops.get_backend(name), "sparse_bwd_dx", grad_output, weight, chunks, chunk_size)
