"""The options that a backend may lack: their values, and the backends that know nothing of them."""

import pytest
import torch
import torch.nn.functional as F

import ops
from ops.shared import discovery
from tests.operators.calls import OPTION_CALLS
from tests.support import (
    ATTENTION,
    CACHE_WRITE,
    COMPLETE_DSLS,
    CUDA,
    DEVICE,
    DSLS,
    check,
    check_gradients,
    integers,
    lacks,
    random,
)

# Under the interpreter, NineToothed takes seconds to make each kernel.
every_taker = pytest.mark.parametrize(
    "name", [pytest.param("ninetoothed", marks=pytest.mark.thorough), "triton", "torch", *CUDA]
)
PYTORCH = ops.get_backend("torch")


def float32(*shape):
    return random(*shape, dtype=torch.float32)


@pytest.mark.parametrize("call", OPTION_CALLS, ids=str)
@every_taker
@pytest.mark.parametrize(
    "dtype",
    [
        torch.bfloat16,
        *(pytest.param(d, marks=pytest.mark.thorough) for d in (torch.half, torch.float)),
    ],
    ids=str,
)
def test_both_passes_match_the_reference(name, call, dtype):
    backend = ops.get_backend(name, call.tier)
    forward_only = "cache" in call.operator or lacks(name, f"{call.operator}_backward")
    verify = check if forward_only else check_gradients
    verify(backend, call.operator, *call.tensors(dtype), **call.options)


@pytest.mark.parametrize("name", [*CUDA, *COMPLETE_DSLS, "torch"])
def test_a_unit_offset_keeps_a_small_weight(name):
    """In bfloat16, 1 + 2⁻⁸ is 1. With the sum in float32, 1.5 rounds up."""
    x = torch.tensor([3.0, 0, 0, 0, 0, 0, 0, 0, 0], device=DEVICE).bfloat16()
    weight, backend = torch.full_like(x, 2**-8), ops.get_backend(name)
    assert backend.rms_norm(x, weight, 3.0, unit_offset=True)[0] == 1.5 + 2**-7
    assert backend.fused_add_rms_norm(x, 0 * x, weight, 3.0, unit_offset=True)[0][0] == 1.5 + 2**-7


@pytest.mark.parametrize("name", [*COMPLETE_DSLS, "torch"])
def test_the_gelu_gate_far_from_zero(name):
    gate = torch.tensor([-6e4, -20, -1, 0, 1, 20, 6e4], device=DEVICE).half().requires_grad_()
    output = ops.get_backend(name).swiglu(torch.ones_like(gate), gate, activation="gelu_tanh")
    assert output.tolist() == pytest.approx([0, 0, -0.1588, 0, 0.8412, 20, 6e4], abs=1e-3)
    output.sum().backward()
    assert gate.grad.tolist() == pytest.approx([0, 0, -0.083, 0.5, 1.083, 1, 1], abs=1e-3)


@every_taker
@pytest.mark.parametrize("softcap", [0.5, 1e6])
def test_the_cap_comes_before_the_mask(name, softcap):
    query, key, value = float32(1, 4, 5, 8), float32(1, 2, 7, 8), float32(1, 2, 7, 8)
    mask = float32(5, 7)
    mask[0], mask[1, 2:] = -torch.inf, -torch.inf
    scores = query @ key.repeat_interleave(2, 1).mT * 0.9
    weights = (softcap * F.tanh(scores / softcap) + mask).softmax(-1).nan_to_num()
    attention = ops.get_backend(name).scaled_dot_product_attention
    output = attention(query, key, value, mask, scale=0.9, enable_gqa=True, softcap=softcap)
    torch.testing.assert_close(output, weights @ value.repeat_interleave(2, 1))


