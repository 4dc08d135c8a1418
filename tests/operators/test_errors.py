"""A wrong call names its argument."""

import pytest
import torch

import ops
from tests.support import ATTENTION, BACKENDS, CACHE_WRITE, ROTARY, integers, random

QKV = [(1, 4, 3, 8)] * 3
CONV = [(1, 3, 5, 5), (2, 3, 3, 3)]
COL, ROW, DW = "gather_matmul_col", "gather_matmul_row", "sparse_bwd_dw"
TWO = integers([0, 1])
CACHED, CACHES = "cache_attention", [(2, 2, 5, 8)] * 2
NEW = [(2, 1, 4, 8), (2, 1, 2, 8), (2, 1, 2, 8), (1, 4), (1, 4)]
EXPANDED = random(1, 2, 5, 8).expand(2, -1, -1, -1)

# A tuple among the arguments is the shape of a float16 tensor.
WRONG_CALLS = [
    ("add", [(2, 3), (4,)], {}, ValueError, "other"),
    ("add", [(2,), "1"], {}, TypeError, "other"),
    ("add", [(2,), random(2, dtype=torch.float32)], {}, TypeError, "other"),
    ("add", [(2,), random(2).to("meta")], {}, ValueError, "other"),
    ("silu", [random(2, dtype=torch.float64)], {}, TypeError, "input"),
    ("silu", [random(2, dtype=torch.int32)], {}, TypeError, "input"),
    ("silu", [random(2).to_sparse()], {}, TypeError, "input"),
    ("silu", [[1.0]], {}, TypeError, "input"),
    ("swiglu", [(2, 3), (3, 2)], {}, ValueError, "b"),
    ("mm", [(2, 3), (4, 5)], {}, ValueError, "mat2"),
    ("mm", [(3,), (3, 5)], {}, ValueError, "input"),
    ("mm", [(2, 3)], {}, TypeError, r"mm\(\) missing"),
    ("bmm", [(2, 3, 4), (3, 4, 5)], {}, ValueError, "mat2"),
    ("addmm", [(4,), (2, 3), (3, 5)], {}, ValueError, "input"),
    ("addmm", [(5,), (2, 3), (3, 5)], {"beta": "1"}, TypeError, "beta"),
    ("conv2d", [(1, 3, 5, 5), (2, 4, 3, 3)], {}, ValueError, "weight"),
    ("conv2d", [*CONV, (3,)], {}, ValueError, "bias"),
    ("conv2d", CONV, {"dilation": 3}, ValueError, "weight"),
    ("conv2d", CONV, {"stride": 0}, ValueError, "stride"),
    ("conv2d", CONV, {"channels_last": 1}, TypeError, "channels_last"),
    ("conv2d", CONV, {"padding": -1}, ValueError, "padding"),
    ("conv2d", CONV, {"padding": 1.5}, TypeError, "padding"),
    ("conv2d", CONV, {"padding": "same", "stride": 2}, ValueError, "padding"),
    ("max_pool2d", [(5, 5), 2], {}, ValueError, "input"),
    ("max_pool2d", [(0, 5, 5), 2], {}, ValueError, "input"),
    ("max_pool2d", [(1, 5, 5), 6], {}, ValueError, "kernel_size"),
    ("max_pool2d", [(1, 5, 5), 2.0], {}, TypeError, "kernel_size"),
    ("max_pool2d", [(1, 5, 5), 2], {"stride": 0}, ValueError, "stride"),
    ("max_pool2d", [(1, 5, 5), 3], {"padding": 2}, ValueError, "padding"),
    ("max_pool2d", [(1, 5, 5), 3], {"ceil_mode": 1}, TypeError, "ceil_mode"),
    ("rms_norm", [(2, 3), (2,)], {}, ValueError, "weight"),
    ("rms_norm", [()], {}, ValueError, "input"),
    ("softmax", [(2, 3)], {"dim": 2}, ValueError, "dim"),
    (ROTARY, [(1, 2, 3, 5), (2, 2), (2, 2)], {}, ValueError, "input"),
    (ROTARY, [(1, 2, 3, 4), (3, 2), (2, 2)], {}, ValueError, "sin_table"),
    (ROTARY, [(1, 2, 3, 4), (2, 2), (2, 2, 2)], {}, ValueError, "cos_table"),
    (ATTENTION, [(1, 4, 3, 8), (1, 2, 3, 8), (1, 2, 3, 8)], {}, ValueError, "key"),
    (ATTENTION, [(1, 4, 3, 8), *[(1, 3, 3, 8)] * 2], {"enable_gqa": True}, ValueError, "key"),
    (ATTENTION, [(1, 4, 3, 8), (1, 4, 3, 8), (1, 4, 2, 8)], {}, ValueError, "value"),
    (ATTENTION, [(1, 1, 1, 264)] * 3, {}, ValueError, "query"),
    (ATTENTION, [*QKV, (2, 3)], {}, ValueError, "attn_mask"),
    (ATTENTION, [*QKV, random(3, 3, dtype=torch.int64)], {}, TypeError, "attn_mask"),
    (ATTENTION, [*QKV, (3, 3)], {"is_causal": True}, ValueError, "attn_mask"),
    ("linear", [(2, 3), (5, 4)], {}, ValueError, "weight"),
    ("linear", [(2, 3), (5, 3), (3,)], {}, ValueError, "bias"),
    ("linear", [(), (5, 3)], {}, ValueError, "input"),
    ("fused_add_rms_norm", [(2, 3), (1, 3)], {}, ValueError, "residual"),
    ("fused_add_rms_norm", [(2, 3), (2, 3), (2,)], {}, ValueError, "weight"),
    (CACHE_WRITE, [(2, 1, 4, 7), *NEW[1:], *CACHES, TWO + 1], {}, ValueError, "query"),
    (CACHE_WRITE, [*NEW[:2], (2, 1, 4, 8), *NEW[3:], *CACHES, TWO + 1], {}, ValueError, "value"),
    (CACHE_WRITE, [*NEW, CACHES[0], (2, 2, 6, 8), TWO + 1], {}, ValueError, "value_cache"),
    (CACHE_WRITE, [*NEW, EXPANDED, CACHES[1], TWO + 1], {}, ValueError, "key_cache"),
    (CACHE_WRITE, [*NEW, *CACHES, 1], {}, TypeError, "ends"),
    (CACHED, [(2, 3, 1, 8), *CACHES, TWO, TWO], {}, ValueError, "key_cache"),
    (CACHED, [(1, 4, 1, 8), *CACHES, TWO, TWO], {}, ValueError, "key_cache"),
    (CACHED, [(2, 4, 1, 8), *CACHES, TWO[:1], TWO], {}, ValueError, "starts"),
    (CACHED, [(2, 4, 1, 8), *CACHES, TWO, TWO.float()], {}, TypeError, "ends"),
    (CACHED, [(2, 4, 1, 8), *CACHES, TWO, TWO], {"window": 0}, ValueError, "window"),
    (COL, [(2, 3), (5, 4), TWO], {}, ValueError, "weight"),
    (COL, [(2, 3), (5, 3), [0, 1]], {}, TypeError, "index"),
    (COL, [(2, 3), (5, 3), TWO.bool()], {}, TypeError, "index"),
    (COL, [(2, 3), (5, 3), TWO[None]], {}, ValueError, "index"),
    (COL, [(2, 3), (5, 3), TWO.to("meta")], {}, ValueError, "index"),
    (COL, [(2, 3), (5, 3), TWO, (2,)], {}, ValueError, "bias"),
    (COL, [(2, 3), (5, 3), TWO], {"activation": "tanh"}, ValueError, "activation"),
    (ROW, [(2, 3), (5, 4), TWO], {}, ValueError, "index"),
    (ROW, [(3, 2), (5, 4), TWO, (5,)], {}, ValueError, "bias"),
    (DW, [(2, 3), (3, 8), TWO, 4], {}, ValueError, "grad_output"),
    (DW, [(2, 3), (2, 8), TWO.float(), 4], {}, TypeError, "active_chunks"),
    (DW, [(2, 3), (2, 8), [True, False], 4], {}, TypeError, "active_chunks"),
    (DW, [(2, 3), (2, 8), [2], 4], {}, IndexError, "active_chunks"),
    (DW, [(2, 3), (2, 8), TWO, 0], {}, ValueError, "chunk_size"),
    ("sparse_bwd_dbias", [(2, 8), TWO, 4.0], {}, TypeError, "chunk_size"),
    ("sparse_bwd_dx", [(2, 8), (7, 3), TWO, 4], {}, ValueError, "weight"),
    ("chunk_sparse_linear", [(2, 3), (8, 4), None, TWO, 4], {}, ValueError, "weight"),
    ("chunk_sparse_linear", [(2, 3), (8, 3), (3,), TWO, 4], {}, ValueError, "bias"),
    ("chunk_sparse_linear", [(2, 3), (8, 3), None, [-1], 4], {}, IndexError, "active_chunks"),
]


@pytest.mark.every_case
@pytest.mark.parametrize("name", BACKENDS)
@pytest.mark.parametrize(("operator", "args", "kwargs", "error", "argument"), WRONG_CALLS)
def test_the_error_names_the_argument(name, operator, args, kwargs, error, argument):
    args = [random(*arg) if isinstance(arg, tuple) else arg for arg in args]
    with pytest.raises(error, match=f"^{argument} "):
        getattr(ops.get_backend(name), operator)(*args, **kwargs)
