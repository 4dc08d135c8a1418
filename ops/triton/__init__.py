"""The Triton backend."""

from ops.shared.machine.internals import prepare_triton

LABEL = "Triton"
PLANNED = True

prepare_triton()
