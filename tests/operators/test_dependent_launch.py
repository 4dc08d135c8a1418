"""A kernel's twin for dependent launch waits before it touches memory."""

import pytest

from tests.support import DSLS, python

PROGRAM = """
import sys, torch, ops
from ops.shared.machine.internals import launches

def compile_only(*args, warmup, **kwargs):
    kernel = run(*args, warmup=True, **kwargs)
    ptx = kernel.asm["ptx"]
    print(kernel.metadata.launch_pdl, ptx.index("griddepcontrol.wait") < ptx.index("ld.global"))

silu, run, launches._run = ops.get_backend(sys.argv[1]).silu, launches._run, compile_only
with launches.dependent_launches():
    launches.compiling.set(True)
    with ops.shared.tuning.forced(ops.shared.tuning.likeliest):
        silu(torch.ones(64))
"""


@pytest.mark.thorough
@pytest.mark.parametrize("name", DSLS)
def test_the_twin_waits_first(name):
    done = python("-c", PROGRAM, name, TRITON_INTERPRET="0", CUDA_VISIBLE_DEVICES="")
    assert done.stdout.split() == ["True", "True"], done.stderr
