"""The kernels other than products, in every candidate, on a GPU or else on the CPU runner."""

import contextlib
import math

import pytest
import torch

import ops
from ops.shared import tuning
from tests.cuda.cpu import on_cpu
from tests.support import DEVICE, check, check_gradients, integers, random

HALF, BFLOAT, FLOAT = torch.float16, torch.bfloat16, torch.float32
TIERS = pytest.mark.parametrize("tier", ["plain", "tuned"])
ATTENTION = "scaled_dot_product_attention"


@pytest.fixture(params=["likeliest", pytest.param("every", marks=pytest.mark.thorough)])
def candidates(request):
    """Iterating over it forces each candidate in turn."""
    with (
        on_cpu() if DEVICE == "cpu" else contextlib.nullcontext(),
        tuning.forced(tuning.likeliest),
        contextlib.closing(tuning.each_candidate()) as each,
    ):
        yield each if request.param == "every" else [0]


ROWS = {
    "ragged": lambda: random(7, 2328, dtype=BFLOAT),
    "short and many": lambda: random(1100, 40),
    "strided": lambda: random(3, 37, 5, dtype=FLOAT).permute(2, 0, 1),
}


@TIERS
@pytest.mark.parametrize("rows", ROWS)
def test_norms_and_their_gradients(candidates, tier, rows):
    backend, input = ops.get_backend("cuda", tier), ROWS[rows]()
    residual = torch.randn_like(input)
    weight, powers, bias = (random(n, dtype=input.dtype) for n in (input.shape[-1], 3, 1))
    for _ in candidates:
        check(backend, "softmax", 4 * input)
        check(backend, "rms_norm", input)
        check(backend, "fused_add_rms_norm", input, residual, weight, unit_offset=True)
        check(backend, "poly_norm", input, powers, bias)
        check_gradients(backend, "rms_norm", input, weight, eps=0.0)
        check_gradients(backend, "fused_add_rms_norm", input, residual, weight, unit_offset=True)
        check_gradients(backend, "poly_norm", input, powers, bias)


@TIERS
def test_a_block_takes_several_bands_of_rows(candidates, tier):
    input = random(700, 2048, dtype=BFLOAT)
    for _ in candidates:
        check_gradients(ops.get_backend("cuda", tier), "rms_norm", input, input[0].clone())


@TIERS
def test_softmax_over_long_rows_with_hidden_parts(candidates, tier):
    input = 30 * random(3, 40000)
    input[0, 100:] = input[1, :-1] = -math.inf
    for _ in candidates:
        assert check(ops.get_backend("cuda", tier), "softmax", input)[1, -1] == 1


