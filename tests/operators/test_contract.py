"""What holds for every operator."""

import dataclasses
import inspect
import pickle
from pathlib import Path

import pytest
import torch

import ops
from dslbench.cases.catalog import all_cases
from ops.shared import tuning
from tests.operators.calls import CALLS, PLAIN_CALLS, TUNED_CALLS
from tests.support import (
    BACKENDS,
    DTYPES,
    GPU_ONLY,
    LANGUAGES,
    ROOT,
    Operators,
    check,
    dsl_of,
    lacks,
    python,
    random,
    small_blocks,
)

every_call = pytest.mark.parametrize("call", CALLS, ids=str)
every_backend = pytest.mark.parametrize("name", BACKENDS)
every_dsl = pytest.mark.parametrize("name", LANGUAGES)


@pytest.mark.rotate("dtype")
@every_call
@every_backend
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_matches_the_reference(name, call, dtype):
    check(ops.get_backend(name, call.tier), call.operator, *call.tensors(dtype), **call.options)


def test_the_calls_cover_every_operator():
    assert sorted(call.operator for call in PLAIN_CALLS) == list(all_cases())


@pytest.mark.every_case
@pytest.mark.no_launch
@every_backend
def test_every_backend_offers_every_operator_with_one_signature(name):
    module = __import__(f"ops.{name}.torch" if name in LANGUAGES else "ops.torch", fromlist=["*"])
    every = [*all_cases(), "chunk_sparse_linear", "linear"]
    assert sorted(module.__all__) == sorted(one for one in every if not lacks(name, one))
    for operator in module.__all__:
        function = getattr(module, operator)
        assert function is getattr(ops.get_backend(name), operator)
        assert inspect.signature(function) == inspect.signature(getattr(ops.torch, operator))


def test_lookups_name_the_valid_choices():
    assert ops.available_backends()[-2:] == ["triton", "torch"]
    with pytest.raises(ValueError, match=r"'cobol'.*ninetoothed, .*triton, torch"):
        ops.get_backend("cobol")
    with pytest.raises(ValueError, match=r"'fast'.*plain, tuned"):
        ops.get_backend("triton", tier="fast")
    with pytest.raises(AttributeError, match="triton backend has no operator 'fft'"):
        _ = ops.get_backend("triton").fft


def test_a_backend_survives_pickling():
    backend = ops.get_backend("triton", tier="plain")
    assert pickle.loads(pickle.dumps(backend)) is backend


@every_call
@every_backend
def test_each_label_launches_its_own_kernels(name, call, launches):
    call(name, *call.tensors())
    tuned = call.tier == "tuned" and not lacks(name, f"tuned {call.operator}")
    homes = {
        "torch": set(),
        "triton": {ROOT / "ops/triton" / ("tuned" if tuned else "kernels")},
        "ninetoothed": {Path.home() / ".ninetoothed"},
    }
    if name in (*GPU_ONLY, "helion"):
        assert set(map(dsl_of, launches)) == {name}
        return
    if call.builds_on_plain:
        homes["triton"].add(ROOT / "ops/triton/kernels")
    assert {file.parent for file in launches} == homes[name]


@pytest.mark.parametrize("call", TUNED_CALLS, ids=str)
def test_only_the_tuned_tier_takes_a_tuned_path(dsl, call, launches):
    folders = set()

    def chooser(tuner, arguments):
        folders.add(tuner.launch.__module__.split(".")[2])
        return small_blocks(tuner, arguments)

    with tuning.forced(chooser):
        getattr(dsl, call.operator)(*call.tensors(), **call.options)
    tuned = dsl.tier == "tuned" and not lacks(dsl.name, f"tuned {call.operator}")
    if dsl.name in GPU_ONLY:  # Some launches have no tuner, and their paths accept other calls.
        assert launches
        assert tuned or {file.parent.name for file in launches} == {"kernels"}
    else:
        assert folders == {"tuned" if tuned else "kernels"}


@every_call
@every_dsl
def test_pytorch_only_allocates_views_and_routes(name, call, launches):
    seen = Operators()
    transposed = [random(*shape[::-1]).permute(*range(len(shape))[::-1]) for shape in call.shapes]
    for tensors in (call.tensors(), transposed):
        call(name, *tensors)  # Helion traces PyTorch's operators to build a kernel.
        with seen:
            call(name, *tensors)
    others = {func.overloadpacket.__name__ for func, _ in seen.calls if not func.is_view}
    if name in GPU_ONLY:  # Their paths have other buffers.
        assert others <= {"empty_like", "new_empty", "new_zeros", "zero_"}
        return
    expected = {
        "plain-sparse_bwd_dbias": [{"new_zeros"}],
        "plain-sparse_bwd_dw": [{"new_empty", "zero_"}],
        "plain-cache_attention": [{"new_empty", "empty_like"}],
        "tuned-cache_attention": [{"new_empty", "empty_like"}],
    }
    if lacks(name, f"{call.tier} {call.operator}"):
        call = dataclasses.replace(call, tier="plain")
    assert others in expected.get(str(call), [{"new_empty"}, {"empty_like"}])


def test_forward_runs_as_usual_on_inputs_that_require_gradients(backend):
    x, weight = random(3, 20), random(20).requires_grad_()
    output = backend.rms_norm(input=x, weight=weight)
    assert output.requires_grad
    assert torch.equal(output, backend.rms_norm(x, weight.detach()))


def test_kernels_run_when_triton_was_imported_first():
    program = """
import torch, triton.language
from ops import get_backend
x = torch.ones(2, 8, device="cuda" if torch.cuda.is_available() else "cpu")
print(*(get_backend(name).softmax(x)[1, 7].item() for name in ("triton", "ninetoothed")))
"""
    result = python("-c", program)
    assert result.stdout.split() == ["0.125", "0.125"], result.stderr


@pytest.mark.gpu
@every_call
@every_dsl
def test_can_be_captured_in_a_graph(name, call):
    tensors = call.tensors()
    call(name, *tensors)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = call(name, *tensors)
    tensors[0].normal_()
    graph.replay()
    torch.testing.assert_close(output, call(name, *tensors), rtol=0, atol=0)


@pytest.mark.gpu
def test_cpu_tensors_are_refused_beside_a_gpu(dsl):
    with pytest.raises(ValueError, match="input is on cpu"):
        dsl.silu(torch.ones(3))


@pytest.mark.gpu
@every_backend
@pytest.mark.parametrize(
    ("operator", "shapes"),
    [("mm", [(256, 256)] * 2), ("conv2d", [(4, 64, 16, 16), (64, 64, 1, 1)])],
)
def test_float32_products_follow_the_tf32_switch(name, operator, shapes, monkeypatch):
    tensors = [random(*shape, dtype=torch.float32) for shape in shapes]
    exact = check(ops.get_backend(name), operator, *tensors)
    monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", True)
    assert not torch.equal(check(ops.get_backend(name), operator, *tensors), exact)


def test_ninetoothed_writes_the_same_source_whatever_it_made_before(launches):
    """Or Triton's cache, which goes by the source, would miss in the next process."""
    from ops.ninetoothed import runtime

    for _ in range(2):
        runtime.make.cache_clear()
        ops.get_backend("ninetoothed", "plain").mm(random(8, 8), random(8, 8))
    first, second = launches
    assert first == second
