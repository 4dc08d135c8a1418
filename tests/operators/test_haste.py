"""The trials compile in haste, so they prove something only if that gives the same code."""

import pytest

from tests.support import DSLS, python

PROGRAM = """
import contextlib, sys, torch, ops
from ops.shared.machine import internals

backend, x = ops.get_backend(sys.argv[1]), torch.ones(130, 200).half()
with internals.held_to_limits() as kernels, ops.shared.tuning.forced(ops.shared.tuning.likeliest):
    for block in contextlib.nullcontext, internals.compiled_in_haste:
        with block():
            backend.mm(x, x.T)
print(*(kernel.metadata.sanitize_overflow for kernel in kernels))
print(kernels[0].asm["sass"] == kernels[1].asm["sass"])
"""


@pytest.mark.thorough
@pytest.mark.no_launch
@pytest.mark.parametrize("name", [*DSLS, "gluon"])
def test_haste_changes_no_instruction(name):
    done = python("-c", PROGRAM, name, TRITON_INTERPRET="0", CUDA_VISIBLE_DEVICES="")
    assert done.stdout.split() == ["True", "False", "True"], done.stderr
