"""Inputs of the kinds that have broken kernel libraries."""

import math

import pytest
import torch

import ops
from ops.shared import spaces, tuning
from ops.shared.views import layout
from tests.support import ATTENTION, DEVICE, LANGUAGES, ROTARY, check, integers, random


def tensor(values, dtype=torch.float16):
    return torch.tensor(values, dtype=dtype, device=DEVICE)


def test_softmax_of_a_transposed_tensor(backend):
    x = random(32, 32).T
    torch.testing.assert_close(check(backend, "softmax", x), backend.softmax(x.contiguous()))


def test_softmax_with_infinities_and_extremes(backend):
    x = random(4, 100, dtype=torch.float32)
    x[0, :70] = -math.inf
    x[1] = -math.inf
    x[2] = torch.finfo(torch.float32).min
    x[3] *= 1e4
    output = check(backend, "softmax", x)
    assert output.isnan().all(dim=1).tolist() == [False, True, False, False]


@pytest.mark.parametrize("operator", ["softmax", "rms_norm"])
@pytest.mark.parametrize("name", LANGUAGES)
def test_a_row_longer_than_any_block(name, operator):
    with tuning.forced(tuning.likeliest):
        check(ops.get_backend(name), operator, random(2, 2 * spaces.LONGEST_WHOLE_ROW + 5))


@pytest.mark.parametrize("operator", ["silu", "softmax"])
def test_scalars(backend, operator):
    check(backend, operator, random())


def test_add_takes_a_number(backend):
    assert backend.add(tensor([1, 2]), 0.5).tolist() == [1.5, 2.5]


def test_silu_of_large_values(backend):
    assert backend.silu(tensor([-6e4, 0, 6e4])).tolist() == [0, 0, 6e4]


def test_rms_norm_accumulates_in_float32(backend):
    assert (
        backend.rms_norm(torch.full((2, 100), 3e4, dtype=torch.float16, device=DEVICE)) == 1
    ).all()


def test_rms_norm_defaults_to_float32s_epsilon(backend):
    x = tensor([[2**-12]])
    expected = 2**-12 / math.sqrt(2**-24 + 2**-23)
    assert backend.rms_norm(x).item() == pytest.approx(expected, rel=1e-3)


def test_addmm_with_beta_zero_ignores_nan(backend):
    output = backend.addmm(tensor([math.nan]), tensor([[2.0]]), tensor([[3.0]]), beta=0)
    assert output.tolist() == [[6]]


def test_an_empty_product_is_zero(backend):
    assert backend.mm(random(2, 0), random(0, 1)).tolist() == [[0], [0]]
    assert backend.addmm(tensor([3.0]), random(1, 0), random(0, 1), beta=2).tolist() == [[6]]


@pytest.mark.parametrize("operator", ["mm", "bmm", "addmm"])
def test_aligned_products_with_ragged_tiles_and_many_programs(dsl, operator, monkeypatch):
    monkeypatch.setattr("ops.triton.tuned.persistent.multiprocessors", lambda device: 5)
    batch = (2,) if operator == "bmm" else ()
    operands = random(*batch, 131, 24), random(*batch, 24, 136)
    check(dsl, operator, *([random(131, 136)] if operator == "addmm" else []), *operands)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("padding", ["same", "valid", [1]])
def test_conv2d_takes_pytorchs_paddings_and_a_single_image(backend, padding):
    check(backend, "conv2d", random(16, 5, 6), random(4, 16, 2, 3), padding=padding)


ONE = integers([0])


