"""Gradients for inputs that have broken other libraries. The plain and tuned tiers both run."""

import math

import pytest
import torch

import ops
from dslbench.measure.checker import tensors_of
from ops.shared import tuning
from tests.support import (
    ATTENTION,
    DEVICE,
    LANGUAGES,
    ROTARY,
    Operators,
    check,
    check_gradients,
    random,
)

# Helion compiles a kernel for every shape.
pytestmark = [pytest.mark.needs("{}_backward"), pytest.mark.thorough("helion")]

every_dsl = pytest.mark.parametrize("name", LANGUAGES)


def gradients(function, *tensors, **options):
    leaves = [tensor.detach().requires_grad_() for tensor in tensors]
    output = tensors_of(function(*leaves, **options))[0]
    return torch.autograd.grad(output, leaves, torch.ones_like(output))


@every_dsl
@pytest.mark.parametrize("operator", ["add", "swiglu"])
@pytest.mark.parametrize(
    "shapes",
    [[(3, 1, 5, 1), (4, 1, 6)], [(), (7, 3)], [(2, 3, 4), (2, 1, 4)], [(2**14 + 64, 2), (2,)]],
)
def test_a_broadcast_operand_gets_the_sum(name, operator, shapes):
    tensors = (random(*shape, dtype=torch.float32) for shape in shapes)
    with tuning.forced(None):
        check_gradients(ops.get_backend(name), operator, *tensors)


@pytest.mark.needs("addmm_backward")
@every_dsl
@pytest.mark.parametrize(("shape", "beta"), [((5, 7), 1), ((5, 7), -2), ((5, 1), 0.5), ((), 0)])
def test_addmm_scales_and_sums_the_addends_gradient(name, shape, beta):
    tensors = random(*shape), random(5, 3), random(3, 7)
    check_gradients(ops.get_backend(name), "addmm", *tensors, beta=beta)


@pytest.mark.every_case
@pytest.mark.needs("addmm_backward")
def test_a_linear_layers_weight_gets_a_gradient_in_its_own_layout(dsl):
    *_, weight, _ = check_gradients(dsl, "linear", random(2, 3, 20), random(9, 20), random(9))
    assert weight.is_contiguous()


@pytest.mark.parametrize(
    ("operator", "shapes"),
    [
        ("add", [(0, 3), (3,)]),
        ("addmm", [(3,), (0, 4), (4, 3)]),
        ("bmm", [(2, 3, 4), (2, 4, 0)]),
        ("fused_add_rms_norm", [(0, 5), (0, 5), (5,)]),
        ("mm", [(3, 0), (0, 4)]),
        ("poly_norm", [(0, 5), (3,), (1,)]),
        ("rms_norm", [(0, 5), (5,)]),
        ("softmax", [()]),
        ("swiglu", [(0,), (1,)]),
        (ATTENTION, [(1, 2, 0, 8), (1, 2, 3, 8), (1, 2, 3, 8)]),
        (ATTENTION, [(1, 2, 3, 8), (1, 2, 0, 8), (1, 2, 0, 8)]),
        (ATTENTION, [(1, 2, 3, 0), (1, 2, 4, 0), (1, 2, 4, 8)]),
    ],
    ids=str,
)
@every_dsl
def test_empty_tensors_give_pytorchs_gradients(name, operator, shapes):
    tensors = [random(*shape, dtype=torch.float32) for shape in shapes]
    if operator != ATTENTION:
        check_gradients(ops.get_backend(name), operator, *tensors)
        return
    expected = gradients(lambda q, k, v: (q @ k.mT).softmax(-1) @ v, *tensors)
    found = gradients(ops.get_backend(name).scaled_dot_product_attention, *tensors, scale=1)
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("operator", ["rms_norm", "poly_norm", "softmax"])
def test_rows_that_no_view_merges_and_a_row_longer_than_any_block(dsl, operator):
    for x in (random(5, 3, 42).transpose(0, 1)[..., ::2], random(2, 16390)):
        parameters = {
            "rms_norm": [random(2 * x.shape[-1])[::2]],
            "poly_norm": [random(6)[::2], random(1)],
        }
        check_gradients(dsl, operator, x, *parameters.get(operator, []))


