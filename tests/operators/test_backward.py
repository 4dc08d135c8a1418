"""What holds for every operator's gradients."""

import pytest
import torch

import ops
from dslbench.measure.checker import tensors_of
from tests.operators.calls import BACKWARD_CALLS, CALLS, PLAIN_CALLS
from tests.support import (
    ATTENTION,
    BACKENDS,
    CONSTANT,
    DTYPES,
    LANGUAGES,
    ROTARY,
    Operators,
    check_gradients,
    dsl_of,
    python,
    random,
)

pytestmark = pytest.mark.needs("{}_backward")
every_call = pytest.mark.parametrize("call", BACKWARD_CALLS, ids=str)
every_dsl = pytest.mark.parametrize("name", LANGUAGES)
# The tuned products are the forward's, whose tests try every layout.
PRODUCTS = ("addmm", "bmm", "mm")
OWN_KERNELS = [c for c in BACKWARD_CALLS if c.tier == "plain" or c.operator not in PRODUCTS]


def learning(call, tensors):
    constant = CONSTANT.get(call.operator, ())
    return [x.requires_grad_() for place, x in enumerate(tensors) if place not in constant]


def test_these_operators_have_a_backward():
    assert {call.operator for call in BACKWARD_CALLS} == {
        *("add", "addmm", "bmm", "grouped_gemm", "mm", "silu", "softmax", "swiglu"),
        *("rms_norm", "fused_add_rms_norm", "poly_norm", ROTARY, ATTENTION),
    }


@pytest.mark.rotate("dtype")
@every_call
@pytest.mark.parametrize("name", BACKENDS)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_matches_the_reference(name, call, dtype):
    backend = ops.get_backend(name, call.tier)
    check_gradients(backend, call.operator, *call.tensors(dtype), **call.options)


@pytest.mark.thorough("helion")
@pytest.mark.rotate("name", "layout")
@pytest.mark.parametrize("call", OWN_KERNELS, ids=str)
@every_dsl
@pytest.mark.parametrize("layout", ["sliced", "transposed", "expanded"])
def test_the_incoming_gradient_may_have_any_strides(name, call, layout):
    def laid_out(shape):
        if layout == "sliced":
            return random(*shape[:-1], 2 * shape[-1])[..., ::2]
        if layout == "transposed":
            return random(*shape[::-1]).permute(*range(len(shape))[::-1])
        return random(shape[-1]).expand(shape)

    tensors = call.tensors()
    grads = [laid_out(output.shape) for output in tensors_of(call("torch", *tensors))]
    backend = ops.get_backend(name, call.tier)
    check_gradients(backend, call.operator, *tensors, grad_outputs=grads, **call.options)


@pytest.mark.thorough("helion", "ninetoothed")
@pytest.mark.parametrize("call", [c for c in BACKWARD_CALLS if c.tier == "plain"], ids=str)
@every_dsl
def test_runs_twice_on_a_retained_graph_and_for_any_one_input(name, call):
    tensors = call.tensors()
    leaves = learning(call, tensors)
    outputs = tensors_of(call(name, *tensors))
    grads = [torch.randn_like(output) for output in outputs]
    first = torch.autograd.grad(outputs, leaves, grads, retain_graph=True)
    torch.testing.assert_close(torch.autograd.grad(outputs, leaves, grads), first, rtol=0, atol=0)
    for leaf, expected in zip(leaves, first, strict=True):
        alone = [tensor if tensor is leaf else tensor.detach() for tensor in tensors]
        (gradient,) = torch.autograd.grad(call(name, *alone), leaf, grads)
        torch.testing.assert_close(gradient, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.thorough("helion")
@every_call
@every_dsl
def test_pytorch_only_allocates_and_views(name, call, launches):
    tensors = call.tensors()
    leaves = learning(call, tensors)
    outputs = tensors_of(call(name, *tensors))
    grads = [torch.randn_like(output) for output in outputs]
    torch.autograd.grad(outputs, leaves, grads, retain_graph=True)  # Helion traces the first.
    launches.clear()
    with Operators() as seen:
        torch.autograd.grad(outputs, leaves, grads)
    others = {one.overloadpacket.__name__ for one, _ in seen.calls if not one.is_view}
    zero = {"new_zeros"} if call.operator == "addmm" else set()  # The addend of a scaled product.
    assert others <= {"new_empty", "empty_like"} | zero
    assert launches
    assert set(map(dsl_of, launches)) <= {name}


@pytest.mark.parametrize("call", [c for c in PLAIN_CALLS if c not in BACKWARD_CALLS], ids=str)
@every_dsl
def test_with_no_kernel_it_raises_instead_of_losing_gradients(name, call, launches):
    *constant, last = call.tensors()
    output = call(name, *constant, last.requires_grad_())
    with pytest.raises(NotImplementedError, match=f"{call.operator} has no backward"):
        output.sum().backward()


@pytest.mark.parametrize(
    ("operator", "argument"), [(ROTARY, "cos_table"), (ATTENTION, "attn_mask")]
)
@every_dsl
def test_tables_and_masks_get_no_gradient(name, operator, argument, launches):
    call = next(call for call in CALLS if call.operator == operator)
    output = call(
        name, *(x.requires_grad_(p == len(call.shapes) - 1) for p, x in enumerate(call.tensors()))
    )
    with pytest.raises(NotImplementedError, match=f"no backward kernel for {argument}"):
        output.sum().backward()


@pytest.mark.needs("silu_backward")
def test_a_second_derivative_raises_instead_of_being_zero(dsl):
    x = random(5, dtype=torch.float32).requires_grad_()
    (gradient,) = torch.autograd.grad(dsl.silu(x).sum(), x, create_graph=True)
    torch.testing.assert_close(gradient, x.sigmoid() * (1 + x * (1 - x.sigmoid())))
    with pytest.raises(NotImplementedError, match="silu has no second derivative"):
        (gradient.square().sum() + x.sum()).backward()


@pytest.mark.needs("rms_norm_backward")
def test_an_input_changed_since_the_forward_is_noticed(dsl):
    x = random(3, 20).requires_grad_() + 0
    output = dsl.rms_norm(x)
    x += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        output.sum().backward()


@pytest.mark.parametrize(
    ("operator", "count", "kept"), [("add", 2, 0), ("softmax", 1, 1), ("fused_add_rms_norm", 2, 1)]
)
def test_keeps_only_what_the_backward_needs(dsl, operator, count, kept, launches):
    saved = []
    tensors = [random(3, 20).requires_grad_() for _ in range(count)]
    with torch.autograd.graph.saved_tensors_hooks(saved.append, print):
        getattr(dsl, operator)(*tensors)
        with torch.no_grad():
            assert tensors_of(getattr(dsl, operator)(*tensors))[0].grad_fn is None
    assert len(saved) == kept


@pytest.mark.gpu
def test_descriptors_work_in_a_fresh_autograd_thread():
    program = """
import torch, ops
x = torch.ones(256, 256, dtype=torch.half, device="cuda")
mm = ops.get_backend("triton").mm
mm(x, x.T), mm(x, x)
mm(x.requires_grad_(), x.detach()).backward(x.detach())
print(x.grad[0, 0].item())
"""
    result = python("-c", program, DSLBENCH_TUNING_BUDGET="1")
    assert result.stdout.split() == ["256.0"], result.stderr