@pytest.mark.parametrize(
    ("operator", "shapes", "rest"),
    [
        ("mm", [(1, 7), (7, 1)], []),
        ("bmm", [(2, 1, 1), (2, 1, 1)], []),
        ("conv2d", [(1, 16, 1, 1), (1, 16, 1, 1)], []),
        ("gather_matmul_row", [(1, 1), (1, 1)], [ONE]),
        ("gather_matmul_row", [(1, 2), (3, 20)], [integers([2, 0])]),
        ("sparse_bwd_dx", [(3, 1), (1, 5)], [ONE, 1]),
        ("cache_attention", [(1, 1, 1, 1)] * 3, [ONE, ONE + 1]),
        ("cache_attention", [(1, 1, 1, 7), *[(1, 1, 3, 7)] * 2], [ONE, ONE + 3]),
        ("cache_attention", [(1, 1, 1, 8), *[(1, 1, 3, 8)] * 2], [ONE, ONE + 3]),
        ("cache_attention", [(1, 6, 1, 16), *[(1, 1, 300, 16)] * 2], [ONE, ONE + 300]),
        (ATTENTION, [(1, 1, 1, 7), *[(1, 1, 3, 7)] * 2], []),
        (
            "rotary_cache_write",
            [*[(1, 1, 1, 2)] * 3, (1, 1), (1, 1), *[(1, 1, 3, 2)] * 2],
            [ONE + 1],
        ),
    ],
)
def test_a_size_of_one_is_no_broadcast(dsl, operator, shapes, rest):
    check(dsl, operator, *(random(*shape) for shape in shapes), *rest)


def test_one_tensor_as_query_key_and_value(dsl):
    x = random(1, 2, 5, 16)
    check(dsl, ATTENTION, x, x, x)


def test_causal_attention_over_one_key(dsl):
    keys = random(1, 1, 1, 16), random(1, 1, 1, 16)
    check(dsl, ATTENTION, random(1, 1, 64, 16), *keys, is_causal=True)


@pytest.mark.needs("max_pool2d")
def test_max_pool2d_keeps_nan_and_never_takes_the_padding(backend):
    image = tensor([[[-3, math.nan, -1, -2, -math.inf]]])
    output = backend.max_pool2d(image, 2, padding=1, ceil_mode=True).flatten().tolist()
    assert str(output) == "[-3.0, nan, -2.0]"


@pytest.mark.needs("max_pool2d")
def test_max_pool2d_with_a_window_larger_than_the_image(backend):
    check(backend, "max_pool2d", random(2, 3, 3) - 9, 4, 2, ceil_mode=True)


@pytest.mark.parametrize(
    ("interleaved", "expected"), [(False, [-3, -4, 1, 2]), (True, [-2, 1, -4, 3])]
)
def test_rotary_pairing(backend, interleaved, expected):
    x, sin, cos = tensor([[[[1, 2, 3, 4]]]]), tensor([[1, 1]]), tensor([[0, 0]])
    assert check(backend, ROTARY, x, sin, cos, interleaved).flatten().tolist() == expected


def test_attention_over_one_key_gives_its_value(backend):
    query, key, value = (random(2, 4, 1, 64) for _ in range(3))
    torch.testing.assert_close(backend.scaled_dot_product_attention(query, key, value), value)


def test_attention_in_the_decode_shape(backend):
    check(backend, ATTENTION, random(1, 8, 1, 128), random(1, 8, 20, 128), random(1, 8, 20, 128))


@pytest.mark.parametrize("head_size", [1, 80, 96, 256])
def test_attention_head_sizes(backend, head_size):
    check(backend, ATTENTION, *(random(1, 2, 70, head_size) for _ in range(3)), is_causal=True)


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(("length", "keys"), [(70, 45), (70, 100), (128, 256), (256, 128)])
def test_attention_with_unequal_lengths_in_a_models_layout(dsl, length, keys, is_causal):
    query = random(1, length, 2, 16).transpose(1, 2)
    key, value = (random(1, keys, 1, 16).transpose(1, 2) for _ in range(2))
    check(dsl, ATTENTION, query, key, value, is_causal=is_causal, enable_gqa=True)


def test_causal_attention_aligns_top_left(backend):
    value = torch.arange(5, device=DEVICE).half().view(1, 1, 5, 1).repeat(1, 1, 1, 16)
    query, key = 0 * random(1, 1, 2, 16), random(1, 1, 5, 16)
    output = backend.scaled_dot_product_attention(query, key, value, is_causal=True)
    assert output[0, 0, :, 0].tolist() == [0, 0.5]


