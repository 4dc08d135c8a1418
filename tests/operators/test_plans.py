"""A call that replays its plan gives what the whole path gives, bit for bit."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ops
from ops.shared import tuning
from ops.shared.binding import parts
from ops.shared.planning import Plans, plans, unplanned
from tests.operators.calls import BACKWARD_CALLS, CALLS
from tests.operators.replaying import plan_on_the_cpu
from tests.support import ATTENTION, CONSTANT, DEVICE, DTYPES, LANGUAGES, random

every_dsl = pytest.mark.parametrize("name", LANGUAGES)
# The first call compiles, the second is recorded, and the third replays.
UNTIL_A_HIT = 3


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    """In place of the one that forces the tuner, for no call is planned under that."""
    monkeypatch.setenv(tuning.BUDGET_VARIABLE, "1")
    if DEVICE == "cpu":
        plan_on_the_cpu(monkeypatch)


@pytest.fixture
def tuned(monkeypatch):
    """An entry for each launch that has gone through the tuner, as no replayed one does."""
    launches, call = [], tuning.Tuner.__call__

    def note(*args, **kwargs):
        launches.append(None)
        return call(*args, **kwargs)

    monkeypatch.setattr(tuning.Tuner, "__call__", note)
    return launches


def assert_same(found, expected):
    found, expected = ((x,) if isinstance(x, torch.Tensor) else x for x in (found, expected))
    for one, other in zip(found, expected, strict=True):
        torch.testing.assert_close(one, other, rtol=0, atol=0, equal_nan=True, check_stride=True)
        assert torch.equal(one.signbit(), other.signbit())
        assert one.requires_grad == other.requires_grad


def assert_as_unplanned(function, *args, **kwargs):
    found = function(*args, **kwargs)
    with unplanned():
        assert_same(found, function(*args, **kwargs))


@every_dsl
@pytest.mark.thorough("helion")
@pytest.mark.parametrize("call", CALLS, ids=str)
def test_every_kernel_replays_on_new_memory(name, call, tuned):
    for _ in range(UNTIL_A_HIT - 1):
        call(name, *call.tensors())
    tensors = call.tensors()
    twins = [tensor.clone() for tensor in tensors]
    tuned.clear()
    found = call(name, *tensors)
    assert not tuned
    with unplanned():
        assert_same(found, call(name, *twins))
    assert_same(tensors, twins)


@every_dsl
@pytest.mark.thorough
@pytest.mark.needs("{}_backward")
@pytest.mark.parametrize("call", BACKWARD_CALLS, ids=str)
def test_every_backward_replays(name, call, tuned):
    def gradients(*tensors):
        constant = CONSTANT.get(call.operator, ())
        leaves = [x.requires_grad_() for place, x in enumerate(tensors) if place not in constant]
        outputs = call(name, *tensors)
        return torch.autograd.grad(outputs, leaves, outputs)

    with torch.autograd.set_multithreading_enabled(False):
        for _ in range(UNTIL_A_HIT - 1):
            gradients(*call.tensors())
        tuned.clear()
        found = gradients(*(tensors := call.tensors()))
        assert not tuned
        with unplanned():
            assert_same(found, gradients(*tensors))


@st.composite
def operands(draw):
    """Of one shape, so that only a plan's key can tell them apart."""
    dtype = draw(st.sampled_from(DTYPES[:2]))
    memory = random(2, 1100, dtype=dtype)

    def one(row):
        strides = draw(st.sampled_from([(16, 1), (1, 16), (32, 2), (0, 1)]))
        return memory.as_strided((16, 16), strides, 1100 * row + draw(st.sampled_from([0, 4, 8])))

    first = one(0)
    return first, draw(st.sampled_from([first, first.T, one(0), one(1)]))


@every_dsl
@pytest.mark.thorough("helion")
@pytest.mark.parametrize("operator", ["swiglu", "mm", "fused_add_rms_norm"])
@given(calls=st.lists(operands(), min_size=2, max_size=2))
def test_a_hit_never_differs_from_a_miss(name, operator, calls):
    function = ops.get_backend(name).operators[operator]
    for _ in range(UNTIL_A_HIT - 1):
        function(*calls[0])
    for tensors in calls:
        assert_as_unplanned(function, *tensors)


def test_a_plan_of_aliases_serves_tensors_that_are_none():
    add, x = ops.get_backend("triton").add, random(7, 5)
    for _ in range(UNTIL_A_HIT):
        add(x, x)
    assert_as_unplanned(add, x, random(7, 5))


