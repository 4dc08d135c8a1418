"""The mixture-of-experts layer, alone and inside a Qwen3-MoE model."""

import json

import pytest
import torch
import torch.nn.functional as F

import modules
from dslbench import cli
from dslbench.measure.accuracy import limits_for, measure_error
from tests.models.tiny import batch, tiny
from tests.support import BACKENDS, COMPLETE_DSLS, DEVICE, DSLS, random

pytestmark = pytest.mark.needs("grouped_gemm")

every_backend = pytest.mark.parametrize("name", BACKENDS)


def token_by_token(layer, x):
    def expert(e, row):
        gate, up = (layer.gate_up_weight[e] @ row).chunk(2)
        return layer.down_weight[e] @ (F.silu(gate) * up)

    def token(row):
        logits = layer.router_weight @ row
        scores = logits.softmax(0) if layer.router == "softmax" else logits.sigmoid()
        weights, experts = scores.topk(layer.topk)
        weights = weights / weights.sum() if layer.renormalize else weights
        return sum(
            expert(e, weight * row) if layer.weight_before else weight * expert(e, row)
            for weight, e in zip(weights, experts, strict=True)
        )

    return torch.stack([token(row) for row in x.flatten(0, -2)]).view(x.shape)


def results(output, leaves):
    return output, *torch.autograd.grad(output, leaves, output.detach().flip(-1))


def require_close(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert other.any()
        measure_error(one, other).require(limits_for(torch.float32))


@every_backend
@pytest.mark.parametrize(
    ("topk", "router", "renormalize", "weight_before"),
    [
        (2, "softmax", False, True),
        (2, "softmax", True, False),
        (1, "sigmoid", False, True),
        (3, "sigmoid", True, False),
    ],
)
def test_outputs_and_gradients_are_a_plain_loops(name, topk, router, renormalize, weight_before):
    options = {"router": router, "renormalize": renormalize, "weight_before": weight_before}
    layer = modules.MoE(20, 12, 4, topk, **options, backend=name, device=DEVICE)
    x = random(2, 5, 20, dtype=torch.float32).requires_grad_()
    leaves = x, *layer.parameters()
    require_close(results(layer(x), leaves), results(token_by_token(layer, x), leaves))


@every_backend
@pytest.mark.parametrize("renormalize", [False, True])
def test_outputs_and_gradients_are_those_of_transformers_block(name, renormalize):
    block = tiny("qwen3_moe", norm_topk_prob=renormalize).model.layers[0].mlp
    theirs = block.gate.weight, block.experts.gate_up_proj, block.experts.down_proj
    layer = modules.MoE(32, 24, 4, 2, renormalize=renormalize, backend=name, device=DEVICE)
    layer.load_state_dict(dict(zip(layer.state_dict(), theirs, strict=True)))
    x = random(2, 5, 32, dtype=torch.float32).requires_grad_()
    require_close(results(layer(x), (x, *layer.parameters())), results(block(x), (x, *theirs)))


@every_backend
def test_one_token_no_token_and_sigmoids_that_round_to_zero(name):
    layer = modules.MoE(8, 8, 3, 2, router="sigmoid", renormalize=True, backend=name, device=DEVICE)
    assert layer(torch.empty(2, 0, 8, device=DEVICE)).shape == (2, 0, 8)
    layer.router_weight.data.fill_(-100)
    output = layer(torch.ones(8, device=DEVICE))
    assert output.shape == (8,)
    assert output.isfinite().all()
    assert output.any()


@every_backend
def test_it_compiles_whole_and_trains_under_autocast(name):
    layer = modules.MoE(16, 8, 3, 2, backend=name, device=DEVICE)
    x = random(6, 16, dtype=torch.float32).requires_grad_()

    def mixed(x):
        with torch.autocast(DEVICE, torch.bfloat16):
            return layer(x)

    torch.compiler.reset()
    compiled = torch.compile(mixed, backend="aot_eager", fullgraph=True)
    found, expected = (results(call(x), (x, *layer.parameters())) for call in (compiled, mixed))
    assert [one.dtype for one in found] == [torch.bfloat16, *[torch.float32] * 4]
    torch.testing.assert_close(found, expected)


@pytest.mark.gpu
@pytest.mark.parametrize("name", DSLS)
def test_neither_pass_waits_for_the_gpu(name):
    layer, x = modules.MoE(64, 32, 8, 2, backend=name, device=DEVICE).half(), random(40, 64)
    layer(x).sum().backward()
    torch.cuda.set_sync_debug_mode("error")
    try:
        layer(x).sum().backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert layer.down_weight.grad.any()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"topk": 5}, "at most the 4 experts, not 5"),
        ({"experts": 0}, "experts must be at least 1"),
        ({"router": "tanh"}, "choose from softmax, sigmoid"),
        ({"renormalize": "yes"}, "renormalize must be"),
    ],
)
def test_a_wrong_layer_is_refused(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        modules.MoE(**{"features": 8, "intermediate": 8, "experts": 4, "topk": 2} | changes)


@every_backend
def test_set_backend_swaps_the_router_and_the_experts(name):
    model, (ids, mask) = tiny("qwen3_moe"), batch()
    expected = model(ids, attention_mask=mask, output_router_logits=True)
    coverage = modules.set_backend(model, name)
    assert coverage.complete
    assert coverage.swapped["Qwen3MoeExperts"] == coverage.swapped["Qwen3MoeTopKRouter"] == 1
    found = model(ids, attention_mask=mask, output_router_logits=True)
    real = mask.bool()
    require_close(
        (found.logits[real], found.router_logits[0][real.flatten()]),
        (expected.logits[real], expected.router_logits[0][real.flatten()]),
    )


def test_experts_with_another_activation_stay():
    coverage = modules.set_backend(tiny("qwen3_moe", hidden_act="gelu"), "triton")
    assert coverage.left["Qwen3MoeExperts"] == 1
    assert not coverage.complete


def test_infer_generates_the_same_text_on_every_backend(capsys):
    call = "infer --model random:tiny-moe --dtype float32 --prompts hello --max-new-tokens 2"
    texts = set()
    for name in (*COMPLETE_DSLS, "torch"):
        assert cli.main([*call.split(), "--backend", name]) == 0
        record = json.loads(capsys.readouterr().out)
        assert (record["loop"], record["coverage"]["complete"]) == ("decoder", True)
        texts.update(record["strings"])
    assert len(texts) == 1
