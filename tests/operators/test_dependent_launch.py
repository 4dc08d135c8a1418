"""Under dependent launch, a kernel waits before it touches what an earlier one may write."""

import pytest

from tests.support import COMPLETE_DSLS, DSLS, python

PROGRAM = """
import re, sys, torch, ops
from ops.shared.machine.internals import launches

def compile_only(*args, warmup, **kwargs):
    kernel = run(*args, warmup=True, **kwargs)
    before, after = kernel.asm["ptx"].split("griddepcontrol.wait")
    print(kernel.metadata.launch_pdl, len(re.findall(r"(?:ld|st|cp.async)\\S*global", before)))

backend, run, launches._run = ops.get_backend(sys.argv[1]), launches._run, compile_only
x = torch.ones(2, 4096).half()
with launches.dependent_launches():
    launches.compiling.set(True)
    with ops.shared.tuning.forced(ops.shared.tuning.likeliest):
        backend.silu(x)
        backend.linear(x[:1], x)
"""


@pytest.mark.thorough
@pytest.mark.parametrize("name", DSLS)
def test_only_a_block_of_weights_is_read_before_the_wait(name):
    done = python("-c", PROGRAM, name, TRITON_INTERPRET="0", CUDA_VISIBLE_DEVICES="")
    early = "2" if name in COMPLETE_DSLS else "0"  # A thread's one load of each of two columns.
    assert done.stdout.split() == ["True", "0", "True", early], done.stderr