def test_numbers_that_are_equal_have_plans_of_their_own():
    backend, x = ops.get_backend("triton"), -torch.zeros(4, 1, 2, 2, device=DEVICE)
    for number in (0.0, -0.0, 1, 1.5):
        for _ in range(UNTIL_A_HIT):
            assert_as_unplanned(backend.add, x, number)
    for _ in range(UNTIL_A_HIT):
        backend.max_pool2d(x, 2, ceil_mode=True)
    with pytest.raises(TypeError, match="ceil_mode must be a bool"):
        backend.max_pool2d(x, 2, ceil_mode=1)


def test_a_planned_call_still_meets_autograd_autocast_and_precision(tuned):
    mm, x = ops.get_backend("triton").mm, random(20, 20, dtype=torch.float32)
    for _ in range(UNTIL_A_HIT):
        mm(x, x)
    assert mm(x.clone().requires_grad_(), x).requires_grad
    with torch.autocast(DEVICE, torch.bfloat16):
        assert mm(x, x).dtype == torch.bfloat16
    with pytest.raises(NotImplementedError, match="vmap"):
        torch.vmap(mm)(x[None], x[None])
    with pytest.raises(TypeError, match="must be dense"):
        mm(x.to_sparse(), x)
    with torch.inference_mode():
        assert mm(x, x).is_inference()
    tuned.clear()
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        assert_as_unplanned(mm, x, x)
    finally:
        matmul.fp32_precision = before
    assert len(tuned) == 2


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_copy_that_pytorch_makes_is_made_every_time(mode):
    linear, weight = ops.get_backend("triton").linear, random(9, 16)
    with mode():
        for _ in range(2 * UNTIL_A_HIT):
            assert_as_unplanned(linear, random(2, 3, 16).transpose(0, 1), weight)


@every_dsl
@pytest.mark.thorough("helion")
@pytest.mark.parametrize("layout", ["appended", "sliced", "masked"])
def test_keys_that_grow_share_a_plan(name, layout, tuned):
    attention, query = ops.get_backend(name).operators[ATTENTION], random(1, 2, 1, 16)
    cache, misses = random(2, 1, 2, 80, 16), []
    for keys in (*range(1, 19, 2), 1, 16, 32, 48, 18):
        key, value = cache[..., :keys, :] if layout == "sliced" else random(2, 1, 2, keys, 16)
        mask = random(1, 1, 1, keys) > -1 if layout == "masked" else None
        tuned.clear()
        assert_as_unplanned(attention, query, key, value, mask)
        misses.append(len(tuned) > 1)
    assert not any(misses[5:9])
    with pytest.raises(ValueError, match="value must have shape"):
        attention(query, key[:, :, :5], value[:, :, :7])


def test_plans_are_bounded_and_hold_no_tensor(monkeypatch):
    monkeypatch.setattr(plans, "MOST_PLANS", 2)
    planned, references = Plans(ops.get_backend("triton", "plain").silu), []
    for size in range(1, 5):
        for _ in range(UNTIL_A_HIT):
            input = random(size)
            references += (weakref.ref(x.untyped_storage()) for x in (input, planned(input)))
    del input
    gc.collect()
    assert len(planned._plans) == len(planned._seen) == 2
    assert all(planned._plans.values())
    assert not any(reference() is not None for reference in references)


def test_a_backend_that_does_not_ask_for_plans_gets_none(monkeypatch, tuned):
    monkeypatch.delattr(ops.package_of("triton"), "PLANNED")
    silu = parts.load.__wrapped__("ops.triton.kernels.silu")
    for _ in range(UNTIL_A_HIT):
        silu(random(3))
    assert len(tuned) == UNTIL_A_HIT


@pytest.mark.gpu
@every_dsl
def test_a_plan_follows_the_stream_the_capture_and_the_thread(name):
    mm, x = ops.get_backend(name).mm, random(256, 256)
    for _ in range(UNTIL_A_HIT):
        mm(x, x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = mm(x, x)
    x.normal_()
    graph.replay()
    with ThreadPoolExecutor(1) as threads:
        elsewhere = list(threads.map(mm, *[[x] * UNTIL_A_HIT] * 2))
    with unplanned():
        assert_same((captured, elsewhere[-1]), (mm(x, x),) * 2)
