import copy

import pytest
import torch
import transformers

import modules
import ops
from dslbench.experiments.generate.logits import LogitCheck
from tests.models.tiny import FEATURES, batch, tiny
from tests.support import BACKENDS, integers

every_backend = pytest.mark.parametrize("name", BACKENDS)


def decoder_for(model, name="torch", batch_size=2, max_length=12):
    return modules.Decoder(model, name, batch_size=batch_size, max_length=max_length)


def assert_same_logits(model, name, ids, mask, max_length=12):
    check = LogitCheck(model, ids, mask, cached_steps=2)
    decoder = decoder_for(model, name, len(ids), max_length)
    for _ in range(1 + ids.is_cuda):  # The second run replays the first one's graphs.
        assert check.run_decoder(decoder).positions == 3 * len(ids)


@pytest.mark.needs("cache_attention")
@every_backend
@pytest.mark.parametrize("family", FEATURES)
def test_every_family_gives_the_stock_logits_on_a_padded_batch(name, family):
    assert_same_logits(tiny(family), name, *batch())


@pytest.mark.needs("cache_attention")
@every_backend
def test_bfloat16_over_a_cache_that_programs_share(name):
    assert_same_logits(tiny("qwen3", torch.bfloat16), name, *batch([7, 1]), max_length=300)


@pytest.mark.needs("cache_attention")
@pytest.mark.thorough("helion", "ninetoothed")
@every_backend
def test_generate_treats_each_padded_row_as_if_alone(name):
    model, (ids, mask) = tiny("llama"), batch()
    rows = (row[keep.bool()][None] for row, keep in zip(ids, mask, strict=True))
    alone = [model.generate(row, max_new_tokens=4)[0, -4:].tolist() for row in rows]
    together = decoder_for(model, name).generate(ids, mask, max_new_tokens=4)
    assert torch.equal(together[:, :-4], ids)
    assert together[:, -4:].tolist() == alone


def test_a_decoder_serves_one_prompt_after_another():
    model = tiny("mistral")
    decoder = decoder_for(model)
    for lengths in ((6, 4), (2, 6), (1, 1), (3, 8), (6, 4)):
        ids, mask = batch(lengths)
        expected = model.generate(ids, attention_mask=mask, max_new_tokens=4)
        assert torch.equal(decoder.generate(ids, mask, max_new_tokens=4), expected)


def test_generation_ends_as_transformers_does():
    model, (ids, mask) = tiny("llama"), batch()
    decoder = decoder_for(model)
    greedy = decoder.generate(ids, mask, max_new_tokens=6)[:, 6:].tolist()
    ends = [greedy[1][3], greedy[0][1]]
    options = {"max_new_tokens": 6, "eos_token_id": ends}
    expected = model.generate(ids, attention_mask=mask, pad_token_id=ends[0], **options)
    assert expected.shape[1] < 12
    assert torch.equal(decoder.generate(ids, mask, **options), expected)


def test_logits_outlive_the_next_step():
    decoder, (ids, mask) = decoder_for(tiny("llama")), batch()
    decoder.generate(ids, mask, max_new_tokens=2)
    decoder.prefill(ids, mask)
    logits = decoder.step(ids[:, -1])
    kept = logits.clone()
    assert not torch.equal(decoder.step(ids[:, -2]), kept)
    assert torch.equal(logits, kept)


def test_every_backend_runs_the_same_fused_calls():
    called = []

    def spy(name, function):
        return lambda *args, **kwargs: called.append(name) or function(*args, **kwargs)

    operators = {name: spy(name, f) for name, f in ops.get_backend("torch").operators.items()}
    decoder_for(tiny("llama"), ops.Backend("spy", "Spy", "tuned", operators)).prefill(*batch())
    assert called[:10] == [
        *("rms_norm", "linear", "rotary_cache_write", "cache_attention", "linear"),
        *("fused_add_rms_norm", "linear", "swiglu", "linear", "fused_add_rms_norm"),
    ]


def storages(model):
    return {
        p.untyped_storage().data_ptr(): p.untyped_storage().nbytes() for p in model.parameters()
    }


def test_fusing_keeps_one_copy_of_the_weights():
    model, (ids, mask) = tiny("llama"), batch()
    before = storages(model)
    decoder = decoder_for(model)
    fused = storages(model)
    attention = model.model.layers[0].self_attn
    query, key = attention.q_proj.weight, attention.k_proj.weight
    assert key.data_ptr() == query.data_ptr() + query.nbytes
    assert sum(fused.values()) == sum(before.values())
    decoder_for(model)
    assert storages(model) == fused

    other = tiny("llama")
    model.load_state_dict(other.state_dict())
    assert torch.equal(decoder.prefill(ids, mask), decoder_for(other).prefill(ids, mask))


