"""Each family against the stock model, swapped and in the decode loop."""

import dataclasses

import pytest
import torch

import modules
import ops
from modules import families
from modules.decoding.footprint import footprint
from modules.decoding.support import missing_operators, obstacle
from tests.models.tiny import FEATURES, OTHERS, batch, tiny
from tests.support import BACKENDS

pytestmark = pytest.mark.filterwarnings("error:.* runs on PyTorch")

STEPS = 2
# Under the interpreter, NineToothed takes seconds to make each kernel.
QUICK = {"gemma2", "phi3", "mixtral"}
every_pair = pytest.mark.parametrize(
    ("family", "name"),
    [
        pytest.param(family, name, marks=[] if quick else [pytest.mark.thorough])
        for family in OTHERS
        for name in ("ninetoothed", "triton", "torch")
        for quick in [name == "torch" or (name == "triton" and family in QUICK)]
    ],
)


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


def prompts():
    """A padded batch, whose last `STEPS` tokens are fed one by one."""
    return batch((5 + STEPS, 3 + STEPS))


@torch.no_grad()
def stock_logits(model, ids, mask):
    """In one call and with no cache, from the last position before the steps on."""
    positions = (mask.cumsum(-1) - 1).clamp(min=0)
    output = model(ids, attention_mask=mask, position_ids=positions, use_cache=False)
    return output.logits[:, -STEPS - 1 :]


@torch.no_grad()
def cached_logits(model, ids, mask):
    positions, cache, logits, start = (mask.cumsum(-1) - 1).clamp(min=0), {}, [], 0
    for end in range(ids.shape[1] - STEPS, ids.shape[1] + 1):
        new = {"input_ids": ids[:, start:end], "position_ids": positions[:, start:end]}
        output = model(**new, attention_mask=mask[:, :end], use_cache=True, **cache)
        name = "cache" if "cache" in output else "past_key_values"
        cache, start = {name: output[name]}, end
        logits.append(output.logits[:, -1])
    return torch.stack(logits, dim=1)


def decoded_logits(decoder, ids, mask):
    logits = [decoder.prefill(ids[:, :-STEPS], mask[:, :-STEPS])]
    return torch.stack([*logits, *map(decoder.step, ids[:, -STEPS:].T)], dim=1)


def decoder_for(model, name="torch", max_length=12):
    return modules.Decoder(model, name, batch_size=2, max_length=max_length)


def test_every_family_has_a_small_model():
    small = {family.removesuffix("_text") for family in FEATURES | OTHERS}
    assert small == set(families.FAMILIES)


@every_pair
def test_swapped_it_is_complete_and_gives_the_stock_logits(family, name):
    model, tokens = tiny(family), prompts()
    expected = stock_logits(model, *tokens)
    assert modules.set_backend(model, name).complete
    assert_close(cached_logits(model, *tokens), expected)


@every_pair
def test_the_decode_loop_gives_the_stock_logits(family, name):
    model, tokens = tiny(family), prompts()
    expected, decoder = stock_logits(model, *tokens), decoder_for(model, name)
    assert decoder.coverage.complete
    for _ in range(1 + expected.is_cuda):  # The second run replays the first one's graphs.
        assert_close(decoded_logits(decoder, *tokens), expected)


@pytest.mark.thorough
@every_pair
def test_in_bfloat16_both_ways_are_as_exact_as_the_stock_model(family, name):
    # With every expert chosen, no rounding can choose another.
    routing = {"num_experts_per_tok": 4} if family in ("mixtral", "qwen3_moe") else {}
    model, tokens = tiny(family, torch.bfloat16, **routing), prompts()
    stock, decoder = stock_logits(model, *tokens), decoder_for(model, name, max_length=16)
    found = [decoded_logits(decoder, *tokens) for _ in range(1 + stock.is_cuda)]
    modules.set_backend(model, name)
    found.append(cached_logits(model, *tokens))
    modules.restore(model)
    exact = stock_logits(model.float(), *tokens)
    for logits in found:
        assert logits.dtype == torch.bfloat16
        assert (logits - exact).norm() <= 2 * (stock - exact).norm()


@pytest.mark.parametrize("name", [pytest.param("triton", marks=pytest.mark.thorough), "torch"])
@pytest.mark.parametrize("family", ["gemma2", "phi3", "mixtral"])
def test_it_trains_as_the_stock_model_does(family, name):
    model, (ids, _) = tiny(family), batch((5, 5))

    def gradients():
        return torch.autograd.grad(model(ids, labels=ids).loss, list(model.parameters()))

    expected = gradients()
    modules.set_backend(model, name)
    assert_close(gradients(), expected)


