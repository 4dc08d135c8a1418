"""A swapped model computes what the stock model would at the time of the call, or says why not."""

import copy
import functools
import gc
import pickle
import warnings
import weakref

import pytest
import safetensors.torch
import torch
import transformers
from torch import nn
from torch.nn.utils import parametrize
from torch.testing._internal.two_tensor import TwoTensor
from transformers.integrations.moe import ALL_EXPERTS_FUNCTIONS
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS
from transformers.models.llama import modeling_llama

import modules
import ops
from tests.models.tiny import batch, tiny
from tests.support import ATTENTION, DEVICE


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


@torch.no_grad()
def logits(model, ids, **arguments):
    return model(ids, use_cache=False, **arguments).logits


def decoder_for(model):
    return modules.Decoder(model, "torch", batch_size=2, max_length=12)


def layer(model):
    return model.model.layers[0]


def halve_the_neurons(module, inputs, output):
    return output * (torch.arange(output.shape[-1], device=DEVICE) % 2)


def windowed(module, query, key, value, mask, scaling, sliding_window, **_):
    """An attention implementation for which transformers makes no mask."""
    seen = query.new_ones(query.shape[2], key.shape[2]).tril().triu(2 - sliding_window).bool()
    attend = torch.nn.functional.scaled_dot_product_attention
    return attend(query, key, value, seen, scale=scaling, enable_gqa=True).transpose(1, 2), None


def own_attention(model, patch):
    patch.setitem(type(ALL_ATTENTION_FUNCTIONS)._global_mapping, "windowed", windowed)
    model.set_attn_implementation("windowed")


def own_experts(model, patch):
    patch.setitem(type(ALL_EXPERTS_FUNCTIONS)._global_mapping, "skip", lambda _, x, *routing: x)
    model.config._experts_implementation = "skip"


def global_hook(model, patch):
    def hook(module, inputs, output):
        return 2 * output if "SiLU" in type(module).__name__ else None

    patch.setitem(nn.modules.module._global_forward_hooks, -1, hook)


def doubled(function):
    return functools.wraps(function)(lambda *args, **kwargs: 2 * function(*args, **kwargs))


def setting(path, value):
    def change(model, patch):
        parent, _, name = path.rpartition(".")
        steps = parent.replace("layer", "model.layers.0", 1).split(".")
        setattr(functools.reduce(getattr, steps, model), name, copy.deepcopy(value))

    return change


def hooking(path):
    return lambda model, _: (
        layer(model).get_submodule(path).register_forward_hook(halve_the_neurons)
    )


def patching(owner, name):
    return lambda model, patch: patch.setattr(owner, name, doubled(getattr(owner, name)))


def parametrized(model, patch):
    parametrize.register_parametrization(layer(model).mlp.up_proj, "weight", nn.Tanh())


def new_bias(model, patch):
    layer(model).self_attn.o_proj.bias = nn.Parameter(torch.ones(32, device=DEVICE))


def new_layer_type(model, patch):
    model.config.layer_types[1] = "full_attention"


def transposed_weight(model, patch):
    weight = layer(model).self_attn.o_proj.weight
    weight.data = weight.data.T


def new_frequencies(model, patch):
    model.model.rotary_emb.inv_freq.mul_(2)