@pytest.mark.needs("softmax_backward")
def test_softmax_along_another_dimension_and_with_hidden_entries(dsl):
    x = random(6, 5, 3)
    x[1::2, 0] = -math.inf
    _, gradient = check_gradients(dsl, "softmax", x, dim=0)
    assert not gradient[1::2, 0].any()


@pytest.mark.needs("rms_norm_backward")
def test_rms_norm_with_no_weight_or_no_eps(dsl):
    check_gradients(dsl, "rms_norm", random(3, 7, 20))
    check_gradients(dsl, "rms_norm", random(3, 7, 20), random(20), eps=0)


@pytest.mark.needs("fused_add_rms_norm_backward")
@pytest.mark.parametrize("used", [0, 1])
def test_either_output_of_the_fused_norm_may_go_unused(dsl, used):
    def gradients_of(backend, *tensors):
        leaves = [tensor.detach().requires_grad_() for tensor in tensors]
        loss = backend.fused_add_rms_norm(*leaves)[used].pow(3).sum()
        return torch.autograd.grad(loss, leaves, allow_unused=True)

    tensors = [random(*shape, dtype=torch.float32) for shape in [(3, 20), (3, 20), (20,)]]
    expected = gradients_of(ops.torch, *tensors)
    torch.testing.assert_close(gradients_of(dsl, *tensors), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.needs("poly_norm")
def test_poly_norm_by_its_formula(backend):
    x, weight, bias = (
        torch.tensor(v, device=DEVICE) for v in ([1.0, 2.0], [1.0, 10.0, 100.0], [0.5])
    )
    expected = [
        value**3 / math.sqrt(32.5)
        + 10 * value**2 / math.sqrt(8.5)
        + 100 * value / math.sqrt(2.5)
        + 0.5
        for value in (1, 2)
    ]
    assert backend.poly_norm(x, weight, bias, eps=0).tolist() == pytest.approx(expected)


@pytest.mark.needs("poly_norm_backward")
def test_poly_norm_where_float16_cannot_hold_the_powers(backend):
    x = random(4, 40) * torch.tensor([[0], [1e-2], [30], [1e4]], device=DEVICE).half()
    check(backend, "poly_norm", x, random(3), random(1))
    check_gradients(backend, "poly_norm", x, random(3), random(1))


@pytest.mark.needs("poly_norm")
def test_poly_norm_names_a_wrong_parameter(backend):
    with pytest.raises(ValueError, match=r"weight must have shape \(3,\)"):
        backend.poly_norm(random(2, 4), random(4), random(1))
    with pytest.raises(TypeError, match="bias must be a tensor"):
        backend.poly_norm(random(2, 4), random(3), 0.0)


@pytest.mark.needs(f"{ROTARY}_backward")
def test_the_rotation_goes_back(dsl):
    x = torch.tensor([1.0, 2.0, 3.0, 4.0], device=DEVICE).view(1, 1, 1, 4).requires_grad_()
    sin, cos = x.new_ones(1, 2), x.new_zeros(1, 2)
    for interleaved, expected in ((True, [2, -1, 4, -3]), (False, [3, 4, -1, -2])):
        (gradient,) = torch.autograd.grad(getattr(dsl, ROTARY)(x, sin, cos, interleaved), x, x)
        assert gradient.flatten().tolist() == expected


@pytest.mark.thorough("ninetoothed")
@pytest.mark.needs(f"{ATTENTION}_backward")
@pytest.mark.parametrize(
    ("query", "key", "value_size", "options"),
    [
        ((1, 6, 67, 24), (1, 2, 90, 24), 24, {"is_causal": True, "enable_gqa": True}),
        ((1, 1, 131, 16), (1, 1, 70, 16), 40, {"is_causal": True, "scale": 0.1}),
        ((2, 2, 65, 80), (1, 1, 67, 80), 80, {}),
        ((2, 4, 1, 32), (2, 4, 20, 32), 32, {"scale": -0.3}),
    ],
    ids=["grouped-causal", "more-queries-than-keys", "shared-keys", "one-query"],
)
def test_forms_of_attention(dsl, query, key, value_size, options):
    def as_projected(batch, heads, length, size):
        return random(batch, length, heads, size).transpose(1, 2)

    tensors = as_projected(*query), as_projected(*key), as_projected(*key[:3], value_size)
    check_gradients(dsl, ATTENTION, *tensors, **options)


@pytest.mark.thorough("ninetoothed")
@pytest.mark.needs(f"{ATTENTION}_backward")
@every_dsl
@pytest.mark.parametrize("hidden", [None, -math.inf, torch.finfo(torch.float32).min])
def test_a_query_that_sees_no_key(name, hidden):
    mask = random(2, 1, 19, 35) > -0.5
    mask[0, :, -1] = mask[1, :, :, :33] = False
    if hidden:
        mask = torch.zeros_like(mask, dtype=torch.float32).masked_fill(~mask, hidden)
    tensors = random(2, 4, 19, 16), random(2, 2, 35, 16), random(2, 2, 35, 16)
    results = check_gradients(ops.get_backend(name), ATTENTION, *tensors, mask, enable_gqa=True)
    # A finite mask hides nothing from such a query: it attends to all keys alike.
    assert results[1][0, :, -1].any() == (hidden is not None and math.isfinite(hidden))


@pytest.mark.needs(f"{ATTENTION}_backward")
def test_attentions_memory_is_linear_in_the_length(dsl, launches):
    def allocated(length):
        tensors = [random(1, 2, length, 16) for _ in range(3)]
        # Helion allocates while it compiles.
        gradients(dsl.scaled_dot_product_attention, *tensors, is_causal=True)
        with Operators() as seen:
            gradients(dsl.scaled_dot_product_attention, *tensors, is_causal=True)
        return sum(result.nbytes for operator, result in seen.calls if not operator.is_view)

    assert allocated(512) == 4 * allocated(128)


@pytest.mark.thorough
@pytest.mark.needs(f"{ATTENTION}_backward")
@pytest.mark.parametrize("is_causal", [False, True])
def test_keys_past_the_end_weigh_nothing_beside_low_scores(dsl, is_causal):
    """Such a key scores 0, whose weight would overflow."""
    query, key, value = (random(1, 1, length, 16) for length in (70, 45, 45))
    query[..., 0], key[..., 0] = 24, -24
    check(dsl, ATTENTION, query, key, value, is_causal=is_causal)
    found = gradients(dsl.scaled_dot_product_attention, query, key, value, is_causal=is_causal)
    assert all(gradient.isfinite().all() for gradient in found)


@pytest.mark.thorough
@pytest.mark.needs(f"{ATTENTION}_backward")
def test_a_lone_key_has_no_gradient(dsl):
    query, key, value = (random(1, 1, length, 16) for length in (5, 1, 1))
    found = gradients(dsl.scaled_dot_product_attention, query, key, value, is_causal=True)
    assert max(gradient.abs().max() for gradient in found[:2]) < 1e-3
    assert found[2].abs().min() > 0


@pytest.mark.thorough
@pytest.mark.parametrize("operator", ["rms_norm", "poly_norm", "softmax"])
@pytest.mark.parametrize("shape", [(1, 20), (5, 1), (1, 1)], ids=str)
def test_one_row_or_one_column(dsl, operator, shape):
    parameters = {"rms_norm": [random(shape[1])], "poly_norm": [random(3), random(1)]}
    options = {} if operator == "softmax" else {"eps": 0.5}  # Or a lone column's gradient is noise.
    check_gradients(dsl, operator, random(*shape), *parameters.get(operator, []), **options)
