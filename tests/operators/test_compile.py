"""Operators inside `torch.compile`, and under autocast."""

import pytest
import torch

import ops
from dslbench.measure.checker import tensors_of
from tests.operators.calls import BACKWARD_CALLS, PLAIN_CALLS
from tests.support import (
    ATTENTION,
    BACKENDS,
    CACHE_WRITE,
    COMPLETE_DSLS,
    CONSTANT,
    DEVICE,
    LANGUAGES,
    ROTARY,
    integers,
    random,
)

every_dsl = pytest.mark.parametrize("name", LANGUAGES)
every_backend = pytest.mark.parametrize("name", BACKENDS)


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


def whole(function, backend="aot_eager", **options):
    return torch.compile(function, backend=backend, fullgraph=True, **options)


def results(function, tensors, constant=()):
    """The outputs, the arguments as the call leaves them, and the gradients."""
    tensors = [x.clone().requires_grad_(place not in constant) for place, x in enumerate(tensors)]
    outputs = tensors_of(function(*tensors))
    leaves = [tensor for tensor in tensors if tensor.requires_grad]
    grads = [output.detach().flip(-1) for output in outputs]
    return *outputs, *tensors, *(torch.autograd.grad(outputs, leaves, grads) if leaves else ())


# Each call goes to one DSL, since the tracing is the same for both.
@pytest.mark.thorough("ninetoothed")
@pytest.mark.parametrize(
    ("call", "name"),
    [(call, COMPLETE_DSLS[place % 2]) for place, call in enumerate(PLAIN_CALLS)],
    ids=str,
)
def test_one_graph_gives_the_eager_results(call, name):
    operator, tensors = ops.get_backend(name).operators[call.operator], call.tensors()
    constant = CONSTANT.get(call.operator, ()) if call in BACKWARD_CALLS else range(len(tensors))

    def function(*tensors):
        return operator(*tensors, **call.options)

    compiled, eager = (results(f, tensors, constant) for f in (whole(function), function))
    torch.testing.assert_close(compiled, eager, rtol=0, atol=0)


@pytest.mark.thorough
@pytest.mark.needs("silu_backward")
@every_dsl
def test_inductor_trains_a_block_under_autocast(name):
    backend = ops.get_backend(name)

    def block(x, weight, gain):
        with torch.autocast(DEVICE, torch.float16):
            hidden, total = backend.fused_add_rms_norm(x.T, 2 * x.T, gain)
            return backend.silu(backend.linear(hidden, weight).T).T + total[:, :1]

    tensors = [random(*shape, dtype=torch.float32) for shape in [(20, 6), (9, 20), (20,)]]
    compiled, eager = (results(f, tensors) for f in (whole(block, "inductor"), block))
    torch.testing.assert_close(compiled, eager, rtol=1e-2, atol=1e-2)


def test_a_new_length_needs_no_new_graph():
    backend, graphs = ops.get_backend("triton"), []

    def layer(x, weight):
        query = backend.linear(backend.rms_norm(x, weight[0], 1e-5), weight, weight[1])[:, None]
        scale = x.shape[-1] ** -0.5
        mixed = backend.scaled_dot_product_attention(query, query, query, scale=scale)
        return backend.swiglu(backend.softmax(mixed), backend.add(mixed, weight[2]))

    def counting(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    compiled, counts = whole(layer, counting, dynamic=True), []
    for length in (5, 7):
        tensors = random(2, length, 16), random(16, 16) / 4
        torch.testing.assert_close(results(compiled, tensors), results(layer, tensors))
        counts.append(len(graphs))
    assert counts[0] == counts[1]


@every_dsl
def test_a_missing_gradient_raises_in_the_backward_and_no_sooner(name):
    x, weight = random(1, 2, 4, 4), random(3, 2, 2, 2).requires_grad_()
    output = whole(ops.get_backend(name).conv2d)(x, weight, padding=(1, 0))
    with pytest.raises(NotImplementedError, match="conv2d has no backward kernel for weight"):
        output.sum().backward()


@pytest.mark.needs("chunk_sparse_linear")
@every_dsl
@pytest.mark.parametrize("chunks", [[2, 0], integers([2, 0])], ids=["list", "tensor"])
def test_the_chunk_sparse_linear_compiles(name, chunks):
    operator = ops.get_backend(name).chunk_sparse_linear

    def function(x, weight, bias):
        return operator(x, weight, bias, chunks, 4, sparse_dx=True)

    tensors = random(5, 8), random(12, 8), random(12)
    torch.testing.assert_close(results(whole(function), tensors), results(function, tensors))


def test_a_wrong_call_still_names_its_argument():
    with pytest.raises(Exception, match="mat2 must have shape"):
        whole(ops.get_backend("triton").mm)(random(2, 3), random(4, 5))


@every_backend
@pytest.mark.parametrize("operator", ["addmm", "bmm", "conv2d", "mm", "softmax", "silu", ATTENTION])
def test_autocast_gives_the_dtype_that_pytorch_does(name, operator):
    call = next(call for call in PLAIN_CALLS if call.operator == operator)
    tensors = call.tensors(torch.float32)
    tensors[0] = tensors[0].bfloat16()
    with torch.autocast(DEVICE, torch.bfloat16):
        expected = getattr(ops.torch.functional, operator)(*tensors, **call.options)
        output = call(name, *tensors)
    torch.testing.assert_close(output, expected, rtol=2e-2, atol=5e-2)


@pytest.mark.needs("rms_norm_backward")
@every_backend
def test_autocast_promotes_mixed_dtypes_and_each_gradient_has_its_own(name):
    backend = ops.get_backend(name)
    x, weight = random(3, 20, dtype=torch.bfloat16), random(20, dtype=torch.float32)
    with torch.autocast(DEVICE, torch.bfloat16):
        output, *_, grad_x, grad_weight = results(
            lambda x, w: backend.rms_norm(x, weight=w), [x, weight]
        )
        assert backend.add(x, weight[0]).dtype == torch.bfloat16
        with pytest.raises(TypeError, match=r"weight must be torch\.bfloat16"):
            backend.rms_norm(x, weight.double())
    torch.testing.assert_close(output, backend.rms_norm(x.float(), weight))
    assert (grad_x.dtype, grad_weight.dtype) == (torch.bfloat16, torch.float32)
    with pytest.raises(TypeError, match=r"weight must be torch\.bfloat16"):
        backend.rms_norm(x, weight)


@pytest.mark.needs(CACHE_WRITE)
@every_backend
def test_autocast_leaves_tables_and_caches_alone(name):
    write, rotate = (
        next(c for c in PLAIN_CALLS if c.operator == op) for op in (CACHE_WRITE, ROTARY)
    )
    expected = write.tensors(torch.float32)
    expected[:3] = (tensor.half().float() for tensor in expected[:3])
    tensors = [x.half() if place < 3 else x.clone() for place, x in enumerate(expected)]
    x, *tables = rotate.tensors(torch.float32)
    with torch.autocast(DEVICE, torch.float16):
        write(name, *tensors)
        rotated = rotate(name, x.half(), *tables)
    write(name, *expected)
    torch.testing.assert_close(tensors[5:], expected[5:], rtol=0, atol=0)
    assert torch.equal(rotated, rotate(name, x.half(), *tables))