# The family, the change, whether a swapped module must then run as stock, and what a decoder that
# was built before the change says.
CHANGES = {
    "a hook on the activation": ("llama", hooking("mlp.act_fn"), True, "act_fn has a hook"),
    "the same in experts": ("mixtral", hooking("mlp.experts.act_fn"), True, "act_fn has a hook"),
    "a hook on a projection": ("llama", hooking("mlp.up_proj"), False, "up_proj has a hook"),
    "a global hook": ("llama", global_hook, True, "has a hook"),
    "another activation": ("llama", setting("layer.mlp.act_fn", nn.ReLU()), True, "is a ReLU"),
    "a known one": ("llama", setting("layer.mlp.act_fn", nn.GELU("tanh")), False, "mlp.options"),
    "one in experts": ("mixtral", setting("layer.mlp.experts.act_fn", nn.Tanh()), True, "a Tanh"),
    "its forward": ("llama", setting("layer.mlp.act_fn.forward", torch.sin), True, "a forward"),
    "not causal": ("llama", setting("layer.self_attn.is_causal", False), False, "not causal"),
    "not by config": ("llama", setting("config.is_causal", False), False, "not causal"),
    "a scale": ("llama", setting("layer.self_attn.scaling", 2.0), False, "0.attention.scale"),
    "an eps": ("llama", setting("model.norm.variance_epsilon", 9.0), False, "norm.eps"),
    "a window": ("mistral", setting("config.sliding_window", 2), False, "attention.window"),
    "a cap": ("gemma2", setting("layer.self_attn.attn_logit_softcapping", 9.0), False, "options"),
    "no rotation": ("smollm3", setting("layer.self_attn.use_rope", 0), False, "rotation"),
    "fewer layers": ("qwen2", setting("config.num_hidden_layers", 1), False, "layers was"),
    "more experts": ("mixtral", setting("layer.mlp.gate.top_k", 3), False, "mlp.topk"),
    "no norm": ("qwen3", setting("layer.self_attn.q_norm", nn.Identity()), False, "a Identity"),
    "a new bias": ("mistral", new_bias, False, "output.biases"),
    "a layer type": ("qwen2", new_layer_type, False, "1.attention.window"),
    "new strides": ("llama", transposed_weight, False, "output.weights"),
    "new frequencies": ("llama", new_frequencies, False, "rotary embedding"),
    "a parametrization": ("llama", parametrized, True, "is a ParametrizedLinear"),
    "an attention function": ("mistral", own_attention, True, "windowed, is not"),
    "an experts function": ("mixtral", own_experts, True, "skip, is not"),
    "a patched class": ("llama", patching(modeling_llama.LlamaMLP, "forward"), True, "replaced"),
    "a patched helper": ("llama", patching(modeling_llama, "rotate_half"), True, "rotate_half"),
}
every_change = pytest.mark.parametrize(
    ("family", "change", "leaves", "cause"), CHANGES.values(), ids=CHANGES
)


@every_change
def test_a_change_counts_after_the_swap_as_before_it(family, change, leaves, cause, monkeypatch):
    model, (ids, _) = tiny(family), batch((6, 6))
    unchanged = logits(model, ids)
    modules.set_backend(model, "torch")
    change(model, monkeypatch)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        changed_after = logits(model, ids)
    assert any("runs on PyTorch" in str(one.message) for one in caught) == leaves
    assert not (modules.set_backend(model, "torch").complete and leaves)
    changed_before = logits(model, ids)
    modules.restore(model)
    expected = logits(model, ids)
    assert (expected - unchanged).abs().max() > 0.01
    assert_close((changed_after, changed_before), (expected, expected))


@every_change
def test_a_decoder_names_a_change_and_a_new_one_follows_it(
    family, change, leaves, cause, monkeypatch
):
    model, (ids, _) = tiny(family), batch((6, 6))
    decoder = decoder_for(model)
    decoder.prefill(ids)
    change(model, monkeypatch)
    with pytest.raises(RuntimeError, match=cause) as refusal:
        decoder.prefill(ids)
    with pytest.raises(RuntimeError, match="needs a prefill"):
        decoder.step(ids[:, 0])
    if "build a new Decoder" in str(refusal.value):
        assert_close(decoder_for(model).prefill(ids), logits(model, ids)[:, -1])
    else:
        with pytest.raises(ValueError, match=cause):
            decoder_for(model)


def test_a_decoder_minds_neither_transformers_own_hooks_nor_a_swap():
    model, (ids, _) = tiny("llama"), batch((6, 6))
    decoder = decoder_for(model)
    expected = model(ids, output_hidden_states=True).logits[:, -1]
    model.enable_input_require_grads()
    modules.set_backend(model.train(), "torch")
    assert_close(decoder.prefill(ids), expected)


@pytest.mark.parametrize("family", ["gemma3_text", "phi3", "mixtral"])
def test_a_decoder_does_not_read_an_unchanged_model_again(family, monkeypatch):
    model, (ids, _) = tiny(family), batch((6, 6))
    decoder = decoder_for(model)
    expected = decoder.prefill(ids)
    monkeypatch.delattr("modules.decoding.decoder.obstacle")
    assert torch.equal(decoder.prefill(ids), expected)


