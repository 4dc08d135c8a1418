"""The NineToothed backend."""

from ops.shared.internals import prepare_triton

LABEL = "NineToothed"

prepare_triton()
