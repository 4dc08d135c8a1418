"""The grouped product: its flags, its routings and its tuning candidates."""

import functools
import importlib
import itertools

import pytest
import torch

import ops
from dslbench.measure.checker import GradientChecker
from ops.shared import tuning
from ops.shared.tuning import each_candidate
from ops.torch import functional, grouped
from ops.triton.tuned import grouped_gemm as described
from tests.support import DEVICE, DSLS, check, check_gradients, integers, random, small_blocks

pytestmark = pytest.mark.needs("grouped_gemm")

PERMUTATIONS = list(itertools.product([False, True], repeat=2))
# permute_x, permute_y, weighted and sum_topk.
FLAGS = [(x, y, weighted, False) for x, y in PERMUTATIONS for weighted in (False, True)]
FLAGS += [(x, True, weighted, True) for x in (False, True) for weighted in (False, True)]
# The router's weight before the expert, and after it.
WEIGHTED = [(True, False, True), (False, True, True, True)]


def named(flags):
    names = ("permute_x", "permute_y", "weighted", "sum_topk")
    return "+".join(itertools.compress(names, flags)) or "sorted"


def by_definition(input, weight, topk_weights, *, experts, permute_x, permute_y, sum_topk):
    """A product for each row. It shares nothing with the PyTorch backend."""
    topk, order = experts.shape[1], experts.flatten().argsort(stable=True)
    rows = input[order // topk] if permute_x else input
    chosen = experts.flatten()[order, None]
    output = sum((rows @ matrix.T) * (chosen == e) for e, matrix in enumerate(weight.unbind()))
    if topk_weights is not None:
        output = output * topk_weights.flatten()[order, None]
    if permute_y:
        output = output[order.argsort()]
    return output.view(len(experts), topk, -1).sum(1) if sum_topk else output


class Problem:
    """`experts` holds each token's, of `count`."""

    def __init__(self, experts, count, k, n, permute_x, permute_y, weighted=False, sum_topk=False):
        tokens, self.topk = experts.shape
        self.routing = (
            experts.flatten().bincount(minlength=count),
            experts.flatten().argsort(stable=True),
        )
        self.flags = {"permute_x": permute_x, "permute_y": permute_y, "sum_topk": sum_topk}
        self.checker = GradientChecker(
            functools.partial(by_definition, experts=experts, **self.flags),
            (
                random(tokens if permute_x else experts.numel(), k),
                random(count, n, k),
                random(tokens, self.topk) if weighted else None,
            ),
        )

    def check(self, backend):
        """The output, and the gradients."""

        def call(input, weight, weights):
            options = self.flags | {"topk": self.topk, "topk_weights": weights}
            return backend.grouped_gemm(input, weight, *self.routing, **options)

        return self.checker.run(call)[0]


def routed(tokens, topk, count):
    return torch.rand(tokens, count, device=DEVICE).topk(topk).indices


def affordable(topk, count, size):
    if size > 32:
        return [pytest.mark.gpu]
    return [] if DEVICE == "cuda" or (topk, count) == (1, 4) else [pytest.mark.slow]


@pytest.mark.parametrize("flags", FLAGS, ids=named)
def test_every_combination_of_flags(backend, flags):
    Problem(routed(13, 2, 3), 3, 24, 40, *flags).check(backend)


@pytest.mark.rotate("dsl", "flags")
@pytest.mark.parametrize("flags", PERMUTATIONS + WEIGHTED, ids=named)
@pytest.mark.parametrize(
    ("topk", "count", "size"),
    [
        pytest.param(*sizes, marks=affordable(*sizes))
        for sizes in itertools.product((1, 4), (4, 16), (32, 136, 512))
    ],
)
def test_every_candidate_with_every_permutation(dsl, flags, topk, count, size):
    problem = Problem(routed(size, topk, count), count, size, size, *flags)
    for _ in each_candidate(ignoring=() if DEVICE == "cuda" else ("num_warps", "num_stages")):
        problem.check(dsl)


@pytest.mark.rotate("dsl", "topk", "count")
@pytest.mark.parametrize(("topk", "count"), [(1, 16), (4, 4), (4, 16)])
def test_few_and_many_experts_at_sizes_that_no_block_divides(dsl, topk, count):
    Problem(routed(9, topk, count), count, 19, 33, True, True, True).check(dsl)


@pytest.mark.thorough("ninetoothed")
@pytest.mark.parametrize("flags", [(True, False), *WEIGHTED], ids=named)
def test_bands_cover_every_tile_of_the_largest_group_and_of_the_others(dsl, flags):
    """Two groups take several steps, so that each tile of a band has to start its group over."""
    experts = integers([0] * 3 + [1] * 33 + [2] * 20)[torch.randperm(56), None]
    problem = Problem(experts, 3, 80, 40, *flags)
    with tuning.forced(small_blocks):
        problem.check(dsl)


@pytest.mark.parametrize("used", [[0], [4], [1, 3]], ids=str)
def test_an_empty_expert_gets_a_gradient_of_exactly_zero(backend, used):
    experts = integers(used).repeat(40 // len(used))[:, None]
    _, _, grad_weight = Problem(experts, 5, 16, 24, True, False).check(backend)
    assert grad_weight.flatten(1).any(1).nonzero().flatten().tolist() == used


def test_with_no_indices_each_expert_is_one_product(backend):
    input, weight = random(8, 32).requires_grad_(), random(2, 32, 32).requires_grad_()
    output = backend.grouped_gemm(input, weight, integers([5, 3], torch.int32))
    expected = torch.cat([input[:5] @ weight[0].T, input[5:] @ weight[1].T])
    found, wanted = (torch.autograd.grad(y.sum(), (input, weight)) for y in (output, expected))
    torch.testing.assert_close((output, found), (expected, wanted), rtol=2e-3, atol=2e-2)


def test_one_experts_infinities_stay_with_it(backend):
    input, weight, sizes = random(8, 16), random(2, 16, 16).requires_grad_(), integers([5, 3])
    input[5:] = torch.inf
    output = backend.grouped_gemm(input, weight, sizes)
    output.backward(torch.ones_like(output))
    assert output[:5].isfinite().all()
    assert weight.grad[0].isfinite().all()


def test_any_strides_and_float32_router_weights(backend):
    sizes = integers([4, -1, 0, -1, 6, -1])[::2]
    order = torch.randperm(10, device=DEVICE).repeat_interleave(2).int()[::2]
    options = {"topk": 2, "permute_x": True, "topk_weights": random(2, 5, dtype=torch.float32).T}
    for weight in (random(3, 16, 24).mT, random(24, 3, 32).transpose(0, 1)[..., ::2]):
        check_gradients(backend, "grouped_gemm", random(5, 16), weight, sizes, order, **options)
    check(backend, "grouped_gemm", random(16, 5).T, weight, sizes, order, **options)


@pytest.mark.parametrize(("rows", "k", "n"), [(0, 8, 8), (4, 0, 8), (4, 8, 0)])
def test_empty_tensors(backend, rows, k, n):
    experts = torch.ones(rows, 1, dtype=torch.int64, device=DEVICE)
    Problem(experts, 2, k, n, True, True, True).check(backend)


@pytest.mark.parametrize("flags", PERMUTATIONS, ids=named)
def test_descriptors_are_choices_that_a_permutation_prunes(flags):
    arguments = random(8, 64), random(2, 64, 64), integers([5, 3]), *[None] * 5, *flags, "ieee"
    candidates = described.launch.candidates(arguments)
    choices = [
        {c[f"DESCRIBE_{part}"] for c in candidates} for part in ("INPUT", "OUTPUT", "WEIGHT")
    ]
    assert choices == [*({0} if permuted else {0, 1} for permuted in flags), {0, 1}]


def test_a_gpu_with_no_descriptors_takes_the_plain_kernels(launches, monkeypatch):
    monkeypatch.setattr("ops.triton.tuned.descriptors.capability", lambda device: (8, 0))
    weight = random(2, 16, 16).requires_grad_()
    output = ops.get_backend("triton").grouped_gemm(random(8, 16), weight, integers([5, 3]))
    output.sum().backward()
    assert [file.parent.name for file in launches] == ["kernels"] * 2


@pytest.mark.parametrize("name", ["ninetoothed", "triton"])
@pytest.mark.parametrize(("topk", "accepted"), [(2, True), (2**27, False)])
def test_rows_past_32_bits_take_the_plain_dw(name, topk, accepted):
    tuned = importlib.import_module(f"ops.{name}.tuned.grouped_gemm_backward")
    tokens, order = random(16, 16), integers([0]).expand(16 * topk)
    assert tuned.accepts(tokens, tokens, integers([0]), order, None, tokens[None]) == accepted


def test_pytorch_takes_its_own_grouped_product_where_that_runs(monkeypatch):
    looped, loop = [], grouped.loop
    monkeypatch.setattr(grouped, "loop", lambda x, *rest: looped.append(x.shape) or loop(x, *rest))
    for k in (16, 15):
        tensors = random(8, k, dtype=torch.bfloat16), random(2, 8, k, dtype=torch.bfloat16)
        functional.grouped_gemm(*tensors, integers([5, 3]))
    assert looped == [(8, 15)]


@pytest.mark.thorough
@pytest.mark.parametrize("stored", [torch.clone, lambda weight: weight.mT.contiguous().mT])
def test_compiled_pytorch_keeps_the_rows_of_a_group_apart_in_dw(monkeypatch, stored):
    """With a group's rows adjacent in memory, a ragged group halts the GPU."""
    from torch._inductor.kernel.mm_grouped import aten__grouped_mm
    from torch._inductor.select_algorithm import extern_kernels

    steps = []

    def watched(left, right, *rest, **options):
        if right.ndim == 2:
            steps.append((left.stride(0), right.stride(1)))
            assert steps[-1] == (1, 1)
        return torch._grouped_mm(left, right, *rest, **options)

    monkeypatch.setattr(extern_kernels, aten__grouped_mm.name, watched)
    input, weight = random(8, 32, dtype=torch.bfloat16), random(2, 48, 32, dtype=torch.bfloat16)
    arguments = input, stored(weight), integers([11, 5]), torch.randperm(16, device=DEVICE)
    flags = {"topk": 2, "permute_x": True, "permute_y": True}
    compiled = torch.compile(functional.grouped_gemm, fullgraph=True, dynamic=False)
    GradientChecker("grouped_gemm", arguments, flags, constant=[0]).run(compiled, compiled=True)
    assert steps


ON_THE_CPU = pytest.mark.skipif(DEVICE != "cpu", reason="a GPU's values are not read")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"weight": random(2, 8, 9)}, "weight must have shape"),
        ({"weight": random(0, 8, 16)}, "at least one expert"),
        ({"group_sizes": integers([8])}, "group_sizes must have shape"),
        ({"group_sizes": random(2)}, "group_sizes must be"),
        ({"permute_y": True}, "gather_indices must be given"),
        ({"sum_topk": True}, "sum_topk needs permute_y"),
        ({"topk": 0}, "topk must be at least 1"),
        ({"topk": 3}, "topk=3 rows for each token, but has 8"),
        ({"gather_indices": integers(range(7))}, "gather_indices must have shape"),
        ({"gather_indices": integers(range(8)), "topk_weights": random(4, 2)}, "topk_weights must"),
        pytest.param({"group_sizes": integers([5, 4])}, "8 rows, not to 9", marks=ON_THE_CPU),
        pytest.param({"group_sizes": integers([9, -1])}, "holds -1", marks=ON_THE_CPU),
        pytest.param({"gather_indices": integers([0] * 8)}, "lacks 1", marks=ON_THE_CPU),
        pytest.param({"gather_indices": integers(range(1, 9))}, "holds 8", marks=ON_THE_CPU),
    ],
)
def test_a_wrong_call_names_its_cause(backend, changes, message):
    call = {"input": random(8, 16), "weight": random(2, 8, 16), "group_sizes": integers([5, 3])}
    with pytest.raises((ValueError, TypeError, IndexError), match=message):
        backend.grouped_gemm(**call | changes)


