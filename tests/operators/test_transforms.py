"""A transform that cannot see into a kernel is refused, and never drops its work."""

import pytest
import torch
from torch.autograd import forward_ad
from torch.testing._internal.two_tensor import TwoTensor

import ops
from tests.support import DEVICE, LANGUAGES, random

TRITON = ops.get_backend("triton")


@pytest.mark.parametrize("name", LANGUAGES)
def test_a_tangent_is_refused(name):
    x = torch.tensor([0.0, 1.0], device=DEVICE)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, torch.ones_like(x))
        tangent = forward_ad.unpack_dual(dual + ops.get_backend("torch").silu(dual)).tangent
        assert tangent.tolist() == pytest.approx([1.5, 1.9277], abs=1e-4)
        with pytest.raises(NotImplementedError, match="silu cannot take a tangent"):
            ops.get_backend(name).silu(input=dual)


def test_a_tensor_that_no_transform_has_touched_passes():
    x = random(2, 4)
    expected = TRITON.softmax(x)
    with forward_ad.dual_level():
        assert torch.equal(TRITON.softmax(x), expected)
    assert torch.equal(torch.vmap(lambda one: one * TRITON.softmax(x))(x[0] * 0 + 1)[3], expected)


@pytest.mark.parametrize(
    "transform",
    [
        lambda f, x: torch.vmap(f)(x),
        lambda f, x: torch.func.jvp(f, (x,), (x,)),
        lambda f, x: torch.func.jacrev(f)(x),
        lambda f, x: torch.func.grad(lambda y: (y * f(x)).sum())(x),
        lambda f, x: torch.func.functionalize(f)(x),
    ],
    ids=["vmap", "jvp", "jacrev", "a constant under grad", "functionalize"],
)
def test_torch_func_is_refused(transform):
    with pytest.raises(NotImplementedError, match=r"softmax cannot take .* torch\.func"):
        transform(TRITON.softmax, random(2, 4))


def test_transformed_gradients_are_refused():
    x = random(4).requires_grad_()
    output = TRITON.silu(x)
    with pytest.raises(NotImplementedError, match="batched gradients"):
        torch.autograd.grad(output, x, random(3, 4), is_grads_batched=True, retain_graph=True)
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="a tangent"):
        torch.autograd.grad(output, x, forward_ad.make_dual(random(4), random(4)))


@pytest.mark.filterwarnings("ignore:.*jit.trace")
def test_a_trace_is_refused():
    with pytest.raises(NotImplementedError, match=r"torch\.jit\.trace"):
        torch.jit.trace(lambda x: TRITON.silu(x), random(4))


def test_a_subclass_is_refused_only_if_it_has_operators_of_its_own():
    class Tagged(torch.Tensor):
        pass

    x = random(2, 4)
    assert torch.equal(TRITON.silu(x.as_subclass(Tagged)), TRITON.silu(x))
    with pytest.raises(NotImplementedError, match="linear cannot take a TwoTensor"):
        TRITON.linear(x, TwoTensor(x, x))
