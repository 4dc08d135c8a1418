"""The sparse operators against masked dense arithmetic, which shares no code with any backend."""

import pytest
import torch
import torch.nn.functional as F

import ops
from dslbench.measure.accuracy import limits_for, measure_error
from ops.shared import tuning
from ops.shared.contract import indices
from ops.shared.operators import sparse_bwd_dx
from tests.support import DEVICE, DSLS, LANGUAGES, check, integers, python, random

pytestmark = pytest.mark.needs("gather_matmul_col", "chunk_sparse_linear")

OUTSIDE = [-1, 5, 2**31 + 1, 2**62, -(2**62)]


def require_close(output, expected):
    measure_error(output, expected).require(limits_for(output.dtype))


@pytest.mark.parametrize("activation", [None, "relu", "gelu", "silu"])
def test_gathered_columns_are_those_of_the_dense_layer(backend, activation):
    x, weight, bias, index = random(3, 20), random(9, 20), random(9), integers([8, 0, 3, 0])
    dense = F.linear(x.double(), weight.double(), bias.double())
    dense = getattr(F, activation)(dense) if activation else dense
    require_close(backend.gather_matmul_col(x, weight, index, bias, activation), dense[:, index])


def test_a_repeated_row_counts_twice_and_no_row_leaves_the_bias(backend):
    weight, bias = integers([[1, 2], [30, 40], [500, 600]]).half(), integers([7, 8]).half()
    x, index = integers([[1, 1, 2]]).half(), integers([2, 0, 0])
    assert backend.gather_matmul_row(x, weight, index, bias).tolist() == [[510, 614]]
    assert backend.gather_matmul_row(x[:, :0], weight, index[:0], bias).tolist() == [[7, 8]]


def test_what_is_not_listed_is_not_read(backend):
    weight, grad_output, x = random(9, 20), random(3, 9), random(3, 20)
    weight[:4] = grad_output[:, :4] = torch.nan
    index, chunks = integers([5, 8]), (integers([2, 1]), 4)
    check(backend, "gather_matmul_col", x, weight, index, weight[:, 0])
    check(backend, "gather_matmul_row", x[:, :2], weight, index)
    assert check(backend, "sparse_bwd_dw", x, grad_output, *chunks).isfinite().all()
    assert check(backend, "sparse_bwd_dbias", grad_output, *chunks).isfinite().all()
    assert check(backend, "sparse_bwd_dx", grad_output, weight, *chunks).isfinite().all()


@pytest.mark.skipif(DEVICE != "cpu", reason="a GPU is not asked")
@pytest.mark.parametrize("number", OUTSIDE)
def test_a_number_outside_raises_on_the_cpu(dsl, number):
    x, index = random(5, 5), integers([0, number])
    with pytest.raises(IndexError, match=f"^index .* below 5, but holds {number}"):
        dsl.gather_matmul_col(x, x, index)
    with pytest.raises(IndexError, match=r"^index "):
        dsl.gather_matmul_row(x[:, :2], x, index)
    with pytest.raises(IndexError, match=r"^active_chunks .* below 3"):
        dsl.sparse_bwd_dw(x, x, index, 2)


def test_a_number_outside_gives_zeros_on_a_gpu(dsl, monkeypatch):
    if DEVICE == "cpu":
        monkeypatch.setattr(indices, "require_inside", lambda *_: None)
    fenced = torch.full((15, 20), torch.nan, dtype=torch.float16, device=DEVICE)
    x, weight = random(3, 20), fenced[5:10].normal_()
    index, inside = integers([*OUTSIDE, 1]), integers([1])

    columns = dsl.gather_matmul_col(x, weight, index, weight[:, 0], "silu")
    assert not columns[:, :-1].any()
    assert torch.equal(
        columns[:, -1:], dsl.gather_matmul_col(x, weight, inside, weight[:, 0], "silu")
    )
    rows = dsl.gather_matmul_row(x[:, :6], weight, index)
    assert torch.equal(rows, dsl.gather_matmul_row(x[:, 5:6], weight, inside))

    for operator, tensors in {"dw": (x, x), "dbias": (x,), "dx": (x, weight.T)}.items():
        function = getattr(dsl, f"sparse_bwd_{operator}")
        require_close(function(*tensors, index, 4), function(*tensors, inside, 4).double())


