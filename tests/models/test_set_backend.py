import copy

import pytest
import torch
import transformers

import modules
import ops
from dslbench.experiments.generate.logits import LogitCheck
from tests.models.tiny import FEATURES, batch, tiny
from tests.support import ATTENTION, BACKENDS, LANGUAGES

every_backend = pytest.mark.parametrize("name", BACKENDS)


def assert_same_logits(model, name, ids, mask, cached_steps=1):
    check = LogitCheck(model, ids, mask, cached_steps)
    coverage = modules.set_backend(model, name)
    agreement = check.run(model)
    assert agreement.positions == mask.sum() + cached_steps * len(ids)
    return coverage


@pytest.mark.needs("swiglu")
@every_backend
@pytest.mark.parametrize("family", FEATURES)
def test_every_family_gives_the_stock_logits(name, family):
    assert assert_same_logits(tiny(family), name, *batch()).complete


@pytest.mark.thorough("helion", "ninetoothed")
@every_backend
def test_bfloat16_without_padding(name):
    assert_same_logits(tiny("qwen3", torch.bfloat16), name, *batch([7]))


@pytest.mark.thorough("helion", "ninetoothed")
@pytest.mark.needs("swiglu")
@every_backend
def test_a_model_loaded_with_eager_attention(name):
    assert assert_same_logits(tiny("mistral", attention="eager"), name, *batch()).complete


@pytest.mark.thorough("helion", "ninetoothed")
@every_backend
@pytest.mark.filterwarnings("ignore:`past_key_values` is deprecated")
@torch.no_grad()
def test_two_tokens_after_three_cached_ones(name):
    model, (ids, _) = tiny("llama"), batch([5])
    expected = model(ids).logits[:, 3:]
    modules.set_backend(model, name)
    cache = model(ids[:, :3], use_cache=True).past_key_values
    logits = model(ids[:, 3:], past_key_values=cache).logits
    torch.testing.assert_close(logits, expected, rtol=1e-4, atol=1e-4)


@every_backend
def test_generate_treats_each_padded_row_as_if_alone(name):
    model, (ids, mask) = tiny("llama"), batch()
    alone = [
        model.generate(row[keep.bool()][None], max_new_tokens=3)
        for row, keep in zip(ids, mask, strict=True)
    ]
    modules.set_backend(model, name)
    together = model.generate(ids, attention_mask=mask, max_new_tokens=3)
    assert together[:, -3:].tolist() == [row[0, -3:].tolist() for row in alone]


@pytest.mark.parametrize("name", ["triton", "torch"])
def test_generate_with_a_static_cache(name):
    model, (ids, _) = tiny("llama"), batch([5])
    expected = model.generate(ids, max_new_tokens=3)
    modules.set_backend(model, name)
    options = {"cache_implementation": "static", "disable_compile": True}
    assert torch.equal(model.generate(ids, max_new_tokens=3, **options), expected)


def test_each_kind_of_layer_calls_the_backend():
    called = []

    def spy(name, function):
        return lambda *args, **kwargs: called.append(name) or function(*args, **kwargs)

    operators = {name: spy(name, f) for name, f in ops.get_backend("torch").operators.items()}
    model = tiny("qwen3")
    coverage = modules.set_backend(model, ops.Backend("spy", "Spy", "tuned", operators))
    model(batch()[0])
    assert {name: called.count(name) for name in called} == {
        "linear": 8,
        "rms_norm": 5,
        "rotary_position_embedding": 2,
        "scaled_dot_product_attention": 1,
        "swiglu": 1,
    }
    assert coverage.swapped == {"Qwen3Attention": 1, "Linear": 8, "Qwen3RMSNorm": 5, "Qwen3MLP": 1}
    assert coverage.left == {"Embedding": 1, "Qwen3DecoderLayer": 1, "Qwen3RotaryEmbedding": 1}


@every_backend
def test_another_architecture_swaps_what_it_can(name):
    coverage = assert_same_logits(tiny("gpt2"), name, *batch())
    assert coverage.swapped == {"Conv1D": 4, "Linear": 1}
    assert {"GPT2Attention", "LayerNorm", "GPT2MLP"} <= set(coverage.left)
    assert not coverage.complete
    assert "stays PyTorch: 2 Embedding" in str(coverage)


def test_what_cannot_be_done_exactly_stays():
    gelu = assert_same_logits(tiny("llama", hidden_act="gelu"), "torch", *batch())
    flex = modules.set_backend(tiny("llama", attention="flex_attention"), "triton")
    double = modules.set_backend(tiny("llama", torch.float64), "triton")
    only_norms = ops.Backend("some", "Some", "tuned", {"rms_norm": ops.torch.rms_norm})
    some = modules.set_backend(tiny("llama"), only_norms)
    assert "LlamaMLP" in gelu.left
    assert "LlamaAttention" in flex.left
    assert (double.swapped, some.swapped) == ({}, {"LlamaRMSNorm": 3})
    assert not any(coverage.complete for coverage in (gelu, flex, double, some))


def test_what_a_backend_lacks_inside_a_layer_is_pytorchs_and_is_named():
    operators = {ATTENTION: ops.torch.scaled_dot_product_attention}
    backend = ops.Backend("some", "Some", "tuned", operators)
    coverage = assert_same_logits(tiny("llama"), backend, *batch())
    assert coverage.swapped == {"LlamaAttention": 1}
    assert coverage.left["rotary_position_embedding in LlamaAttention"] == 1
    assert not coverage.complete


def test_a_forward_that_someone_else_set_is_kept():
    model = tiny("llama")
    theirs = model.lm_head.forward = model.lm_head.forward
    assert modules.set_backend(model, "triton").left["Linear"] == 1
    modules.restore(model)
    assert vars(model.lm_head)["forward"] is theirs


@pytest.mark.parametrize("name", LANGUAGES)
def test_restore_and_checkpoints(name, tmp_path):
    model, (ids, _) = tiny("qwen2"), batch()
    logits, weights = model(ids).logits, copy.deepcopy(model.state_dict())
    modules.set_backend(model, "torch")
    modules.set_backend(model, name)
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
    model.save_pretrained(tmp_path)
    saved = transformers.AutoModelForCausalLM.from_pretrained(tmp_path).to(model.device)
    modules.restore(model)
    assert not any("forward" in vars(module) for module in model.modules())
    assert torch.equal(model(ids).logits, logits)
    assert torch.equal(saved(ids).logits, logits)


def test_a_copy_uses_its_own_weights():
    model, (ids, _) = tiny("llama"), batch()
    modules.set_backend(model, "torch")
    twin = copy.deepcopy(model)
    twin.lm_head.weight.data.zero_()
    assert model(ids).logits.any()
    assert not twin(ids).logits.any()


def test_a_wrong_backend_leaves_the_model_as_it_was():
    model = tiny("llama")
    modules.set_backend(model, "torch")
    with pytest.raises(ValueError, match="unknown backend 'cobol'"):
        modules.set_backend(model, "cobol")
    assert "forward" in vars(model.lm_head)


def test_what_attention_cannot_give_is_refused():
    model, (ids, _) = tiny("llama", attention="eager", attention_dropout=0.1), batch()
    modules.set_backend(model, "torch")
    with pytest.raises(ValueError, match="output_attentions"):
        model(ids, output_attentions=True)
    with pytest.raises(ValueError, match="attention_dropout"):
        model.train()(ids)