def test_a_decoder_refuses_noise():
    with pytest.raises(ValueError, match=r"resid_attn_dropout, training .* call eval"):
        decoder_for(tiny("phi3").train())


def test_a_window_on_the_module_alone_is_as_idle_as_in_the_stock_model():
    model, (ids, _) = tiny("qwen2"), batch((6, 6))
    layer(model).self_attn.sliding_window = 2
    assert_close(decoder_for(model).prefill(ids), logits(model, ids)[:, -1])


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize("argument", ["is_causal", "mask", "position_bias"])
@pytest.mark.filterwarnings("ignore:.* runs on PyTorch")
def test_the_arguments_of_a_call_count(attention, argument):
    model, (ids, _) = tiny("llama", attention=attention), batch((6, 6))
    noise = torch.randn(2, 1, 6, 6, device=DEVICE)
    arguments = {
        "is_causal": {"is_causal": False},
        "mask": {"attention_mask": (noise > 0) | torch.eye(6, device=DEVICE).bool()},
        "position_bias": {"position_bias": noise},
    }[argument]
    expected = logits(model, ids, **arguments)
    modules.set_backend(model, "torch")
    assert_close(logits(model, ids, **arguments), expected)


def test_attentions_that_the_config_asks_for_are_refused():
    model = tiny("llama", attention="eager")
    modules.set_backend(model, "torch")
    model.config.output_attentions = True
    with pytest.raises(ValueError, match="output_attentions"):
        model(batch()[0])


def float32_norms(model):
    for module in model.modules():
        if "Norm" in type(module).__name__:
            module.float()
    return model


@pytest.mark.parametrize(
    ("build", "autocast"),
    [
        (lambda: float32_norms(tiny("qwen3", torch.bfloat16)), True),
        (lambda: tiny("llama", torch.float16), True),
        (lambda: tiny("mixtral", torch.float16, num_experts_per_tok=4), True),
        (lambda: float32_norms(tiny("gemma3_text", torch.bfloat16)), False),
        (lambda: float32_norms(tiny("olmo2", torch.bfloat16)), False),
    ],
    ids=["qwen3", "llama", "mixtral", "gemma3", "olmo2"],
)
def test_mixed_dtypes(build, autocast):
    model, (ids, _) = build(), batch((6, 6))
    model.set_experts_implementation("eager")  # The others do not follow autocast.
    with torch.autocast(DEVICE, torch.bfloat16, enabled=autocast):
        stock = logits(model, ids)
        assert modules.set_backend(model, "torch").complete
        found = logits(model, ids)
    modules.restore(model)
    exact = logits(model.float(), ids)
    assert found.dtype == stock.dtype
    assert (found - exact).norm() <= 2 * (stock - exact).norm()


def test_a_dtype_that_no_kernel_has_runs_as_stock():
    model, (ids, _) = tiny("llama"), batch((6, 6))
    expected = logits(copy.deepcopy(model).double(), ids)
    modules.set_backend(model, "triton")
    with pytest.warns(UserWarning, match="is torch.float64"):
        assert torch.equal(logits(model.double(), ids), expected)


def test_a_weight_of_a_tensor_subclass_is_left_to_pytorch():
    model, (ids, _) = tiny("llama"), batch((6, 6))
    expected, weight = logits(model, ids), model.lm_head.weight.detach()
    modules.set_backend(model, "torch")
    model.lm_head.weight = nn.Parameter(TwoTensor(weight, weight))
    with pytest.warns(UserWarning, match="its weight is a TwoTensor"):
        assert_close(logits(model, ids).a, expected)
    assert modules.set_backend(model, "torch").left["Linear"] == 1
    with pytest.raises(ValueError, match=r"lm_head\.weight is a TwoTensor"):
        decoder_for(model)


def test_an_adapter_is_named():
    lora = type("Linear", (nn.Module,), {"__module__": "peft.tuners.lora.layer"})
    model = tiny("llama")
    layer(model).self_attn.q_proj = lora()
    assert modules.set_backend(model, "torch").left["peft.tuners.lora.layer.Linear"] == 1
    with pytest.raises(ValueError, match=r"q_proj is a peft\.tuners\.lora.* PEFT adapter"):
        decoder_for(model)