@pytest.mark.parametrize("activation", ["silu", "gelu_tanh"])
def test_swiglu_of_two_halves_with_huge_gates(candidates, activation):
    a, b = random(5, 2 * 328).chunk(2, dim=-1)
    b[0, :2] = torch.tensor([-3e4, 300])
    for _ in candidates:
        check(ops.get_backend("cuda"), "swiglu", a, b, activation=activation)


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize("features", [48, 6])
def test_rotations(candidates, interleaved, features):
    backend = ops.get_backend("cuda")
    query, key, value = random(2, 7, 9, features).split([3, 3, 3], dim=2)
    tables = random(2, 7, features // 2, dtype=FLOAT), random(7, features // 2)
    for _ in candidates:
        check(backend, "rotary_position_embedding", query, *tables, interleaved)
        caches = *random(2, 2, 3, 20, features), integers([7, 20])
        grouped = random(2, 7, 6, features), key, value
        check(backend, "rotary_cache_write", *grouped, *tables, *caches, interleaved)
        narrow = (table[..., :2] for table in tables)
        check(backend, "rotary_cache_write", *grouped, *narrow, *caches, interleaved, rotary_dim=4)


def heads(count, length, features, dtype=HALF):
    """In a model's layout."""
    return random(1, length, count, features, dtype=dtype).transpose(1, 2)


@TIERS
@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(
    ("features", "dtype"), [(64, HALF), (72, BFLOAT), (128, HALF), (256, HALF)]
)
def test_attention_over_ragged_tiles(candidates, tier, is_causal, features, dtype):
    query, key, value = (heads(*shape, features, dtype) for shape in [(2, 150), *[(1, 270)] * 2])
    for _ in candidates:
        check(ops.get_backend("cuda", tier), ATTENTION, query, key, value, is_causal=is_causal)


@pytest.mark.parametrize(("features", "value_features"), [(24, 16), (40, 136)])
def test_ragged_tiles_that_are_larger_than_the_keys(candidates, features, value_features):
    tensors = heads(2, 64, features), heads(2, 3, features), heads(2, 3, value_features)
    for _ in candidates:
        check(ops.get_backend("cuda"), ATTENTION, *tensors)


@pytest.mark.parametrize("is_causal", [False, True])
def test_a_block_stays_for_several_tiles(candidates, is_causal, monkeypatch):
    monkeypatch.setattr(f"ops.cuda.tuned.{ATTENTION}.multiprocessors", lambda device: 2)
    tensors = random(2, 2, 270, 64), *random(2, 2, 2, 140, 64)
    for _ in candidates:
        check(ops.get_backend("cuda"), ATTENTION, *tensors, is_causal=is_causal)


@TIERS
@pytest.mark.parametrize("growth", [1, 4, 40, 3000])
def test_later_keys_may_far_outweigh_the_first(candidates, tier, growth):
    """The tuned kernel keeps its shift for as long as float16 holds the weights."""
    query, key, value = random(1, 1, 64, 64), *random(2, 1, 1, 400, 64)
    key[:, :, 256:300] *= growth
    for _ in candidates:
        check(ops.get_backend("cuda", tier), ATTENTION, query, key, value)


@TIERS
@pytest.mark.parametrize("size", [2.0**4, 2.0**10, 2.0**11, 2.0**17], ids=str)
def test_equal_huge_scores_give_the_mean(candidates, tier, size):
    key = torch.full_like(random(1, 1, 300, 64, dtype=BFLOAT), 1.37 * size)
    value = random(1, 1, 300, 64, dtype=BFLOAT) + 4
    for _ in candidates:
        output = ops.get_backend("cuda", tier).scaled_dot_product_attention(key, key, value)
        torch.testing.assert_close(output, value.mean(2, keepdim=True).expand_as(output))


@pytest.mark.parametrize("scale", [0.0, -0.3, 5.0])
def test_any_scale(candidates, scale):
    tensors = random(3, 1, 1, 70, 64)
    for _ in candidates:
        check(ops.get_backend("cuda"), ATTENTION, *tensors, is_causal=True, scale=scale)


@pytest.mark.parametrize("dtype", [HALF, FLOAT], ids=str)
def test_attention_with_masks_a_cap_and_odd_heads(candidates, dtype):
    tensors = heads(4, 19, 21, dtype), heads(2, 70, 21, dtype), heads(2, 70, 5, dtype)
    addend = random(19, 70, dtype=FLOAT)
    addend[3] = addend[4, :66] = -math.inf
    for _ in candidates:
        check(ops.get_backend("cuda"), ATTENTION, *tensors, addend > 0, enable_gqa=True)
        check(ops.get_backend("cuda"), ATTENTION, *tensors, addend, enable_gqa=True, softcap=0.7)


@TIERS
@pytest.mark.parametrize(
    ("length", "features", "capacity", "options"),
    [(1, 128, 1100, {}), (7, 40, 700, {"window": 90}), (2, 200, 100, {"softcap": 0.7})],
)
def test_cache_attention_reads_only_its_own_positions(
    candidates, tier, length, features, capacity, options
):
    query, caches = random(3, 6, length, features), random(2, 3, 2, capacity, features)
    starts, ends = integers([0, 33, 9]), integers([capacity, 40, 9], torch.int32)
    backend = ops.get_backend("cuda", tier)
    poisoned = caches.clone()
    poisoned[:, 1, :, :33] = poisoned[:, 1, :, 40:] = poisoned[:, 2] = math.nan
    for _ in candidates:
        expected = check(backend, "cache_attention", query, *caches, starts, ends, **options)
        assert backend.cache_attention(query, *poisoned, starts, ends, **options).equal(expected)
