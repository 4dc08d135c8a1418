"""ptxas drops the constant from some sums of 16-bit pairs."""

import subprocess

import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import CUDABackend

from ops.shared.machine.internals import prepare_triton

ADDS_TO_ONE_HALF = """
.version 8.7
.target sm_90a
.address_size 64
.visible .entry kernel(.param .u64 p) {
    .reg .b16 %rs<4>; .reg .b32 %r<5>; .reg .b64 %rd1;
    ld.param.b64 %rd1, [p];
    ld.global.b32 %r1, [%rd1];
    mov.b32 %r2, 4660;
    add.s16x2 %r3, %r1, %r2;
    mov.b32 {%rs3, _}, %r3;
    mov.b32 %r4, {%rs3, %rs3};
    st.global.b32 [%rd1], %r4;
    ret;
}
"""


def test_the_constant_reaches_the_machine_code(tmp_path):
    prepare_triton()
    backend = CUDABackend(GPUTarget("cuda", 90, 32))
    cubin = backend.make_cubin(ADDS_TO_ONE_HALF, {}, backend.parse_options({}), 90)
    (tmp_path / "kernel.cubin").write_bytes(cubin)
    command = [triton.knobs.nvidia.nvdisasm.path, tmp_path / "kernel.cubin"]
    assert hex(4660) in subprocess.check_output(command, text=True)
