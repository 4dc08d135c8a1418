"""The check before timing must catch the faults that still give a fluent tokens/s."""

import pytest
import torch

import modules
import ops
from dslbench.accuracy import CheckError
from dslbench.experiments.generation import PROMPTS
from dslbench.llm.logits import LogitCheck
from dslbench.llm.models import load_model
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
    assert check.run(loaded.model)["top_token_agreement"] > 0.9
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


def test_a_cache_position_off_by_one_fails(model_and_check):
    model, check = model_and_check

    def shift_cached_steps(module, args, kwargs):
        positions = kwargs["position_ids"]
        return args, kwargs | {"position_ids": positions + (positions.shape[1] == 1)}

    model.register_forward_pre_hook(shift_cached_steps, with_kwargs=True)
    with pytest.raises(CheckError):
        check.run(model)