def counting_backend():
    """It has only attention, so a layer borrows the rotation."""
    calls = []

    def attention(*args, **kwargs):
        calls.append(ATTENTION)
        return ops.get_backend("torch").scaled_dot_product_attention(*args, **kwargs)

    return ops.Backend("counting", "Counting", "tuned", {ATTENTION: attention}), calls


def test_a_deep_copy_keeps_its_backend_and_what_that_borrows():
    model, (ids, _), (backend, calls) = tiny("llama"), batch(), counting_backend()
    expected = logits(model, ids)
    modules.set_backend(model, backend)
    twin = copy.deepcopy(model)
    modules.restore(model)
    assert_close(logits(twin, ids), expected)
    assert len(calls) == 1


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.copy,
        copy.deepcopy,
        lambda module: pickle.loads(pickle.dumps(module)),
        lambda module: module._replicate_for_data_parallel(),
    ],
    ids=["copy", "deepcopy", "pickle", "DataParallel"],
)
def test_a_copy_runs_as_itself_and_on_the_backend(duplicate):
    norm, x = tiny("llama").model.norm, torch.ones(1, 32, device=DEVICE)
    modules.set_backend(norm, "triton")
    twin = duplicate(duplicate(norm))
    twin.variance_epsilon, twin.__dict__["weight"] = 3.0, x[0]
    assert_close(twin(x), x / 2)
    assert_close(norm(x)[0], norm.weight)
    with pytest.raises(NotImplementedError, match="rms_norm cannot take"):
        torch.vmap(twin)(x)


def test_restore_reaches_under_a_wrapper():
    """accelerate's hooks wrap `forward` so."""
    model, (ids, _), (backend, calls) = tiny("llama"), batch(), counting_backend()
    expected, attention = logits(model, ids), layer(model).self_attn
    modules.set_backend(model, backend)
    inner = attention.forward
    attention.forward = lambda *args, **kwargs: inner(*args, **kwargs)
    assert_close(logits(model, ids), expected)
    modules.restore(model)
    assert torch.equal(logits(model, ids), expected)
    assert len(calls) == 1


def test_restore_leaves_nothing_behind():
    model = tiny("llama")
    before = [set(vars(module)) for module in model.modules()]
    modules.set_backend(model, "torch")
    modules.restore(model)
    assert [set(vars(module)) for module in model.modules()] == before


def test_a_checkpoint_has_every_tensor_after_a_decoder(tmp_path):
    model = tiny("llama")
    expected = copy.deepcopy(model.state_dict())
    decoder_for(model)
    # accelerate keeps one tensor of each storage.
    assert len({one.untyped_storage().data_ptr() for one in model.parameters()}) == len(expected)
    safetensors.torch.save_model(model, tmp_path / "model")
    saved = safetensors.torch.load_file(tmp_path / "model", device=DEVICE)
    torch.testing.assert_close(saved, dict(expected), rtol=0, atol=0)


def test_the_fused_weights_are_freed_with_their_parameters():
    model = tiny("llama")
    decoder = decoder_for(model)
    stack = weakref.ref(decoder._network._blocks[0]._mlp._gate_up.weight.untyped_storage())
    del decoder
    gc.collect()
    assert stack() is not None
    model.half()
    assert stack() is None


def test_projections_that_share_a_weight_are_refused():
    model = tiny("mistral")
    attention = layer(model).self_attn
    attention.v_proj.weight = attention.k_proj.weight
    with pytest.raises(ValueError, match="tied between projections"):
        decoder_for(model)


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore:.* runs on PyTorch")
def test_continuous_batching_gives_the_stock_tokens():
    pytest.importorskip("psutil")
    model, prompts = tiny("llama"), [[5, 6, 7], [8, 9]]
    generation = transformers.GenerationConfig(max_new_tokens=3, do_sample=False, eos_token_id=-1)
    batching = transformers.ContinuousBatchingConfig(
        num_blocks=8, max_batch_tokens=16, use_cuda_graph=False
    )

    def tokens():
        results = model.generate_batch(prompts, generation, continuous_batching_config=batching)
        return sorted(result.generated_tokens for result in results.values())

    expected = tokens()
    assert list(map(len, expected)) == [3, 3]
    modules.set_backend(model, "triton")
    assert tokens() == expected
