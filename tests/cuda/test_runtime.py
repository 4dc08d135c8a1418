"""The compiler, its cache, and how Python's values reach a kernel."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from ops.cuda.runtime import Kernel, TensorMap, compiler, vector_width
from ops.shared.machine.toolchain import kernels_used
from ops.toolkit import DoesNotFitError
from tests.cuda.cpu import runnable
from tests.support import DEVICE, ROOT

COMMON = f'#include "{ROOT}/ops/cuda/kernels/common.cuh"\n'
ECHO = """
#include "offset.cuh"
struct Pair { int64_t first, second; };

template <class T, bool TWICE>
__global__ void echo(double* seen, Tensor<T, 2> x, bool flag, Pair pair, int small, float scale,
                     int64_t large, Tensor<T, 1> absent) {
  __shared__ volatile int room[64];
  room[threadIdx.x] = OFFSET;
  double all[] = {float(x(1, 2)), double(x.size[1]), double(flag), double(pair.second),
                  double(small), scale * (1 + TWICE), double(large), double(bool(absent)),
                  double(room[0])};
  for (int i = 0; i < 9; ++i) seen[i] = all[i];
}
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("DSLBENCH_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "offset.cuh").write_text("constexpr int OFFSET = 7;")
    (tmp_path / "echo.cu").write_text(COMMON + ECHO)
    return tmp_path / "echo.cu"


def arguments(device=DEVICE):
    x = torch.arange(12, device=device).half().view(4, 3).T
    return [x.new_zeros(9, dtype=torch.float64), x, True, (1, -2), -3, 0.25, 2**40, None]


def build(source):
    return compiler.build.__wrapped__(source, "echo<half, true>", "sm_80")


def test_every_kind_of_argument_arrives(source):
    given = arguments()
    with runnable():
        Kernel(source, "echo")[torch.float16, True](1, 1)(*given)
    assert given[0].tolist() == [7, 4, 1, -2, -3, 0.5, 2**40, 0, 7]


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (1, torch.ones(3), "parameter 1 of echo<half, true>, of 40 bytes, cannot hold a tensor of"),
        (3, (1, 2, 3), r"cannot hold \(1, 2, 3\)"),
        (4, 2**31, "of 4 bytes, cannot hold 2147483648"),
        (6, 0.5, "cannot hold 0.5"),
    ],
)
def test_an_argument_that_its_parameter_cannot_hold_is_refused(source, place, value, message):
    given = arguments("cpu")
    given[place] = value
    with pytest.raises(TypeError, match=message), kernels_used(launching=False):
        Kernel(source, "echo")[torch.float16, True](1, 1)(*given)


def test_static_and_dynamic_shared_memory_count_together(source):
    kernel, most = Kernel(source, "echo")[torch.float16, True], 227 * 1024
    with kernels_used(launching=False) as kernels:
        kernel(1, (32, 2), shared=most - 256)(*arguments("cpu"))
        with pytest.raises(DoesNotFitError, match="shared memory"):
            kernel(1, (32, 2), shared=most - 255)(*arguments("cpu"))
    (taken,) = (read() for read in kernels)
    assert (taken.name, taken.warps, taken.shared_bytes) == ("echo", 2, most)
    assert 8 <= taken.registers <= 64


def test_the_cache_serves_until_a_header_changes(source, monkeypatch):
    with ThreadPoolExecutor(2) as threads:
        first, _ = threads.map(build, [source] * 2)
    (kept,) = (source.parent / "cache/nvrtc").iterdir()
    with monkeypatch.context() as patch:
        patch.delattr(compiler, "_compile")
        assert build(source).cubin == first.cubin
    damaged = bytearray(kept.read_bytes())
    damaged[200] ^= 1
    kept.write_bytes(damaged)
    assert build(source).cubin == first.cubin
    (source.parent / "offset.cuh").write_text("constexpr int OFFSET = 8;")
    assert build(source).cubin != first.cubin


def test_a_cache_that_cannot_be_written_costs_only_time(source, monkeypatch):
    monkeypatch.setenv("DSLBENCH_CACHE_DIR", str(source))
    assert build(source).parameters == ("q", "5q", "?", "2q", "i", "f", "q", "3q")


def test_a_mistake_is_told_with_its_place(source):
    (source.parent / "offset.cuh").write_text("\nconstexpr int OFFSET = nothing;")
    with pytest.raises(
        compiler.CompileError, match=r'offset.cuh\(2\): error: identifier "nothing"'
    ):
        build(source)


def test_only_a_kernel_that_waits_may_start_early(source):
    source.write_text(
        COMMON + "template <bool WAIT> __global__ void k() { if (WAIT) follow_previous_kernel(); }"
    )
    cases = ("k<true>", "sm_90a"), ("k<false>", "sm_90a"), ("k<true>", "sm_89")
    assert [compiler.build(source, *case).waits for case in cases] == [True, False, False]


def test_vectors_are_as_wide_as_every_address_allows():
    x = torch.ones(4, 48, dtype=torch.float16)
    views = x, x[:, 4:], x[:, :6], x[:, 1:9], x[:, ::2], x.view(16, 12)[:, :8], x.float()
    assert [vector_width(view, None) for view in views] == [8, 4, 2, 1, 1, 4, 4]


def test_a_tensor_map_refuses_what_the_copy_engine_cannot_move():
    x = torch.ones(8, 128, dtype=torch.float16)
    for view in (x.T, x[:, 1:], x.view(-1, 4), x[:1].expand(8, 128)):
        with pytest.raises(ValueError, match="no tensor map describes"):
            TensorMap(view, (8, 8))
    for box, swizzle in (((8, 4), 0), ((300, 8), 0), ((8, 128), 128), ((8,), 0)):
        with pytest.raises(ValueError, match="no tensor map has a box"):
            TensorMap(x, box, swizzle)
