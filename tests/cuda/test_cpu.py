"""The CPU's runner shows the faults that it is there to find."""

import pytest
import torch

from ops.cuda.runtime import Kernel
from tests.cuda.cpu import on_cpu
from tests.support import ROOT

SOURCE = (
    f'#include "{ROOT}/ops/cuda/kernels/common.cuh"'
    + """
__global__ void total(float* x, int fault) {
  extern __shared__ float sums[];
  float sum = fault == 1 ? load<4>(x + 1)[0] : x[threadIdx.x];
  if (fault == 2 && threadIdx.x == 5) __syncthreads();
  for (int by = 16; by; by /= 2) sum += __shfl_xor_sync(~0u, sum, by);
  sums[threadIdx.x / 32 + (fault == 3)] = sum;
  if (fault != 4) __syncthreads();
  if (threadIdx.x == 0) atomicAdd(&x[64], sums[0] + sums[1]);
}
"""
)


@pytest.fixture(scope="module")
def total(tmp_path_factory):
    source = tmp_path_factory.mktemp("kernel") / "total.cu"
    source.write_text(SOURCE)

    def total(fault, dtype=torch.float32):
        x = torch.arange(65).to(dtype)
        with on_cpu():
            Kernel(source, "total")(4, 64, shared=8, cluster=2)(x, fault)
        return x[64]

    return total


def test_a_right_kernel_is_right_and_a_missing_barrier_shows(total):
    assert total(0) == 64 + 4 * sum(range(64))
    assert total(4).isnan()


@pytest.mark.parametrize(
    ("fault", "message"), [(1, "a misaligned address"), (2, "a deadlock"), (3, "past the end")]
)
def test_a_fault_ends_the_launch(total, fault, message):
    with pytest.raises(RuntimeError, match=message):
        total(fault)


def test_a_tensor_of_another_type_is_refused(total):
    with pytest.raises(TypeError, match=r"takes a float\*, and was given torch.int32"):
        total(0, torch.int32)
