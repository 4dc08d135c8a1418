"""The check before timing must catch the faults that still give a fluent tokens/s."""

import pytest
import torch
import transformers

import modules
import ops
from dslbench.experiments.generate.logits import LogitCheck
from dslbench.experiments.generate.models import load_model
from dslbench.experiments.generate.run import PROMPTS
from dslbench.measure.accuracy import CheckError
from tests.models.tiny import SHAPE
from tests.support import ATTENTION, DEVICE, ROTARY

PYTORCH = ops.get_backend("torch")


def no_rotary(input, *_, **__):
    return input


def wrong_pairing(input, sin, cos, interleaved):
    return PYTORCH.rotary_position_embedding(input, sin, cos, not interleaved)


def no_causal_mask(query, key, value, mask, is_causal, **options):
    padding_only = mask[:, :, -1:]
    return PYTORCH.scaled_dot_product_attention(query, key, value, padding_only, **options)


def newest_key_unseen(query, key, value, mask, **options):
    if query.shape[2] == 1:
        key, value, mask = key[:, :, :-1], value[:, :, :-1], mask[..., :-1]
    return PYTORCH.scaled_dot_product_attention(query, key, value, mask, **options)


@pytest.fixture(params=["float32", "bfloat16"])
def model_and_check(request):
    loaded = load_model("random:tiny", request.param, DEVICE, seed=0)
    check = LogitCheck(loaded.model, *loaded.encode(PROMPTS), cached_steps=3)
    assert {p.dtype for p in loaded.model.parameters()} == {getattr(torch, request.param)}
    modules.set_backend(loaded.model, "torch")
    assert check.run(loaded.model).top_token_agreement > 0.9
    return loaded.model, check


@pytest.mark.parametrize(
    ("operator", "fault"),
    [
        (ROTARY, no_rotary),
        (ROTARY, wrong_pairing),
        (ATTENTION, no_causal_mask),
        (ATTENTION, newest_key_unseen),
    ],
)
def test_a_faulty_operator_fails(model_and_check, operator, fault):
    model, check = model_and_check
    faulty = ops.Backend("faulty", "Faulty", "tuned", {**PYTORCH.operators, operator: fault})
    modules.set_backend(model, faulty)
    with pytest.raises(CheckError, match="worst is element"):
        check.run(model)


def padding_seen(query, keys, values, starts, ends, **options):
    return PYTORCH.cache_attention(query, keys, values, 0 * starts, ends, **options)


def newest_cached_key_unseen(query, keys, values, starts, ends, **options):
    ends = ends - int(query.shape[2] == 1)
    return PYTORCH.cache_attention(query, keys, values, starts, ends, **options)


def steps_write_no_key(*arguments, **options):
    *new, keys, values, ends = arguments
    keys = keys.clone() if new[0].shape[1] == 1 else keys
    return PYTORCH.rotary_cache_write(*new, keys, values, ends, **options)


def interleaved_write(*arguments, interleaved):
    return PYTORCH.rotary_cache_write(*arguments, not interleaved)


def residual_lost(input, residual, *rest):
    return PYTORCH.fused_add_rms_norm(input, residual, *rest)[0], input


@pytest.mark.parametrize(
    ("operator", "fault"),
    [
        ("cache_attention", padding_seen),
        ("cache_attention", newest_cached_key_unseen),
        ("rotary_cache_write", steps_write_no_key),
        ("rotary_cache_write", interleaved_write),
        ("fused_add_rms_norm", residual_lost),
    ],
)
def test_a_faulty_operator_fails_in_the_decode_loop(model_and_check, operator, fault):
    model, check = model_and_check
    check.run_decoder(modules.Decoder(model, PYTORCH, batch_size=2, max_length=48))
    faulty = ops.Backend("faulty", "Faulty", "tuned", {**PYTORCH.operators, operator: fault})
    with pytest.raises(CheckError, match="worst is element"):
        check.run_decoder(modules.Decoder(model, faulty, batch_size=2, max_length=48))


def test_a_cache_position_off_by_one_fails(model_and_check):
    model, check = model_and_check

    def shift_cached_steps(module, args, kwargs):
        positions = kwargs["position_ids"]
        return args, kwargs | {"position_ids": positions + (positions.shape[1] == 1)}

    model.register_forward_pre_hook(shift_cached_steps, with_kwargs=True)
    with pytest.raises(CheckError):
        check.run(model)


def test_a_norm_that_ignores_its_weight_fails(model_and_check):
    def unweighted(input, weight, eps):
        return PYTORCH.rms_norm(input, None, eps)

    model, check = model_and_check
    modules.set_backend(
        model, ops.Backend("", "", "", PYTORCH.operators | {"rms_norm": unweighted})
    )
    with pytest.raises(CheckError, match="worst is element"):
        check.run(model)


@pytest.mark.parametrize("family", ["qwen3_moe", "mixtral", "gpt_oss", "gemma2"])
def test_a_stock_model_passes_against_itself_in_float64(family):
    settings = SHAPE | {"head_dim": 8, "num_local_experts": 4, "num_experts_per_tok": 2}
    config = transformers.AutoConfig.for_model(family, **settings, moe_intermediate_size=16)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    before = model.to(DEVICE).eval().get_experts_implementation()
    ids = torch.randint(64, (2, 6), device=DEVICE)
    mask = torch.tensor([[1] * 6, [0, 0, 1, 1, 1, 1]], device=DEVICE)
    assert 0 < LogitCheck(model, ids, mask, cached_steps=2).run(model).error.max < 2e-4
    assert model.get_experts_implementation() == before