LLAMA = families.FAMILIES["llama"]
# These show only in the dtypes or in the refusals.
INVISIBLE = ("prefix", "norm_keeps_dtype", "float32_routing", "dropouts")
SYMPTOMS = "not close|has no attribute|has a sliding_window"
PECULIARITIES = [
    (family, field.name)
    for family in OTHERS
    for declared in [families.FAMILIES[family.removesuffix("_text")]]
    for field in dataclasses.fields(declared)
    if getattr(declared, field.name) != getattr(LLAMA, field.name) and field.name not in INVISIBLE
]


@pytest.mark.parametrize(("family", "field"), PECULIARITIES)
def test_the_small_models_make_each_peculiarity_matter(family, field, monkeypatch):
    model, tokens = tiny(family), prompts()
    expected = stock_logits(model, *tokens)
    forgetful = dataclasses.replace(families.family_of(model), **{field: getattr(LLAMA, field)})
    monkeypatch.setitem(families._BY_SOURCE, type(model).__module__, forgetful)
    with pytest.raises((AssertionError, AttributeError, ValueError), match=SYMPTOMS):
        assert_close(decoded_logits(decoder_for(model), *tokens), expected)


def test_the_bytes_of_a_step_with_fused_projections_and_with_experts():
    table, keys = 4 * 64 * 32, 2 * 128
    for family, idle_experts in (("phi3", 0), ("mixtral", 2 * 4 * 3 * 32 * 24)):
        found = footprint(tiny(family), [1], new_tokens=2)
        assert found["step_bytes"] == found["weight_bytes"] - table - idle_experts + keys


def test_longrope_decodes_up_to_where_it_changes():
    model, long = tiny("phi3"), batch((17, 17))
    expected = stock_logits(model, *long)
    assert "changes after 16 positions" in obstacle(model, 17)
    decoder, short = decoder_for(model, max_length=16), batch((16, 16))
    assert_close(decoded_logits(decoder, *short), stock_logits(model, *short))
    modules.set_backend(model, "torch")
    assert_close(stock_logits(model, *long), expected)


def test_gemma_2_under_sdpa_is_whatever_transformers_makes_of_it():
    try:
        model, tokens = tiny("gemma2", attention="sdpa"), prompts()
    except ValueError:
        pytest.skip("this release of transformers refuses it")
    expected = stock_logits(model, *tokens)
    assert_close(decoded_logits(decoder_for(model), *tokens), expected)
    assert modules.set_backend(model, "torch").complete
    assert_close(cached_logits(model, *tokens), expected)


def old_backend():
    """Functions that know of no option, and that would drop one in silence."""

    def dropping(function):
        new = ("softcap", "unit_offset", "activation", "rotary_dim")
        return lambda *args, **kwargs: function(
            *args, **{name: value for name, value in kwargs.items() if name not in new}
        )

    operators = ops.get_backend("torch").operators
    return ops.Backend("old", "Old", "tuned", {n: dropping(f) for n, f in operators.items()})


@pytest.mark.parametrize(
    "backend",
    [old_backend(), *[pytest.param("helion", marks=pytest.mark.thorough)] * ("helion" in BACKENDS)],
    ids=lambda backend: getattr(backend, "name", backend),
)
def test_a_backend_without_the_options_leaves_those_layers(backend):
    model, tokens = tiny("gemma2"), prompts()
    expected, coverage = stock_logits(model, *tokens), modules.set_backend(model, backend)
    assert set(coverage.swapped) == {"Linear", "Gemma2Attention"}
    assert coverage.left["scaled_dot_product_attention in Gemma2Attention"] == 2
    assert not coverage.complete
    assert_close(stock_logits(model, *tokens), expected)
    with pytest.raises(ValueError, match="has no rms_norm with unit_offset or"):
        decoder_for(model, backend)


def test_what_each_family_needs_beyond_llama():
    missing = {family: missing_operators(tiny(family), old_backend()) for family in OTHERS}
    gemma = ["rms_norm with unit_offset", "fused_add_rms_norm with unit_offset"]
    assert {family: names for family, names in missing.items() if names} == {
        "gemma2": [*gemma, "cache_attention with softcap", "swiglu with activation"],
        "gemma3_text": [*gemma, "swiglu with activation"],
        "phi3": ["rotary_cache_write with rotary_dim"],
        "smollm3": ["rotary_cache_write with rotary_dim"],
    }


@pytest.mark.thorough
@pytest.mark.parametrize("family", ["gemma2", "phi3", "olmo2", "mixtral"])
def test_it_compiles_as_one_graph(family):
    model, tokens = tiny(family), prompts()
    if family == "phi3":  # The stock longrope reads a tensor in some releases.
        model = tiny(family, rope_parameters={"rope_theta": 100.0, "partial_rotary_factor": 0.75})
    expected = stock_logits(model, *tokens)
    modules.set_backend(model, "triton")
    torch.compiler.reset()
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    assert_close(stock_logits(compiled, *tokens), expected)
