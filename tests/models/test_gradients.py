"""Models and layers train on every backend."""

import pytest
import torch
from torch import nn

import modules
from dslbench.measure.accuracy import limits_for, measure_error
from tests.models.tiny import batch, tiny
from tests.support import BACKENDS, DEVICE, DSLS, random

pytestmark = pytest.mark.needs("rms_norm_backward")


def gradients(model, ids, mask, call=None):
    model.zero_grad()
    labels = ids.masked_fill(mask == 0, -100)
    (call or model)(ids, attention_mask=mask, labels=labels, use_cache=False).loss.backward()
    return {name: parameter.grad for name, parameter in model.named_parameters()}


@pytest.mark.thorough("helion")
@pytest.mark.parametrize("name", DSLS)
@pytest.mark.parametrize(
    ("family", "lengths", "attention"),
    [
        ("llama", (7, 7), "sdpa"),
        ("llama", (6, 4), "eager"),
        pytest.param("qwen3_moe", (4, 3), "sdpa", marks=pytest.mark.needs("grouped_gemm")),
    ],
)
def test_every_parameter_gets_the_stock_models_gradient(name, family, lengths, attention):
    model, tokens = tiny(family, attention=attention).train(), batch(lengths)
    expected = gradients(model, *tokens)
    assert modules.set_backend(model, name).complete
    found = gradients(model, *tokens)
    assert len(found) >= 12
    for parameter, gradient in found.items():
        assert expected[parameter].any(), parameter
        measure_error(gradient, expected[parameter]).require(limits_for(torch.float32))


def test_a_compiled_llama_trains_under_autocast():
    model, tokens = tiny("llama").train(), batch((7, 7))
    exact = gradients(model, *tokens)

    def mixed(*args, **kwargs):
        with torch.autocast(DEVICE, torch.float16):
            return model(*args, **kwargs)

    def worst(found):
        return max(measure_error(found[name], exact[name]).rms for name in exact)

    stock = worst(gradients(model, *tokens, mixed))
    modules.set_backend(model, "triton")
    compiled = torch.compile(mixed, backend="aot_eager", fullgraph=True)
    assert 0 < worst(gradients(model, *tokens, compiled)) <= 2 * stock


@pytest.mark.parametrize("name", BACKENDS)
def test_the_fused_norm_takes_the_state_of_an_rms_norm(name):
    stock = nn.RMSNorm(20, eps=0.1, device=DEVICE)
    fused = modules.FusedAddRMSNorm(20, eps=0.1, backend=name, device=DEVICE)
    assert torch.equal(fused.weight, stock.weight)
    nn.init.normal_(stock.weight)
    fused.load_state_dict(stock.state_dict())
    x, residual = (random(3, 20, dtype=torch.float32) for _ in range(2))
    outputs, expected = fused(x, residual), stock(x + residual)
    torch.testing.assert_close(outputs, (expected, x + residual))
    for output in (outputs[0], expected):
        output.sum().backward()
    torch.testing.assert_close(fused.weight.grad, stock.weight.grad)
    assert repr(fused) == f"FusedAddRMSNorm(20, eps=0.1, backend={name!r})"


@pytest.mark.parametrize("name", BACKENDS)
def test_poly_norm_starts_as_an_even_mix_and_learns(name):
    layer = modules.PolyNorm(backend=name, device=DEVICE)
    output = layer(torch.tensor([2.0, -2.0], device=DEVICE))
    assert output.tolist() == pytest.approx([1, -1 / 3])
    output[1].backward()
    assert layer.weight.grad.tolist() == pytest.approx([-1, 1, -1])
    assert layer.bias.grad.tolist() == [1]


def test_a_wrong_layer_is_refused():
    with pytest.raises(ValueError, match="features must be at least 1"):
        modules.FusedAddRMSNorm(0)
    with pytest.raises(TypeError, match="eps must be a number, not str"):
        modules.PolyNorm("triton")
