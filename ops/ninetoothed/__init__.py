"""The NineToothed backend."""

from ops.shared.machine.internals import prepare_triton

LABEL = "NineToothed"
PLANNED = True

prepare_triton()