@pytest.mark.parametrize("additive", [False, True])
def test_a_fully_masked_row_gives_zeros(backend, additive):
    mask = torch.ones(5, 48, dtype=torch.bool, device=DEVICE)
    mask[-1] = False
    mask[0, :40] = False
    mask = mask.half().log() if additive else mask
    keys = random(1, 2, 48, 16), random(1, 2, 48, 16)
    output = check(backend, ATTENTION, random(1, 2, 5, 16), *keys, mask)
    assert (output == 0).all(dim=-1)[0, 1].tolist() == [False] * 4 + [True]


def test_attention_with_no_keys_gives_zeros(dsl):
    output = dsl.scaled_dot_product_attention(random(1, 2, 3, 8), *[random(1, 2, 0, 8)] * 2)
    assert torch.equal(output, torch.zeros_like(random(1, 2, 3, 8)))


def test_attention_broadcasts_keys(backend):
    check(backend, ATTENTION, random(2, 3, 5, 8), random(1, 1, 7, 8), random(1, 1, 7, 8))


def test_attention_takes_a_float32_mask(backend):
    mask = random(5, 8, dtype=torch.float32)
    check(backend, ATTENTION, random(1, 2, 5, 8), random(1, 2, 8, 8), random(1, 2, 8, 8), mask)


def test_a_large_odd_tensor_is_launched_as_an_aligned_body_and_a_tail():
    lengths = []

    def launch(input, output):
        lengths.append(len(input))
        output.copy_(input)

    input = random(2**23 + 21)
    assert torch.equal(*layout.elementwise(launch, input), input)
    assert lengths == [5, 2**23 + 16]


def test_conv2d_with_channels_that_no_block_divides(dsl):
    check(dsl, "conv2d", random(1, 80, 4, 5), random(7, 80, 3, 2), padding=1)


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize("size", [2.0**10, 2.0**17], ids=str)
def test_huge_scores_choose_one_key(dsl, size, is_causal):
    """Only a GPU fuses the multiply-add whose rounding this is about."""
    key = random(1, 2, 128, 64, dtype=torch.bfloat16).sign() * size
    value = random(1, 2, 128, 64, dtype=torch.bfloat16)
    output = dsl.scaled_dot_product_attention(key, key, value, is_causal=is_causal)
    torch.testing.assert_close(output, value)


def test_softmax_over_long_rows_that_are_mostly_hidden(dsl):
    input = (30 * random(3, 2 * 17001))[:, ::2]
    input[0, 100:], input[1, :-1] = -math.inf, -math.inf
    assert check(dsl, "softmax", input)[1, -1] == 1


@pytest.mark.parametrize(("channels", "side"), [(1, 6), (3, 7), (12, 5)])
def test_conv2d_in_channels_last_with_few_channels(dsl, channels, side):
    shapes = (3, side, side, channels), (5, 3, 3, channels)
    input, weight = (random(*shape).permute(0, 3, 1, 2) for shape in shapes)
    assert check(dsl, "conv2d", input, weight, random(5), padding=1).is_contiguous()


@pytest.mark.parametrize("shape", [(3, 16, 7, 5), (16, 4, 4), (2, 16, 1, 1)], ids=str)
def test_conv2d_puts_the_channels_last_when_asked(backend, shape):
    arguments = random(*shape), random(24, 16, 3, 3), random(24)
    output = check(backend, "conv2d", *arguments, padding=1, channels_last=True)
    assert output.movedim(-3, -1).is_contiguous()


def test_a_pointwise_conv2d_with_many_pixels_and_filters(dsl):
    shapes = (3, 5, 5, 20), (128, 1, 1, 20)
    input, weight = (random(*shape).permute(0, 3, 1, 2) for shape in shapes)
    check(dsl, "conv2d", input, weight, random(128), channels_last=True)


@pytest.mark.parametrize(("size", "is_causal"), [(40, True), (72, False), (96, True), (160, False)])
@pytest.mark.parametrize("name", LANGUAGES)
def test_attention_cuts_a_head_that_is_no_power_of_two(name, size, is_causal):
    query, key, value = random(1, 67, 4, size).transpose(1, 2).split([2, 1, 1], 1)
    options = {"is_causal": is_causal, "enable_gqa": True}
    check(ops.get_backend(name), ATTENTION, query, key, value, **options)