@pytest.mark.rotate("form", "chunks", "sparse_dx")
@pytest.mark.parametrize("sparse_dx", [False, True])
@pytest.mark.parametrize("chunks", [[2, 0, 2], []], ids=str)
@pytest.mark.parametrize("form", [integers, list])
def test_chunk_sparse_linear_has_the_masked_gradients(backend, form, chunks, sparse_dx):
    leaves = [random(*shape).requires_grad_() for shape in [(2, 9, 20), (21, 20), (21,)]]
    output = backend.chunk_sparse_linear(*leaves, form(chunks), 8, sparse_dx)
    assert torch.equal(output, F.linear(*leaves))
    gradient = random(2, 9, 42)[..., ::2]
    dx, dw, dbias = torch.autograd.grad(output, leaves, gradient)

    active = torch.isin(torch.arange(21, device=DEVICE) // 8, integers(chunks))
    wide = [leaf.detach().double().requires_grad_() for leaf in leaves]
    masked = torch.autograd.grad(F.linear(*wide), wide, gradient.double() * active)
    require_close(dx, masked[0] if sparse_dx else gradient.double() @ wide[1].detach())
    require_close(dw, masked[1])
    require_close(dbias, masked[2])
    assert not dw[~active].any()
    assert not dbias[~active].any()


def test_chunks_that_change_before_the_backward_are_never_used(backend):
    x, weight = random(3, 4), random(8, 4).requires_grad_()
    listed, stored = [0], integers([0])
    outputs = [backend.chunk_sparse_linear(x, weight, None, c, 4) for c in (listed, stored)]
    listed[0] = stored[0] = 1
    outputs[0].sum().backward()
    assert weight.grad.any(1).tolist() == [True] * 4 + [False] * 4
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        outputs[1].sum().backward()


@pytest.mark.thorough("helion")
@pytest.mark.parametrize("name", DSLS)
def test_a_new_count_compiles_nothing_within_its_bucket(name):
    program = f"""
import torch, ops
from ops.shared import tuning
from ops.shared.machine import internals
backend, weight, seen = ops.get_backend("{name}"), torch.ones(200, 64).half(), {{}}
def chooser(tuner, arguments):
    buckets.append(tuple(tuner._buckets(arguments).values()))
    return tuner.candidates(arguments)[0]
for count in range(65, 129):
    buckets, index = [], torch.arange(count)
    with internals.compile_only() as kernels, tuning.forced(chooser):
        hidden = backend.gather_matmul_col(weight[:4], weight, index)
        backend.gather_matmul_row(hidden, weight, index)
    seen.setdefault(tuple(buckets), set()).add(tuple(kernel.hash for kernel in kernels))
print(*map(len, seen.values()))
"""
    result = python("-c", program, TRITON_INTERPRET="0", CUDA_VISIBLE_DEVICES="")
    assert result.stdout.split() == ["1", "1"], result.stderr


@pytest.mark.gpu
@pytest.mark.parametrize("name", LANGUAGES)
def test_gathering_holds_no_memory_but_its_output(name):
    backend, x, weight = ops.get_backend(name), random(16, 1024), random(4096, 1024)
    index = torch.randperm(4096, device=DEVICE)[:2048]
    with tuning.forced(tuning.likeliest):
        # Helion allocates while it compiles.
        backend.gather_matmul_row(backend.gather_matmul_col(x, weight, index), weight, index)
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        hidden = backend.gather_matmul_col(x, weight, index)
        output = backend.gather_matmul_row(hidden, weight, index)
    assert torch.cuda.max_memory_allocated() - before == hidden.nbytes + output.nbytes


def test_a_launch_that_does_not_take_repeats_meets_none():
    seen = []
    arguments = random(3, 40), random(40, 5), integers([3, 0, 3, 1]), 8
    sparse_bwd_dx.forward(lambda *given: seen.extend(given[2].tolist()), *arguments)
    assert sorted(seen) == [-1, 0, 1, 3]


@pytest.mark.parametrize("chunks", [[2], [6, 0, 6, 3, 0], [*range(7)] * 6])
@pytest.mark.parametrize("size", [16, 48])
def test_dx_through_chunks_of_whole_blocks(dsl, chunks, size):
    rows = 7 * size - 8
    check(dsl, "sparse_bwd_dx", random(70, rows), random(rows, 72), integers(chunks), size)