@every_taker
@pytest.mark.parametrize(("width", "interleaved"), [(0, False), (6, False), (6, True), (16, False)])
def test_only_the_first_features_rotate(name, width, interleaved):
    query, key, value = float32(2, 3, 10, 16).split([6, 2, 2], dim=2)
    tables, caches = float32(2, 3, width // 2), float32(2, 2, 2, 4, 16)

    def rotated(x):
        first = PYTORCH.rotary_position_embedding(x[..., :width], *tables, interleaved)
        return torch.cat([first, x[..., width:]], -1)

    expected = caches.clone()
    expected[:, :, :, 1:] = torch.stack([rotated(key), value]).transpose(2, 3)
    output = ops.get_backend(name).rotary_cache_write(
        query, key, value, *tables, *caches, integers([4, 4]), interleaved, rotary_dim=width
    )
    torch.testing.assert_close((output, caches), (rotated(query), expected))


@pytest.mark.parametrize(
    ("operator", "change", "error"),
    [
        ("rms_norm", {"unit_offset": 1}, TypeError),
        ("swiglu", {"activation": "gelu"}, ValueError),
        (ATTENTION, {"softcap": 0}, ValueError),
        (ATTENTION, {"softcap": torch.inf}, ValueError),
        ("cache_attention", {"softcap": "50"}, TypeError),
        (CACHE_WRITE, {"rotary_dim": 17}, ValueError),
        (CACHE_WRITE, {"rotary_dim": 26}, ValueError),
        (CACHE_WRITE, {"rotary_dim": 18.0}, TypeError),
    ],
)
def test_a_wrong_option_is_named(operator, change, error):
    call = next(call for call in OPTION_CALLS if call.operator == operator)
    with pytest.raises(error, match=f"{next(iter(change))} must be"):
        PYTORCH.operators[operator](*call.tensors(), **call.options | change)


def test_a_unit_offset_needs_a_weight():
    with pytest.raises(ValueError, match="unit_offset needs a weight"):
        PYTORCH.rms_norm(random(3), unit_offset=True)


@pytest.mark.parametrize("call", [c for c in OPTION_CALLS if c.tier == "plain"], ids=str)
@pytest.mark.parametrize("name", [name for name in DSLS if name not in COMPLETE_DSLS])
def test_a_dsl_that_lacks_an_option_refuses_it(name, call):
    with pytest.raises(NotImplementedError, match=f"does not take {[*call.options][-1]}"):
        call(name, *call.tensors())


OLD_LAUNCH = "def launch(input, weight, output, eps):\n    output.fill_(eps)\n"
NEW_LAUNCH = """
TAKES = ("unit_offset",)
def launch(input, weight, output, eps, unit_offset=False):
    output.fill_(eps + unit_offset)
"""
OLD_FUNCTION = "def rms_norm(input, weight=None, eps=None):\n    return 0 * input + eps\n"
OPEN_FUNCTION = "def rms_norm(input, weight, eps, **ignored):\n    return 0 * input + eps\n"
NEW_FUNCTION = """
def rms_norm(input, weight=None, eps=None, *, unit_offset=False):
    return 0 * input + eps + unit_offset
"""


@pytest.mark.parametrize(
    ("label", "file", "source", "takes"),
    [
        ("old_launch", "kernels/rms_norm.py", OLD_LAUNCH, False),
        ("new_launch", "kernels/rms_norm.py", NEW_LAUNCH, True),
        ("old_function", "__init__.py", OLD_FUNCTION, False),
        ("open_function", "__init__.py", OPEN_FUNCTION, False),
        ("new_function", "__init__.py", NEW_FUNCTION, True),
    ],
    ids=lambda value: str(value)[:13].strip(),
)
def test_a_plug_in_meets_only_what_it_declares(label, file, source, takes, tmp_path, monkeypatch):
    monkeypatch.setattr(discovery, "_added", {})
    (tmp_path / label / file).parent.mkdir(parents=True)
    (tmp_path / label / file).write_text(source)
    norm, x = ops.get_backend(ops.add_backend(tmp_path / label)).rms_norm, random(2)
    assert norm(x, x, 2.0).tolist() == norm(x, x, 2.0, unit_offset=False).tolist() == [2, 2]
    assert norm(x, x.clone().requires_grad_(), 2.0).tolist() == [2, 2]
    if takes:
        assert norm(x, x, 2.0, unit_offset=True).tolist() == [3, 3]
    else:
        with pytest.raises(NotImplementedError, match="rms_norm does not take unit_offset"):
            norm(x, x, 2.0, unit_offset=True)


@pytest.mark.thorough
@pytest.mark.parametrize("call", [c for c in OPTION_CALLS if c.tier == "plain"], ids=str)
def test_an_option_reaches_the_kernel_through_the_compiler(call):
    torch.compiler.reset()
    operator, tensors = ops.get_backend("triton").operators[call.operator], call.tensors()
    compiled = torch.compile(
        lambda *tensors: operator(*tensors, **call.options), backend="aot_eager", fullgraph=True
    )
    torch.testing.assert_close(compiled(*tensors), call("triton", *tensors), rtol=0, atol=0)