@pytest.mark.parametrize("family", ["llama", "qwen2"])
def test_the_model_works_as_before_after_the_fusion(family, tmp_path):
    model, (ids, mask) = tiny(family), batch()
    weights = copy.deepcopy(model.state_dict())
    expected = model.generate(ids, attention_mask=mask, max_new_tokens=3)
    modules.set_backend(model, "torch")
    with torch.inference_mode():
        decoder = decoder_for(model)
    assert torch.equal(decoder.generate(ids, mask, max_new_tokens=3), expected)
    assert torch.equal(model.generate(ids, attention_mask=mask, max_new_tokens=3), expected)
    modules.restore(model)
    assert torch.equal(model.generate(ids, attention_mask=mask, max_new_tokens=3), expected)

    model.save_pretrained(tmp_path)
    saved = transformers.AutoModelForCausalLM.from_pretrained(tmp_path).to(model.device)
    for twin in (model, saved, copy.deepcopy(model)):
        torch.testing.assert_close(twin.state_dict(), weights, rtol=0, atol=0)
    model(ids, labels=ids).loss.backward()
    assert all(parameter.grad is not None for parameter in model.parameters())


def test_moved_weights_are_noticed():
    model = tiny("llama")
    decoder = decoder_for(model)
    model.half()
    with pytest.raises(RuntimeError, match="build a new Decoder"):
        decoder.prefill(*batch())


def offloaded():
    model = tiny("llama")
    model.lm_head.forward = model.lm_head.forward
    return model


DYNAMIC = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 100.0}


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda: tiny("gpt2"), "it is a GPT2LMHeadModel"),
        (lambda: tiny("llama").model, "it is a LlamaModel"),
        (lambda: "a name", "it is a str"),
        (lambda: tiny("llama", hidden_act="gelu"), "mlp.act_fn is a GELU"),
        (lambda: tiny("llama", torch.float64), "weights are torch.float64"),
        (lambda: tiny("llama", rope_parameters=DYNAMIC), "of type dynamic"),
        (lambda: tiny("qwen3", head_dim=264), "head size"),
        (lambda: tiny("llama", sliding_window=2), "sliding_window"),
        (offloaded, "lm_head has a forward of its own"),
    ],
)
def test_what_cannot_be_done_exactly_is_refused(build, reason):
    with pytest.raises(ValueError, match=reason):
        decoder_for(build())


def test_a_backend_without_the_operators_is_refused():
    with pytest.raises(ValueError, match="some backend has no linear or"):
        decoder_for(tiny("llama"), ops.Backend("some", "Some", "tuned", {}))


@pytest.mark.parametrize(
    ("ids", "mask", "error", "message"),
    [
        ([[1, 2]], None, ValueError, "input_ids must have shape"),
        ([[], []], None, ValueError, "input_ids must have shape"),
        ([[1, 64], [1, 2]], None, IndexError, "below 64"),
        ([[1] * 13] * 2, None, ValueError, "13 positions"),
        ([[1, 2]] * 2, [[1, 1], [1, 0]], ValueError, "on the left"),
        ([[1, 2]] * 2, [[1, 1], [0, 0]], ValueError, "no row empty"),
        ([[1, 2]] * 2, [[1], [1]], ValueError, "attention_mask must have shape"),
    ],
)
def test_a_wrong_prompt_is_refused_and_loses_nothing(ids, mask, error, message):
    decoder, (good, _) = decoder_for(tiny("llama")), batch((5, 5))
    expected = decoder.prefill(good)
    decoder.prefill(good[:, :-1])
    with pytest.raises(error, match=message):
        decoder.prefill(integers(ids), mask and integers(mask))
    torch.testing.assert_close(decoder.step(good[:, -1]), expected)


def test_steps_stay_inside_the_cache():
    decoder, (ids, mask) = decoder_for(tiny("llama"), max_length=7), batch()
    with pytest.raises(RuntimeError, match="needs a prefill"):
        decoder.step(ids[:, 0])
    with pytest.raises(ValueError, match="8 positions do not fit a max_length of 7"):
        decoder.generate(ids, mask, max_new_tokens=2)
    decoder.prefill(ids, mask)
    decoder.step(ids[:, 0])
    with pytest.raises(ValueError, match="8 positions"):
        decoder.step(ids[:, 0])


@pytest.mark.needs("cache_attention")
@pytest.mark.gpu
@every_backend
def test_a_step_never_waits_for_the_gpu(name):
    decoder, (ids, mask) = decoder_for(tiny("llama"), name), batch()
    expected = decoder.generate(ids, mask, max_new_tokens=3)[:, -1]
    tokens = decoder.prefill(ids, mask).argmax(-1)
    torch.cuda.set_sync_debug_mode("error")
    try:
        for _ in range(2):
            tokens = decoder.step(tokens).argmax(-1)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.equal(tokens, expected)


@pytest.mark.gpu
def test_compiled_steps_give_the_same_tokens():
    model, (ids, mask) = tiny("llama"), batch()
    sizes = {"batch_size": len(ids), "max_length": ids.shape[1] + 4}
    eager, compiled = (
        modules.Decoder(model, "torch", **sizes, compile_mode=mode) for mode in (None, "default")
    )
    expected = eager.generate(ids, mask, max_new_tokens=4)
    assert torch.equal(compiled.generate(ids, mask, max_new_tokens=4), expected)


def test_a_mode_with_graphs_of_its_own_is_refused():
    sizes = {"batch_size": 1, "max_length": 4}
    with pytest.raises(ValueError, match="compile_mode must be"):
        modules.Decoder(tiny("llama"), "torch", **sizes, compile_mode="reduce-overhead")