@pytest.mark.parametrize("name", DSLS)
def test_routing_that_was_not_checked_reaches_nothing_outside(name, monkeypatch):
    """As on a GPU. The operands lie between NaNs, which a stray load would bring in."""
    monkeypatch.setattr("ops.shared.contract.indices.at_hand", lambda numbers: ())
    padded = [
        torch.full(shape, torch.nan, device=DEVICE).half() for shape in [(24, 16), (4, 8, 16)]
    ]
    input, weight = padded[0][8:16].normal_(), padded[1][1:3].normal_().requires_grad_()
    routing = integers([-4, 2**40]), integers([0, 1, 2, 3, 4, 5, -1, 9])
    with tuning.forced(small_blocks):
        output = ops.get_backend(name).grouped_gemm(input, weight, *routing, permute_x=True)
        output.backward(torch.ones_like(output))
    torch.testing.assert_close(output[:6], input[:6] @ weight[1].T, rtol=2e-3, atol=1e-2)
    assert not output[6:].any()
    assert not weight.grad[0].any()
    assert weight.grad.isfinite().all()


@pytest.mark.parametrize("sizes", [[0, 1, 0, 0, 0, 1, 0], [9, 0, 4], [0, 0]], ids=str)
def test_pytorchs_product_for_a_cuda_graph_is_the_loops(sizes):
    rows, weight = (random(*s, dtype=torch.float32) for s in [(sum(sizes), 5), (len(sizes), 3, 5)])
    arguments = rows, weight, integers(sizes)
    torch.testing.assert_close(grouped.without_waiting(*arguments), grouped.loop(*arguments))
